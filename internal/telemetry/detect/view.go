package detect

import (
	"cmp"
	"encoding/hex"
	"html"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// ecsView reads the sensor's, Elastic Defend's and the Elastic integrations' documents.
func ecsView(d document) Event {
	executable := d.text("process.executable")
	return Event{
		Time:              d.time("@timestamp", "event.ingested"),
		Kind:              ecsKind(d),
		Action:            d.text("event.action"),
		Outcome:           d.text("event.outcome"),
		Host:              d.text("host.name", "host.hostname", "winlog.computer_name"),
		User:              accountName(d.text("user.name")),
		PID:               d.number("process.pid"),
		ProcessName:       cmp.Or(d.text("process.name"), baseName(executable)),
		Executable:        executable,
		CommandLine:       d.text("process.command_line", "process.title"),
		ParentPID:         d.number("process.parent.pid"),
		ParentName:        baseName(d.text("process.parent.name", "process.parent.executable")),
		ParentCommandLine: d.text("process.parent.command_line"),
		FilePath:          d.text("file.path", "registry.path"),
		Domain:            domainName(d.text("dns.question.name", "url.domain")),
		SourceIP:          d.text("source.ip"),
		DestIP:            d.text("destination.ip"),
		DestPort:          d.number("destination.port"),
		Protocol:          d.text("network.transport"),
		Bytes:             d.number("http.request.bytes", "source.bytes", "network.bytes"),
		AuthType:          d.text("service.name", "winlog.logon.type", "system.auth.ssh.method"),
	}
}

var categoryKinds = map[string]Kind{
	"process": KindProcess, "file": KindFile, "authentication": KindAuth, "iam": KindDirectory,
	"network": KindNetwork, "registry": KindRegistry, "configuration": KindRegistry,
}

func ecsKind(d document) Kind {
	if kind, ok := strings.CutPrefix(d.text("event.dataset"), "labctl."); ok {
		return Kind(kind)
	}
	if d.text("dns.question.name") != "" {
		return KindDNS
	}
	return cmp.Or(categoryKinds[d.text("event.category")], KindOther)
}

// wazuhView reads Wazuh 4's documents: Windows events, audit records and log lines.
func wazuhView(d document) Event {
	e := Event{Kind: KindOther}
	switch {
	case d.get("data.win") != nil:
		e = wazuhWindows(d)
	case d.get("data.audit") != nil:
		e = wazuhAudit(d)
	case d.text("syscheck.path") != "":
		e = Event{Kind: KindFile, Action: d.text("syscheck.event"), FilePath: d.text("syscheck.path")}
	case d.text("decoder.name") == "sshd" && d.text("data.srcip") != "":
		e = Event{Kind: KindAuth, Action: "logon", Outcome: "failure", AuthType: "sshd"}
		if strings.Contains(d.text("full_log"), ": Accepted ") {
			e.Outcome = "success"
		}
	}
	if e.Time.IsZero() {
		e.Time = d.time("timestamp", "@timestamp")
	}
	e.Host = d.text("agent.name")
	e.User = accountName(cmp.Or(e.User, d.text("data.dstuser", "data.srcuser")))
	e.SourceIP = cmp.Or(e.SourceIP, d.text("data.srcip"))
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

func wazuhWindows(d document) Event {
	system, _ := d.get("data.win.system").(map[string]any)
	fields, _ := d.get("data.win.eventdata").(map[string]any)
	header, data := document(system), document(fields)
	text := func(names ...string) string { return html.UnescapeString(unescapeWazuh.Replace(data.text(names...))) }
	e := Event{
		Time:              header.time("systemTime"),
		Kind:              cmp.Or(windowsKinds[header.text("channel")][header.number("eventID")], KindOther),
		Action:            header.text("eventID"),
		Outcome:           auditOutcomes[header.text("severityValue")],
		User:              text("user", "subjectUserName"),
		PID:               data.number("newProcessId", "processId"),
		Executable:        text("image", "newProcessName", "processName"),
		CommandLine:       text("commandLine"),
		ParentPID:         data.number("parentProcessId"),
		ParentName:        baseName(text("parentImage", "parentProcessName")),
		ParentCommandLine: text("parentCommandLine"),
		FilePath:          text("targetFilename", "targetObject", "objectName"),
		Domain:            domainName(text("queryName")),
		SourceIP:          text("sourceIp", "ipAddress"),
		DestIP:            text("destinationIp"),
		DestPort:          data.number("destinationPort"),
		Protocol:          text("protocol"),
		AuthType:          text("authenticationPackageName"),
	}
	if e.Kind == KindAuth {
		e.User = text("targetUserName")
	}
	if data.text("newProcessId") != "" {
		e.ParentPID = data.number("processId")
	}
	return e
}

var (
	auditStamp = regexp.MustCompile(`msg=audit\((\d+)\.(\d{3}):`)
	// auditd's enriched format names the account that logged on.
	auditLogin = regexp.MustCompile(`\bAUID="([^"]+)"`)
)

func wazuhAudit(d document) Event {
	e := Event{
		Kind:        KindOther,
		Action:      d.text("data.audit.type"),
		Outcome:     auditOutcomes[d.text("data.audit.success")],
		User:        d.text("data.audit.acct"),
		PID:         d.number("data.audit.pid"),
		ParentPID:   d.number("data.audit.ppid"),
		ProcessName: d.text("data.audit.command"),
		Executable:  d.text("data.audit.exe"),
	}
	record := d.text("full_log")
	if stamp := auditStamp.FindStringSubmatch(record); stamp != nil {
		millis, _ := strconv.ParseInt(stamp[1]+stamp[2], 10, 64)
		e.Time = time.UnixMilli(millis).UTC()
	}
	if login := auditLogin.FindStringSubmatch(record); login != nil && login[1] != "unset" {
		e.User = cmp.Or(e.User, login[1])
	}
	switch file := d.text("data.audit.file.name"); {
	case d.get("data.audit.execve") != nil || d.text("data.audit.key") == "audit-wazuh-c":
		e.Kind, e.CommandLine = KindProcess, auditCommandLine(d, record)
	case file != "":
		e.Kind, e.FilePath = KindFile, file
	}
	return e
}

// auditCommandLine joins the arguments. The kernel writes one that holds a
// space or a quote in hexadecimal, without quotes.
func auditCommandLine(d document, record string) string {
	var args []string
	for i := 0; ; i++ {
		name := "a" + strconv.Itoa(i)
		arg := d.text("data.audit.execve." + name)
		if arg == "" {
			return strings.Join(args, " ")
		}
		if plain, err := hex.DecodeString(arg); err == nil && strings.Contains(record, " "+name+"="+arg) {
			arg = string(plain)
		}
		args = append(args, arg)
	}
}
