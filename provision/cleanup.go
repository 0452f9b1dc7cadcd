package provision

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

// When a VM's QEMU ends, its node starts a program to clean up. From qemu-server
// 9.1.13, if that finds the VM running again, it holds the VM's lock for 30 s.
// Whether it loses that race with a rollback depends on the node, and no call
// tells when it has run. So a range that has met the lock stops its VMs some
// seconds ahead of their rollbacks, and no other range pays for that.
const (
	shortestStop = 2
	longestStop  = 16
)

// awaitUnlocked returns once a VM that was rolled back and checked can be changed
// again, and sets met if its lock was held. A defender's isolation would wait
// that out, and be scored as slow.
func (r *Range) awaitUnlocked(ctx context.Context, v *vm, publicKey string, met *atomic.Bool) error {
	probe := func() error {
		err := v.AwaitUnlocked(ctx, v.config)
		met.CompareAndSwap(false, pve.LockHeld(err))
		return err
	}
	// The write has the digest of the config that passed, with its mark. So it shows that neither has changed.
	if probe() == nil {
		return nil
	}
	if err := v.change(ctx, probe); err != nil {
		return fmt.Errorf("lock: %w", err)
	}
	return r.checkSettings(v, publicKey)
}

func (s *state) lengthenStop(ctx context.Context) {
	s.StopSeconds = min(max(2*s.StopSeconds, shortestStop), longestStop)
	progress.Printf(ctx, "Proxmox kept VMs locked after their rollback, so later reverts will stop them %d s ahead of it", s.StopSeconds)
}

// stopAhead gives the cleanup its time before a rollback, if the range has met the lock.
func (r *Range) stopAhead(ctx context.Context, s *state, v *vm) error {
	if s.StopSeconds == 0 || !v.running {
		return nil
	}
	defer v.phase(ctx, "stopping")()
	r.disconnect(v)
	if err := r.task(ctx, v, func() error { return v.Power(ctx, "stop", nil) }); err != nil {
		return fmt.Errorf("stopping VM %d: %w", v.ID, err)
	}
	return wait.For(ctx, time.Duration(s.StopSeconds)*time.Second)
}
