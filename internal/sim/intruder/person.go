package intruder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"labctl.invalid/labctl.git/inventory"
)

// Person is whoever picks the intruder's steps by hand in one epoch. One who
// lets a question run out is away, and is asked nothing until [Person.Hold].
// Concurrent use is safe.
type Person struct {
	timeout time.Duration

	mu       sync.Mutex
	asked    int
	question *Question // nil unless one is open
	answer   chan Choice
	away     bool
}

// Question offers the steps that the scenario allows next.
type Question struct {
	Number   int
	Options  []inventory.ScenarioStep
	Deadline time.Time
}

// Choice is a step, and the name of who picked it.
type Choice struct {
	Step inventory.ScenarioStep
	By   string
}

// NewPerson returns a person who has that long for each question.
func NewPerson(timeout time.Duration) *Person {
	return &Person{timeout: timeout, answer: make(chan Choice, 1)}
}

// Status returns the open question, if there is one, and whether the person is away.
func (p *Person) Status() (question *Question, away bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.question != nil {
		question = new(*p.question)
	}
	return question, p.away
}

// Choose answers the question that has the number, unless it is closed.
func (p *Person) Choose(by string, number int, step string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.question == nil || p.question.Number != number {
		return errors.New("that choice is no longer open")
	}
	i := slices.IndexFunc(p.question.Options, func(option inventory.ScenarioStep) bool { return option.ID == step })
	if i < 0 {
		return fmt.Errorf("the scenario does not allow the step %.80q now", step)
	}
	p.answer <- Choice{p.question.Options[i], by}
	p.question = nil
	return nil
}

// Hold says that the person is there, and starts the open question's time afresh.
func (p *Person) Hold() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.away = false; p.question != nil {
		p.question.Deadline = time.Now().Add(p.timeout)
	}
}

// Ask waits for the person to pick one of the intruder's next steps. It gives
// up when the time runs out, ctx ends or over is closed. One call runs at a time.
func (p *Person) Ask(ctx context.Context, over <-chan struct{}, in *Intruder) (_ Choice, chosen bool) {
	p.mu.Lock()
	p.asked++
	p.question = &Question{p.asked, in.options(), time.Now().Add(p.timeout)}
	p.mu.Unlock()
	for left, ended := p.timeout, false; left > 0; left = p.closeIfDue(ended) {
		select {
		case choice := <-p.answer:
			return choice, true
		case <-time.After(left):
		case <-over:
			ended = true
		case <-ctx.Done():
			ended = true
		}
	}
	select {
	case choice := <-p.answer: // It came at the last moment.
		return choice, true
	default:
		return Choice{}, false
	}
}

// closeIfDue returns the time that the open question has left, and closes one that has none.
func (p *Person) closeIfDue(ended bool) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.question == nil {
		return 0
	}
	if left := time.Until(p.question.Deadline); left > 0 && !ended {
		return left
	}
	p.question, p.away = nil, !ended
	return 0
}
