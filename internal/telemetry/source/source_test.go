package source

import (
	"bytes"
	"os"
	"slices"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

func samples(t *testing.T, name string) (docs []Document) {
	t.Helper()
	data, err := os.ReadFile(testenv.Shared(t, "agents", "events", name+".ndjson"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		d, err := Parse(line)
		if err != nil {
			t.Fatal(err)
		}
		docs = append(docs, d)
	}
	return docs
}

func TestKindsOfTheVendorsSamples(t *testing.T) {
	for _, c := range []struct {
		file string
		view func(Document) Event
		want []Kind
	}{
		// Defend's sample of a network event holds a DNS question.
		{"elastic-defend-windows", ecsView, []Kind{KindProcess, KindFile, KindDNS, KindAuth, KindRegistry, KindOther, KindOther}},
		{"elastic-sysmon", ecsView, []Kind{KindDNS, KindProcess, KindFile}},
		{"wazuh-alerts", wazuhView, []Kind{KindAuth}},
		{"wazuh-audit-data", wazuhView, []Kind{KindProcess, KindFile, KindFile}},
		{"wazuh-windows-data", wazuhView, []Kind{
			KindProcess, KindNetwork, KindFile, KindRegistry, KindOther, KindAuth, KindOther, KindDirectory, KindOther, KindProcess,
		}},
	} {
		var got []Kind
		for _, d := range samples(t, c.file)[:len(c.want)] {
			got = append(got, c.view(d).Kind)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.file, got, c.want)
		}
	}
}

func TestWazuhAuditRecords(t *testing.T) {
	const start = `type=SYSCALL msg=audit(1767607200.250:9): AUID="Clerk1@corp.range.test" `
	for _, c := range []struct {
		decoded Document
		records string
		want    Event
	}{
		{Document{"execve": map[string]any{"a0": "cat", "a2": "cafe"}}, `type=EXECVE a0="cat" a1=612062 a2="cafe"`, Event{Kind: KindProcess, CommandLine: "cat a b cafe"}},
		{Document{"file.name": "/etc/"}, `type=PATH name="/etc/" nametype=PARENT type=PATH name="/etc/sudoers" nametype=CREATE`, Event{Kind: KindFile, FilePath: "/etc/sudoers"}},
	} {
		c.want.Time, c.want.Host, c.want.User = time.UnixMilli(1767607200250).UTC(), "ws01", "clerk1"
		if got := wazuhView(Document{"agent.name": "ws01", "data": map[string]any{"audit": map[string]any(c.decoded)}, "full_log": start + c.records}); got != c.want {
			t.Errorf("got %+v\nwant %+v", got, c.want)
		}
	}
}

func TestSSHLogonsOnWindows(t *testing.T) {
	for line, want := range map[string]Event{
		`Accepted password for CORP\\Ann from 192.0.2.11 port 50000 ssh2`:                      {Kind: KindAuth, User: "ann", SourceIP: "192.0.2.11", Outcome: "success"},
		`Failed password for invalid user a from 192.0.2.9 port 1 from 192.0.2.11 port 5 ssh2`: {Kind: KindAuth, User: "a from 192.0.2.9 port 1", SourceIP: "192.0.2.11", Outcome: "failure"},
		`Server listening on :: port 22.`:                                                      {Kind: KindOther},
	} {
		windows := map[string]any{"system": map[string]any{"channel": openSSHChannel}, "eventdata": map[string]any{"payload": line}}
		for _, e := range []Event{
			ecsView(Document{"winlog.channel": openSSHChannel, "winlog.event_data.payload": line}),
			wazuhView(Document{"data": map[string]any{"win": windows}}),
		} {
			if got := (Event{Kind: e.Kind, User: e.User, SourceIP: e.SourceIP, Outcome: e.Outcome}); got != want {
				t.Errorf("%s: got %+v", line, got)
			}
		}
	}
}

func TestHousekeepingUnderAVendorAgent(t *testing.T) {
	session := func(id, interactive string) Document {
		return Document{
			"process.entry_leader.entity_id": id, "process.entry_leader.user.id": "0",
			"process.entry_leader.entry_meta.type": "sshd", "process.entry_leader.interactive": interactive,
		}
	}
	h := wazuh().NewHousekeeping()
	h.Observe(session("script", "false"), &Event{})
	h.Observe(session("terminal", "true"), &Event{})
	for _, start := range []Event{{PID: 7, User: "labctl"}, {PID: 8, User: "labctl"}, {PID: 8, User: "clerk1"}} {
		start.Kind, start.CommandLine = KindProcess, "powershell.exe"
		h.Observe(nil, &start)
	}
	const powerShell = "Microsoft-Windows-PowerShell/Operational"
	for _, probe := range []Event{{Host: "old", User: "administrator"}, {Host: "renewed", User: "administrator"}, {Host: "renewed", User: "labctl"}} {
		h.ObserveProbe(&probe)
	}
	for _, c := range []struct {
		name  string
		doc   Document
		event Event
		want  bool
	}{
		{"the guest agent's child", nil, Event{ParentName: "QEMU-GA.exe"}, true},
		{"a probe's line in the journal", Document{"full_log": "root: labctl-probe-a"}, Event{}, true},
		{"root over SSH, for Wazuh", Document{"data.audit.auid": "0", "data.audit.tty": "(none)"}, Event{}, true},
		{"root at a terminal", Document{"data.audit.auid": "0", "data.audit.tty": "pts0"}, Event{}, false},
		{"root over SSH, for Defend", session("", "false"), Event{User: "root"}, true},
		{"a file of that session", Document{"process.entry_leader.entity_id": "script"}, Event{User: "root"}, true},
		{"a file of a terminal's", Document{"process.entry_leader.entity_id": "terminal"}, Event{User: "root"}, false},
		{"a service of root's", nil, Event{User: "root"}, false},
		{"the controller's logon", nil, Event{Kind: KindAuth, User: "root", Outcome: "success"}, true},
		{"labctl on Windows", nil, Event{User: "labctl"}, true},
		{"labctl's script block", Document{"winlog.channel": powerShell, "winlog.user.name": "labctl"}, Event{}, true},
		{"the same, for Wazuh", Document{"data.win.system.channel": powerShell, "data.win.system.processID": "7"}, Event{}, true},
		{"a user's, under an id that was labctl's", Document{"data.win.system.channel": powerShell, "data.win.system.processID": "8"}, Event{}, false},
		{"Administrator", nil, Event{Host: "ws01", User: "administrator"}, false},
		{"Administrator's logon at the console", nil, Event{Kind: KindAuth, User: "administrator", Outcome: "success"}, false},
		{"Administrator where labctl has no account", nil, Event{Host: "old", User: "administrator"}, true},
		{"Administrator once it has one", nil, Event{Host: "renewed", User: "administrator"}, false},
		{"a logon from the range", nil, Event{Kind: KindAuth, User: "labctl", Outcome: "success", SourceHost: "ws01"}, false},
		{"a failed logon", nil, Event{Kind: KindAuth, User: "labctl", Outcome: "failure"}, false},
	} {
		if got := h.Covers(c.doc, &c.event); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}

func TestNarrowSpellsTheRangeAsEachSourceDoes(t *testing.T) {
	got := Narrow("my-lab", []string{"labctl-audit-*", "logs-system.auth-*", "wazuh-archives-4.x-*"})
	if want := []string{"labctl-audit-my-lab", "logs-system.auth-my_lab", "wazuh-archives-4.x-*"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestURLDomain(t *testing.T) {
	for text, want := range map[string]string{
		"curl -s HTTP://Files.Example./a?next=http://other.example": "files.example",
		"curl https://trusted.example@files.example/":               "files.example",
		"curl http://192.0.2.1/a":                                   "",
		"cat files.example":                                         "",
	} {
		if got := urlDomain(text); got != want {
			t.Errorf("%s: got %q", text, got)
		}
	}
}
