package app

import (
	"context"

	"labctl.invalid/labctl.git/internal/defender"
	"labctl.invalid/labctl.git/internal/defender/track"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/epoch/quick"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/local/services"
	"labctl.invalid/labctl.git/inventory"
)

// Run is a plan whose files have been read.
type Run struct {
	Options epoch.Options
	// URL is where Options.Server is served, and Invite brings a remote defender
	// there. A run that has a remote defender needs all three before it is played.
	URL    string
	Invite func(context.Context, defender.Invitation) error
	// Agent plays the remote defenders in place of Invite, if their command is sandboxed or has a broker.
	Agent *track.Agent

	quick      bool
	recordings *Recordings // set in a replay, which has no specs
	parallel   int
	specs      []*inventory.Range
	metered    []*track.Metered // one for each defender that has a broker
}

// Play opens the range and its copies, which must be up, and plays the run on them.
func (r *Run) Play(ctx context.Context, local *services.Services) error {
	if r.recordings != nil {
		return r.replay(ctx, local)
	}
	if r.quick {
		return r.simulate(ctx, local)
	}
	var labs []*Lab
	for _, spec := range r.specs {
		l, err := Open(ctx, spec, local, Work)
		if err != nil {
			return err
		}
		defer l.Close()
		labs = append(labs, l)
	}
	return r.PlayOn(ctx, labs...)
}

func (r *Run) simulate(ctx context.Context, local *services.Services) (err error) {
	if r.Options.Key, err = ledger.ControllerKey(local.Dirs.Keys()); err != nil {
		return err
	}
	labs, err := quick.Labs(r.specs[0], len(r.specs))
	if err != nil {
		return err
	}
	return epoch.Run(ctx, labs, r.Options)
}

// PlayOn plays the run on ranges that are open, and seals it with the controller's key.
func (r *Run) PlayOn(ctx context.Context, labs ...*Lab) (err error) {
	if r.Options.Key, err = ledger.ControllerKey(labs[0].services.Dirs.Keys()); err != nil {
		return err
	}
	ready := make([]*epoch.Lab, len(labs))
	for i, l := range labs {
		if ready[i], err = l.Epochs(ctx); err != nil {
			return err
		}
	}
	return epoch.Run(ctx, ready, r.Options)
}
