package recording

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/internal/ledger"
)

// Write stores a recording in an epoch's folder, with the entries that fill
// adds, and returns its digest once it is on disk. A failure leaves no file.
func Write(dir string, header Header, fill func(add func(Entry) error) error) (digest string, err error) {
	path := filepath.Join(dir, ledger.RecordingFile)
	temp, err := os.CreateTemp(dir, "."+ledger.RecordingFile+".*")
	if err != nil {
		return "", fmt.Errorf("writing %s: %w", path, err)
	}
	defer os.Remove(temp.Name())
	sum := sha256.New()
	buffered := bufio.NewWriter(io.MultiWriter(temp, sum))
	packed := gzip.NewWriter(buffered)
	lines := json.NewEncoder(packed)
	lines.SetEscapeHTML(false)
	header.Version = Version
	if err = lines.Encode(header); err == nil {
		err = fill(func(e Entry) error { return lines.Encode(e) })
	}
	if err = cmp.Or(err, packed.Close(), buffered.Flush(), temp.Sync(), temp.Close()); err == nil {
		err = cmp.Or(os.Rename(temp.Name(), path), atomicfile.SyncDir(dir))
	}
	if err != nil {
		return "", fmt.Errorf("writing %s: %w", path, err)
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil)), nil
}
