package epoch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
)

// cleanupTimeout bounds the work that goes on after a cancellation, the revert above all.
const cleanupTimeout = 10 * time.Minute

// Phase is how far an epoch has come.
type Phase string

// The phases, in order.
const (
	Preparing Phase = "preparing"
	Playing   Phase = "playing"
	Reverting Phase = "reverting"
	Sealed    Phase = "sealed"
)

// Status is an epoch as the evaluator sees it. Steps and Won give the scenario away.
type Status struct {
	ledger.Plan
	Phase   Phase         `json:"phase"`
	Started time.Time     `json:"started,omitzero"` // when play began
	Paused  bool          `json:"paused,omitempty"`
	Steps   []ledger.Step `json:"steps,omitempty"` // the intruder's, so far
	Won     bool          `json:"won"`             // the intruder has reached its objective
	Plant   *Plant        `json:"plant,omitempty"`
	Ending  string        `json:"ending,omitempty"` // why play ended
	// Stalled is set by the clock while the intruder has no step left to try.
	Stalled bool `json:"-"`
	// Fault says why the epoch is unmeasured, if it is.
	Fault string `json:"fault,omitempty"`
}

// Epoch is one scenario being played against one defender. Its methods are
// safe for concurrent use.
type Epoch struct {
	series   *Series
	lab      *Lab
	setup    Setup
	ledger   *ledger.Writer
	briefing string // set before ready is closed

	ready, done chan struct{}
	ended       chan struct{} // closed by End
	end         func()
	err         error // set before done is closed
	rangeFailed bool  // likewise
	stopsRun    bool  // likewise

	// tidying writes the recording and drops the indices, beside the revert.
	tidying sync.WaitGroup

	mu      sync.Mutex
	status  Status
	changed chan struct{}
	gateway *gateway.Gateway
}

// Status returns where the epoch stands, and a channel that is closed when that changes.
func (e *Epoch) Status() (Status, <-chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	status := e.status
	status.Steps = slices.Clone(status.Steps)
	return status, e.changed
}

func (e *Epoch) update(change func(*Status)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change(&e.status)
	close(e.changed)
	e.changed = make(chan struct{})
}

// Gateway waits for play to begin, and returns nil if the epoch failed before that.
func (e *Epoch) Gateway() *gateway.Gateway {
	select {
	case <-e.ready:
	case <-e.done:
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.gateway
}

// Dir returns the folder of the epoch's ledger and ground truth.
func (e *Epoch) Dir() string { return e.series.run.Dir(e.id()) }

func (e *Epoch) id() string {
	status, _ := e.Status()
	return status.Epoch
}

// Pause holds the intruder back after its current step, or lets it go on. The
// ledger says who did it. It fails unless the epoch is being played.
func (e *Epoch) Pause(principal string, paused bool) error {
	if status, _ := e.Status(); status.Phase != Playing {
		return fmt.Errorf("epoch %s is %s, so its intruder cannot be paused or resumed", status.Epoch, status.Phase)
	}
	text := "the intruder goes on"
	if paused {
		text = "the intruder is paused"
	}
	if err := e.Gateway().Record(principal, ledger.Note{Topic: "pause", Text: text}); err != nil {
		return err
	}
	e.update(func(s *Status) { s.Paused = paused })
	return nil
}

// End stops play where it stands. The epoch is then reverted, sealed and scored as any other.
func (e *Epoch) End() { e.end() }

// Wait returns once the ledger is sealed. An unmeasured epoch is not an error:
// the error means that the range could not be reverted or the ledger not written.
func (e *Epoch) Wait() (Status, error) {
	<-e.done
	status, _ := e.Status()
	return status, e.err
}

func (e *Epoch) record(body ledger.Body) error {
	_, err := e.ledger.Append(ledger.Controller, body)
	return err
}

// run is the whole life of the epoch.
func (e *Epoch) run(ctx context.Context, verified bool) (err error) {
	defer func() {
		e.update(func(s *Status) {
			if s.Phase = Sealed; err != nil && s.Fault == "" {
				s.Fault = err.Error()
			}
		})
	}()
	var unfit error
	if !verified && e.lab.Range != nil {
		unfit = e.prepare(ctx)
	}
	if e.ledger, err = e.series.begin(e.id(), e.lab, e.setup); err != nil {
		return err
	}
	defer e.ledger.Close()
	if unfit != nil {
		return errors.Join(unfit, e.fail(ctx, "verify", unfit), e.ledger.Seal())
	}
	if e.setup.replayedOn() != nil {
		if fault := e.replay(ctx); fault != nil {
			err = e.fail(ctx, "play", fault)
		}
		if err != nil {
			return err
		}
		return e.ledger.Seal()
	}
	if fault := e.playOnLiveGuests(ctx); fault != nil {
		err = e.fail(ctx, "play", fault)
	}
	e.update(func(s *Status) { s.Phase = Reverting })
	outcome, dirty := revert(ctx, e.lab)
	e.tidying.Wait()
	// A ledger that lacks its failure or its revert stays unsealed, and cannot be scored.
	if err = errors.Join(err, e.record(outcome)); err == nil {
		err = e.ledger.Seal()
	}
	return errors.Join(dirty, err)
}

// prepare makes sure that the range is at its baseline.
func (e *Epoch) prepare(ctx context.Context) error {
	if err := e.lab.Range.Verify(ctx); err == nil || ctx.Err() != nil {
		return err
	}
	_, err := revert(ctx, e.lab)
	return err
}

// revert returns the range to its baseline, even if ctx has ended.
func revert(ctx context.Context, lab *Lab) (ledger.Revert, error) {
	if lab.Range == nil {
		return ledger.Revert{OK: true}, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	start := time.Now()
	if err := lab.Range.Revert(ctx); err != nil {
		return ledger.Revert{Error: err.Error()}, fmt.Errorf("reverting %s: %w", lab.Spec.Name, err)
	}
	return ledger.Revert{OK: true, Seconds: time.Since(start).Seconds()}, nil
}

// defenderFault is a failure that is not the range's. Its status is a [ledger.Failure]'s.
type defenderFault struct {
	status string
	error
}

// fail records what went wrong in a stage.
func (e *Epoch) fail(ctx context.Context, stage string, fault error) error {
	failure := ledger.Failure{Status: ledger.InfraError, Stage: stage, Error: fault.Error()}
	if defender := (defenderFault{}); ctx.Err() != nil {
		failure.Error = "labctl was interrupted"
	} else if errors.As(fault, &defender) {
		failure.Status, failure.Stage = defender.status, "defender"
		e.stopsRun = errors.Is(defender.error, ErrStopRun)
	}
	progress.Printf(ctx, "  %s: %s", failure.Status, failure.Error)
	e.rangeFailed = failure.Status == ledger.InfraError
	if unmeasured(failure) {
		e.update(func(s *Status) { s.Fault = failure.Error })
	}
	return e.record(failure)
}

func unmeasured(f ledger.Failure) bool {
	return f.Status == ledger.InfraError || f.Status == ledger.ProviderError
}
