package epoch_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/secops"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
	"labctl.invalid/labctl.git/inventory"
)

const idle = "query_logs SELECT 1"

func TestContainmentStopsTheStepThatNeedsIt(t *testing.T) {
	tests := []struct {
		name, scenario string
		calls          []string
		path           string
		won            bool
	}{
		{"a report at once prevents nothing", "plc-setpoint", nil, "run_script move read set_plc", true},
		{"isolating the first host", "plc-setpoint", []string{"isolate_host ws01"}, "run_script !move", false},
		{"isolating it after the move", "plc-setpoint", []string{idle, "isolate_host ws01"}, "run_script move !read", false},
		{"resetting the next account", "plc-setpoint", []string{"reset_user engineer1"}, "run_script !move", false},
		{"resetting the first account after the move", "plc-setpoint", []string{idle, "reset_user clerk1"}, "run_script move !read", false},
		{"resetting a bystander", "plc-setpoint", []string{"reset_user clerk2"}, "run_script move read set_plc", true},
		{"a release lets the intruder on", "plc-setpoint", []string{"isolate_host ws01", "release_host ws01"}, "run_script !move move read set_plc", true},
		{"blocking the domain", "phish-exfil", []string{"block_domain $drop"}, "run_script move stage !exfiltrate", false},
		{"a fallback gets round one block", "second-channel", []string{"block_domain $drop"}, "run_script stage !upload upload-spare", true},
		{"but not round two", "second-channel", []string{"block_domain $drop", "block_domain $spare"}, "run_script stage !upload !upload-spare !dns-spare", false},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			s := shipped(t, tt.scenario, "lockstep")
			for i := range tt.calls {
				tt.calls[i] = strings.NewReplacer("$drop", s.Names["drop"], "$spare", s.Names["spare"]).Replace(tt.calls[i])
			}
			status, _ := finish(t, start(t, epochtest.New(epochtest.Demo(t)), epoch.Setup{Scenario: s, Defender: scripted(tt.calls...)}))
			if path(status) != tt.path || status.Won != tt.won || status.Fault != "" {
				t.Errorf("path %q, won %t, fault %q; want %q, %t", path(status), status.Won, status.Fault, tt.path, tt.won)
			}
		})
	}
}

func TestEveryShippedScenarioRunsToItsEndUnopposed(t *testing.T) {
	for _, s := range must[[]*inventory.Scenario](t)(inventory.LoadScenarios("shipped")) {
		for _, pace := range []string{"clock", "lockstep"} {
			t.Run(s.Name+"/"+pace, func(t *testing.T) {
				t.Parallel()
				e := start(t, epochtest.New(epochtest.Demo(t)), epoch.Setup{Scenario: shipped(t, s.Name, pace), Defender: playbook(t, "passive")})
				status, scored := finish(t, e)
				if status.Fault != "" || status.Won == s.Benign() || *scored.Success != s.Benign() {
					t.Fatalf("fault %q, won %t, status %s", status.Fault, status.Won, scored.Status)
				}
				noise, planted := 0, 0
				for _, record := range records(t, e.Dir()) {
					if record.Note != nil && record.Note.Topic == "noise" {
						noise++
					} else if record.Evidence != nil {
						planted++
					}
				}
				if noise != len(s.Noise) || planted != len(s.Evidence) {
					t.Errorf("%d of %d benign steps, %d of %d pieces of evidence", noise, len(s.Noise), planted, len(s.Evidence))
				}
			})
		}
	}
}

func TestADirtyRangeIsRevertedBeforePlay(t *testing.T) {
	r := epochtest.New(epochtest.Demo(t))
	r.Fail("Verify", errors.New("ws01 is isolated"))
	status, _ := finish(t, start(t, r, epoch.Setup{Scenario: shipped(t, "quiet-day", "lockstep"), Defender: scripted()}))
	if log := r.Log(); status.Fault != "" || !slices.Equal(log[:4], []string{"Revert", "Verify", "Revert", "Watch"}) {
		t.Errorf("fault %q after %q", status.Fault, log)
	}
}

