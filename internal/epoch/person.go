package epoch

import (
	"context"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/sim/intruder"
	"labctl.invalid/labctl.git/inventory"
)

// Person returns who picks the intruder's steps, or nil if the script does, and the scenario.
func (e *Epoch) Person() (*intruder.Person, *inventory.Scenario) {
	return e.setup.Person, e.setup.Scenario
}

// nextStep lets one of the intruder's turns pass, and returns the step that is due in it.
// A person chooses while the defenders play by the clock. The script takes the
// head start, the steps after play has ended, and those of a person who is away.
func (p *play) nextStep(ctx context.Context) (step inventory.ScenarioStep, due bool, err error) {
	person := p.setup.Person
	if status, _ := p.Status(); person == nil || status.Phase != Playing || p.isOver() || p.scenario.Lockstep() {
		return p.intruder.Turn(ctx)
	}
	if _, away := person.Status(); away {
		return p.intruder.Turn(ctx)
	}
	choice, chosen := person.Ask(ctx, p.over, p.intruder)
	switch {
	case !p.unpaused(ctx):
		return step, false, ctx.Err()
	case !chosen:
		return step, false, p.record(ledger.Note{Topic: ledger.IntruderChoice, Text: "no step was chosen in time, so the script takes over"})
	}
	_, err = p.ledger.Append(choice.By, ledger.Note{Topic: ledger.IntruderChoice, About: choice.Step.ID, Text: "chose the step " + choice.Step.ID})
	return choice.Step, err == nil, err
}
