package app

import (
	"context"
	"slices"

	"labctl.invalid/labctl.git/internal/console"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/guest/probe"
	"labctl.invalid/labctl.git/provision"
)

// Wake makes sure that every VM runs. A range on the local node is brought up
// if need be, for which it must have been opened with [Build].
func (l *Lab) Wake(ctx context.Context) error {
	status, err := l.Status(ctx)
	stopped := func(host provision.HostStatus) bool { return host.State != "running" }
	switch {
	case err == nil && slices.Contains(status.Snapshots, provision.Baseline) && !slices.ContainsFunc(status.Hosts, stopped):
		return nil
	case l.onLocalNode():
		return l.Resume(ctx)
	case err != nil:
		return err
	}
	return provision.ErrNotUp
}

// Wake is [Lab.Wake] and then [Lab.Epochs] for every copy. It builds none unless they all fit.
func (c Copies) Wake(ctx context.Context) ([]*epoch.Lab, error) {
	unbuilt := func(l *Lab) bool {
		status, err := l.Status(ctx)
		return err != nil || !slices.Contains(status.Snapshots, provision.Baseline)
	}
	if c[0].onLocalNode() && slices.ContainsFunc(c, unbuilt) {
		if err := c.prepare(ctx); err != nil {
			return nil, err
		}
	}
	ready := make([]*epoch.Lab, len(c))
	return ready, c.each(ctx, func(ctx context.Context, i int, l *Lab) (err error) {
		if err = l.Wake(ctx); err == nil {
			ready[i], err = l.Epochs(ctx)
		}
		return err
	})
}

// Site returns the range as the console watches it.
func (l *Lab) Site() console.Site { return watched{l} }

type watched struct{ *Lab }

func (w watched) Hosts(ctx context.Context) (map[string]console.Machine, error) {
	status, err := w.Status(ctx)
	if err != nil {
		return nil, err
	}
	machines := map[string]console.Machine{}
	for _, host := range status.Hosts {
		machines[host.Name] = console.Machine{State: host.State, Isolated: host.Isolated}
	}
	return machines, nil
}

func (w watched) Probe(ctx context.Context, host string) error {
	machines, err := w.Machines(ctx)
	if err != nil {
		return err
	}
	word, err := probe.Send(ctx, machines[host])
	if err != nil {
		return err
	}
	return w.store.AwaitProbe(ctx, host, word)
}
