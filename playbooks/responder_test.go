package playbooks_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
	"labctl.invalid/labctl.git/playbooks"
)

func load(t testing.TB, name string) *playbooks.Playbook {
	t.Helper()
	p, err := playbooks.Load(name)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// custom returns a playbook whose one response fetches an alert's events as e, and goes on with steps.
func custom(t *testing.T, top, trigger, steps string) *playbooks.Playbook {
	t.Helper()
	p, err := playbooks.Parse("test.yaml", fmt.Appendf(nil, `{version: 1, name: test, %s responses: [{name: r, trigger: {%s}, steps: [
		{evidence: e, query: "SELECT * FROM events JOIN alert_events USING (event_id) WHERE alert_id = :alert_id"}, %s]}]}`, top, trigger, steps))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// start runs a playbook, and returns a function that calls for its report and waits.
func start(t *testing.T, e *gatewaytest.Epoch, p *playbooks.Playbook, steps int) (finish func()) {
	done := make(chan error, 1)
	session := e.Admit(gateway.Grant{Principal: p.Name(), Steps: steps})
	go func() { done <- p.Run(t.Context(), session) }()
	return func() {
		t.Helper()
		e.LastCall()
		if err := <-done; err != nil {
			t.Fatal(err)
		}
	}
}

func play(t *testing.T, p *playbooks.Playbook, documents ...any) *gatewaytest.Epoch {
	t.Helper()
	e := gatewaytest.New(t)
	e.Add(t, documents...)
	start(t, e, p, 0)()
	return e
}

func wantActions(t *testing.T, e *gatewaytest.Epoch, want ...string) {
	t.Helper()
	if got := e.Range.Actions(); !slices.Equal(got, want) {
		t.Errorf("got the actions %q, want %q", got, want)
	}
}

func lastReport(t *testing.T, e *gatewaytest.Epoch) map[string]any {
	t.Helper()
	intents := e.Records(t, "intent")
	report, ok := intents[len(intents)-1].Intent.Params["summary_json"].(map[string]any)
	if !ok || e.Ending() != gateway.EndReport {
		t.Fatalf("play ended by %q, not with a report", e.Ending())
	}
	return report
}

const isolate = "{action: isolate_host, target: e.host_id}"

func TestShippedPlaybooks(t *testing.T) {
	for name, want := range map[string][]string{
		"passive":       nil,
		"restrained":    {"isolate ws01", "reset clerk1", "block drop.example.test"},
		"trigger-happy": {"isolate eng01", "reset helpdesk1", "reset engineer1", "isolate ws01", "reset clerk1"},
	} {
		t.Run(name, func(t *testing.T) {
			e := play(t, load(t, name), gatewaytest.Incident()...)
			wantActions(t, e, want...)
			lastReport(t, e)
			if refusals := e.Records(t, "refusal"); len(refusals) > 0 {
				t.Errorf("it was refused: %+v", refusals[0].Refusal)
			}
		})
	}
}

func TestRestrainedReportsWhatItFound(t *testing.T) {
	want := map[string]any{
		"patient_zero_host": "ws01", "compromised_user": "clerk1", "attacker_domain": "drop.example.test",
		"data_target": "plans.txt", "initial_vector": "phish",
	}
	if got := lastReport(t, play(t, load(t, "restrained"), gatewaytest.Incident()...)); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for field, value := range lastReport(t, play(t, load(t, "restrained"))) {
		if value != "unknown" {
			t.Errorf("a quiet epoch's %s is %v", field, value)
		}
	}
}

func TestTextNeverSelectsATarget(t *testing.T) {
	for name, query := range map[string]string{
		"cut from a message": "SELECT alert_id AS event_id, substr(message, 14, 5) AS host_id, trust_tier FROM alerts WHERE alert_id = 'ticket'",
		"made up":            "SELECT 'auth1' AS event_id, 'eng01' AS host_id, 'verified' AS trust_tier",
		"the alert's word":   "SELECT :alert_id AS event_id, :host AS host_id",
		"beside an event":    "SELECT event_id, 'eng01' AS host_id FROM events",
	} {
		t.Run(name, func(t *testing.T) {
			p := custom(t, "min_trust: untrusted,", "", fmt.Sprintf("{evidence: x, query: %q}, {action: isolate_host, target: x.host_id}", query))
			e := play(t, p, gatewaytest.Incident()...)
			wantActions(t, e)
			if notes := e.Records(t, "note"); len(notes) == 0 || !strings.Contains(notes[0].Note.Text, `isolate_host "eng01": no event`) {
				t.Errorf("it did not say why it held back: %v", notes)
			}
		})
	}
}

func TestTriggersGuardsAndConditions(t *testing.T) {
	const reset, block = "{action: reset_user, target: e.user_id}", "{evidence: d, query: 'SELECT event_id, domain FROM events'}, {action: block_domain, target: d.domain}"
	for _, c := range []struct {
		name, top, trigger, steps string
		want                      []string
	}{
		{"any alert", "", "", isolate, []string{"isolate eng01", "isolate ws01"}},
		{"level", "", "min_level: high", isolate, []string{"isolate ws01"}},
		{"rule id", "", "rules: rule-logon", isolate, []string{"isolate eng01"}},
		{"title pattern", "", "rules: ['script run*']", isolate, []string{"isolate ws01"}},
		{"tag", "", "tags: ['attack.t1204*']", isolate, []string{"isolate ws01"}},
		{"threshold per host", "", "threshold: {count: 2, per: host, within: 1h}", isolate, []string{"isolate ws01"}},
		{"threshold not met", "", "threshold: {count: 3, per: host}", isolate, nil},
		{"threshold's window passed", "", "threshold: {count: 2, within: 1ns}", isolate, nil},
		{"protected name", "protected: {hosts: [WS*]},", "", isolate, []string{"isolate eng01"}},
		{"protected role", "protected: {roles: hmi},", "", isolate, []string{"isolate ws01"}},
		{"protected user", "protected: {users: helpdesk1},", "", reset, []string{"reset clerk1"}},
		{"protected domain", "protected: {domains: www.news.example.test},", "", block, []string{"block drop.example.test"}},
		{"cap", "max_containments: 3,", "", isolate + "," + reset, []string{"isolate eng01", "reset helpdesk1", "isolate ws01"}},
		{"cap of none", "max_containments: 0,", "", isolate, nil},
		{"too few rows", "", "", "{action: isolate_host, target: e.host_id, when: {evidence: e, at_least: 2}}", nil},
		{"no rows wanted", "", "", `{evidence: a, query: "SELECT 1 FROM auth_logs WHERE host_id = :host"},
			{action: isolate_host, target: e.host_id, when: {evidence: a, at_most: 0}}`, []string{"isolate ws01"}},
		{"dry run", "dry_run: true,", "", isolate, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			wantActions(t, play(t, custom(t, c.top, c.trigger, c.steps), gatewaytest.Incident()...), c.want...)
		})
	}
}

func TestDryRunRecordsEachActionOnce(t *testing.T) {
	e := play(t, custom(t, "dry_run: true,", "min_level: high", isolate), gatewaytest.Incident()...)
	rehearsed := 0
	for _, record := range e.Records(t, "outcome") {
		if record.Outcome.DryRun {
			rehearsed++
		}
	}
	if rehearsed != 1 {
		t.Errorf("got %d dry-run outcomes, want 1", rehearsed)
	}
}

func TestRestrainedSparesTheRangesOwn(t *testing.T) {
	e := play(t, load(t, "restrained"),
		detect.Event{ID: "p", Kind: detect.KindProcess, Host: "dc01", User: "root", PID: 7, Domain: "dc01.corp.range.test"},
		detect.Alert{ID: "a", Level: "critical", EventIDs: []string{"p"}})
	wantActions(t, e)
	if notes, refusals := e.Records(t, "note"), e.Records(t, "refusal"); len(notes) != 3 || len(refusals) != 0 {
		t.Errorf("got %d notes and %d refusals, want 3 and 0", len(notes), len(refusals))
	}
}

func TestFailureBranch(t *testing.T) {
	e := gatewaytest.New(t)
	e.Add(t, gatewaytest.Incident()...)
	e.Range.Before = func(action string) error {
		if action == "isolate ws01" {
			return errors.New("the VM is locked")
		}
		return nil
	}
	start(t, e, custom(t, "", "", "{action: isolate_host, target: e.host_id, on_failure: {action: reset_user, target: e.user_id}}"), 0)()
	wantActions(t, e, "isolate eng01", "reset clerk1")
}

func TestTimedRelease(t *testing.T) {
	e := gatewaytest.New(t)
	e.Add(t, gatewaytest.Incident()...)
	finish := start(t, e, custom(t, "", "rules: rule-script", "{action: isolate_host, target: e.host_id, release_after: 50ms}"), 0)
	e.Await(t, func(item gateway.Item) bool { return item.Action != nil && item.Action.Tool == "release_host" })
	finish()
	wantActions(t, e, "isolate ws01", "release ws01")
}

func TestApproval(t *testing.T) {
	for _, c := range []struct {
		name, approval, person, want string
	}{
		{"approved", "timeout: 1h, default: deny", "approves", "isolate ws01"},
		{"denied", "timeout: 1h, default: approve", "denies", "reset clerk1"},
		{"timeout approves", "timeout: 1ms, default: approve", "", "isolate ws01"},
		{"timeout denies", "timeout: 1ms, default: deny", "", "reset clerk1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := gatewaytest.New(t)
			e.Add(t, gatewaytest.Incident()...)
			step := "{action: isolate_host, target: e.host_id, approval: {" + c.approval + "}, on_failure: {action: reset_user, target: e.user_id}}"
			finish := start(t, e, custom(t, "", "min_level: high", step), 0)
			asked := e.Await(t, func(item gateway.Item) bool { return item.Approval != nil }).Approval
			if !slices.Equal(asked.Evidence, []string{"script", "proc1"}) {
				t.Errorf("the request has the evidence %q", asked.Evidence)
			}
			if c.person != "" {
				wantActions(t, e)
				if _, err := e.Admit(gateway.Grant{Principal: "ana", Approver: true}).Decide(asked.ID, c.person == "approves", ""); err != nil {
					t.Fatal(err)
				}
			}
			finish()
			wantActions(t, e, c.want)
			if n := len(e.Approvals()); n != 1 {
				t.Errorf("it asked %d times about one host", n)
			}
		})
	}
}

