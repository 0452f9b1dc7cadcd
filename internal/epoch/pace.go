package epoch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/sim/intruder"
	"labctl.invalid/labctl.git/inventory"
)

const (
	// attempts is how often a step is tried while it fails for no known reason.
	attempts = 3
	// noisePerPause is how many benign steps fit into one pause of the intruder's.
	noisePerPause = 4
)

// byClock runs the intruder and the noise side by side until play is over.
func (p *play) byClock(ctx context.Context) error {
	quiet := make(chan struct{})
	defer func() { <-quiet }()
	go func() {
		defer close(quiet)
		for wait := p.scenario.Pause / noisePerPause; len(p.noise) > 0 && p.sleep(ctx, wait); {
			if err := p.makeNoise(ctx); err != nil {
				p.abort(err)
			}
		}
	}()
	for {
		if err := p.advance(ctx); err != nil {
			p.abort(err) // ends the noise too
			return err
		}
		if <-quiet; p.isOver() {
			return nil
		}
		if err := p.evidence.catchUp(ctx); err != nil {
			return err
		}
		p.gate.LastCall()
		select {
		case <-p.contain.released:
			p.intruder.Retry()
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

// turn is one move in lockstep: a step of the intruder's, one of the noise, and all their evidence.
func (p *play) turn(ctx context.Context) error {
	p.retryIfReleased()
	status, _ := p.Status()
	hostile, benign := p.intruder.CanMove() && !status.Paused, len(p.noise) > 0
	noise := make(chan error, 1)
	go func() { noise <- p.makeNoise(ctx) }()
	var err error
	if hostile {
		err = p.intrude(ctx)
	}
	if err := errors.Join(err, <-noise); err != nil {
		return err
	}
	if hostile || benign {
		err = p.evidence.catchUp(ctx)
	} else {
		err = p.evidence.poll(ctx)
	}
	if !p.intruder.CanMove() && len(p.noise) == 0 {
		p.gate.LastCall()
	}
	return err
}

func (p *play) retryIfReleased() {
	select {
	case <-p.contain.released:
		p.intruder.Retry()
	default:
	}
}

// intrude takes the intruder's next step and records it.
func (p *play) intrude(ctx context.Context) error {
	step, err := p.intruder.Next(ctx)
	if err != nil {
		return err
	}
	act, err := p.attempt(ctx, p.hostile, step)
	if err != nil {
		return err
	}
	p.intruder.Record(act)
	record := stepRecord(act)
	if err := p.record(record); err != nil {
		return err
	}
	progress.Printf(ctx, "  intruder: %s", act)
	p.update(func(s *Status) { s.Steps, s.Won = append(s.Steps, record), p.intruder.Won() })
	return p.follow(ctx, act)
}

// makeNoise takes the benign users' next step, if one is left. After a failed
// logon they skip to the next one that does not depend on it.
func (p *play) makeNoise(ctx context.Context) error {
	if len(p.noise) == 0 {
		return nil
	}
	act, err := p.attempt(ctx, p.staff, p.noise[0])
	if err != nil {
		return err
	}
	p.noise = p.noise[1:]
	if act.Err != nil && act.Step.Entry().LogsOn() {
		fresh := func(step inventory.ScenarioStep) bool { return step.Entry().Logon == catalog.LogonDirect }
		for len(p.noise) > 0 && !fresh(p.noise[0]) {
			p.noise = p.noise[1:]
		}
	}
	if err := p.record(ledger.Note{Topic: "noise", About: act.Step.ID, Text: act.String()}); err != nil {
		return err
	}
	return p.follow(ctx, act)
}

// attempt tries a step. A failure that no containment explains would pass for
// the defender's success, so it is tried again and then counted as a fault.
func (p *play) attempt(ctx context.Context, actor *intruder.Actor, step inventory.ScenarioStep) (intruder.Act, error) {
	for try := 1; ; try++ {
		act, err := actor.Do(ctx, step)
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
func (p *play) follow(ctx context.Context, act intruder.Act) error {
	if act.Err != nil {
		return nil
	}
	if act.Step.Entry().Stage == catalog.OTChange {
		if err := p.plant.read(ctx, false); err != nil {
			return err
		}
	}
	return p.evidence.show(ctx, act.Step.ID)
}

func stepRecord(act intruder.Act) ledger.Step {
	step := act.Step
	record := ledger.Step{
		Name: step.ID, Host: act.Host, Techniques: act.Techniques(),
		Started: act.Started.UTC(), OK: act.Err == nil, Detail: act.String(),
		Reached: ledger.Entities{Domains: with(nil, step.Domain)},
	}
	if slices.Contains(catalog.Objectives, step.Entry().Stage) {
		record.Objective = step.Entry().Stage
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
