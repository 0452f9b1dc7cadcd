package provision

import (
	"context"
	"fmt"
)

// MarkPlayed records that an epoch is about to touch the guests, and returns
// once that is on disk. The range is then dirty until a revert passes, even if
// this process is killed.
func (r *Range) MarkPlayed(ctx context.Context, epoch string) error {
	return r.exclusively(ctx, func(s *state) error {
		if err := s.sealed(); err != nil {
			return err
		}
		s.Dirty, s.NeedsRevert, s.Played = "epoch "+epoch+" began, and no revert has followed", true, true
		return s.save()
	})
}

// checkUnplayed keeps Up from renewing the baseline over an epoch that was cut
// off. Where the file has changed so that no revert can work, Up's own rollback
// is the only way back, and it may go ahead.
func (r *Range) checkUnplayed(s *state, c *cluster) error {
	if !s.Played {
		return nil
	}
	if vms, err := r.members(c); err == nil && whole(vms, Baseline, r.shape(vms)) == nil {
		return s.refuseDirty()
	}
	return nil
}

func (s *state) refuseDirty() error {
	return fmt.Errorf("the range is dirty, so run labctl revert first: %s", s.Dirty)
}
