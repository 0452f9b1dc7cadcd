package ledger

import (
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// The names of a run's files.
const (
	ManifestFile = "manifest.json"
	LedgerFile   = "ledger.jsonl"
	TruthFile    = "truth.json"
)

// Run writes one run's folder. Concurrent calls are safe.
type Run struct {
	dir     string
	key     ed25519.PrivateKey
	history *history // nil until KeepHistory

	mu       sync.Mutex
	manifest Manifest
}

// CreateRun signs a manifest into dir, giving it an id and a time if it has
// none. The error is fs.ErrExist if dir holds a run already.
func CreateRun(dir string, manifest Manifest, key ed25519.PrivateKey) (*Run, error) {
	if _, err := os.Lstat(filepath.Join(dir, ManifestFile)); err == nil {
		return nil, fmt.Errorf("%s holds a run already: %w", dir, fs.ErrExist)
	}
	if manifest.Created.IsZero() {
		manifest.Created = time.Now().UTC()
	}
	if manifest.Run == "" {
		manifest.Run = manifest.Created.Format("20060102-150405-") + strings.ToLower(rand.Text()[:8])
	}
	manifest.Version, manifest.Epochs = Version, slices.Clone(manifest.Epochs)
	if err := writeManifest(dir, manifest, key); err != nil {
		return nil, err
	}
	return &Run{dir: dir, key: key, manifest: manifest}, nil
}

// OpenRun resumes the run in dir. The error is fs.ErrNotExist if there is none.
func OpenRun(dir string, key ed25519.PrivateKey) (*Run, error) {
	manifest, err := readManifest(dir, Public(key))
	if err != nil {
		return nil, err
	}
	return &Run{dir: dir, key: key, manifest: *manifest}, nil
}

// Manifest returns the run's plan as it stands.
func (r *Run) Manifest() Manifest {
	r.mu.Lock()
	defer r.mu.Unlock()
	manifest := r.manifest
	manifest.Epochs = slices.Clone(manifest.Epochs)
	return manifest
}

// Dir returns an epoch's folder.
func (r *Run) Dir(epoch string) string { return filepath.Join(r.dir, epoch) }

// Add plans further epochs, such as reruns, and signs the manifest again.
func (r *Run) Add(plans ...Plan) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	manifest := r.manifest
	manifest.Epochs = slices.Concat(manifest.Epochs, plans)
	if err := writeManifest(r.dir, manifest, r.key); err != nil {
		return err
	}
	r.manifest = manifest
	return r.history.write(plannedFile, plannedEpochs{Version, manifest.Epochs})
}

// Begin stores a planned epoch's ground truth and opens its ledger with start.
// The error is fs.ErrExist if the epoch has begun before.
func (r *Run) Begin(epoch string, start Start, truth Truth) (*Writer, error) {
	start, err := r.prepare(epoch, start)
	if err != nil {
		return nil, err
	}
	w, err := openWriter(filepath.Join(r.Dir(epoch), LedgerFile), r.key, false, func(*Record) {})
	if err != nil {
		return nil, err
	}
	if w.chain.count > 0 {
		err = fmt.Errorf("epoch %q has begun before: %w", epoch, fs.ErrExist)
	} else if start.Truth, err = writeTruth(r.Dir(epoch), truth); err == nil {
		_, err = w.write(Controller, start)
	}
	if err == nil {
		err = r.history.write(begunFile(epoch), begunEpoch{Version: Version, Time: w.chain.last, Start: start, Truth: truth})
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// prepare makes a planned epoch's folder and ties start to the manifest.
func (r *Run) prepare(epoch string, start Start) (Start, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	plan, ok := r.manifest.find(epoch)
	if !ok {
		return start, fmt.Errorf("epoch %q is not in the manifest of %s", epoch, r.dir)
	}
	start.Plan, start.Run, start.Planned = plan, r.manifest.Run, len(r.manifest.Epochs)
	return start, os.MkdirAll(r.Dir(epoch), 0o700)
}

// Reopen continues an epoch's ledger after a crash and returns what it holds.
// An intent left without an outcome gets one that says so. The error is
// fs.ErrNotExist for an epoch that Begin can still start, and ErrSealed, with
// the records, for one that has ended.
func (r *Run) Reopen(epoch string) (*Writer, []Record, error) {
	path := filepath.Join(r.Dir(epoch), LedgerFile)
	if _, err := os.Stat(path); err != nil {
		return nil, nil, err
	}
	var records []Record
	w, err := openWriter(path, r.key, false, func(rec *Record) { records = append(records, *rec) })
	if err != nil {
		return nil, nil, err
	}
	switch {
	case w.chain.count == 0:
		err = fmt.Errorf("%s is empty: %w", path, fs.ErrNotExist)
	case w.chain.sealed:
		err = fmt.Errorf("%s: %w", path, ErrSealed)
	default:
		err = w.closeIntents(records)
	}
	if err != nil {
		return nil, records, errors.Join(err, w.Close())
	}
	return w, records, nil
}

// closeIntents gives an outcome to each intent that has none.
func (w *Writer) closeIntents(records []Record) error {
	open := map[int]bool{}
	for _, rec := range records {
		if rec.Intent != nil {
			open[rec.Seq] = true
		} else if rec.Outcome != nil {
			delete(open, rec.Outcome.Intent)
		}
	}
	for _, seq := range slices.Sorted(maps.Keys(open)) {
		if _, err := w.Append(Controller, Outcome{Intent: seq, Error: "unknown: labctl stopped before it read the result back"}); err != nil {
			return err
		}
	}
	return nil
}