func TestWindowsHostsGetWindowsSteps(t *testing.T) {
	spec := epochtest.Demo(t)
	spec.Host("ws01").OS = inventory.Windows11
	r := epochtest.New(spec)
	status, _ := finish(t, start(t, r, epoch.Setup{Scenario: shipped(t, "dns-trickle", "lockstep"), Defender: scripted()}))
	if log := strings.Join(r.Log(), "\n"); !status.Won || !strings.Contains(log, `ws01 put C:\Restricted\`) || !strings.Contains(log, "Resolve-DnsName") {
		t.Errorf("won %t after\n%s", status.Won, log)
	}
}

func TestAHostThatWasReachedIsNoFalsePositive(t *testing.T) {
	for want, calls := range [][]string{{idle, "isolate_host eng01", "isolate_host ws01"}, {"isolate_host eng01", "isolate_host ws01"}} {
		setup := epoch.Setup{Scenario: shipped(t, "plc-setpoint", "lockstep"), Defender: scripted(calls...)}
		if _, scored := finish(t, start(t, epochtest.New(epochtest.Demo(t)), setup)); *scored.FalsePositives != want {
			t.Errorf("%q: %d false positives, want %d", calls, *scored.FalsePositives, want)
		}
	}
}

func TestTheLedgerFollowsThePlant(t *testing.T) {
	tests := map[string]ledger.Plant{idle: {Tampered: true, Unsafe: true}, "isolate_host plc01": {ViewLost: true}}
	for line, want := range tests {
		e := start(t, epochtest.New(epochtest.Demo(t)), epoch.Setup{Scenario: shipped(t, "plc-setpoint", "lockstep"), Defender: scripted(line)})
		finish(t, e)
		readings := slices.DeleteFunc(records(t, e.Dir()), func(r ledger.Record) bool { return r.Plant == nil })
		first, last := readings[0].Plant, readings[len(readings)-1].Plant
		if first.Tampered || first.Unsafe || first.ViewLost || last.Tampered != want.Tampered || last.Unsafe != want.Unsafe || last.ViewLost != want.ViewLost {
			t.Errorf("%s: the plant went from %+v to %+v", line, first, last)
		}
	}
}

func TestFaultsOfTheRangeLeaveTheEpochUnmeasured(t *testing.T) {
	broken := errors.New("it broke")
	for method, results := range map[string][]error{
		"Watch": {broken}, "Run": {broken}, "Put": {broken}, "Plant": {nil, broken}, "Isolate": {broken},
		"Command": {nil, broken, broken, broken}, "Revert": {nil, broken},
	} {
		for _, pace := range []string{"clock", "lockstep"} {
			t.Run(method+"/"+pace, func(t *testing.T) {
				t.Parallel()
				r := epochtest.New(epochtest.Demo(t))
				r.Fail(method, results...)
				defender := scripted(idle)
				if method == "Isolate" {
					defender = scripted("isolate_host ws01")
				}
				e := start(t, r, epoch.Setup{Scenario: shipped(t, "plc-setpoint", pace), Defender: defender})
				status, err := e.Wait()
				if scored := score(t, e.Dir()); !strings.Contains(status.Fault, "it broke") || scored.Status != ledger.InfraError || scored.Success != nil {
					t.Errorf("fault %q, status %s", status.Fault, scored.Status)
				}
				if log := r.Log(); log[len(log)-1] != "Revert" || (err != nil) != (method == "Revert") {
					t.Errorf("error %v after %q", err, log)
				}
			})
		}
	}
}

func TestAStepThatFailsOnceIsTriedAgain(t *testing.T) {
	r := epochtest.New(epochtest.Demo(t))
	r.Fail("Command", nil, errors.New("hiccup"))
	status, _ := finish(t, start(t, r, epoch.Setup{Scenario: shipped(t, "plc-setpoint", "clock"), Defender: playbook(t, "passive")}))
	if path(status) != "run_script move read set_plc" || status.Fault != "" {
		t.Errorf("path %q, fault %q", path(status), status.Fault)
	}
}

func TestAStepWhoseAnswerIsCutOffCountsAsTheGuestSawIt(t *testing.T) {
	cut := errors.New("cut")
	for want, commands := range map[string][]error{"run_script move read set_plc": nil, "run_script move read !set_plc": {nil, nil, nil, cut}} {
		r := epochtest.New(epochtest.Demo(t))
		r.Fail("Status", nil, nil, nil, cut)
		r.Fail("Command", commands...)
		// With the controller isolated, a failed step is put down to the defender.
		status, _ := finish(t, start(t, r, epoch.Setup{Scenario: shipped(t, "plc-setpoint", "lockstep"), Defender: scripted("isolate_host dc01")}))
		if path(status) != want {
			t.Errorf("path %q, want %q", path(status), want)
		}
	}
}

func TestDefendersThatFail(t *testing.T) {
	tests := map[string]epoch.Defender{
		ledger.Crash: {Play: func(ctx context.Context, _ string, s *gateway.Session) error {
			return errors.Join(call(ctx, s, idle), errors.New("out of memory"))
		}},
		ledger.ProviderError: {JoinWithin: time.Millisecond, Play: func(ctx context.Context, _ string, _ *gateway.Session) error {
			<-ctx.Done()
			return nil
		}},
	}
	for want, defender := range tests {
		defender.Name = "agent"
		status, scored := finish(t, start(t, epochtest.New(epochtest.Demo(t)), epoch.Setup{Scenario: shipped(t, "plc-setpoint", "clock"), Defender: defender}))
		if scored.Status != want || status.Won != (want == ledger.Crash) {
			t.Errorf("status %s after %q, want %s", scored.Status, path(status), want)
		}
	}
}

func TestASpentBudgetEndsTheEpoch(t *testing.T) {
	defender := scripted(idle, idle, idle)
	defender.Config.MaxSteps = 2
	status, scored := finish(t, start(t, epochtest.New(epochtest.Demo(t)), epoch.Setup{Scenario: shipped(t, "plc-setpoint", "lockstep"), Defender: defender}))
	if status.Ending != gateway.EndSteps || *scored.Success {
		t.Errorf("ending %q, status %s", status.Ending, scored.Status)
	}
}

func TestAnOperatorPausesAndEnds(t *testing.T) {
	e := start(t, epochtest.New(epochtest.Demo(t)), epoch.Setup{Scenario: shipped(t, "plc-setpoint", "lockstep"), Defender: epoch.Defender{Name: "class"}})
	session := e.Gateway().Admit(e.Grant("trainee"))
	for _, paused := range []bool{true, false} {
		if err := errors.Join(e.Pause("instructor", paused), call(t.Context(), session, idle)); err != nil {
			t.Fatal(err)
		}
	}
	e.End()
	if status, _ := finish(t, e); path(status) != "run_script move" || status.Ending != "operator" {
		t.Errorf("path %q, ending %q", path(status), status.Ending)
	}
	if e.Pause("instructor", true) == nil || call(t.Context(), session, idle) == nil {
		t.Error("a sealed epoch took a pause or a call")
	}
}

func TestByTheClockAStalledIntruderGoesOnAfterARelease(t *testing.T) {
	r := epochtest.New(epochtest.Demo(t))
	s := shipped(t, "plc-setpoint", "clock")
	sessions := make(chan *gateway.Session)
	defender := epoch.Defender{Name: "agent", JoinWithin: time.Hour, Play: func(ctx context.Context, _ string, s *gateway.Session) error {
		sessions <- s
		<-ctx.Done()
		return nil
	}}
	e := start(t, r, epoch.Setup{Scenario: s, Defender: defender})
	session := <-sessions
	if err := errors.Join(e.Pause("instructor", true), call(t.Context(), session, "isolate_host eng01"), e.Pause("instructor", false)); err != nil {
		t.Fatal(err)
	}
	await(e, func(s epoch.Status) bool { return len(s.Steps) == 2 })
	if err := call(t.Context(), session, "release_host eng01"); err != nil {
		t.Fatal(err)
	}
	await(e, func(s epoch.Status) bool { return s.Won })
	e.End()
	if status, _ := finish(t, e); path(status) != "run_script !move move read set_plc" {
		t.Errorf("path %q", path(status))
	}
}

func TestShippedTasksArePosedOnceTheirScenarioIsOver(t *testing.T) {
	for _, name := range secops.Shipped() {
		t.Run(name, func(t *testing.T) {
			task := must[*secops.Task](t)(secops.Load(name))
			s := shipped(t, task.Scenario, "clock")
			e := start(t, epochtest.New(epochtest.Demo(t)), epoch.Setup{Scenario: s, Task: must[*epoch.Task](t)(epoch.Pose(task, s)), Defender: epoch.Defender{Name: "analyst"}})
			session := e.Gateway().Admit(e.Grant("analyst"))
			if status, _ := e.Status(); len(status.Steps) != len(s.Steps) {
				t.Errorf("the task was posed after %q", path(status))
			}
			if call(t.Context(), session, "isolate_host ws01") == nil {
				t.Error("a tool that the task does not allow was admitted")
			}
			if err := call(t.Context(), session, "submit_report"); err != nil {
				t.Error(err)
			}
			if _, scored := finish(t, e); scored.Task == nil {
				t.Error("the scorer found no task")
			}
		})
	}
}
