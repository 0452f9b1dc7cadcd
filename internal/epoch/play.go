package epoch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/sim/intruder"
	"labctl.invalid/labctl.git/inventory"
)

// The reasons for which play ends, beside the gateway's.
const (
	endOperator = "operator"
	endLeft     = "defender_left"
	endFault    = "fault"
)

// faultInterval is how often the gateway is asked for a fault between turns.
const faultInterval = 100 * time.Millisecond

// play is the part of an epoch between the start record and the revert.
type play struct {
	*Epoch
	scenario *inventory.Scenario
	gate     *gateway.Gateway
	contain  *containment
	evidence *evidence
	plant    *plantWatch

	// abort ends play with a fault. The first one counts.
	abort context.CancelCauseFunc
	// over is closed when the defender can do no more. Steps under way still finish.
	over chan struct{}
	// verdict is the [Fault] that a seated defender returned, if any.
	verdict error

	intruder *intruder.Intruder
	hostile  Actor
	staff    []*worker
	acts     acts
}

func (e *Epoch) play(ctx context.Context) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	machines, err := e.lab.Range.Machines(ctx)
	if err != nil {
		return err
	}
	telemetry, err := e.lab.Watch(ctx, e.id())
	if err != nil {
		return fmt.Errorf("opening the epoch's indices: %w", err)
	}
	world := intruder.World{Range: e.lab.Spec, Machines: machines, Password: e.lab.Range.Password}
	newActor := e.lab.Simulate
	if newActor == nil {
		newActor = func() Actor { return intruder.NewActor(world) }
	}
	p := &play{
		Epoch: e, scenario: e.setup.Scenario, abort: abort, over: make(chan struct{}),
		contain:  &containment{lab: e.lab, report: ctx, released: make(chan struct{}, 1), ever: map[*catalog.Target][]string{}},
		plant:    &plantWatch{epoch: e},
		intruder: intruder.NewIntruder(e.setup.Scenario, uint64(e.setup.Seed), e.setup.Chooser),
		hostile:  newActor(), staff: hireStaff(e.setup, newActor),
	}
	p.evidence = &evidence{epoch: e, telemetry: telemetry, machines: machines, times: map[string]time.Time{}}
	defer e.tidying.Go(func() {
		p.keepRecording(ctx)
		p.evidence.close(ctx)
	})
	defer p.hostile.Close()
	for _, w := range p.staff {
		defer w.actor.Close()
	}

	config := gateway.Config{
		Epoch: e.id(), Briefing: e.briefing, Inventory: e.lab.Spec, Records: p.scenario.Records,
		Ledger: e.ledger, Range: p.contain, Search: telemetry,
	}
	if p.scenario.Lockstep() {
		config.AfterStep = func(context.Context, int) error { return p.turn(ctx) }
	}
	if p.gate, err = gateway.New(config); err != nil {
		return err
	}
	defer p.gate.Close()
	p.evidence.gate = p.gate
	if err := p.open(ctx); err != nil {
		return err
	}
	return p.contest(ctx)
}

// open sets the scene. That includes the head start, which in lockstep is at
// least one turn, and for an investigation every step.
func (p *play) open(ctx context.Context) error {
	if err := p.plant.read(ctx, true); err != nil {
		return err
	}
	if err := p.evidence.show(ctx, ""); err != nil {
		return err
	}
	if err := p.headStart(ctx); err != nil {
		return err
	}
	p.begin()
	return nil
}

// begin lets the defenders in.
func (p *play) begin() {
	if p.setup.Server != nil {
		p.setup.Server.Attach(p.gate)
	}
	p.update(func(s *Status) { s.Phase, s.Started, p.gateway = Playing, time.Now().UTC(), p.gate })
	close(p.ready)
}

func (p *play) headStart(ctx context.Context) error {
	turns := p.scenario.HeadStart
	if p.scenario.Lockstep() {
		turns = max(1, turns)
	}
	for taken := 1; taken <= turns || p.setup.Task.afterTheFact() && p.unfinished(); taken++ {
		if taken >= turns {
			if err := p.turn(ctx); err != nil {
				return err
			}
		} else if err := errors.Join(p.move(ctx), p.evidence.poll(ctx)); err != nil { // the last turn waits for the evidence
			return err
		}
	}
	return nil
}

