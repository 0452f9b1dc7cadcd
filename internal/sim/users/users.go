// Package users decides what a scenario's honest users do in each turn. Their
// steps reach the guests by the same code as the intruder's.
package users

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/inventory"
)

// defaultEvery is how many turns a habit's steps lie apart, on average.
const defaultEvery = 4

// Person is one honest user's work. It is for one goroutine.
type Person struct {
	left   []inventory.ScenarioStep
	waited int

	// Only a habit has these. It always has one step left.
	habit  inventory.ScenarioHabit
	random *rand.Rand
}

// WithRoutine returns a person who takes the routine's steps in order.
func WithRoutine(routine inventory.ScenarioRoutine) *Person {
	return &Person{left: slices.Repeat(routine.Steps, max(1, routine.Repeat))}
}

// WithHabit returns a person who logs on and then never runs out of work. The
// seed and the habit's number in its scenario decide what is done when.
func WithHabit(habit inventory.ScenarioHabit, seed uint64, number int) *Person {
	p := &Person{habit: habit, random: rand.New(rand.NewPCG(seed, uint64(number)))}
	p.plan(habit.Steps[0])
	return p
}

func (p *Person) plan(step inventory.ScenarioStep) {
	step.Wait = p.random.IntN(2*cmp.Or(p.habit.Every, defaultEvery) - 1)
	p.left = []inventory.ScenarioStep{step}
}

// Endless reports whether the person has a habit.
func (p *Person) Endless() bool { return p.random != nil }

// Done reports whether no step is left.
func (p *Person) Done() bool { return len(p.left) == 0 }

// Turn lets a turn pass, and returns the step that is due in it, if one is.
// The caller takes the step and calls Record.
func (p *Person) Turn() (step inventory.ScenarioStep, due bool) {
	if p.Done() {
		return step, false
	}
	p.waited++
	return p.left[0], p.waited > p.left[0].Wait
}

// Record moves on from the step that was due. It returns the steps that are
// given up because they needed a logon that failed.
func (p *Person) Record(worked bool) (abandoned []inventory.ScenarioStep) {
	lockedOut := !worked && p.left[0].Entry().LogsOn()
	p.left, p.waited = p.left[1:], 0
	switch {
	case p.Endless() && lockedOut:
		p.plan(p.habit.Steps[0])
	case p.Endless():
		p.plan(p.habit.Steps[1+p.random.IntN(len(p.habit.Steps)-1)])
	case lockedOut:
		for !p.Done() && p.left[0].Entry().Logon != catalog.LogonDirect {
			abandoned, p.left = append(abandoned, p.left[0]), p.left[1:]
		}
	}
	return abandoned
}
