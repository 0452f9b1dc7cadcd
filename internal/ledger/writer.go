package ledger

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
)

// ErrSealed is returned for a ledger that takes no more records.
var ErrSealed = errors.New("the ledger is sealed")

// Writer appends to one ledger, which it keeps locked. Concurrent calls are safe.
type Writer struct {
	path string
	key  ed25519.PrivateKey
	now  func() time.Time

	mu    sync.Mutex
	lock  *flock.Flock
	file  *os.File
	chain chain
	err   error // why nothing more can be written
}

// openWriter locks path, verifies what it holds and drops a last line that a
// crash cut short, which Append never acknowledged.
func openWriter(path string, key ed25519.PrivateKey, wait bool, visit func(*Record)) (_ *Writer, err error) {
	w := &Writer{path: path, key: key, now: time.Now, lock: flock.New(path)}
	if w.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return nil, fmt.Errorf("opening ledger: %w", err)
	}
	defer func() {
		if err != nil {
			w.Close()
		}
	}()
	locked, err := w.lock.TryLock()
	if err == nil && !locked && wait {
		locked, err = true, w.lock.Lock()
	}
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	if !locked {
		return nil, fmt.Errorf("%s is being written by another process", path)
	}
	w.chain, err = scan(path, w.file, Public(key), visit)
	if errors.Is(err, errTorn) {
		err = w.file.Truncate(w.chain.size)
	}
	if err != nil {
		return nil, err
	}
	return w, atomicfile.SyncDir(filepath.Dir(path))
}

// OpenJournal opens the open-ended ledger at path, which records an operator's
// actions outside epochs, and makes it if needed. It waits for other writers.
// Seal signs what has been added and releases the file.
func OpenJournal(path, rangeName string, key ed25519.PrivateKey) (*Writer, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("opening journal: %w", err)
	}
	w, err := openWriter(path, key, true, func(*Record) {})
	if err != nil {
		return nil, err
	}
	if w.chain.count == 0 {
		_, err = w.write(Controller, Start{Range: rangeName, Journal: true})
	} else if !w.chain.journal {
		err = fmt.Errorf("%s is an epoch's ledger, not a journal", path)
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// Path returns the ledger's file.
func (w *Writer) Path() string { return w.path }

// Append records body under a principal's name and returns its Seq once it is
// on disk. A failed write, as on a full disk, leaves the ledger as it was.
func (w *Writer) Append(principal string, body Body) (int, error) {
	switch body.(type) {
	case nil, Start, *Start, Seal, *Seal:
		return 0, fmt.Errorf("%s: a record of type %T cannot be appended", w.path, body)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.write(principal, body)
}

// Seal signs the ledger and closes it. An epoch is measured unless its ledger
// holds a Failure or a failed Revert.
func (w *Writer) Seal() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, err := w.write(Controller, w.chain.seal(w.key)); err != nil {
		return err
	}
	return w.release(ErrSealed)
}

// Close releases the ledger without sealing it. After Seal it does nothing.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.release(os.ErrClosed)
}

func (w *Writer) release(reason error) error {
	if w.file == nil {
		return nil
	}
	err := errors.Join(w.file.Close(), w.lock.Close())
	w.file, w.err = nil, reason
	return err
}

func (w *Writer) write(principal string, body Body) (int, error) {
	if w.err != nil {
		return 0, fmt.Errorf("writing %s: %w", w.path, w.err)
	}
	rec := w.chain.next(w.now(), cmp.Or(principal, Controller), body)
	line, hash, err := w.chain.encode(rec, w.key)
	if err != nil {
		return 0, fmt.Errorf("%s: encoding a record of kind %s: %w", w.path, rec.Kind, err)
	}
	if _, err := w.file.Write(line); err != nil {
		w.err = w.file.Truncate(w.chain.size)
		return 0, fmt.Errorf("appending to the ledger: %w", err)
	}
	// After a failed sync the kernel may have dropped the pages, so only
	// reopening can tell what the file holds.
	if w.err = w.file.Sync(); w.err != nil {
		return 0, fmt.Errorf("appending to the ledger: %w", w.err)
	}
	w.chain.advance(rec, hash, len(line))
	return rec.Seq, nil
}

// next returns the record that would follow the chain.
func (c *chain) next(at time.Time, principal string, body Body) *Record {
	rec := &Record{Version: Version, Seq: c.count + 1, Time: at.UTC(), Principal: principal}
	if rec.Time.Before(c.last) {
		rec.Time = c.last
	}
	body.attach(rec)
	return rec
}

func (c *chain) seal(key ed25519.PrivateKey) Seal {
	return Seal{Count: c.count, Head: c.head, Key: Fingerprint(Public(key))}
}