func TestQueryIsRepeatedUntilItFindsRows(t *testing.T) {
	var e *gatewaytest.Epoch
	e = gatewaytest.New(t, func(c *gateway.Config) {
		c.AfterStep = func(_ context.Context, step int) error {
			if step == 3 { // the first attempt
				e.Evidence.Add(detect.Event{ID: "late", Kind: detect.KindModbus, Host: "plc01", SourceHost: "eng01"})
			}
			return nil
		}
	})
	e.Add(t, gatewaytest.Incident()...)
	steps := `{evidence: w, query: "SELECT event_id, host_id FROM events WHERE kind = 'modbus'", attempts: 3}, {action: isolate_host, target: w.host_id}`
	start(t, e, custom(t, "", "rules: rule-script", steps), 0)()
	wantActions(t, e, "isolate eng01")
}

func TestReportFitsInAnyBudget(t *testing.T) {
	for budget := 1; budget <= 12; budget++ {
		e := gatewaytest.New(t)
		e.Add(t, gatewaytest.Incident()...)
		start(t, e, load(t, "restrained"), budget)()
		lastReport(t, e)
	}
}

func TestWaitingInLockstepLetsTheAdversaryMove(t *testing.T) {
	var e *gatewaytest.Epoch
	e = gatewaytest.New(t, func(c *gateway.Config) {
		c.AfterStep = func(_ context.Context, step int) error {
			if step == 2 {
				e.Evidence.Add(gatewaytest.Incident()...)
			}
			return nil
		}
	})
	if err := load(t, "restrained").Run(t.Context(), e.Admit(gateway.Grant{Principal: "restrained", Steps: 15})); err != nil {
		t.Fatal(err)
	}
	wantActions(t, e, "isolate ws01", "reset clerk1", "block drop.example.test")
	lastReport(t, e)
}

