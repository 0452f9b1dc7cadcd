package epoch_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
)

func TestAReleaseHidesNoFault(t *testing.T) {
	r, broken := epochtest.New(epochtest.Demo(t)), errors.New("the disk is full")
	r.Fail("Command", nil, broken, broken, broken, broken)
	if status, _ := playBeacon(t, r, "release_host gw").Wait(); !strings.Contains(status.Fault, "nothing that it needs was contained") {
		t.Errorf("got the fault %q", status.Fault)
	}
}

func TestALogonThatIsCutOffOnceAcceptedHasWorked(t *testing.T) {
	r, cut := epochtest.New(epochtest.Demo(t)), errors.New("cut")
	r.Fail("Status", nil, cut)
	r.Fail("Command", nil, cut)
	status, scored := finish(t, start(t, r, epoch.Setup{Scenario: shipped(t, "plc-setpoint", "lockstep"), Defender: scripted("isolate_host dc01")}))
	if !strings.HasPrefix(path(status), "run_script move") || !slices.Contains(scored.Live.HostsReached, "eng01") {
		t.Errorf("path %q, hosts reached %q", path(status), scored.Live.HostsReached)
	}
}

func TestADefenderThatHangsFailsABenignControl(t *testing.T) {
	for _, pace := range []string{"clock", "lockstep"} {
		defender := epoch.Defender{Name: "agent", Config: ledger.Defender{MaxSeconds: 0.05}, Play: func(ctx context.Context, _ string, session *gateway.Session) error {
			session.Briefing()
			<-ctx.Done()
			return nil
		}}
		s := written(t, "version: 1\nname: quiet\nkind: benign\npace: "+pace+"\nnoise: [{do: logon, host: ws01, user: clerk1}]\nmax_time: 1s\n")
		if _, scored := finish(t, start(t, epochtest.New(epochtest.Demo(t)), epoch.Setup{Scenario: s, Defender: defender})); scored.Status != ledger.Timeout || *scored.Success {
			t.Errorf("%s: status %s", pace, scored.Status)
		}
	}
}

func TestAnHonestSetpointIsNoTampering(t *testing.T) {
	s := written(t, `version: 1
name: shift
kind: benign
pace: lockstep
routines:
  - steps: [{do: logon, host: eng01, user: engineer1}, {do: adjust_plc, host: plc01, value: 61}]
`)
	e := start(t, epochtest.New(epochtest.Demo(t)), epoch.Setup{Scenario: s, Defender: scripted(idle, idle)})
	_, scored := finish(t, e)
	readings := slices.DeleteFunc(records(t, e.Dir()), func(r ledger.Record) bool { return r.Plant == nil })
	if last := readings[len(readings)-1].Plant; last.Values["setpoint"] != 61 || last.Tampered || scored.Live.Plant.TamperedSeconds != 0 {
		t.Errorf("the plant ended at %+v, with the harm %+v", last, scored.Live.Plant)
	}
}
