package provision

import "context"

func (r *Range) settle(ctx context.Context, s *state, also scope) (*cluster, error) {
	return r.surveyIdle(ctx, s, also)
}

func (s *state) unsettle(reason string) error { return s.markDirty(reason) }
