package playbooks_test

import (
	"testing"

	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
)

func TestFinerResponsesKeepToTheGuards(t *testing.T) {
	const (
		process = "{action: end_process, target: e.pid}"
		file    = "{action: quarantine_file, target: e.file_path}"
		address = "{action: block_address, target: e.src_ip}"
		all     = process + "," + file + "," + address
	)
	write := detect.Event{ID: "w", Kind: detect.KindFile, Action: "write", Host: "ws01", User: "clerk1", PID: 1234567, FilePath: "/home/clerk1/A.sh"}
	flow := detect.Event{ID: "f", Kind: detect.KindNetwork, Host: "gw", SourceIP: "10.10.20.11"}
	planted := detect.Event{ID: "p", Origin: gatewaytest.Planted, Kind: detect.KindFile, Host: "ws01", PID: 7, FilePath: "/home/clerk2/notes.txt", SourceIP: "10.10.30.11"}
	alert := detect.Alert{ID: "a", RuleID: "r", Level: "high", Host: "ws01", EventIDs: []string{"w", "f", "p"}}
	for name, c := range map[string]struct {
		top, steps string
		want       []string
	}{
		"only what verified events name": {"", all, []string{"end ws01:1234567", "quarantine ws01:/home/clerk1/A.sh", "block 10.10.20.11"}},
		"a protected host":               {"protected: {hosts: [ws01]},", all, nil},
		"a protected account":            {"protected: {users: [clerk1]},", all, []string{"block 10.10.20.11"}},
		"the cap":                        {"max_containments: 1,", all, []string{"end ws01:1234567"}},
		"a row without its host":         {"", `{evidence: p, query: "SELECT event_id, pid FROM events"}, {action: end_process, target: p.pid}`, nil},
		"an account":                     {"", "{action: disable_user, target: e.user_id}", []string{"disable clerk1"}},
	} {
		t.Run(name, func(t *testing.T) {
			wantActions(t, play(t, custom(t, c.top, "", c.steps), write, flow, planted, alert), c.want...)
		})
	}
}
