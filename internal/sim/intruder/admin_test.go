package intruder

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/internal/testutil/simclock"
	"labctl.invalid/labctl.git/inventory"
)

// stuckGuest finishes nothing that its administrator asks.
type stuckGuest struct{ remote.Machine }

func (stuckGuest) Run(ctx context.Context, _ remote.Command) (remote.Result, error) {
	<-ctx.Done()
	return remote.Result{}, ctx.Err()
}

func (stuckGuest) Put(ctx context.Context, _ string, _ fs.FileMode, _ io.Reader) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestAStuckGuestIsAFaultAndNoHang(t *testing.T) {
	file, _ := inventory.Template("demo")
	spec, err := inventory.Parse("range.yaml", file)
	if err != nil {
		t.Fatal(err)
	}
	for _, do := range []inventory.Action{"logon", "read", "schedule_job", "grant_sudo", "join_group"} {
		simclock.Test(t, func(t *testing.T) {
			actor := NewActor(World{
				Range: spec, Machines: remote.Machines{"ws01": stuckGuest{}, "dc01": stuckGuest{}},
				Password: func(string) (string, error) { return "secret", nil },
			})
			step, began := inventory.ScenarioStep{Do: do, File: "plans"}, time.Now()
			at := &logon{world: &actor.world, host: spec.Host("ws01"), user: "clerk1"}
			var err error
			if do.LogsOn() {
				err = at.open(t.Context())
			} else {
				err = actor.perform(t.Context(), at, step)
			}
			if fault, ok := errors.AsType[unreachable](err); !ok || !errors.Is(fault.error, errStuck) || time.Since(began) != adminTimeout {
				t.Errorf("%s: got %v after %s", do, err, time.Since(began))
			}
		})
	}
}
