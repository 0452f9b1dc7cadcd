package epoch_test

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
)

// mortalRange has one guest that dies on request. In the state "running" it hangs.
type mortalRange struct {
	*epochtest.Range
	host, state string
	dead        atomic.Bool
}

func (r *mortalRange) PowerStates(context.Context) (map[string]string, error) {
	if r.dead.Load() {
		return map[string]string{"gw": "running", r.host: r.state}, nil
	}
	return map[string]string{"gw": "running", r.host: "running"}, nil
}

func (r *mortalRange) Machines(ctx context.Context) (remote.Machines, error) {
	machines, err := r.Range.Machines(ctx)
	if machines = maps.Clone(machines); r.dead.Load() {
		machines[r.host] = hungGuest{machines[r.host]}
	}
	return machines, err
}

type hungGuest struct{ remote.Machine }

func (hungGuest) Run(context.Context, remote.Command) (remote.Result, error) {
	return remote.Result{}, errors.New("i/o timeout")
}

func TestAGuestThatDiesLeavesTheEpochUnmeasured(t *testing.T) {
	report := func(ctx context.Context, _ *mortalRange, s *gateway.Session) error {
		return call(ctx, s, "submit_report")
	}
	for name, c := range map[string]struct {
		host, state string
		interval    time.Duration
		then        func(context.Context, *mortalRange, *gateway.Session) error
		want        string
	}{
		"one that no step touches": {"eng01", "stopped", time.Hour, report, "eng01 is stopped"},
		"one that hangs":           {"eng01", "running", time.Hour, report, "eng01 does not answer"},
		"one whose node is down":   {"eng01", "unknown", time.Hour, report, "eng01 is on a node that is offline"},
		"one of the plant": {"plc01", "stopped", time.Hour, func(ctx context.Context, r *mortalRange, s *gateway.Session) error {
			r.Fail("Plant", errors.New("HTTP timeout"))
			return report(ctx, r, s)
		}, "plc01 is stopped"},
		"beside a defender that crashes": {"ws01", "paused", time.Hour, func(context.Context, *mortalRange, *gateway.Session) error {
			return errors.New("out of memory")
		}, "ws01 is paused"},
		"while the defender waits": {"ws01", "stopped", time.Millisecond, func(ctx context.Context, _ *mortalRange, _ *gateway.Session) error {
			<-ctx.Done()
			return nil
		}, "ws01 is stopped"},
	} {
		t.Run(name, func(t *testing.T) {
			defer func(usual time.Duration) { *epoch.PowerInterval = usual }(*epoch.PowerInterval)
			*epoch.PowerInterval = c.interval
			r := &mortalRange{Range: epochtest.New(epochtest.Demo(t)), host: c.host, state: c.state}
			status := playOn(t, r, func(ctx context.Context, _ string, s *gateway.Session) error {
				r.dead.Store(true)
				return c.then(ctx, r, s)
			})
			if !strings.HasPrefix(status.Fault, c.want) {
				t.Errorf("got the fault %q, want %q", status.Fault, c.want)
			}
		})
	}
}

func TestLiveGuestsLeaveTheEpochMeasured(t *testing.T) {
	if status := playOn(t, &mortalRange{Range: epochtest.New(epochtest.Demo(t)), host: "ws01"}, scripted().Play); status.Fault != "" {
		t.Errorf("got the fault %q", status.Fault)
	}
}

// playOn plays a quiet day, and checks that its score agrees with its status.
func playOn(t *testing.T, r *mortalRange, play func(context.Context, string, *gateway.Session) error) epoch.Status {
	lab := r.Lab()
	lab.Range = r
	series := must[*epoch.Series](t)(epoch.OpenSeries(t.Context(), t.TempDir(), key, lab))
	setup := epoch.Setup{Scenario: shipped(t, "quiet-day", "lockstep"), Defender: epoch.Defender{Name: "a", Play: play}}
	status, scored := finish(t, must[*epoch.Epoch](t)(series.Start(t.Context(), lab, setup)))
	if (scored.Status == ledger.InfraError) != (status.Fault != "") {
		t.Errorf("with the fault %q the epoch is scored as %s", status.Fault, scored.Status)
	}
	return status
}
