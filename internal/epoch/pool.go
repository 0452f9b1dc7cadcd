package epoch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/base/wait"
)

// standbyInterval is how often a copy that stands by is verified again.
var standbyInterval = time.Minute

// maxFaults is how many epochs in a row a copy may lose while other copies measure theirs.
const maxFaults = 3

// errFaulty sets a copy aside at once, though it can be reverted.
var errFaulty = fmt.Errorf("it has lost %d epochs in a row, while other copies measured theirs", maxFaults)

// pool hands a run's jobs to its labs.
type pool struct {
	*Series
	options Options
	// turns holds a token for each epoch in play.
	turns chan struct{}
	// finish ends the waits of labs that are not needed any more.
	finish context.CancelFunc

	mu                       sync.Mutex
	changed                  *sync.Cond
	queue                    []job
	labs, held               int  // labs that are not set aside, and jobs that they hold
	planned, begun, measured int  // epochs, with their reruns
	stopped                  bool // by ErrStopRun; resuming the run plays what was left
}

// play plays the jobs. unfit has, for each lab, why it is not at its baseline.
// It returns how many epochs were measured, and why labs were set aside.
func (p *pool) play(ctx context.Context, labs []*Lab, unfit []error, jobs []job) (measured int, _ error) {
	if len(jobs) == 0 {
		return 0, nil
	}
	p.queue, p.planned, p.labs, p.changed = jobs, len(jobs), len(labs), sync.NewCond(&p.mu)
	p.turns = make(chan struct{}, cmp.Or(p.options.Parallel, len(labs)))
	needed, finish := context.WithCancel(ctx)
	defer finish()
	p.finish = finish
	context.AfterFunc(needed, func() { p.update(func() {}) })
	faults := eachLab(labs, func(i int, lab *Lab) error {
		w := &player{pool: p, lab: lab, dirty: unfit[i]}
		err := w.work(ctx, needed)
		if err != nil && len(labs) > 1 && ctx.Err() == nil {
			progress.Printf(ctx, "warning: %s is set aside: %v", w.place(), err)
		}
		return err
	})
	return p.measured, errors.Join(faults...)
}

// update changes the pool, and wakes the labs that wait for a job.
func (p *pool) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if change(); p.stopped {
		p.queue = nil
	}
	if len(p.queue)+p.held == 0 {
		p.finish()
	}
	p.changed.Broadcast()
}

// take waits for a job that suits the lab, for as long as another lab's job may come back.
func (p *pool) take(needed context.Context, lab *Lab) *job {
	p.mu.Lock()
	defer p.mu.Unlock()
	for ; needed.Err() == nil; p.changed.Wait() {
		if i := slices.IndexFunc(p.queue, func(j job) bool { return j.lostOn != lab || p.labs == 1 }); i >= 0 {
			j := p.queue[i]
			p.queue, p.held = slices.Delete(p.queue, i, i+1), p.held+1
			return &j
		}
	}
	return nil
}

// player plays the pool's jobs on one lab.
type player struct {
	*pool
	lab *Lab

	dirty error   // why the lab needs a revert
	job   *job    // the one that it holds
	ended *Status // how that job's epoch ended, until it is counted
	// faults counts the epochs that the range has lost in a row, and measuredThen the pool's measured at the first.
	faults, measuredThen int
}

// work plays until the lab is not needed, or has failed twice in a row and for RetryFor.
func (w *player) work(ctx, needed context.Context) error {
	defer w.update(func() {
		if w.labs--; w.job != nil {
			w.held--
		}
	})
	var since time.Time
	var err error
	for needed.Err() == nil {
		switch err = w.step(ctx, needed); {
		case err == nil:
			since = time.Time{}
		case ctx.Err() != nil, errors.Is(err, errFaulty), !since.IsZero() && time.Since(since) >= w.options.RetryFor:
			return err
		case since.IsZero():
			since = time.Now()
			progress.Printf(ctx, "trying again: %v", err)
		default:
			pause := min(max(time.Since(since)/2, time.Second), 30*time.Second)
			progress.Printf(ctx, "trying again in %s: %v", pause.Round(time.Second), err)
			_ = wait.For(needed, pause) // The loop ends if it is cut short.
		}
	}
	return err
}

