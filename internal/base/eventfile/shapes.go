package eventfile

import (
	"errors"
	"slices"
	"strings"
)

// recognize works out what wrote the event, and names its fields to suit.
func (e *Event) recognize() error {
	if e.index(); e.Has("_index") && e.Has("_source") {
		e.unwrap("_source.")
	}
	dataset := e.First("data_stream.dataset", "event.dataset")
	switch {
	case e.Has("Event.System"):
		e.renameRecord("Event.")
	case e.Has("System.EventID") || e.Has("EventData") || e.Has("UserData"):
		e.renameRecord("")
	case e.Has("ChunkNumber") && e.Has("Payload"): // EvtxECmd
		payload := e.First("Payload")
		e.fields = slices.DeleteFunc(e.fields, func(f field) bool { return strings.HasPrefix(f.name, "Payload") })
		if e.readValue(payload, 0, "", 0) < 0 {
			return errors.New("its Payload is not JSON, as EvtxECmd writes it")
		}
		e.renameRecord("")
	case e.Has("winlog.channel") && e.ingested():
		e.alias("event.code", "winlog.event_id")
		e.Layout = "winlog"
	case e.Has("winlog.channel"):
		e.renameWinlogbeat()
	case e.Has("data.win.system.eventID") || e.Has("data.win.system.channel") || e.Has("data.audit.type") || e.Has("manager.name") && e.Has("location"):
		e.Layout = "wazuh"
	case strings.HasPrefix(dataset, "labctl."):
		e.Layout = "audit"
	case strings.HasPrefix(dataset, "endpoint.") || dataset == "system.auth":
		e.Layout, e.Stream = "defend", "logs-"+dataset+"-default"
	case e.Has("LogName") && e.Has("Properties"):
		return errors.New("this is Get-WinEvent's JSON, whose values have no names; give the .evtx file, as wevtutil epl saves it")
	}
	if e.Layout == "" {
		e.completeWindows()
	}
	return nil
}

// unwrap keeps only what is below a prefix.
func (e *Event) unwrap(prefix string) {
	e.fields = slices.DeleteFunc(e.fields, func(f field) bool { return !strings.HasPrefix(f.name, prefix) })
	for i := range e.fields {
		e.fields[i].name = e.fields[i].name[len(prefix):]
	}
	e.index()
}

// alias gives a name that the event lacks the value of the first of the others.
func (e *Event) alias(name string, others ...string) {
	if e.Has(name) {
		return
	}
	if value := e.First(others...); value != "" {
		e.add(name, value)
	}
}

// movedByIngest are where Elastic's pipelines put a Windows event's fields. Winlogbeat by itself writes none of them.
var movedByIngest = []string{"process", "process.executable", "process.command_line", "file", "registry", "source", "destination", "dns", "powershell", "sysmon"}

func (e *Event) ingested() bool {
	return !e.Has("winlog.event_data.Image") && slices.ContainsFunc(movedByIngest, e.Has)
}

var (
	winlogLevels   = map[string]string{"critical": "1", "error": "2", "warning": "3", "information": "4", "verbose": "5"}
	winlogKeywords = map[string]string{"Audit Failure": "0x8010000000000000", "Audit Success": "0x8020000000000000"}
)

// renameWinlogbeat is for documents that no pipeline has been through, which keep the values as Windows wrote them.
func (e *Event) renameWinlogbeat() {
	for i := range e.fields {
		name, ok := strings.CutPrefix(e.fields[i].name, "winlog.event_data.")
		if !ok {
			name, ok = strings.CutPrefix(name, "winlog.user_data.")
		}
		if !ok || e.fields[i].kind == noValue {
			continue
		}
		if e.add(withoutSpaces(name), e.value(&e.fields[i])); strings.HasPrefix(name, "param") {
			e.add("Data", e.fields[i].value)
		}
	}
	e.alias("Channel", "winlog.channel")
	e.alias("EventID", "winlog.event_id", "event.code")
	e.alias("Provider_Name", "winlog.provider_name")
	e.alias("Computer", "winlog.computer_name")
	e.alias("Message", "message")
	if level := winlogLevels[e.First("log.level")]; level != "" {
		e.add("Level", level)
	}
	if keywords := winlogKeywords[e.First("winlog.keywords")]; keywords != "" {
		e.add("Keywords", keywords)
	}
}

func withoutSpaces(name string) string {
	if strings.IndexByte(name, ' ') < 0 {
		return name
	}
	return strings.ReplaceAll(name, " ", "")
}

// completeWindows adds the names that rules use for what a Windows event holds elsewhere.
func (e *Event) completeWindows() {
	e.alias("Channel", "LogName")
	channel := e.First("Channel")
	if channel == "" {
		return
	}
	e.alias("EventID", "EventId", "Id", "EventCode")
	e.alias("Provider_Name", "SourceName", "ProviderName", "Provider")
	e.alias("Computer", "Hostname", "MachineName", "ComputerName")
	switch id := strings.TrimSuffix(e.First("EventID"), ".0"); {
	case id == "4688":
		e.alias("Image", "NewProcessName")
		e.alias("ParentImage", "ParentProcessName")
		if user := e.First("SubjectUserName"); user != "" && !e.Has("User") {
			e.add("User", e.First("SubjectDomainName")+`\`+user)
		}
	case channel == "Windows PowerShell":
		texts := e.Append(nil, "Data")
		if texts == nil {
			texts = e.Append(nil, "Message")
		}
		for _, text := range texts {
			e.addContext(text, "\t", "=")
		}
	case id == "4103":
		e.addContext(e.First("ContextInfo"), "        ", " = ")
	case channel == "Microsoft-Windows-Windows Defender/Operational": // The one channel with spaces in the names that rules use.
		for i := range e.fields {
			e.fields[i].name = withoutSpaces(e.fields[i].name)
		}
		e.index()
	case e.First("EventType") == "INFO": // NXLog's own field can push out Sysmon's.
		if _, rest, found := strings.Cut(e.First("Message"), "\nEventType: "); found {
			line, _, _ := strings.Cut(rest, "\n")
			e.add("EventType", strings.TrimSpace(line))
		}
	}
}

// addContext adds the indented lines of names and values in which PowerShell
// describes its host. A value may run over several lines.
func (e *Event) addContext(text, indent, equals string) {
	for line := range strings.SplitSeq(text, "\n"+indent) {
		name, value, ok := strings.Cut(strings.TrimPrefix(line, indent), equals)
		if name = withoutSpaces(name); ok && !strings.ContainsAny(name, "\n$") && !e.Has(name) {
			e.add(name, strings.TrimRight(value, whiteSpace))
		}
	}
}
