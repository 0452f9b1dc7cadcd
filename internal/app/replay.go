package app

import (
	"context"
	"crypto/ed25519"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/local/services"
	"labctl.invalid/labctl.git/internal/telemetry/recording"
	"labctl.invalid/labctl.git/scorer"
)

// Sample names the shipped recording, where no file has that name.
const Sample = "sample"

// sample is a run of one epoch, and the public key that sealed it. scripts/record-sample.sh makes it.
//
//go:embed sample
var sample embed.FS

// MaxParallel is the most replays that one run plays at once.
const MaxParallel = 64

// Recordings are the verified recordings at one path.
type Recordings struct {
	path     string
	list     []*recording.Recording
	unpacked string // the sample's folder
}

// OpenRecordings verifies an epoch, a run or a folder of runs with the key that
// trusted returns, or the [Sample] with its own. The caller must Close them.
func OpenRecordings(path string, trusted func() (ed25519.PublicKey, error)) (_ *Recordings, err error) {
	r := &Recordings{path: path}
	defer func() {
		if err != nil {
			r.Close()
		}
	}()
	if _, err = os.Stat(path); path == Sample && errors.Is(err, fs.ErrNotExist) {
		if r.unpacked, err = os.MkdirTemp("", "labctl-sample-"); err == nil {
			err = os.CopyFS(r.unpacked, sample)
		}
		r.path = filepath.Join(r.unpacked, Sample)
		trusted = func() (ed25519.PublicKey, error) {
			return ledger.ReadPublicKey(filepath.Join(r.path, scorer.BundleKeyFile))
		}
	}
	if err != nil {
		return nil, err
	}
	key, err := trusted()
	if err != nil {
		return nil, err
	}
	r.list, err = recording.Find(r.path, key)
	return r, err
}

// Close removes what was unpacked.
func (r *Recordings) Close() {
	if r.unpacked != "" {
		_ = os.RemoveAll(r.unpacked) // It is in the temporary folder.
	}
}

// Pose returns the named tasks, or by default each recording's own, on every recording
// that holds what they ask for. It warns of the others, and fails if a task fits none.
func (r *Recordings) Pose(ctx context.Context, names []string) (tasks []*epoch.Task, err error) {
	if len(names) == 0 {
		names = []string{""}
	}
	seen := map[[2]string]int{}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return nil, fmt.Errorf("the task %s is named twice; to repeat it, use --epochs", name)
		}
		before := len(tasks)
		var unfit []error
		for _, recorded := range r.list {
			task, err := epoch.PoseOn(recorded, name)
			if errors.Is(err, epoch.ErrUnfit) {
				unfit = append(unfit, err)
				continue
			} else if err != nil {
				return nil, err
			}
			key := [2]string{task.ID, recorded.Scenario.Name}
			seen[key]++
			task.Number(seen[key])
			tasks = append(tasks, task)
		}
		if len(tasks) == before {
			return nil, errors.Join(unfit...)
		}
		for _, reason := range unfit {
			progress.Printf(ctx, "warning: %v", reason)
		}
	}
	return tasks, nil
}

// LoadReplay is [Plan.Load] for a run on recordings, of which it plays up to parallel at once.
func (p Plan) LoadReplay(ctx context.Context, from *Recordings, parallel int) (_ *Run, err error) {
	run := &Run{Options: epoch.Options{Dir: p.Dir, Repeats: p.Repeats, Seed: p.Seed, Reruns: p.Reruns, RetryFor: p.RetryFor}, recordings: from, parallel: parallel}
	if run.Options.Tasks, err = from.Pose(ctx, p.Tasks); err != nil {
		return nil, err
	}
	if n := len(run.Options.Tasks) * len(p.Defenders.Names) * p.Repeats; n > MaxEpochs {
		return nil, fmt.Errorf("the run would have %d epochs, and the limit is %d", n, MaxEpochs)
	}
	return run, p.Defenders.load(run)
}

func (r *Run) replay(ctx context.Context, local *services.Services) (err error) {
	if r.Options.Key, err = ledger.ControllerKey(local.Dirs.Keys()); err != nil {
		return err
	}
	labs := make([]*epoch.Lab, r.parallel)
	for i := range labs {
		labs[i] = epoch.Replayer(local.Dirs.History())
	}
	return epoch.Run(ctx, labs, r.Options)
}
