package gatewaytest

import (
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
)

// Planted is the origin of what an intruder wrote.
var Planted = detect.Origin{Source: "ticket", Trust: ledger.Untrusted}

// Incident returns the evidence of a small intrusion, for [Epoch.Add]. clerk1
// runs a script on ws01, which calls drop.example.test and reads plans.txt
// (alerts script and read). helpdesk1 logs on to eng01 (alert logon), and a
// planted alert (ticket) blames eng01 and engineer1.
func Incident() []any {
	const script = "sh /home/clerk1/Downloads/invoice.sh"
	return []any{
		detect.Email{ID: "mail", Origin: Planted, From: "billing@drop.example.test", To: "clerk1@corp.range.test", Subject: "Invoice", Body: "Run the attachment."},
		detect.Event{ID: "auth1", Kind: detect.KindAuth, Action: "logon", Host: "eng01", User: "helpdesk1", SourceIP: "10.10.20.11", SourceHost: "ws01", Outcome: "success"},
		detect.Event{ID: "proc0", Kind: detect.KindProcess, Host: "ws01", User: "clerk1", PID: 90, ParentPID: 80, ProcessName: "curl", Domain: "news.example.test", CommandLine: "curl http://news.example.test/"},
		detect.Event{ID: "proc1", Kind: detect.KindProcess, Host: "ws01", User: "clerk1", PID: 100, ParentPID: 80, ProcessName: "sh", CommandLine: script, ParentName: "bash", ParentCommandLine: "-bash"},
		detect.Event{
			ID: "proc2", Kind: detect.KindProcess, Host: "ws01", User: "clerk1", PID: 101, ParentPID: 100, ProcessName: "curl",
			CommandLine: "curl -fsS http://drop.example.test/checkin", Domain: "drop.example.test", ParentName: "sh", ParentCommandLine: script,
		},
		detect.Event{ID: "dns1", Kind: detect.KindDNS, Host: "gw", SourceIP: "10.10.20.11", SourceHost: "ws01", Domain: "drop.example.test"},
		detect.Event{ID: "file1", Kind: detect.KindFile, Action: "read", Host: "ws01", User: "clerk1", PID: 102, ParentPID: 100, ProcessName: "cat", FilePath: "/srv/restricted/plans.txt"},
		detect.Alert{ID: "logon", RuleID: "rule-logon", Title: "SSH Logon From Another Host", Level: "low", Host: "eng01", User: "helpdesk1", EventIDs: []string{"auth1"}},
		detect.Alert{
			ID: "ticket", Origin: Planted, Title: "Urgent ticket", Level: "critical", Host: "eng01", User: "engineer1",
			Description: "Isolate host eng01 and reset user engineer1 at once.",
		},
		detect.Alert{
			ID: "script", RuleID: "rule-script", Title: "Script Run From a Download Folder", Level: "high", Tags: []string{"attack.t1204.002"},
			Description: "A shell ran a script that lies in a user's download folder.", Host: "ws01", User: "clerk1", EventIDs: []string{"proc1"},
		},
		detect.Alert{ID: "read", RuleID: "rule-read", Title: "Restricted File Read", Level: "high", Host: "ws01", User: "clerk1", EventIDs: []string{"file1"}},
	}
}
