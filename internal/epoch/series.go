package epoch

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"strings"
	"sync"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/ledger"
)

// Series is a folder of epochs under one signed manifest. Concurrent use is
// safe, with one epoch at a time on each Lab.
type Series struct {
	run *ledger.Run
	mu  sync.Mutex // held while an epoch is numbered and added
}

// OpenSeries opens the series in dir, or begins an empty one. It reverts the
// range, and seals as unmeasured the epochs that a crash left open. No other
// process can play the series until ctx ends.
func OpenSeries(ctx context.Context, dir string, key ed25519.PrivateKey, lab *Lab) (*Series, error) {
	s := &Series{}
	_, err := revert(ctx, lab)
	if err != nil {
		return nil, err
	}
	if s.run, err = ledger.OpenRun(dir, key); errors.Is(err, fs.ErrNotExist) {
		s.run, err = ledger.CreateRun(dir, ledger.Manifest{}, key)
	}
	if err != nil {
		return nil, err
	}
	release, err := s.keepHistory(lab)
	if err != nil {
		return nil, err
	}
	if _, err := s.recover(ctx); err != nil {
		release()
		return nil, err
	}
	context.AfterFunc(ctx, release)
	return s, nil
}

// keepHistory enters the series in the lab's history, if it has one.
func (s *Series) keepHistory(lab *Lab) (release func(), _ error) {
	if lab.History == "" {
		return func() {}, nil
	}
	return s.run.KeepHistory(lab.History)
}

// Start adds an epoch to the manifest and begins it. It runs until it ends or ctx does.
func (s *Series) Start(ctx context.Context, lab *Lab, setup Setup) (*Epoch, error) {
	repeat := 1
	for _, earlier := range s.run.Manifest().Epochs {
		if earlier.Lane == setup.Defender.Name && earlier.Scenario == setup.Scenario.Name {
			repeat++
		}
	}
	plan, err := s.add(setup.plan(repeat))
	if err != nil {
		return nil, err
	}
	return s.start(ctx, lab, plan, setup, false), nil
}

// add gives a plan an id and signs it into the manifest.
func (s *Series) add(plan ledger.Plan) (ledger.Plan, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	plan.Epoch = newID(len(s.run.Manifest().Epochs) + 1)
	return plan, s.run.Add(plan)
}

// newID makes an id that sorts by number, names no scenario, and gives the
// epoch indices of its own among those of other runs.
func newID(number int) string {
	return fmt.Sprintf("e%03d-%s", number, strings.ToLower(rand.Text()[:6]))
}

// start begins a planned epoch. If a revert has just verified the range, verified spares it a second check.
func (s *Series) start(ctx context.Context, lab *Lab, plan ledger.Plan, setup Setup, verified bool) *Epoch {
	e := &Epoch{
		series: s, lab: lab, setup: setup, briefing: setup.briefing(), status: Status{Plan: plan, Phase: Preparing},
		ready: make(chan struct{}), done: make(chan struct{}), ended: make(chan struct{}), changed: make(chan struct{}),
	}
	e.end = sync.OnceFunc(func() { close(e.ended) })
	go func() {
		defer close(e.done)
		e.err = e.run(ctx, verified)
		if status, _ := e.Status(); status.Fault == "" {
			e.err = errors.Join(e.err, s.run.MarkMeasured(plan.Epoch))
		}
	}()
	return e
}

// begin opens an epoch's ledger.
func (s *Series) begin(id string, lab *Lab, setup Setup) (*ledger.Writer, error) {
	if setup.replayedOn() != nil {
		return s.beginReplay(id, setup)
	}
	start := ledger.Start{Range: lab.Spec.Name, Digests: setup.digests(), Defender: setup.config()}
	start.Pace, start.Simulated, start.Scoring = setup.Scenario.Pace, lab.Simulate != nil, ledger.Scoring
	start.HumanIntruder = setup.Person != nil
	maps.Copy(start.Digests, lab.Digests)
	return s.beginWith(id, start, truthOf(setup.Scenario, lab.Spec), setup.Task)
}

func (s *Series) beginWith(id string, start ledger.Start, truth ledger.Truth, task *Task) (_ *ledger.Writer, err error) {
	if start.Digests["labctl"], err = programDigest(); err != nil {
		return nil, fmt.Errorf("taking labctl's own digest: %w", err)
	}
	if task != nil {
		truth.Task = task.JSON()
	}
	return s.run.Begin(id, start, truth)
}

// programDigest streams the program, which is a good part of labctl's memory budget.
var programDigest = sync.OnceValues(func() (string, error) {
	program, err := os.Open("/proc/self/exe") // stays right if the file is replaced
	if err != nil {
		return "", err
	}
	defer program.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, program)
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), err
})

// played is what an epoch's ledger says of it.
type played struct {
	start *ledger.Start
	fault string // why it is unmeasured, or ""
}

// recover seals the ledgers that a crash left open or that are lost, and describes every epoch that has begun.
func (s *Series) recover(ctx context.Context) (map[string]played, error) {
	begun := map[string]played{}
	for _, plan := range s.run.Manifest().Epochs {
		past, err := s.recoverEpoch(ctx, plan.Epoch, "labctl stopped before the epoch was sealed")
		if err != nil {
			return nil, err
		}
		if past.start != nil {
			begun[plan.Epoch] = past
		}
	}
	return begun, nil
}

// recoverEpoch is recover for one epoch. why is the failure that it gives to an open ledger.
func (s *Series) recoverEpoch(ctx context.Context, id, why string) (played, error) {
	if lost, err := s.run.SealLost(id); err != nil {
		return played{}, fmt.Errorf("resuming epoch %s: %w", id, err)
	} else if lost != nil {
		progress.Printf(ctx, "warning: epoch %s: %s", id, lost.Error)
	}
	writer, records, err := s.run.Reopen(id)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return played{}, nil
	case err == nil:
		progress.Printf(ctx, "sealing %s as unmeasured: %s", id, why)
		failure := ledger.Failure{Status: ledger.InfraError, Stage: "crash", Error: why}
		if _, err = writer.Append(ledger.Controller, failure); err == nil {
			err = writer.Seal()
		}
		err = errors.Join(err, writer.Close())
		records = append(records, ledger.Record{Failure: &failure})
	case errors.Is(err, ledger.ErrSealed):
		err = nil
	}
	if err == nil && faultIn(records) == "" {
		err = s.run.MarkMeasured(id)
	}
	if err != nil {
		return played{}, fmt.Errorf("resuming epoch %s: %w", id, err)
	}
	return played{records[0].Start, faultIn(records)}, nil
}

func faultIn(records []ledger.Record) string {
	for _, record := range records {
		if record.Failure != nil && unmeasured(*record.Failure) {
			return record.Failure.Error
		}
		if record.Revert != nil && !record.Revert.OK {
			return record.Revert.Error
		}
	}
	return ""
}
