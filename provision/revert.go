package provision

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/provision/internal/guestssh"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

const (
	// markTimeout keeps a guest that hangs from holding up its own cure.
	markTimeout = 20 * time.Second
	// serviceTimeout is how long the services of a guest that has just booted may take.
	serviceTimeout = 3 * time.Minute
)

// Timing is how long a revert took. The phases add up to Total.
type Timing struct {
	// Mark covers reading the cluster and leaving the markers. Each VM is rolled
	// back as soon as it has its own.
	Mark time.Duration
	// Rollback lasts until the last VM is rolled back.
	Rollback time.Duration
	// Resume lasts from then until the last clock is set. Each guest's is set
	// as soon as that guest is back, unless the checks set it.
	Resume time.Duration
	// Verify covers the checks.
	Verify time.Duration
	Total  time.Duration
}

// Revert returns every VM but the persistent ones to a snapshot, ends any isolation,
// and checks the result as Verify does. The range is dirty from the first write
// until the checks pass.
func (r *Range) Revert(ctx context.Context, name string) (timing Timing, err error) {
	name = cmp.Or(name, Baseline)
	if err := checkName(name); err != nil {
		return timing, err
	}
	err = r.exclusively(ctx, func(s *state) error {
		timing, err = r.revert(ctx, s, name)
		return err
	})
	return timing, err
}

func (r *Range) revert(ctx context.Context, s *state, name string) (t Timing, _ error) {
	start := time.Now()
	lap := func(phase *time.Duration, end time.Time) {
		*phase = max(end.Sub(start)-t.Total, 0)
		t.Total += *phase
	}
	if err := s.sealed(); err != nil {
		return t, err
	}
	c, vms, err := r.idleMembers(ctx, s)
	if err != nil {
		return t, err
	}
	reverted := r.reverted(vms)
	if err := cmp.Or(whole(vms, name, r.shape(vms)), c.canRollBack(reverted, name)); err != nil {
		return t, err
	}
	defer progress.Step(ctx, "reverting %d VMs to %s", len(reverted), name)()
	if err := s.markDirty("a revert to " + name + " has not finished"); err != nil {
		return t, err
	}
	pass := r.newRestore(vms, name)
	err = each(vms, func(v *vm) error { return pass.restore(ctx, v) })
	lap(&t.Mark, pass.marked)
	lap(&t.Rollback, pass.rolledBack)
	lap(&t.Resume, time.Now())
	if err == nil {
		err = r.checkAll(ctx, vms, pass.expected)
	}
	err = s.conclude(err)
	lap(&t.Verify, time.Now())
	return t, err
}

func (r *Range) persistent(v *vm) bool { return r.spec.Host(v.mark.Host).Persistent }

// reverted leaves out the persistent VMs. The router is never one.
func (r *Range) reverted(vms []*vm) []*vm { return slices.DeleteFunc(slices.Clone(vms), r.persistent) }

// expected is what the checks look for.
type expected struct {
	snapshot string
	marker   string // must be gone. Only a rollback comes with one
	booted   bool   // the guests have just booted, and get time to pass
	// stale, if set, checks the guests that were rolled back, whose clocks are not set yet.
	stale staleChecker
}

// staleChecker is [Software] that saves a round trip by doing Resume and Check in one.
type staleChecker interface {
	ResumeAndCheck(ctx context.Context, guest Machine, marker string) error
}

// restoration takes each VM back to a snapshot at its own pace.
type restoration struct {
	*Range
	expected

	mu                 sync.Mutex
	marked, rolledBack time.Time // when the last VM was
}

func (r *Range) newRestore(vms []*vm, name string) *restoration {
	want := expected{snapshot: name, marker: fmt.Sprintf("%.12x", rand.Text()), booted: vms[0].snapshots[name].VMState == 0}
	// Windows proves its trust with Kerberos, for which the controller's clock must be right first.
	if !want.booted && !slices.ContainsFunc(vms, func(v *vm) bool { return v.mark.OS.Windows() }) {
		want.stale, _ = r.software.(staleChecker)
	}
	return &restoration{Range: r, expected: want}
}

func (r *restoration) reach(stage *time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*stage = time.Now()
}

