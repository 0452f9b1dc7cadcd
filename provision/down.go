package provision

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

// Down removes every VM that carries the range's mark, whether or not the file
// still lists it, and then the fabric. Templates stay.
func (r *Range) Down(ctx context.Context) error {
	return r.exclusively(ctx, func(s *state) error {
		c, err := r.surveyIdle(ctx, s, everyVM)
		if err != nil {
			return err
		}
		if len(c.ours) > 0 {
			// Removing the VMs may be the way to make room.
			if err := s.markDirty("labctl down has not finished"); err != nil && !errors.Is(err, syscall.ENOSPC) {
				return err
			}
			if err := r.destroyAll(ctx, c, c.ours); err != nil {
				return err
			}
			if c, err = r.surveyIdle(ctx, s, everyVM); err != nil {
				return err
			}
		}
		if err := each(c.ours, func(v *vm) error { return fmt.Errorf("VM %d is still there", v.ID) }); err != nil {
			return err
		}
		if err := r.destroyFabric(ctx); err != nil {
			return err
		}
		return errors.Join(os.RemoveAll(r.hostKeyDir()), os.RemoveAll(s.path))
	})
}

func (r *Range) destroyAll(ctx context.Context, c *cluster, vms []*vm) error {
	if len(vms) == 0 {
		return nil
	}
	defer progress.Step(ctx, "removing %d VMs", len(vms))()
	return each(vms, func(v *vm) error {
		err := r.halt(ctx, v, "stop", nil)
		if err == nil {
			err = r.onStorage(ctx, c, v.Node, v.config.BootStorage(), func() error {
				return v.change(ctx, func() error { return v.Destroy(ctx) })
			})
		}
		if err != nil && !r.vanished(ctx, v, err) {
			return fmt.Errorf("removing VM %d: %w", v.ID, err)
		}
		r.forget(v)
		return nil
	})
}

// vanished reports whether a removal failed only because it had already happened.
func (r *Range) vanished(ctx context.Context, v *vm, err error) bool {
	if pve.Forbidden(err) {
		free, _ := r.api.Free(ctx, v.ID)
		return free
	}
	return pve.Gone(err) || errors.Is(err, errForeign)
}