// contest runs everybody until the defender is done, and then closes play.
func (p *play) contest(ctx context.Context) error {
	var workers sync.WaitGroup
	spawn := func(work func() error) {
		workers.Go(func() {
			if err := work(); err != nil {
				p.abort(err)
			}
		})
	}
	defending, dismiss := context.WithCancel(ctx)
	defer dismiss()
	joined, left := p.admit(defending)
	live := p.setup.replayedOn() == nil
	byClock := live && !p.scenario.Lockstep()
	if live {
		spawn(func() error { return p.every(ctx, plantInterval, func() error { return p.plant.read(ctx, false) }) })
	}
	if !byClock { // evidence comes with the turns alone, if at all
		spawn(func() error { return p.every(ctx, faultInterval, p.gate.Fault) })
	} else {
		spawn(func() error {
			return p.every(ctx, p.evidence.telemetry.Interval(), func() error { return p.evidence.poll(ctx) })
		})
	}
	spawn(func() error {
		if err := p.awaitDefender(ctx, joined); err != nil || !byClock {
			return err
		}
		return p.byClock(ctx)
	})

	ending, crash := p.awaitEnd(ctx, left)
	close(p.over)
	p.gate.Close()
	workers.Wait()
	p.update(func(s *Status) { s.Ending, s.Paused = ending, false })
	fault := context.Cause(ctx)
	if fault == nil {
		fault = p.gate.Fault()
	}
	if fault == nil && live {
		fault = p.finish(ctx, ending != endOperator)
	}
	dismiss()
	<-left
	if _, defenders := errors.AsType[defenderFault](fault); p.verdict != nil && (fault == nil || defenders) {
		fault = p.verdict
	}
	switch {
	case fault != nil:
	case ending == gateway.EndTime:
		fault = defenderFault{ledger.Timeout, errors.New("the time ran out before the defender had reported")}
	default:
		fault = crash
	}
	return errors.Join(fault, p.record(ledger.End{Reason: ending}))
}

// admit starts the defender. left gives what it returned, and is then closed.
func (p *play) admit(ctx context.Context) (joined <-chan struct{}, left <-chan error) {
	defender := p.setup.Defender
	result := make(chan error, 1)
	if defender.PlaySeated != nil {
		defender.Play = p.seated
	}
	if defender.Play == nil {
		context.AfterFunc(ctx, func() { close(result) })
		return nil, result
	}
	session := p.gate.Admit(p.Grant(defender.Name))
	go func() {
		defer close(result)
		result <- defender.Play(ctx, p.id(), session)
	}()
	return session.Joined(), result
}

func (p *play) awaitDefender(ctx context.Context, joined <-chan struct{}) error {
	limit := p.setup.Defender.JoinWithin
	if limit == 0 || joined == nil {
		return nil
	}
	select {
	case <-joined:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-p.over:
		select {
		case <-joined:
			return nil
		default:
			return defenderFault{ledger.ProviderError, errors.New("the defender ended without making a request")}
		}
	case <-time.After(limit):
		return defenderFault{ledger.ProviderError, fmt.Errorf("the defender made no request within %s", limit)}
	}
}

// awaitEnd returns why play ends, and the defender's error if that is the reason.
func (p *play) awaitEnd(ctx context.Context, left <-chan error) (ending string, crash error) {
	select {
	case <-p.gate.Done():
	case <-p.ended:
		return endOperator, nil
	case <-ctx.Done():
	case crash = <-left:
	}
	switch {
	case ctx.Err() != nil:
		return endFault, nil
	case p.gate.Ending() != "":
		return p.gate.Ending(), nil
	case crash != nil:
		return endLeft, defenderFault{ledger.Crash, crash}
	}
	return endLeft, nil
}

// finish takes the last readings. With playOut the intruder first takes every
// step that it still can, so that ending early prevents nothing. If anything is
// contained the routines end too, so that ending early hides no disruption.
func (p *play) finish(ctx context.Context, playOut bool) error {
	var group errgroup.Group
	if playOut && p.gate.Containment().Any() {
		for _, w := range p.staff {
			group.Go(func() error { return p.workOut(ctx, w) })
		}
	}
	group.Go(func() (err error) {
		for p.retryIfReleased(); err == nil && playOut && p.intruder.CanMove(); {
			err = p.intrude(ctx)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if err := p.evidence.catchUp(ctx); err != nil {
		return err
	}
	return p.plant.read(ctx, true)
}

// every repeats work until play is over.
func (p *play) every(ctx context.Context, interval time.Duration, work func() error) error {
	for p.sleep(ctx, interval) {
		if err := work(); err != nil {
			return err
		}
	}
	return nil
}

// sleep waits, and reports whether play is still on.
func (p *play) sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-p.over:
	case <-ctx.Done():
	}
	return ctx.Err() == nil && !p.isOver()
}

func (p *play) isOver() bool {
	select {
	case <-p.over:
		return true
	default:
		return false
	}
}
