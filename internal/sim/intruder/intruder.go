package intruder

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"labctl.invalid/labctl.git/inventory"
)

// Intruder walks a scenario's state machine. It is for one goroutine.
type Intruder struct {
	scenario *inventory.Scenario
	seed     uint64
	chooser  *Chooser

	state   string
	history []Attempt
	failed  map[string]bool // the steps that have failed in this state
	waited  int             // turns since the last attempt
	won     bool
}

// Attempt is a step that the intruder has tried.
type Attempt struct {
	Step string `json:"step"`
	OK   bool   `json:"ok"`
}

// NewIntruder returns an intruder at the start of a bound scenario. Among
// branches it follows chooser, or the seed if chooser is nil.
func NewIntruder(scenario *inventory.Scenario, seed uint64, chooser *Chooser) *Intruder {
	return &Intruder{scenario: scenario, seed: seed, chooser: chooser, state: inventory.ScenarioStart, failed: map[string]bool{}}
}

// options lists the untried steps of the current state; fallbacks only if no other is left.
func (in *Intruder) options() []inventory.ScenarioStep {
	var first, fallback []inventory.ScenarioStep
	for _, step := range in.scenario.Steps {
		switch {
		case step.From != in.state || in.failed[step.ID]:
		case step.Fallback:
			fallback = append(fallback, step)
		default:
			first = append(first, step)
		}
	}
	if len(first) == 0 {
		return fallback
	}
	return first
}

// CanMove reports whether a step is left to try.
func (in *Intruder) CanMove() bool { return len(in.options()) > 0 }

// Won reports whether a step of the scenario's objective has worked.
func (in *Intruder) Won() bool { return in.won }

// Next picks the step to try while CanMove holds. The pick depends only on the
// seed and on how earlier attempts ended.
func (in *Intruder) Next(ctx context.Context) (inventory.ScenarioStep, error) {
	options := in.options()
	if len(options) == 1 || in.chooser == nil {
		return options[rand.New(rand.NewPCG(in.seed, uint64(len(in.history)))).IntN(len(options))], nil
	}
	id, err := in.chooser.choose(ctx, situation{in.scenario.Name, in.seed, in.scenario.Objective, in.state, in.history, options})
	if err != nil {
		return inventory.ScenarioStep{}, fmt.Errorf("choosing the intruder's step in the state %s: %w", in.state, err)
	}
	return options[slices.IndexFunc(options, func(step inventory.ScenarioStep) bool { return step.ID == id })], nil
}

// Turn lets a turn pass, and returns the step that is due in it, if one is.
func (in *Intruder) Turn(ctx context.Context) (step inventory.ScenarioStep, due bool, err error) {
	if !in.CanMove() {
		return step, false, nil
	}
	step, err = in.Next(ctx)
	in.waited++
	return step, err == nil && in.waited > step.Wait, err
}

// Record moves the state machine by how a step ended.
func (in *Intruder) Record(act Act) {
	in.history, in.waited = append(in.history, Attempt{act.Step.ID, act.Err == nil}), 0
	if act.Err != nil {
		in.failed[act.Step.ID] = true
		return
	}
	in.state = act.Step.To
	in.won = in.won || in.scenario.Attains(act.Step) == in.scenario.Objective
	clear(in.failed)
}

// Retry lets the steps that have failed in this state be tried again, as after a host's release.
func (in *Intruder) Retry() { clear(in.failed) }
