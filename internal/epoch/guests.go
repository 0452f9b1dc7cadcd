package epoch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/internal/guest/probe"
)

// Powered is a [Range] whose guests can die. An epoch in which one does is unmeasured.
type Powered interface {
	// PowerStates gives each host's state: running, stopped, paused, absent, or
	// unknown if its node is offline.
	PowerStates(ctx context.Context) (map[string]string, error)
}

// powerInterval is how often the guests' states are read during play.
var powerInterval = 5 * time.Second

// answerTimeout is how long a guest may take to run a command after play.
const answerTimeout = 2 * time.Minute

// playOnLiveGuests is play, with a guest's death as its fault in place of
// whatever timeout or failed step that caused.
func (e *Epoch) playOnLiveGuests(ctx context.Context) error {
	powered, ok := e.lab.Range.(Powered)
	if !ok {
		return e.play(ctx)
	}
	playing, abort := context.WithCancelCause(ctx)
	var dead []string
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for wait.For(playing, powerInterval) == nil {
			// A reading that fails is made up for by the next.
			if dead, _ = stopped(playing, powered); len(dead) > 0 {
				abort(deathOf(dead))
				return
			}
		}
	})
	fault := e.play(playing)
	abort(nil)
	watcher.Wait()
	if len(dead) == 0 && ctx.Err() == nil {
		var err error
		dead, err = e.deadGuests(ctx, powered)
		if err != nil && (fault == nil || errors.As(fault, &defenderFault{})) {
			return fmt.Errorf("checking that the guests outlived the epoch: %w", err)
		}
	}
	if len(dead) > 0 {
		return deathOf(dead)
	}
	return fault
}

func deathOf(dead []string) error { return errors.New(strings.Join(dead, "; ")) }

// stopped describes each guest that does not run, as in "ws01 is stopped".
func stopped(ctx context.Context, powered Powered) (dead []string, _ error) {
	states, err := powered.PowerStates(ctx)
	for _, host := range slices.Sorted(maps.Keys(states)) {
		switch state := states[host]; state {
		case "running":
		case "unknown":
			dead = append(dead, host+" is on a node that is offline")
		default:
			dead = append(dead, host+" is "+state)
		}
	}
	return dead, err
}

// deadGuests is stopped, and also finds a guest that hangs while its VM runs.
func (e *Epoch) deadGuests(ctx context.Context, powered Powered) ([]string, error) {
	if dead, err := stopped(ctx, powered); err != nil || len(dead) > 0 {
		return dead, err
	}
	machines, err := e.lab.Range.Machines(ctx)
	if err != nil {
		return nil, err
	}
	probeCtx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	hosts := slices.Sorted(maps.Keys(machines))
	silent := make([]string, len(hosts))
	var probes sync.WaitGroup
	for i, host := range hosts {
		probes.Go(func() {
			if _, err := probe.Send(probeCtx, machines[host]); err != nil {
				silent[i] = fmt.Sprintf("%s does not answer: %v", host, err)
			}
		})
	}
	probes.Wait()
	return slices.DeleteFunc(silent, func(line string) bool { return line == "" }), nil
}
