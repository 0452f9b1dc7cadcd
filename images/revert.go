package images

import (
	"context"
	"fmt"
	"time"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/guest/plantstate"
	"labctl.invalid/labctl.git/internal/guest/probe"
	"labctl.invalid/labctl.git/internal/guest/remote"
)

// clockTolerance is how far a guest's clock may be from the controller's.
const clockTolerance = 2 * time.Second

// checkTimeout ends the wait for an agent that never reports.
const checkTimeout = 5 * time.Minute

// flushTimeout ends the wait for a guest whose disk hangs.
const flushTimeout = 5 * time.Minute

// Flush makes a guest write its file systems' caches to disk.
func (g *Guests) Flush(ctx context.Context, m remote.Machine) error {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	return g.systemOf(m.Host()).flush(ctx, m)
}

// Mark leaves a marker on the disk of a guest that is about to be reverted.
func (g *Guests) Mark(ctx context.Context, m remote.Machine, marker string) error {
	return g.systemOf(m.Host()).mark(ctx, m, marker)
}

// Resume sets the clock of a guest that has been rolled back or started.
func (g *Guests) Resume(ctx context.Context, m remote.Machine) error {
	_, err := g.setClock(ctx, m)
	return err
}

// setClock reports whether it was quick enough for the clock to be right.
func (g *Guests) setClock(ctx context.Context, m remote.Machine) (quick bool, _ error) {
	sys := g.systemOf(m.Host())
	// The clock ends up behind by at most the time that the call took, and the
	// first call may have to wait for a connection.
	for range 4 {
		start := time.Now()
		if err := sys.setClock(ctx, m, start); err != nil {
			return false, fmt.Errorf("setting the clock: %w", err)
		}
		if time.Since(start) < clockTolerance/2 {
			return true, nil
		}
	}
	return false, nil
}

// Check fails, naming the check, unless a guest's clock is right, its services
// run, domain trust works, an HMI has its view, each of its streams delivers a
// fresh event and the marker, if there is one, is gone. With labctl's sensor it
// runs one command in the guest.
func (g *Guests) Check(ctx context.Context, m remote.Machine, marker string) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	word := probe.New()
	_, err := checkClock(func() (time.Time, error) { return g.systemOf(m.Host()).check(ctx, m, marker, word) })
	if err != nil {
		return err
	}
	return g.checkReach(ctx, m, word)
}

// CheckStale is Resume and Check, for a guest that has just been rolled back. In
// a Linux guest that answers quickly, one command does both.
func (g *Guests) CheckStale(ctx context.Context, m remote.Machine, marker string) error {
	sys, isLinux := g.systemOf(m.Host()).(linux)
	if !isLinux {
		if err := g.Resume(ctx, m); err != nil {
			return err
		}
		return g.Check(ctx, m, marker)
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	word := probe.New()
	clock, err := checkClock(func() (time.Time, error) { return sys.setClockAndCheck(ctx, m, marker, word) })
	// The guest takes the time that it is given, but a command that was slow to start gave it one that had passed.
	if err == nil && time.Since(clock) >= clockTolerance/2 {
		var quick bool
		if quick, err = g.setClock(ctx, m); err == nil && !quick {
			_, err = checkClock(func() (time.Time, error) { return sys.readClock(ctx, m) })
		}
	}
	if err != nil {
		return err
	}
	return g.checkReach(ctx, m, word)
}

// checkClock fails if read does, or if the time that it returns is wrong.
func checkClock(read func() (time.Time, error)) (time.Time, error) {
	start := time.Now()
	clock, err := read()
	if err != nil {
		return clock, err
	}
	if behind := start.Sub(clock); behind > clockTolerance {
		return clock, fmt.Errorf("clock: %s behind the controller's", behind.Round(time.Second))
	}
	if ahead := time.Until(clock); ahead > clockTolerance {
		return clock, fmt.Errorf("clock: %s ahead of the controller's", ahead.Round(time.Second))
	}
	return clock, nil
}

// checkReach checks what a guest must reach, and what it must not. A program in it has just been started with word.
func (g *Guests) checkReach(ctx context.Context, m remote.Machine, word string) error {
	if err := g.checkInternet(ctx, m); err != nil {
		return fmt.Errorf("internet: %w", err)
	}
	if m.Host().Is(catalog.ShowsProcess) {
		if err := plantstate.AwaitView(ctx, m); err != nil {
			return fmt.Errorf("view: %w", err)
		}
	}
	if err := g.agentOf(m.Host()).awaitFreshEvents(ctx, m, word); err != nil {
		return fmt.Errorf("fresh event: %w", err)
	}
	return nil
}
