package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
)

// Each call of the defender's lets the intruder take one step. The seed orders fallbacks, so the two are alike.
const finerScenario = `version: 1
name: finer
kind: data-exfiltration
pace: lockstep
objective: ot_change
steps:
  - {do: run_script, host: ws01, user: clerk1, file: plan, domain: drop.test}
  - {do: schedule_job, file: plan}
  - {do: grant_sudo, file: plan}
  - {do: add_key, file: plan}
  - {do: send_notes, domain: drop.test}
  - {do: fail_logon, account: clerk2}
  - {do: join_group, account: clerk2}
  - {do: rerun_script, file: plan, to: settled}
  - {id: again, do: rerun_script, file: plan, from: settled, to: late}
  - {id: retry-a, do: rerun_script, file: plan, from: settled, to: late, fallback: true}
  - {id: retry-b, do: rerun_script, file: plan, from: settled, to: late, fallback: true}
  - {do: set_plc, host: plc01, from: late, may_fail: true}
`

type toolReply struct {
	OK           bool
	Owner, Error string
	Rows         []struct{ PID int }
}

func (a agent) ask(tool string, params map[string]any) (reply toolReply) {
	a.Helper()
	_, body := a.post(tool, params)
	if err := json.Unmarshal(body, &reply); err != nil {
		a.Errorf("%s: %v", tool, err)
	}
	return reply
}

func TestFinerResponsesAreRealInTheGuests(t *testing.T) {
	b, scenario := demoRange(t), filepath.Join(t.TempDir(), "finer.yaml")
	if err := os.WriteFile(scenario, []byte(finerScenario), 0o600); err != nil {
		t.Fatal(err)
	}
	const script = "/home/clerk1/Downloads/plan.sh"
	p := b.playRemote(t, func(a agent) {
		// want is the owner, or a part of the error.
		take := func(tool, key string, value any, want string) {
			reply := a.ask(tool, map[string]any{"host_id": "ws01", key: value})
			if reply.OK != (want == "clerk1") || !strings.Contains(reply.Owner+reply.Error, want) {
				t.Errorf("%s %v: got %+v, want %s", tool, value, reply, want)
			}
		}
		take("end_process", "pid", 1, "belongs to the system")
		take("quarantine_file", "path", "/usr/local/bin/labctl-guest", "belongs to the system")
		take("quarantine_file", "path", "/home/clerk1/'$(false)\"", "no such file")
		take("quarantine_file", "path", "/proc/self/root"+script, "through a link")
		take("end_process", "pid", 1<<30, "no such process")
		logon := a.ask("query_logs", map[string]any{"sql": "SELECT parent_pid AS pid FROM events WHERE parent_command_line LIKE 'sshd%clerk1%'"})
		if len(logon.Rows) == 0 {
			t.Errorf("no event names the logon's process: %+v", logon)
			return
		}
		take("end_process", "pid", logon.Rows[0].PID, "clerk1")
		a.call("block_address", "address", "10.10.10.1")
		take("quarantine_file", "path", script, "clerk1")
		a.call("disable_user", "user_id", "clerk1")
	}, "--scenario", scenario)[0]

	// The block, the quarantine and the disabled account each stop one try, earlier each time.
	stopped := map[int]string{8: "curl: (28)", 9: "No such file", 10: "unable to authenticate"}
	for i, step := range p.steps {
		if why, fails := stopped[i]; step.OK == fails || !strings.Contains(step.Detail, why) {
			t.Errorf("%s: %s", step.Name, step.Detail)
		}
	}
	if len(p.steps) != 11 {
		t.Errorf("the intruder tried %d steps, want 11; the epoch is %s: %s", len(p.steps), p.Status, p.Reason)
	}
	lines, err := os.ReadFile(p.ledger)
	if err != nil {
		t.Fatal(err)
	}
	records := jsonLines[ledger.Record](t, string(lines))
	for _, title := range []string{"Cron Job Written", "Sudo Policy Changed Without Visudo", "SSH Authorized Keys Changed", "Account Added to a Privileged Group on Samba"} {
		// Granting the right beforehand must raise none of its own.
		raised := slices.DeleteFunc(slices.Clone(records), func(r ledger.Record) bool { return r.Alert == nil || r.Alert.Title != title })
		if len(raised) != 1 {
			t.Errorf("%q was raised %d times, want once", title, len(raised))
		}
	}
}
