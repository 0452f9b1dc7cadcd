package gateway_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
)

type args = map[string]any

type reply struct {
	OK                           bool
	Error, Refused, State, Text  string
	Truncated                    string
	Rows, Indices                []args
	Alert, Email, Parsed, Result args
	Trust                        map[string]string
	Observation                  gateway.Observation
}

func decode(t testing.TB, data []byte) (r reply) {
	t.Helper()
	if err := json.Unmarshal(data, &r); err != nil {
		t.Fatalf("%v in %.200s", err, data)
	}
	return r
}

func call(t testing.TB, s *gateway.Session, tool string, params args) reply {
	t.Helper()
	data, _ := s.Call(t.Context(), tool, params)
	return decode(t, data)
}

// incident opens an epoch that holds gatewaytest's incident, and a session without limits.
func incident(t testing.TB, options ...func(*gateway.Config)) (*gatewaytest.Epoch, *gateway.Session) {
	e := gatewaytest.New(t, options...)
	e.Add(t, gatewaytest.Incident()...)
	return e, e.Admit(gateway.Grant{Principal: "agent"})
}

func lastOutcome(t *testing.T, e *gatewaytest.Epoch) *ledger.Outcome {
	outcomes := e.Records(t, "outcome")
	return outcomes[len(outcomes)-1].Outcome
}

func TestIntentIsOnDiskBeforeTheAction(t *testing.T) {
	e, s := incident(t)
	e.Range.Before = func(string) error {
		if intents := e.Records(t, "intent"); len(intents) != 1 || intents[0].Intent.Params["host_id"] != "ws01" || intents[0].Intent.Reason != "why" {
			t.Errorf("at the action the ledger has the intents %+v", intents)
		}
		return nil
	}
	got := call(t, s, "isolate_host", args{"host_id": "WS01.corp.range.test", "reason": "why"})
	if !got.OK || got.State != "read back: isolate ws01" || !slices.Equal(got.Observation.Containment.IsolatedHosts, []string{"ws01"}) {
		t.Errorf("got %+v", got)
	}
	intent := e.Records(t, "intent")[0]
	if outcome := lastOutcome(t, e); !outcome.OK || outcome.Intent != intent.Seq || intent.Principal != "agent" || !strings.Contains(string(outcome.Result), got.State) {
		t.Errorf("got the outcome %+v", outcome)
	}
}

func TestTargetsAreNamedAsTheRangeNamesThem(t *testing.T) {
	e, s := incident(t)
	call(t, s, "isolate_host", args{"host_id": "10.10.30.11"})
	call(t, s, "reset_user", args{"user_id": `CORP\Clerk1`})
	call(t, s, "reset_user", args{"user_id": "clerk2@corp.range.test"})
	call(t, s, "block_domain", args{"domain": " Drop.Example.Test. "})
	call(t, s, "isolate_host", args{"host_id": "ws01", "dry_run": true})
	got := call(t, s, "release_host", args{"host_id": "eng01"}).Observation.Containment
	want := []string{"isolate eng01", "reset clerk1", "reset clerk2", "block drop.example.test", "release eng01"}
	if !slices.Equal(e.Range.Actions(), want) || len(got.IsolatedHosts) != 0 || len(got.ResetUsers) != 2 {
		t.Errorf("got %q and %+v", e.Range.Actions(), got)
	}
}

func TestNothingIsDoneWithoutALedger(t *testing.T) {
	e, s := incident(t)
	if err := e.Ledger.Close(); err != nil {
		t.Fatal(err)
	}
	if got := call(t, s, "isolate_host", args{"host_id": "ws01"}); got.OK || len(e.Range.Actions()) > 0 || e.Fault() == nil {
		t.Errorf("got %+v, the actions %q and the fault %v", got, e.Range.Actions(), e.Fault())
	}
}

func TestFailureOfTheRangeIsAFault(t *testing.T) {
	e, s := incident(t)
	e.Range.Before = func(string) error { return errors.New("node pve7 is down") }
	got := call(t, s, "isolate_host", args{"host_id": "ws01"})
	if got.OK || strings.Contains(got.Error, "pve7") || len(got.Observation.Containment.IsolatedHosts) > 0 || lastOutcome(t, e).OK {
		t.Errorf("got %+v", got)
	}
	if err := e.Fault(); err == nil || err.Error() != "isolating ws01: node pve7 is down" {
		t.Errorf("got the fault %v", err)
	}
}

func TestCloseWaitsForTheActionUnderWay(t *testing.T) {
	e, s := incident(t)
	entered := make(chan struct{})
	e.Range.Before = func(string) error {
		close(entered)
		<-e.Done()
		return nil
	}
	var caller sync.WaitGroup
	defer caller.Wait()
	caller.Go(func() { call(t, s, "isolate_host", args{"host_id": "ws01"}) })
	<-entered
	if got := call(t, s, "query_logs", args{"sql": "SELECT 1"}); !got.OK {
		t.Errorf("a query beside the action got %+v", got)
	}
	e.Close()
	before := len(e.Records(t, ""))
	if len(e.Records(t, "outcome")) != 2 {
		t.Error("Close returned before the outcome was recorded")
	}
	if got := call(t, s, "isolate_host", args{"host_id": "eng01"}); got.Refused != gateway.CodeEpochOver || len(e.Records(t, "")) != before {
		t.Errorf("after Close a call got %+v", got)
	}
}

