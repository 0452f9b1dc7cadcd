package ledger

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// RecordingFile lies beside the ledger, and holds the epoch's events, alerts and emails.
const RecordingFile = "recording.jsonl.gz"

// Recorded is the Topic of the controller's note on the recording. Its Digest pins the file.
const Recorded = "recording"

// ErrRecordingChanged means that a recording is not the one that its ledger pins.
var ErrRecordingChanged = errors.New("the recording does not match the digest in the ledger: it was changed, cut short or is another epoch's")

// checkRecording verifies the recording that a ledger pins, and returns its digest if
// it is there. No score depends on a recording, so it may have been deleted.
func (e Entry) checkRecording(digest string) (string, error) {
	if digest == "" {
		return "", nil
	}
	path := filepath.Join(filepath.Dir(e.Path), RecordingFile)
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return "", err
	}
	if formatDigest(sum.Sum(nil)) != digest {
		return "", fmt.Errorf("%s: %w", path, ErrRecordingChanged)
	}
	return digest, nil
}
