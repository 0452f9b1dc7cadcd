package epoch

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/sim/intruder"
	"labctl.invalid/labctl.git/inventory"
)

// attempts is how often a step is tried while it fails for no known reason.
const attempts = 3

// byClock runs the intruder and the honest users side by side until play is over.
func (p *play) byClock(ctx context.Context) error {
	var routines, habits sync.WaitGroup
	defer habits.Wait()
	defer routines.Wait()
	for _, w := range p.staff {
		group := &routines
		if w.Endless() {
			group = &habits
		}
		group.Go(func() {
			if err := p.workByClock(ctx, w); err != nil {
				p.abort(err)
			}
		})
	}
	err := p.intrudeByClock(ctx, routines.Wait)
	if err != nil {
		p.abort(err) // ends the honest work too
	}
	return err
}

// intrudeByClock gives the last call whenever the intruder has stalled and the routines have ended.
func (p *play) intrudeByClock(ctx context.Context, awaitRoutines func()) error {
	for {
		if err := p.advance(ctx); err != nil {
			return err
		}
		p.update(func(s *Status) { s.Stalled = !p.intruder.CanMove() })
		if awaitRoutines(); p.isOver() {
			return nil
		}
		if err := p.evidence.catchUp(ctx); err != nil {
			return err
		}
		p.gate.LastCall()
		select {
		case <-p.contain.released:
			p.intruder.Retry()
			p.update(func(s *Status) { s.Stalled = false })
		case <-p.over:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

// advance lets the intruder go as far as it can, pausing between steps.
func (p *play) advance(ctx context.Context) error {
	for p.intruder.CanMove() && p.unpaused(ctx) {
		if err := p.intrude(ctx); err != nil {
			return err
		}
		if p.retryIfReleased(); p.intruder.CanMove() {
			p.sleep(ctx, p.scenario.Pause)
		}
	}
	return ctx.Err()
}

// unpaused waits out an operator's pause, and reports whether play is still on.
func (p *play) unpaused(ctx context.Context) bool {
	for ctx.Err() == nil && !p.isOver() {
		status, changed := p.Status()
		if !status.Paused {
			return true
		}
		select {
		case <-changed:
		case <-p.over:
		case <-ctx.Done():
		}
	}
	return false
}

// turn is one move in lockstep, with all its evidence.
func (p *play) turn(ctx context.Context) error {
	if err := p.move(ctx); err != nil {
		return err
	}
	if err := p.evidence.catchUp(ctx); err != nil {
		return err
	}
	if !p.unfinished() {
		p.gate.LastCall()
	}
	return nil
}

// move gives everybody a turn. They take it together, so that no place in the order is the intruder's.
func (p *play) move(ctx context.Context) error {
	p.retryIfReleased()
	var group errgroup.Group
	if status, _ := p.Status(); !status.Paused {
		group.Go(func() error { return p.intrude(ctx) })
	}
	for _, w := range p.staff {
		group.Go(func() error { return p.work(ctx, w) })
	}
	return group.Wait()
}

// unfinished reports whether anybody has steps left, habits apart.
func (p *play) unfinished() bool {
	return p.intruder.CanMove() || slices.ContainsFunc(p.staff, (*worker).busy)
}

func (p *play) retryIfReleased() {
	select {
	case <-p.contain.released:
		p.intruder.Retry()
	default:
	}
}

// intrude gives the intruder one turn, and records its step.
func (p *play) intrude(ctx context.Context) error {
	step, due, err := p.nextStep(ctx)
	if !due {
		return err
	}
	act, err := p.attempt(ctx, p.hostile, step)
	if err != nil {
		return err
	}
	p.intruder.Record(act)
	record := stepRecord(act, p.scenario.Attains(step))
	if err := p.record(record); err != nil {
		return err
	}
	progress.Printf(ctx, "  intruder: %s", act)
	p.update(func(s *Status) { s.Steps, s.Won = append(s.Steps, record), p.intruder.Won() })
	return p.follow(ctx, act, true)
}

// attempt tries a step. A failure that no containment explains would pass for
// the defender's success, so it is tried again and then counted as a fault.
func (p *play) attempt(ctx context.Context, actor Actor, step inventory.ScenarioStep) (intruder.Act, error) {
	for try := 1; ; try++ {
		act, err := p.acts.take(ctx, actor == p.hostile, func(ctx context.Context) (intruder.Act, error) { return actor.Do(ctx, step) })
		p.evidence.expect(slices.Concat(act.Hosts, []string{step.Host}))
		if err != nil || act.Err == nil || step.MayFail || p.contain.explains(act) {
			return act, err
		}
		if try == attempts {
			return act, fmt.Errorf("step %s failed although nothing that it needs was contained: %w", step.ID, act.Err)
		}
	}
}

// follow shows what a step that worked brings about.
func (p *play) follow(ctx context.Context, act intruder.Act, hostile bool) error {
	if act.Err != nil {
		return nil
	}
	if act.Step.Entry().Stage == catalog.OTChange {
		if err := p.plant.written(ctx, hostile); err != nil {
			return err
		}
	}
	return p.evidence.show(ctx, act.Step.ID)
}

func stepRecord(act intruder.Act, stage string) ledger.Step {
	step := act.Step
	record := ledger.Step{
		Name: step.ID, Objective: stage, Host: act.Host, Techniques: act.Techniques(),
		Started: act.Started.UTC(), OK: act.Err == nil, Detail: act.String(),
		Reached: ledger.Entities{Domains: with(nil, step.Domain)},
	}
	if step.Host != act.Host {
		record.Target = step.Host
	}
	if act.LoggedOn || record.OK && step.Entry().Stage == catalog.OTChange {
		record.Reached.Hosts = []string{step.Host}
	}
	if act.LoggedOn {
		record.Reached.Users = []string{step.User}
	}
	return record
}
