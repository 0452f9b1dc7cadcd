package epoch

import (
	"context"
	"fmt"
	"time"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/sim/users"
	"labctl.invalid/labctl.git/inventory"
)

// noisePerPause is how many steps of a scenario's noise fit into one pause of the intruder's.
const noisePerPause = 4

// worker is an honest user with logons of their own.
type worker struct {
	*users.Person
	actor Actor
	noise bool // the scenario's plain list, which keeps a pace of its own
}

// hireStaff returns a worker for the scenario's noise, and for each routine and habit.
func hireStaff(setup Setup, newActor func() Actor) (staff []*worker) {
	s := setup.Scenario
	if len(s.Noise) > 0 {
		staff = append(staff, &worker{users.WithRoutine(inventory.ScenarioRoutine{Steps: s.Noise}), newActor(), true})
	}
	for _, routine := range s.Routines {
		staff = append(staff, &worker{users.WithRoutine(routine), newActor(), false})
	}
	for i, habit := range s.Habits {
		staff = append(staff, &worker{users.WithHabit(habit, uint64(setup.Seed), i), newActor(), false})
	}
	return staff
}

// busy reports whether a worker has steps left that will end.
func (w *worker) busy() bool { return !w.Endless() && !w.Done() }

// work gives a worker one turn.
func (p *play) work(ctx context.Context, w *worker) error {
	step, due := w.Turn()
	if !due {
		return nil
	}
	act, err := p.attempt(ctx, w.actor, step)
	if err != nil {
		return err
	}
	notes := []ledger.Note{{About: step.ID, Text: act.String(), Failed: act.Err != nil && !step.MayFail}}
	for _, abandoned := range w.Record(act.Err == nil) {
		notes = append(notes, ledger.Note{About: abandoned.ID, Text: fmt.Sprintf("%s was given up, for want of a logon", abandoned.Do), Failed: !step.MayFail})
	}
	for _, note := range notes {
		note.Topic = ledger.HonestWork
		if err := p.record(note); err != nil {
			return err
		}
	}
	return p.follow(ctx, act, false)
}

// workByClock gives a worker turns until their work or the play is over.
func (p *play) workByClock(ctx context.Context, w *worker) error {
	pause, first := p.scenario.Pause, time.Duration(0)
	if w.noise {
		pause /= noisePerPause
		first = pause
	}
	for wait := first; !w.Done() && p.sleep(ctx, wait); wait = pause {
		if err := p.work(ctx, w); err != nil {
			return err
		}
	}
	return nil
}

// workOut takes what is left of a routine without its waits.
func (p *play) workOut(ctx context.Context, w *worker) error {
	for w.busy() && !w.noise {
		if err := p.work(ctx, w); err != nil {
			return err
		}
	}
	return nil
}
