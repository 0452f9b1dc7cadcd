package source

import (
	"cmp"
	"html"
	"regexp"
	"strconv"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/base/auditlog"
)

// wazuh describes Wazuh 4's archives, which hold every event that its alerts do.
func wazuh() *Source {
	return &Source{
		Indices:     "wazuh-archives-4.x-*",
		Ingested:    "timestamp",
		Interval:    vendorInterval,
		Vendor:      true,
		CommandLine: "data.win.eventdata.commandLine",
		Stamps:      []string{"data.win.system.systemTime", "data.audit.id"},
		view:        wazuhView,
		identity: func(d Document) string {
			switch {
			case d.Text("data.win.system.eventRecordID") != "":
				return d.join("data.win.system.channel", "data.win.system.eventRecordID", "data.win.system.systemTime")
			case d.Text("data.audit.id") != "":
				return d.Text("full_log") // It holds the kernel's time and serial number.
			}
			return ""
		},
	}
}

// wazuhView reads Wazuh 4's documents: Windows events, audit records and log lines.
func wazuhView(d Document) Event {
	e := Event{Kind: KindOther}
	switch {
	case d.Get("data.win") != nil:
		e = wazuhWindows(d)
	case d.Get("data.audit") != nil:
		e = wazuhAudit(d)
	case d.Text("syscheck.path") != "":
		e = Event{Kind: KindFile, Action: d.Text("syscheck.event"), FilePath: d.Text("syscheck.path")}
	case d.Text("decoder.name") == "sshd" && d.Text("data.srcip") != "":
		e = Event{Kind: KindAuth, Action: "logon", Outcome: "failure", AuthType: "sshd"}
		if strings.Contains(d.Text("full_log"), ": Accepted ") {
			e.Outcome = "success"
		}
	}
	if e.Time.IsZero() {
		e.Time = d.Time("timestamp", "@timestamp")
	}
	e.Host = d.Text("agent.name")
	e.User = accountName(cmp.Or(e.User, d.Text("data.dstuser", "data.srcuser")))
	e.SourceIP = cmp.Or(e.SourceIP, d.Text("data.srcip"))
	e.ProcessName = cmp.Or(e.ProcessName, baseName(e.Executable))
	return e
}

// The kinds of Sysmon's and the Security log's events, by event id.
var (
	sysmonKinds = map[int]Kind{
		1: KindProcess, 3: KindNetwork, 11: KindFile, 15: KindFile, 23: KindFile, 26: KindFile,
		12: KindRegistry, 13: KindRegistry, 14: KindRegistry, 22: KindDNS,
	}
	securityKinds = map[int]Kind{
		4624: KindAuth, 4625: KindAuth, 4648: KindAuth, 4768: KindAuth, 4769: KindAuth, 4771: KindAuth, 4776: KindAuth,
		4688: KindProcess, 4663: KindFile, 5145: KindFile, 5156: KindNetwork,
		4720: KindDirectory, 4724: KindDirectory, 4726: KindDirectory, 4728: KindDirectory, 4732: KindDirectory,
		4738: KindDirectory, 4756: KindDirectory, 5136: KindDirectory,
	}
	windowsKinds = map[string]map[int]Kind{"Microsoft-Windows-Sysmon/Operational": sysmonKinds, "Security": securityKinds}

	auditOutcomes = map[string]string{"AUDIT_SUCCESS": "success", "AUDIT_FAILURE": "failure", "yes": "success", "no": "failure"}
	// Wazuh stores Windows values with one layer of JSON escaping left on.
	unescapeWazuh = strings.NewReplacer(`\\`, `\`, `\"`, `"`)
)

func wazuhWindows(d Document) Event {
	system, _ := d.Get("data.win.system").(map[string]any)
	fields, _ := d.Get("data.win.eventdata").(map[string]any)
	header, data := Document(system), Document(fields)
	text := func(names ...string) string { return html.UnescapeString(unescapeWazuh.Replace(data.Text(names...))) }
	e := Event{
		Time:              header.Time("systemTime"),
		Kind:              cmp.Or(windowsKinds[header.Text("channel")][header.Number("eventID")], KindOther),
		Action:            header.Text("eventID"),
		Outcome:           auditOutcomes[header.Text("severityValue")],
		User:              text("user", "sourceUser", "subjectUserName"),
		PID:               data.Number("newProcessId", "processId"),
		Executable:        text("image", "newProcessName", "processName"),
		CommandLine:       text("commandLine"),
		ParentPID:         data.Number("parentProcessId"),
		ParentName:        baseName(text("parentImage", "parentProcessName")),
		ParentCommandLine: text("parentCommandLine"),
		FilePath:          text("targetFilename", "targetObject", "objectName"),
		Domain:            domainName(text("queryName")),
		SourceIP:          text("sourceIp", "ipAddress"),
		DestIP:            text("destinationIp"),
		DestPort:          data.Number("destinationPort"),
		Protocol:          text("protocol"),
		AuthType:          text("authenticationPackageName"),
	}
	if e.Kind == KindAuth {
		e.User = text("targetUserName")
	}
	if data.Text("newProcessId") != "" {
		e.ParentPID = data.Number("processId")
	}
	if header.Text("channel") == openSSHChannel {
		readSSHLogon(&e, text("payload"))
	}
	return e
}

var (
	auditStamp = regexp.MustCompile(`msg=audit\((\d+)\.(\d{3}):`)
	// auditd's enriched format names the account that logged on.
	auditLogin = regexp.MustCompile(`\bAUID="([^"]+)"`)
)

func wazuhAudit(d Document) Event {
	e := Event{
		Kind:        KindOther,
		Action:      d.Text("data.audit.type"),
		Outcome:     auditOutcomes[d.Text("data.audit.success")],
		User:        d.Text("data.audit.acct"),
		PID:         d.Number("data.audit.pid"),
		ParentPID:   d.Number("data.audit.ppid"),
		ProcessName: d.Text("data.audit.command"),
		Executable:  d.Text("data.audit.exe"),
	}
	record := d.Text("full_log")
	if stamp := auditStamp.FindStringSubmatch(record); stamp != nil {
		millis, _ := strconv.ParseInt(stamp[1]+stamp[2], 10, 64)
		e.Time = time.UnixMilli(millis).UTC()
	}
	if login := auditLogin.FindStringSubmatch(record); login != nil && login[1] != "unset" {
		e.User = cmp.Or(e.User, login[1])
	}
	// Wazuh's decoders lose arguments and misread renames, so the record itself comes first.
	switch file := cmp.Or(auditlog.File(record), d.Text("data.audit.file.name")); {
	case d.Get("data.audit.execve") != nil || d.Text("data.audit.key") == "audit-wazuh-c":
		e.Kind, e.CommandLine = KindProcess, cmp.Or(auditlog.CommandLine(record), decodedCommandLine(d))
	case file != "":
		e.Kind, e.FilePath = KindFile, file
	}
	return e
}

// decodedCommandLine joins the arguments that Wazuh's decoders kept.
func decodedCommandLine(d Document) string {
	var args []string
	for _, digit := range "01234567" {
		if arg := d.Text("data.audit.execve.a" + string(digit)); arg != "" {
			args = append(args, arg)
		}
	}
	return strings.Join(args, " ")
}