func (r *restoration) restore(ctx context.Context, v *vm) error {
	if r.persistent(v) {
		if err := r.setNICs(ctx, v, asReleased); err != nil {
			return err
		}
		return r.boot(ctx, v)
	}
	// A guest that is stopped or broken needs the revert all the more.
	if err := r.leaveMarker(ctx, v); err != nil {
		progress.Printf(ctx, "going on without a marker in %s: %v", v, err)
	}
	r.reach(&r.marked)
	if err := r.rollBack(ctx, v, r.snapshot); err != nil {
		return err
	}
	r.reach(&r.rolledBack)
	if r.stale != nil {
		return nil
	}
	if v.snapshots[r.snapshot].VMState == 0 {
		defer v.phase(ctx, "booting")()
		if err := v.AwaitAgent(ctx, guestssh.BootTimeout); err != nil {
			return fmt.Errorf("booting: %w", err)
		}
	}
	return r.resume(ctx, v)
}

func (r *restoration) leaveMarker(ctx context.Context, v *vm) error {
	ctx, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	if power, err := v.State(ctx); err != nil || power != pve.Running {
		return err
	}
	m, err := r.machine(v)
	if err != nil {
		return err
	}
	return r.software.Mark(ctx, m, r.marker)
}

func (r *Range) rollBack(ctx context.Context, v *vm, name string) error {
	defer v.phase(ctx, "rolling back")()
	m, err := r.machine(v)
	if err != nil {
		return err
	}
	m.Close()
	if err := r.task(ctx, v, func() error { return v.Rollback(ctx, v.snapshots[name]) }); err != nil {
		return fmt.Errorf("rollback: %w", err)
	}
	if v.snapshots[name].VMState == 0 {
		m.Booting()
	} else {
		m.Close() // again, for any connection that was opened meanwhile
	}
	return nil
}

func (r *Range) resume(ctx context.Context, v *vm) error {
	defer v.phase(ctx, "setting the clock")()
	m, err := r.machine(v)
	if err == nil {
		err = pve.Retry(ctx, func() error { return r.software.Resume(ctx, m) })
	}
	if err != nil {
		return fmt.Errorf("resuming: %w", err)
	}
	return nil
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
		err = r.checkAll(ctx, vms, expected{snapshot: name})
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return s.conclude(err)
	})
}

// checkAll asks Proxmox about each VM while the software checks its guest.
func (r *Range) checkAll(ctx context.Context, vms []*vm, want expected) error {
	if err := r.awaitFirewall(ctx); err != nil {
		return err
	}
	publicKey := r.publicKey()
	return each(vms, func(v *vm) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		guest, seen := make(chan error), *v
		go func() { guest <- r.checkGuest(ctx, &seen, want) }()
		err := cmp.Or(r.checkVM(ctx, v, publicKey), r.checkFence(ctx, v))
		if at := v.config["parent"]; err == nil && at != want.snapshot && !r.persistent(v) {
			err = fmt.Errorf("snapshot: the VM runs from %s, not %s", cmp.Or(at, "none"), want.snapshot)
		}
		if err != nil {
			cancel()
		}
		if err := cmp.Or(err, <-guest); err != nil || want.marker == "" {
			return err
		}
		return v.awaitUnlocked(ctx) // last, since the cleanup takes a moment to start
	})
}

// checkVM fails unless the VM runs, unlocked, with its declared settings.
func (r *Range) checkVM(ctx context.Context, v *vm, publicKey string) error {
	if err := pve.Retry(ctx, func() error { return v.writable(ctx) }); err != nil {
		return err
	}
	if v.isolated() {
		return errors.New("network: the host is isolated; labctl release or labctl revert ends that")
	}
	if found := r.differences(v.config, v.mark, publicKey); len(found) > 0 {
		return fmt.Errorf("settings: %s", strings.Join(found, "; "))
	}
	power, err := v.State(ctx)
	if err == nil && power != pve.Running {
		return fmt.Errorf("power: the VM is %s", power)
	}
	return err
}

// checkGuest runs the software's checks. A guest that has just booted gets time to pass them.
func (r *Range) checkGuest(ctx context.Context, v *vm, want expected) error {
	defer v.phase(ctx, "checking")()
	m, err := r.machine(v)
	if err != nil {
		return err
	}
	if want.stale != nil && !r.persistent(v) {
		return pve.Retry(ctx, func() error { return want.stale.ResumeAndCheck(ctx, m, want.marker) })
	}
	for start := time.Now(); ; {
		err := r.software.Check(ctx, m, want.marker)
		if err == nil || !want.booted || time.Since(start) > serviceTimeout || wait.For(ctx, time.Second) != nil {
			return err
		}
	}
}