// step mends what the last step left broken, and then plays an epoch.
func (w *player) step(ctx, needed context.Context) error {
	if err := w.countEnded(ctx); err != nil {
		return err
	}
	if w.dirty != nil {
		if _, w.dirty = revert(ctx, w.lab); w.dirty != nil {
			return w.dirty
		}
	}
	if w.job = w.take(needed, w.lab); w.job == nil {
		return nil
	}
	if w.dirty = w.standBy(ctx); w.dirty != nil {
		w.giveBack(w.job)
		return w.dirty
	}
	e := w.playInTurn(ctx)
	status, err := e.Wait()
	if w.ended, w.dirty = &status, err; e.stopsRun {
		w.job.reruns = 0
		w.update(func() { w.stopped = true })
	}
	if err := errors.Join(err, w.countEnded(ctx)); err != nil {
		return err
	}
	return w.countFault(e.rangeFailed)
}

// standBy returns once it is the lab's turn. Meanwhile it gets the epoch ready, and keeps the range verified.
func (w *player) standBy(ctx context.Context) error {
	select {
	case w.turns <- struct{}{}:
		return nil
	default:
	}
	if w.lab.Warm != nil {
		if err := w.lab.Warm(ctx, w.job.plan.Epoch); err != nil {
			return fmt.Errorf("getting %s ready: %w", w.place(), err)
		}
	}
	for {
		select {
		case w.turns <- struct{}{}:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(standbyInterval):
			if err := w.lab.Range.Verify(ctx); err != nil {
				return fmt.Errorf("verifying %s, which stands by: %w", w.place(), err)
			}
		}
	}
}

// playInTurn begins the job's epoch, and passes the turn on when its defender is done.
func (w *player) playInTurn(ctx context.Context) *Epoch {
	defer func() { <-w.turns }()
	plan := w.job.plan
	w.update(func() {
		w.begun++
		progress.Printf(ctx, "epoch %d of %d (%s) on %s: %s against %s", w.begun, w.planned, plan.Epoch, w.place(), plan.Lane, plan.Scenario)
	})
	e := w.start(ctx, w.lab, plan, w.job.setup, true)
	if gate := e.Gateway(); gate != nil && w.options.Playing != nil {
		w.options.Playing(gate)
	}
	for status, changed := e.Status(); status.Ending == "" && (status.Phase == Preparing || status.Phase == Playing); status, changed = e.Status() {
		<-changed
	}
	return e
}

func (w *player) place() string {
	switch {
	case w.lab.Spec != nil:
		return w.lab.Spec.Name
	case w.job != nil:
		return "the recording of " + w.job.setup.replayedOn().Epoch
	}
	return "a replay"
}

// countEnded counts the epoch that has ended, or queues its rerun. After a failure,
// as on a full disk, it can be called again.
func (w *player) countEnded(ctx context.Context) (err error) {
	if w.ended == nil {
		return nil
	}
	status, next := *w.ended, (*job)(nil)
	if w.dirty != nil { // The ledger may have been left open.
		past, err := w.recoverEpoch(ctx, status.Epoch, "the ledger could not be written to its end")
		if err != nil {
			return err
		}
		if past.start == nil {
			w.update(func() { w.begun-- })
			w.giveBack(w.job)
			return nil
		}
	}
	if status.Fault != "" && w.job.reruns > 0 && ctx.Err() == nil {
		next = new(*w.job)
		if *next, err = w.rerun(*next); err != nil {
			return err
		}
		next.reruns, next.lostOn = next.reruns-1, w.lab
	}
	w.update(func() {
		if w.options.Sealed != nil {
			w.options.Sealed(status)
		}
		if status.Fault == "" {
			w.measured++
		} else if next != nil {
			w.planned++
		}
	})
	w.giveBack(next)
	return nil
}

// giveBack lets go of the lab's job, and puts next, if there is one, at the head of the queue.
func (w *player) giveBack(next *job) {
	w.update(func() {
		if w.held--; next != nil {
			w.queue = slices.Insert(w.queue, 0, *next)
		}
	})
	w.job, w.ended = nil, nil
}

func (w *player) countFault(failed bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.faults++; !failed {
		w.faults = 0
	} else if w.faults == 1 {
		w.measuredThen = w.measured
	}
	if w.faults >= maxFaults && w.measured > w.measuredThen && w.labs > 1 {
		return errFaulty
	}
	return nil
}