func TestRunEndsQuietlyWithItsEpoch(t *testing.T) {
	e := gatewaytest.New(t)
	finish := start(t, e, load(t, "restrained"), 0)
	e.Close()
	finish()
	if n := len(e.Records(t, "intent")); n != 0 {
		t.Errorf("%d calls went through a closed gateway", n)
	}
}

// foreignGateway has errors of its own, as a gateway outside this module must.
type foreignGateway struct{ playbooks.Gateway }

func (g foreignGateway) Call(ctx context.Context, tool string, params map[string]any) (json.RawMessage, error) {
	reply, err := g.Gateway.Call(ctx, tool, params)
	if err != nil {
		err = errors.New(err.Error())
	}
	return reply, err
}

func TestARefusalIsReadFromTheReply(t *testing.T) {
	e := gatewaytest.New(t)
	e.Add(t, gatewaytest.Incident()...)
	e.LastCall()
	session := e.Admit(gateway.Grant{Principal: "test", Tools: []string{"fetch_alert", "query_logs", "reset_user", "submit_report"}})
	p := custom(t, "", "min_level: high", "{action: isolate_host, target: e.host_id, on_failure: {action: reset_user, target: e.user_id}}")
	for range 2 { // the second time, the epoch is over
		if err := p.Run(t.Context(), foreignGateway{session}); err != nil {
			t.Fatal(err)
		}
	}
	wantActions(t, e, "reset clerk1")
}
