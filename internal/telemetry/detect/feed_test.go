package detect

import (
	"slices"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/guest/probe"
	"labctl.invalid/labctl.git/inventory"
)

func TestVendorEventsEnterOneEpochOnce(t *testing.T) {
	for _, vendor := range Vendors {
		t.Run(vendor.Name, func(t *testing.T) {
			s := newStore(t, vendor.Agent)
			index := vendor.Install(t, s)
			queued, word := DownloadedScript(1, "ws01", "queued"), probe.New()
			queued.Time, queued.Arrived = time.Now().Add(-time.Hour), time.Now().Add(-time.Hour)
			check := Launch{Record: 2, Time: time.Now(), Host: "WS01.corp.range.test", User: "SYSTEM", Command: "cmd /c rem " + word}
			vendor.Ship(t, s, index, queued, check)
			if err := s.AwaitProbe(t.Context(), "ws01", word); err != nil {
				t.Fatal(err)
			}
			awaitBriefly(t, s, "dc01", word)

			e := openEpoch(t, s)
			queued.Arrived = time.Time{} // The reverted agent sends it again.
			recounted := DownloadedScript(1, "WS01", "Clerk1")
			vendor.Ship(t, s, index, queued, recounted, recounted,
				DownloadedScript(1, "Eng01.CORP.range.test", "engineer1"),
				DownloadedScript(3, "ws01.other.test", "outsider"),
				DownloadedScript(4, "dc01", "Administrator"))
			var got []string
			for _, alert := range must(e.Poll(t.Context()))(t) {
				got = append(got, alert.Host+" "+alert.User)
			}
			if slices.Sort(got); !slices.Equal(got, []string{"eng01 engineer1", "ws01 clerk1"}) || len(e.Warnings()) > 0 {
				t.Errorf("alerts for %q, warnings %q", got, e.Warnings())
			}
			vendor.Ship(t, s, index, recounted)
			if again := poll(t, e); len(again) > 0 || count(t, e, Events) != 2 {
				t.Errorf("a repeat raised %q, and %d events are stored", again, count(t, e, Events))
			}
		})
	}
}

func TestVendorsShareOneView(t *testing.T) {
	launch := DownloadedScript(1, "ws01", "Clerk1")
	launch.Command += " https://Files.Example:8443/a"
	for _, vendor := range Vendors {
		feed := feedOf(&inventory.Range{SIEM: inventory.SIEM{Agent: vendor.Agent}})
		got := feed.read(must(parseDocument([]byte(lines(vendor.Process(t, launch)))))(t))
		want := Event{
			Time: launch.Time.UTC(), Kind: KindProcess, Action: got.Action, Outcome: got.Outcome, Host: "ws01", User: "clerk1",
			PID: 4001, ProcessName: "PowerShell.EXE", Executable: launch.Image, CommandLine: launch.Command,
			ParentPID: 900, ParentName: got.ParentName, ParentCommandLine: "explorer.exe", Domain: "files.example",
		}
		if got != want {
			t.Errorf("%s:\n got %+v\nwant %+v", vendor.Name, got, want)
		}
	}
}

func TestKindsOfTheVendorsSamples(t *testing.T) {
	for _, c := range []struct {
		file string
		view func(document) Event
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

func TestWazuhAuditRecord(t *testing.T) {
	got := wazuhView(with(object{}, object{
		"agent.name": "ws01", "data.audit.exe": "/usr/bin/cat", "data.audit.pid": "7",
		"data.audit.execve.a0": "cat", "data.audit.execve.a1": "612062", "data.audit.execve.a2": "cafe",
		"full_log": `type=SYSCALL msg=audit(1767607200.250:9): AUID="Clerk1@corp.range.test" type=EXECVE a0="cat" a1=612062 a2="cafe"`,
	}))
	want := Event{
		Time: time.UnixMilli(1767607200250).UTC(), Kind: KindProcess, Host: "ws01", User: "clerk1",
		PID: 7, ProcessName: "cat", Executable: "/usr/bin/cat", CommandLine: "cat a b cafe",
	}
	if got != want {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestHousekeepingUnderAVendorsAgent(t *testing.T) {
	session := object{"process.entry_leader.user.id": 0, "process.entry_leader.entry_meta.type": "sshd"}
	for _, c := range []struct {
		name  string
		doc   object
		event Event
		want  bool
	}{
		{"the guest agent's child", nil, Event{ParentName: "QEMU-GA.exe"}, true},
		{"root over SSH, for Wazuh", object{"data.audit.auid": "0", "data.audit.tty": "(none)"}, Event{}, true},
		{"root at a terminal", object{"data.audit.auid": "0", "data.audit.tty": "pts0"}, Event{}, false},
		{"root over SSH, for Defend", session, Event{User: "root"}, true},
		{"a service of root's", nil, Event{User: "root"}, false},
		{"the controller's logon", nil, Event{Kind: KindAuth, User: "root", Outcome: "success"}, true},
		{"a logon from the range", nil, Event{Kind: KindAuth, User: "administrator", Outcome: "success", SourceHost: "ws01"}, false},
		{"a failed logon", nil, Event{Kind: KindAuth, User: "administrator", Outcome: "failure"}, false},
	} {
		if got := byAdministrator(must(parseDocument([]byte(lines(with(object{}, c.doc)))))(t), &c.event); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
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