func TestLockstep(t *testing.T) {
	var e *gatewaytest.Epoch
	var steps []int
	e = gatewaytest.New(t, func(c *gateway.Config) {
		c.AfterStep = func(_ context.Context, step int) error {
			steps = append(steps, step)
			e.Evidence.Add(detect.Alert{ID: fmt.Sprint("a", step)})
			return nil
		}
	})
	s := e.Admit(gateway.Grant{Principal: "agent"})
	for i, sql := range []string{"SELECT 1", "SELECT * FROM nope", "DELETE FROM alerts"} {
		if got := call(t, s, "query_logs", args{"sql": sql}).Observation; !slices.Equal(got.NewAlerts, []string{fmt.Sprint("a", i+1)}) {
			t.Errorf("%s: the reply announces %q", sql, got.NewAlerts)
		}
	}
	got := call(t, s, "submit_report", args{"summary_json": `{"patient_zero_host": "ws01"}`})
	if !got.Observation.Done || e.Ending() != gateway.EndReport || !slices.Equal(steps, []int{1, 2, 3}) {
		t.Errorf("got %+v after the steps %v", got, steps)
	}
	if got := call(t, s, "isolate_host", args{"host_id": "ws01"}); got.Refused != gateway.CodeEpochOver {
		t.Errorf("after the report a call got %+v", got)
	}
}

func TestConcurrentCallsCannotOverspend(t *testing.T) {
	e, _ := incident(t)
	s := e.Admit(gateway.Grant{Principal: "greedy", Steps: 5})
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() { call(t, s, "query_logs", args{"sql": "SELECT * FROM events"}) })
	}
	callers.Wait()
	if intents, refusals := len(e.Records(t, "intent")), len(e.Records(t, "refusal")); intents != 5 || refusals != 15 || e.Ending() != "" {
		t.Errorf("got %d intents, %d refusals and the ending %q", intents, refusals, e.Ending())
	}
}

func TestTimeBudgetRunsFromTheFirstRequest(t *testing.T) {
	e := gatewaytest.New(t)
	e.Admit(gateway.Grant{Principal: "observer", Tools: []string{}})
	s := e.Admit(gateway.Grant{Principal: "agent", Time: time.Millisecond})
	select {
	case <-s.Joined():
		t.Fatal("it joined before any request")
	case <-e.Done():
		t.Fatal("the budget ran before any request")
	case <-time.After(20 * time.Millisecond):
	}
	s.Briefing()
	<-e.Done()
	if got := call(t, s, "list_indices", nil); got.Refused != gateway.CodeBudgetSpent || e.Ending() != gateway.EndTime {
		t.Errorf("got %+v and the ending %q", got, e.Ending())
	}
}

func TestFollowerGetsEachItemOnce(t *testing.T) {
	const n = 200
	e := gatewaytest.New(t)
	var writers sync.WaitGroup
	defer writers.Wait()
	for w := range 4 {
		writers.Go(func() {
			for i := range n / 4 {
				e.Add(t, detect.Alert{ID: fmt.Sprint(w, "-", i)})
			}
		})
	}
	for seen := map[string]bool{}; len(seen) < n; {
		items, changed := e.Feed(len(seen))
		for _, item := range items {
			if seen[item.Alert.ID] || item.Seq != len(seen)+1 {
				t.Fatalf("after %d items came %+v", len(seen), item)
			}
			seen[item.Alert.ID] = true
		}
		if len(items) == 0 {
			<-changed
		}
	}
}

// ask requests an approval, and returns it with the channel of its answer.
func ask(t *testing.T, e *gatewaytest.Epoch, s *gateway.Session) (string, <-chan bool) {
	answer := make(chan bool, 1)
	go func() {
		approved, _ := s.Approve(t.Context(), "isolate_host", "ws01", "why", []string{"script"}, time.Hour, true)
		answer <- approved
	}()
	return e.Await(t, func(item gateway.Item) bool { return item.Approval != nil }).Approval.ID, answer
}

func TestFirstDecisionWins(t *testing.T) {
	e, s := incident(t)
	id, answer := ask(t, e, s)
	if _, err := s.Decide(id, true, ""); err == nil {
		t.Fatal("the requester approved its own request")
	}
	won := make(chan gateway.Approval, 8)
	var people sync.WaitGroup
	for i := range cap(won) {
		people.Go(func() {
			decided, err := e.Admit(gateway.Grant{Principal: fmt.Sprint("person", i), Approver: true}).Decide(id, i%2 == 0, "")
			if err == nil {
				won <- decided
			} else if !strings.Contains(err.Error(), "already "+decided.Decision+" by person") {
				t.Error(err)
			}
		})
	}
	people.Wait()
	winner, records := <-won, e.Records(t, "approval")
	if len(won) != 0 || len(records) != 2 || records[1].Principal != winner.By || <-answer != (winner.Decision == gateway.Approved) {
		t.Errorf("%+v won with %d others; the ledger has %+v", winner, len(won), records)
	}
}

func TestEndOfPlayDeniesWhatWaits(t *testing.T) {
	e, s := incident(t)
	_, answer := ask(t, e, s)
	e.Close()
	if records := e.Records(t, "approval"); <-answer || records[1].Approval.Decision != gateway.Denied {
		t.Errorf("got %+v", records[1].Approval)
	}
}

// BenchmarkIsolate measures the gateway's own share of a containment: admission and two synced records.
func BenchmarkIsolate(b *testing.B) {
	_, s := incident(b)
	for b.Loop() {
		call(b, s, "isolate_host", args{"host_id": "ws01"})
	}
}
