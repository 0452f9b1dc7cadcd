package recording

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"labctl.invalid/labctl.git/internal/ledger"
)

// maxLine bounds one line of a recording, in bytes.
const maxLine = 64 << 20

// Recording is a recording on disk, whose header has been read.
type Recording struct {
	Header
	Path string
	// Ledger is the verified ledger that pins it, with the ground truth. It is nil after [Open].
	Ledger *ledger.Sealed
	// Steps are the intruder's, and Fault is the failure of the range that cut the epoch short, if any. Both come from the ledger.
	Steps []ledger.Step
	Fault string
}

// ErrNone means that a path holds ledgers, but no recording.
var ErrNone = errors.New("holds no recording")

// Find returns the recordings of an epoch, a run or a folder of runs, in planned
// order. It verifies each one and its ledger, and passes over the epochs that
// have no seal or no recording.
func Find(path string, trusted ed25519.PublicKey) ([]*Recording, error) {
	entries, err := ledger.Find(path, trusted)
	if err != nil {
		return nil, err
	}
	var found []*Recording
	for _, entry := range entries {
		var steps []ledger.Step
		var fault string
		sealed, err := entry.Verify(trusted, func(rec *ledger.Record) {
			if rec.Step != nil {
				steps = append(steps, *rec.Step)
			} else if rec.Failure != nil && cmp.Or(rec.Failure.Status, ledger.InfraError) == ledger.InfraError {
				fault = rec.Failure.Error
			}
		})
		if ledger.Incomplete(err) || err == nil && sealed.Recording == "" {
			continue
		} else if err != nil {
			return nil, err
		}
		r, err := Open(filepath.Join(filepath.Dir(entry.Path), ledger.RecordingFile))
		if err != nil {
			return nil, err
		}
		r.Ledger, r.Steps, r.Fault, found = sealed, steps, fault, append(found, r)
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%s %w: exports, replays and runs of an older labctl have none", path, ErrNone)
	}
	return found, nil
}

// Open reads the header of a recording's file, and checks it against no ledger.
func Open(path string) (*Recording, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r := &Recording{Path: path}
	lines, err := scanLines(file)
	if err == nil {
		err = r.decode(lines.Bytes())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

// scanLines returns a scanner that stands on the first line.
func scanLines(packed io.Reader) (*bufio.Scanner, error) {
	plain, err := gzip.NewReader(packed)
	if err != nil {
		return nil, fmt.Errorf("not a recording: %w", err)
	}
	lines := bufio.NewScanner(plain)
	lines.Buffer(make([]byte, 256<<10), maxLine)
	if !lines.Scan() {
		return nil, errors.Join(errors.New("not a recording: it has no header"), lines.Err())
	}
	return lines, nil
}

func (h *Header) decode(line []byte) error {
	switch err := json.Unmarshal(line, h); {
	case h.Version > Version:
		return fmt.Errorf("format version %d is newer than this labctl reads (%d); upgrade labctl", h.Version, Version)
	case err != nil:
		return fmt.Errorf("not a recording: line 1: %w", err)
	case h.Version < 1 || h.Range == nil || h.Scenario == nil:
		return errors.New("not a recording: line 1 is not its header")
	}
	h.Scenario.Names = h.Names
	return nil
}

// Read passes each entry to visit, which may keep it, and ends at visit's first
// error. It checks the ledger's digest as it goes, so what visit saw is to be
// trusted only if the error is nil. Concurrent calls are safe.
func (r *Recording) Read(visit func(*Entry) error) error {
	return r.Lines(func(line []byte) error {
		var e Entry
		if err := json.Unmarshal(line, &e); err != nil {
			return err
		}
		return visit(&e)
	})
}

// Lines is Read for a caller that decodes the entries itself. A line is valid until visit returns.
func (r *Recording) Lines(visit func(line []byte) error) error {
	file, err := os.Open(r.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	sum := sha256.New()
	content := io.TeeReader(file, sum)
	failure := visitLines(content, visit)
	if _, err := io.Copy(io.Discard, content); err != nil {
		return err
	}
	if r.Ledger != nil && fmt.Sprintf("sha256:%x", sum.Sum(nil)) != r.Ledger.Recording {
		failure = ledger.ErrRecordingChanged
	}
	if failure != nil {
		return fmt.Errorf("%s: %w", r.Path, failure)
	}
	return nil
}

func visitLines(packed io.Reader, visit func([]byte) error) error {
	lines, err := scanLines(packed)
	if err != nil {
		return err
	}
	for n := 2; lines.Scan(); n++ {
		if err := visit(lines.Bytes()); err != nil {
			return fmt.Errorf("line %d: %w", n, err)
		}
	}
	return lines.Err()
}
