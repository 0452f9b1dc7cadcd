package epoch_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
)

// beacon needs its script, its domain, the sink and its user for the last step.
const beacon = `version: 1
name: beacon
kind: data-exfiltration
pace: lockstep
steps:
  - {do: run_script, host: ws01, user: clerk1, file: plan, domain: drop.test}
  - {do: rerun_script, file: plan}
`

const script = "ws01:/home/clerk1/Downloads/plan.sh"

func playBeacon(t *testing.T, r *epochtest.Range, calls ...string) *epoch.Epoch {
	t.Helper()
	return start(t, r, epoch.Setup{Scenario: written(t, beacon), Defender: scripted(calls...)})
}

func TestFinerResponsesStopTheStepThatNeedsThem(t *testing.T) {
	for call, want := range map[string]string{
		"quarantine_file " + script:        "run_script !rerun_script",
		"block_domain drop.test":           "run_script !rerun_script",
		"block_address 10.10.10.1":         "run_script !rerun_script",
		"block_address 10.10.20.11":        "run_script !rerun_script",
		"disable_user clerk1":              "run_script !rerun_script",
		"block_address 10.10.30.11":        "run_script rerun_script",
		"quarantine_file ws01:/etc/passwd": "run_script rerun_script",
		"end_process ws01:1":               "run_script rerun_script",
	} {
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			if status, _ := finish(t, playBeacon(t, epochtest.New(epochtest.Demo(t)), call)); path(status) != want || status.Fault != "" {
				t.Errorf("path %q, fault %q; want %q", path(status), status.Fault, want)
			}
		})
	}
}

func TestAResponseThatAStepDoesNotNeedHidesNoFault(t *testing.T) {
	for _, call := range []string{
		"quarantine_file ws01:/srv/plan.sh", "end_process ws01:1", "block_domain other.test", "block_address 10.10.20.99", "disable_user clerk2",
	} {
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			r, broken := epochtest.New(epochtest.Demo(t)), errors.New("the disk is full")
			r.Fail("Command", nil, broken, broken, broken, broken)
			if status, _ := playBeacon(t, r, call).Wait(); !strings.Contains(status.Fault, "nothing that it needs was contained") {
				t.Errorf("got the fault %q", status.Fault)
			}
		})
	}
}

func TestTheLedgerHasTheOwnerOrTheMistake(t *testing.T) {
	e := playBeacon(t, epochtest.New(epochtest.Demo(t)), "quarantine_file "+script, "quarantine_file "+script)
	if status, _ := finish(t, e); status.Fault != "" {
		t.Fatal(status.Fault)
	}
	var got []string
	for _, record := range records(t, e.Dir()) {
		if record.Outcome != nil {
			var result struct{ Owner, Error string }
			_ = json.Unmarshal(record.Outcome.Result, &result) // what it lacks shows below
			got = append(got, result.Owner+result.Error)
		}
	}
	if len(got) < 2 || got[0] != "clerk1" || !strings.HasSuffix(got[1], "there is no such file") {
		t.Errorf("got the outcomes %q", got)
	}
}
