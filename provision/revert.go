package provision

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/provision/internal/guestssh"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

const (
	// markTimeout keeps a guest that hangs from holding up its own cure.
	markTimeout = 20 * time.Second
	// quickestRollback is less than any takes, since each restarts QEMU.
	quickestRollback = 250 * time.Millisecond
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
	pass := r.newRestore(s, vms, name)
	err = pass.run(ctx, vms)
	lap(&t.Mark, pass.marked)
	lap(&t.Rollback, pass.rolledBack)
	lap(&t.Resume, pass.resumed)
	err = s.conclude(err)
	lap(&t.Verify, time.Now())
	return t, err
}

func (r *Range) persistent(v *vm) bool { return r.spec.Host(v.mark.Host).Persistent }

// reverted leaves out the persistent VMs. The router is never one.
func (r *Range) reverted(vms []*vm) []*vm { return slices.DeleteFunc(slices.Clone(vms), r.persistent) }

// restoration takes each VM back to a snapshot at its own pace.
type restoration struct {
	*Range
	expected

	state *state

	mu                          sync.Mutex
	marked, rolledBack, resumed time.Time // when the last VM was
}

func (r *Range) newRestore(s *state, vms []*vm, name string) *restoration {
	want := expected{snapshot: name, marker: fmt.Sprintf("%.12x", rand.Text()), booted: vms[0].snapshots[name].VMState == 0}
	if !want.booted {
		want.stale = r.staleChecker(vms)
	}
	return &restoration{Range: r, expected: want, state: s}
}

// run restores and checks every VM. What no guest can change is checked as soon
// as its VM is back, and all else once the last one is.
func (r *restoration) run(ctx context.Context, vms []*vm) error {
	var away sync.WaitGroup
	var failed, met atomic.Bool
	away.Add(len(vms))
	checks := r.inspect(ctx, vms, r.expected, func() error {
		if away.Wait(); failed.Load() {
			return errOthersFailed
		}
		return nil
	})
	delays := r.stagger(vms)
	err := each(vms, func(v *vm) error {
		err := wait.For(ctx, delays[v])
		if err == nil {
			err = r.restore(ctx, v)
		}
		failed.CompareAndSwap(false, err != nil)
		r.reach(&r.resumed)
		if away.Done(); err != nil {
			return err
		}
		if passed, err := checks.checkHost(ctx, v); !passed {
			return err
		}
		return r.awaitUnlocked(ctx, v, checks.publicKey, &met) // last, since the cleanup takes a moment to start
	})
	if met.Load() {
		r.state.lengthenStop(ctx)
	}
	return err
}

// stagger delays the VMs that must queue for their node anyway, so that their
// markers do not hold up those of the first.
func (r *restoration) stagger(vms []*vm) map[*vm]time.Duration {
	delays, ahead := map[*vm]time.Duration{}, map[string]int{}
	for _, v := range vms {
		delays[v] = time.Duration(ahead[v.Node]/max(r.site().Parallel.Node, 1)) * quickestRollback
		ahead[v.Node]++
	}
	return delays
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
	if err := r.stopAhead(ctx, r.state, v); err != nil {
		return err
	}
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
	m, err := r.machine(v)
	if err != nil || !v.running {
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
