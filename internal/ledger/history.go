package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
)

// StageLost is the Stage of the Failure that stands in for a ledger that was deleted or cut short.
const StageLost = "lost"

// history is what the controller keeps of a run outside the run's folder, so
// that whoever changes the folder cannot have an epoch played twice.
//
//	DIR/RUN/planned.json        the manifest's epochs
//	DIR/RUN/begun/EPOCH.json    a begunEpoch
type history struct {
	dir  string
	lock *flock.Flock
}

type plannedEpochs struct {
	Version int    `json:"version"`
	Epochs  []Plan `json:"epochs"`
}

// begunEpoch is enough to seal a ledger in the place of a lost one.
type begunEpoch struct {
	Version  int       `json:"version"`
	Time     time.Time `json:"time"`
	Start    Start     `json:"start"`
	Truth    Truth     `json:"truth"`
	Measured bool      `json:"measured"` // it was sealed with a result
}

const plannedFile = "planned.json"

func begunFile(epoch string) string { return filepath.Join("begun", epoch+".json") }

// read reports whether the file exists. A nil history holds nothing.
func (h *history) read(name string, value any, version *int) (bool, error) {
	if h == nil {
		return false, nil
	}
	path := filepath.Join(h.dir, name)
	data, err := readFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err == nil {
		err = decode(data, value, version)
	}
	if err != nil {
		return false, fmt.Errorf("reading %s: %w", path, err)
	}
	return true, nil
}

// write does nothing on a nil history.
func (h *history) write(name string, value any) error {
	if h == nil {
		return nil
	}
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(h.dir, name), append(data, '\n'), 0o600)
}

// KeepHistory enters the run in the controller's history in dir, and from then on
// each epoch that is planned or begun. It brings an older manifest up to date.
// Until release is called, no other process can play this run or a copy of it.
// Call it before the run is used concurrently.
func (r *Run) KeepHistory(dir string) (release func(), err error) {
	dir = filepath.Join(dir, r.manifest.Run)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("making the history of runs: %w", err)
	}
	h := &history{dir, flock.New(filepath.Join(dir, ".lock"))}
	if locked, err := h.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	} else if !locked {
		return nil, fmt.Errorf("another labctl is playing the run in %s, or a copy of it; wait for it or stop it", r.dir)
	}
	release = func() { _ = h.lock.Close() } // The file holds nothing.
	r.history = h
	var known plannedEpochs
	_, err = h.read(plannedFile, &known, &known.Version)
	if have := len(r.manifest.Epochs); err == nil && len(known.Epochs) > have {
		err = r.Add(known.Epochs[have:]...)
	} else if err == nil {
		err = h.write(plannedFile, plannedEpochs{Version, r.manifest.Epochs})
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// MarkMeasured notes that an epoch was sealed with a result, which no rerun may
// replace. It enters an epoch that was played without the history.
func (r *Run) MarkMeasured(epoch string) error {
	var begun begunEpoch
	found, err := r.history.read(begunFile(epoch), &begun, &begun.Version)
	if err != nil || r.history == nil || begun.Measured {
		return err
	}
	if !found {
		sealed, err := r.entry(epoch).Verify(Public(r.key), nil)
		if err != nil {
			return err
		}
		begun = begunEpoch{Version: Version, Time: time.Now().UTC(), Start: sealed.Start, Truth: *sealed.Truth}
	}
	begun.Measured = true
	return r.history.write(begunFile(epoch), begun)
}

func (r *Run) entry(epoch string) Entry {
	manifest := r.Manifest()
	plan, _ := manifest.find(epoch)
	return Entry{filepath.Join(r.Dir(epoch), LedgerFile), &manifest, plan}
}

// SealLost gives an epoch a new ledger if the history knows more of it than
// the folder holds, and returns that ledger's failure. An epoch that had a
// result then counts as failed. One that had none stays unmeasured. The failure
// is nil if nothing is lost.
func (r *Run) SealLost(epoch string) (*Failure, error) {
	entry, left := r.entry(epoch), 0
	if _, err := entry.Verify(Public(r.key), func(*Record) { left++ }); errors.Is(err, errNoNewline) {
		return nil, endLine(entry.Path)
	} else if !Incomplete(err) {
		return nil, nil // Reopen reports any other damage.
	}
	var begun begunEpoch
	if found, err := r.history.read(begunFile(epoch), &begun, &begun.Version); !found || left > 0 && !begun.Measured {
		return nil, err // It has not begun, or a crash left it open.
	}
	failure := Failure{Status: InfraError, Stage: StageLost, Error: "the ledger was deleted or emptied before the epoch had a result"}
	if begun.Measured {
		failure.Status, failure.Error = Crash, "the sealed ledger was deleted or cut short, so the epoch counts as failed"
	}
	if left > 0 {
		if err := os.Rename(entry.Path, entry.Path+".cut"); err != nil {
			return nil, err
		}
	}
	records := []Record{NewRecord(begun.Time, Controller, begun.Start), NewRecord(time.Now(), Controller, failure)}
	return &failure, r.Compose(epoch, records, begun.Truth)
}

// endLine gives a ledger its final newline back.
func endLine(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString("\n")
	return errors.Join(err, file.Close())
}
