package epoch_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
	"labctl.invalid/labctl.git/scorer"
)

// keptRun is a run of two epochs that its defender passes, on a controller with a history.
type keptRun struct {
	*testing.T
	epoch.Options
	rng     *epochtest.Range
	history string
}

func newKeptRun(t *testing.T) *keptRun {
	return &keptRun{t, options(t, "quiet-day", 2, "a"), epochtest.New(epochtest.Demo(t)), t.TempDir()}
}

// play runs or resumes, and returns how many epochs it played.
func (r *keptRun) play() (played int, err error) {
	lab, o := r.rng.Lab(), r.Options
	lab.History, o.Sealed = r.history, func(epoch.Status) { played++ }
	err = epoch.Run(r.Context(), []*epoch.Lab{lab}, o)
	return played, err
}

func (r *keptRun) plays(want int) {
	r.Helper()
	if played, err := r.play(); played != want || err != nil {
		r.Fatalf("played %d epochs, want %d: %v", played, want, err)
	}
}

func (r *keptRun) must(errs ...error) {
	r.Helper()
	if err := errors.Join(errs...); err != nil {
		r.Fatal(err)
	}
}

func (r *keptRun) folder(i int) string { return filepath.Join(r.Dir, plans(r.T, r.Dir)[i].Epoch) }
func (r *keptRun) ledger(i int) string { return filepath.Join(r.folder(i), ledger.LedgerFile) }

// scores checks each epoch's status, with "/lost" on those that the score warns of.
func (r *keptRun) scores(want ...string) {
	r.Helper()
	results := must[*scorer.Results](r.T)(scorer.Load(r.Dir, scorer.Options{Key: ledger.Public(key)}))
	var got []string
	for _, e := range results.Epochs {
		status := e.Status
		if strings.HasPrefix(e.Reason, "lost: ") && strings.Contains(strings.Join(results.Warnings(), " "), e.Epoch) {
			status += "/lost"
		}
		got = append(got, status)
	}
	if !slices.Equal(got, want) {
		r.Errorf("got %q, want %q", got, want)
	}
}

func TestALostEpochCountsAsFailedAndIsNotPlayedAgain(t *testing.T) {
	for name, lose := range map[string]func(*keptRun){
		"its folder is deleted": func(r *keptRun) { r.must(os.RemoveAll(r.folder(1))) },
		"its ledger is deleted": func(r *keptRun) { r.must(os.Remove(r.ledger(1))) },
		"its ledger is emptied": func(r *keptRun) { r.must(os.Truncate(r.ledger(1), 0)) },
		"it is made to look like a crash": func(r *keptRun) {
			r.must(os.Truncate(r.ledger(1), int64(bytes.IndexByte(must[[]byte](r.T)(os.ReadFile(r.ledger(1))), '\n')+1)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newKeptRun(t)
			r.plays(2)
			for range 2 { // The ledger that stands in for it can be lost too.
				lose(r)
				r.plays(0)
				r.scores("pass", "crash/lost")
			}
		})
	}
}

func TestDeletingEveryEpochRerollsNone(t *testing.T) {
	r := newKeptRun(t)
	r.plays(2)
	r.must(os.RemoveAll(r.folder(0)), os.RemoveAll(r.folder(1)))
	r.plays(0)
	r.scores("crash/lost", "crash/lost")
}

func TestAnOlderManifestHidesNoRerun(t *testing.T) {
	r := newKeptRun(t)
	r.rng.Fail("Watch", errors.New("the cluster is down"))
	if _, err := r.play(); err == nil {
		t.Fatal("a run with an unmeasured epoch passed")
	}
	manifest := filepath.Join(r.Dir, ledger.ManifestFile)
	older := must[[]byte](t)(os.ReadFile(manifest))
	r.plays(1)
	r.must(os.RemoveAll(r.folder(2)), os.WriteFile(manifest, older, 0o600))
	r.plays(0)
	r.scores("infra_error", "pass", "crash/lost")
}

func TestALostEpochWithoutAResultIsRerun(t *testing.T) {
	r := newKeptRun(t)
	r.rng.Fail("Watch", errors.New("the cluster is down"))
	if _, err := r.play(); err == nil {
		t.Fatal("a run with an unmeasured epoch passed")
	}
	r.must(os.RemoveAll(r.folder(0)))
	r.plays(1)
	r.scores("infra_error/lost", "pass", "pass")
}

func TestARunFromBeforeTheHistoryIsEnteredWhenItResumes(t *testing.T) {
	r := newKeptRun(t)
	must[[]epoch.Status](t)(run(t.Context(), r.Options, r.rng))
	r.plays(0)
	r.scores("pass", "pass")
	r.must(os.RemoveAll(r.folder(0)))
	r.plays(0)
	r.scores("crash/lost", "pass")
}

func TestACopyOfARunPlaysNothingTwice(t *testing.T) {
	r := newKeptRun(t)
	twin := newKeptRun(t)
	twin.history, r.Repeats, twin.Repeats = r.history, 1, 1
	var meanwhile error
	r.Defenders[0].Play = func(ctx context.Context, _ string, s *gateway.Session) error {
		if meanwhile = os.CopyFS(twin.Dir, os.DirFS(r.Dir)); meanwhile == nil {
			_, meanwhile = twin.play()
		}
		return call(ctx, s, "submit_report")
	}
	r.plays(1)
	if meanwhile == nil || !strings.Contains(meanwhile.Error(), "another labctl is playing") {
		t.Errorf("playing the copy at the same time: %v", meanwhile)
	}
	twin.plays(0)
	twin.scores("crash/lost")
}
