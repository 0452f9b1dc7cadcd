package app

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/guest/probe"
	"labctl.invalid/labctl.git/provision"
)

// warmTimeout ends the wait for a guest that hangs while its copy stands by.
const warmTimeout = 5 * time.Minute

// watch is an [epoch.Lab]'s Watch. Every epoch calls it before it touches a
// guest, so this is where the range is marked as dirty.
func (l *Lab) watch(ctx context.Context, id string) (epoch.Telemetry, error) {
	if err := l.MarkPlayed(ctx, id); err != nil {
		return nil, fmt.Errorf("marking the range as in use: %w", err)
	}
	return epoch.WatchStore(l.store)(ctx, id)
}

// warm is an [epoch.Lab]'s Warm. It makes the indices, and logs on to each guest.
func (l *Lab) warm(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, warmTimeout)
	defer cancel()
	all, err := l.Machines(ctx)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.Go(func() error { return l.store.PrepareEpoch(ctx, id) })
	for _, machine := range all {
		group.Go(func() error {
			_, err := probe.Send(ctx, machine)
			return err
		})
	}
	return group.Wait()
}

// upAfresh is Up for a caller that keeps nothing of the range's present state.
// It first does the revert that Up would ask for.
func (l *Lab) upAfresh(ctx context.Context) error {
	if status, err := l.Status(ctx); err == nil && status.Dirty != "" && slices.Contains(status.Snapshots, provision.Baseline) {
		if _, err := l.Revert(ctx, provision.Baseline); err != nil {
			progress.Printf(ctx, "the baseline does not work: %v", err)
		}
	}
	_, err := l.Up(ctx)
	return err
}

// PowerStates implements [epoch.Powered].
func (l *Lab) PowerStates(ctx context.Context) (map[string]string, error) {
	status, err := l.Status(ctx)
	states := map[string]string{}
	for _, host := range status.Hosts {
		states[host.Name] = host.State
	}
	return states, err
}

var _ epoch.Powered = playable{}
