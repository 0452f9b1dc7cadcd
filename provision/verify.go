package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

// serviceTimeout is how long the services of a guest that has just booted may take.
const serviceTimeout = 3 * time.Minute

// afterFailure is how long the checks go on once a host has failed one. Those that need
// that host, as a member needs its controller, would take minutes to give up.
const afterFailure = 20 * time.Second

// errOthersFailed ends the checks of a host when another's error says why the range is dirty.
var errOthersFailed = errors.New("another host has failed")

// expected is what the checks look for.
type expected struct {
	snapshot string
	marker   string // must be gone. Only a rollback comes with one
	booted   bool   // the guests have just booted, and get time to pass
	// stale, if set, checks all guests but the persistent ones, and sets their clocks first.
	stale staleChecker
}

// staleChecker is [Software] that saves a round trip by doing Resume and Check in one.
type staleChecker interface {
	ResumeAndCheck(ctx context.Context, guest Machine, marker string) error
}

// staleChecker returns the software, if it can and may set these guests' clocks in their checks.
func (r *Range) staleChecker(vms []*vm) staleChecker {
	// Windows proves its trust with Kerberos, for which the controller's clock must be right first.
	if slices.ContainsFunc(vms, func(v *vm) bool { return v.mark.OS.Windows() }) {
		return nil
	}
	stale, _ := r.software.(staleChecker)
	return stale
}

// Verify checks that every VM runs from the same whole snapshot with its
// declared NICs and firewall, and that the software's checks pass. A failure
// names the host and the check, and leaves the range dirty.
func (r *Range) Verify(ctx context.Context) error {
	return r.exclusively(ctx, func(s *state) error {
		if err := s.sealed(); err != nil {
			return err
		}
		_, vms, err := r.idleMembers(ctx, s)
		if err != nil {
			return err
		}
		if s.NeedsRevert {
			return fmt.Errorf("the range is dirty until labctl revert passes: %s", s.Dirty)
		}
		name := cmp.Or(r.reverted(vms)[0].config["parent"], Baseline)
		if err := whole(vms, name, r.shape(vms)); err != nil {
			return s.conclude(err)
		}
		checks := r.inspect(ctx, vms, expected{snapshot: name}, func() error { return nil })
		err = each(vms, func(v *vm) error {
			_, err := checks.checkHost(ctx, v)
			return err
		})
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return s.conclude(err)
	})
}

// inspection is one round of checks on all hosts.
type inspection struct {
	*Range
	want      expected
	publicKey string
	// ready returns once the guests and their power may be checked, and powerRead once power is set.
	ready, powerRead func() error
	power            powerStates
	// over is done once a failure has called end.
	over context.Context
	end  context.CancelFunc
}

// inspect prepares checks that look at the guests and their power only after back has returned.
func (r *Range) inspect(ctx context.Context, vms []*vm, want expected, back func() error) *inspection {
	in := &inspection{Range: r, want: want, publicKey: r.publicKey()}
	in.over, in.end = context.WithCancel(context.Background())
	in.ready = inBackground(func() error {
		if err := back(); err != nil {
			return err
		}
		return r.awaitFirewall(ctx)
	})
	in.powerRead = inBackground(func() error {
		err := in.ready()
		if err == nil {
			in.power = r.listPower(ctx, vms)
		}
		return err
	})
	return in
}

// checkHost reports whether a host has passed. One that was cut short by another's failure has not, and has no error.
func (r *inspection) checkHost(ctx context.Context, v *vm) (passed bool, _ error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.over, func() { cancel(errOthersFailed) })()
	err := r.checkBothSides(ctx, v)
	if err == nil || errors.Is(err, errOthersFailed) || errors.Is(context.Cause(ctx), errOthersFailed) {
		return err == nil, nil
	}
	time.AfterFunc(afterFailure, r.end)
	return false, err
}

// checkBothSides asks Proxmox about a VM while the software checks its guest.
func (r *inspection) checkBothSides(ctx context.Context, v *vm) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	seen := *v
	guest := inBackground(func() error {
		if err := r.ready(); err != nil {
			return err
		}
		return r.checkGuest(ctx, &seen, r.want)
	})
	err := cmp.Or(r.checkConfig(ctx, v, r.publicKey), r.checkFence(ctx, v), r.powerRead())
	if err == nil {
		err = r.power.check(ctx, v)
	}
	if at := v.config["parent"]; err == nil && at != r.want.snapshot && !r.persistent(v) {
		err = fmt.Errorf("snapshot: the VM runs from %s, not %s", cmp.Or(at, "none"), r.want.snapshot)
	}
	if err != nil {
		cancel()
	}
	return cmp.Or(err, guest())
}

// checkVM fails unless the VM runs, unlocked, with its declared settings.
func (r *Range) checkVM(ctx context.Context, v *vm, publicKey string) error {
	if err := r.checkConfig(ctx, v, publicKey); err != nil {
		return err
	}
	return powerStates{}.check(ctx, v)
}

func (r *Range) checkConfig(ctx context.Context, v *vm, publicKey string) error {
	if err := pve.Retry(ctx, func() error { return v.writable(ctx) }); err != nil {
		return err
	}
	return r.checkSettings(v, publicKey)
}

// checkSettings judges the config as it was last read.
func (r *Range) checkSettings(v *vm, publicKey string) error {
	if v.isolated() {
		return errors.New("network: the host is isolated; labctl release or labctl revert ends that")
	}
	if found := r.differences(v.config, v.mark, publicKey); len(found) > 0 {
		return fmt.Errorf("settings: %s", strings.Join(found, "; "))
	}
	return nil
}

// checkGuest runs the software's checks. A guest that has just booted gets time to pass them.
func (r *Range) checkGuest(ctx context.Context, v *vm, want expected) error {
	defer v.phase(ctx, "checking")()
	m, err := r.machine(v)
	if err != nil {
		return err
	}
	for start := time.Now(); ; {
		if want.stale != nil && !r.persistent(v) {
			err = pve.Retry(ctx, func() error { return want.stale.ResumeAndCheck(ctx, m, want.marker) })
		} else {
			err = r.software.Check(ctx, m, want.marker)
		}
		if err == nil || !want.booted || time.Since(start) > serviceTimeout || wait.For(ctx, time.Second) != nil {
			return err
		}
	}
}
