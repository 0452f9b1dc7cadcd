package ledger

import (
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Entry is a ledger that should exist.
type Entry struct {
	Path string
	// Manifest is the verified manifest that plans it as Plan. It is nil for a
	// ledger that was named by itself and lies in no run.
	Manifest *Manifest
	Plan     Plan
}

// Find returns the ledgers that path stands for: one ledger or epoch folder,
// or every planned epoch of every run at or below a folder. It verifies the
// manifests, and refuses a ledger below path that none of them plans. It passes
// over a manifest.json of another program's.
func Find(path string, trusted ed25519.PublicKey) ([]Entry, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.IsDir() && filepath.Base(path) == ManifestFile:
		return findRuns(filepath.Dir(path), trusted)
	case !info.IsDir():
		return findOne(path, trusted)
	}
	if _, err := os.Stat(filepath.Join(path, LedgerFile)); err == nil {
		return findOne(filepath.Join(path, LedgerFile), trusted)
	}
	return findRuns(path, trusted)
}

func findOne(path string, trusted ed25519.PublicKey) ([]Entry, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil || filepath.Base(path) != LedgerFile {
		return []Entry{{Path: path}}, err
	}
	manifest, err := readManifest(filepath.Dir(dir), trusted)
	if errors.Is(err, fs.ErrNotExist) || err != nil && holdsStray(filepath.Dir(dir)) {
		return []Entry{{Path: path}}, nil
	} else if err != nil {
		return nil, err
	}
	plan, ok := manifest.find(filepath.Base(dir))
	if !ok {
		return nil, unplanned(path)
	}
	return []Entry{{path, manifest, plan}}, nil
}

func unplanned(path string) error {
	return fmt.Errorf("%s: no %s in the folder above plans this epoch", path, ManifestFile)
}

func findRuns(root string, trusted ed25519.PublicKey) ([]Entry, error) {
	runDirs, ledgers, err := walk(root)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	planned, dirOfRun := map[string]bool{}, map[string]string{}
	for _, dir := range withoutStrays(runDirs, ledgers) {
		manifest, err := readManifest(dir, trusted)
		if err != nil {
			return nil, err
		}
		if other, ok := dirOfRun[manifest.Run]; ok {
			return nil, fmt.Errorf("%s and %s both hold run %s, which would count twice", other, dir, manifest.Run)
		}
		dirOfRun[manifest.Run] = dir
		for _, plan := range manifest.Epochs {
			path := filepath.Join(dir, plan.Epoch, LedgerFile)
			entries, planned[path] = append(entries, Entry{path, manifest, plan}), true
		}
	}
	for _, path := range ledgers {
		if !planned[path] {
			return nil, unplanned(path)
		}
	}
	if len(entries) == 0 {
		if _, err := readManifest(root, trusted); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		return nil, fmt.Errorf("%s holds no ledgers; name the folder that 'labctl run --out' wrote", root)
	}
	return entries, nil
}

// walk lists, in lexical order, the folders that hold a manifest and the ledgers.
func walk(root string) (runDirs, ledgers []string, err error) {
	// The separator makes WalkDir follow a root that is a symbolic link.
	err = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir():
			return err
		case entry.Name() == ManifestFile:
			runDirs = append(runDirs, filepath.Dir(path))
		case entry.Name() == LedgerFile:
			ledgers = append(ledgers, path)
		}
		return nil
	})
	return runDirs, ledgers, err
}

// Sealed describes a ledger that passed verification.
type Sealed struct {
	Start   Start
	Records int
	Digest  string // of the whole file
	// Truth is nil for a journal, and for a ledger in no run that has no
	// ground truth beside it.
	Truth *Truth
	// Transcript is the digest to give [ReadTranscript], or "" if no transcript lies beside the ledger.
	Transcript string
	// Recording is the digest of the recording beside the ledger, or "" if there is none.
	Recording string
}

// Incomplete reports whether err says only that an epoch has no ledger or no
// seal yet. That is how an interrupted run looks, and also a truncated one.
func Incomplete(err error) bool {
	return errors.Is(err, errMissing) || errors.Is(err, errEmpty) || errors.Is(err, errUnsealed) || errors.Is(err, errTorn)
}

var errMissing = errors.New("the run's manifest plans this epoch, but its ledger is missing")

// Verify checks the ledger's chain and seal, its place in the manifest, its ground
// truth, transcript and recording, in constant memory. It passes each record to visit, which may
// be nil; what visit saw is to be trusted only if the error is nil.
func (e Entry) Verify(trusted ed25519.PublicKey, visit func(*Record)) (*Sealed, error) {
	file, err := os.Open(e.Path)
	if errors.Is(err, fs.ErrNotExist) && e.Manifest != nil {
		return nil, fmt.Errorf("%s: %w", e.Path, errMissing)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()

	var sealed Sealed
	sum := sha256.New()
	c, err := scan(e.Path, io.TeeReader(file, sum), trusted, func(rec *Record) {
		if rec.Start != nil {
			sealed.Start = *rec.Start
		}
		if rec.Cost != nil && rec.Cost.Transcript != "" && rec.Principal == Controller {
			sealed.Transcript = rec.Cost.Transcript
		}
		if rec.Note != nil && rec.Note.Topic == Recorded && rec.Principal == Controller {
			sealed.Recording = rec.Note.Digest
		}
		if visit != nil {
			visit(rec)
		}
	})
	if err != nil {
		return nil, err
	}
	if c.count == 0 {
		return nil, &RecordError{e.Path, 1, errEmpty}
	}
	if !c.sealed {
		return nil, &RecordError{e.Path, c.count + 1, errUnsealed}
	}
	if err := e.checkPlace(sealed.Start); err != nil {
		return nil, &RecordError{e.Path, 1, err}
	}
	sealed.Records, sealed.Digest = c.count, formatDigest(sum.Sum(nil))
	if sealed.Transcript, err = e.checkTranscript(sealed.Start, sealed.Transcript); err != nil {
		return nil, err
	}
	if sealed.Recording, err = e.checkRecording(sealed.Recording); err != nil {
		return nil, err
	}
	if !c.journal {
		sealed.Truth, err = readTruth(filepath.Dir(e.Path), sealed.Start.Truth)
	}
	if err != nil && (e.Manifest != nil || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	return &sealed, nil
}

func (e Entry) checkPlace(start Start) error {
	switch m := e.Manifest; {
	case m == nil:
		return nil
	case start.Run != m.Run || start.Epoch != e.Plan.Epoch:
		return fmt.Errorf("swapped: this is epoch %q of run %q, in the place of epoch %q of run %q", start.Epoch, start.Run, e.Plan.Epoch, m.Run)
	case start.Plan != e.Plan:
		return errors.New("the manifest plans another defender, scenario or seed for this epoch")
	case start.Planned > len(m.Epochs):
		return fmt.Errorf("the run had %d planned epochs, and its manifest is an older one with %d", start.Planned, len(m.Epochs))
	}
	return nil
}
