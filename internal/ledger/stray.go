package ledger

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// ownManifest matches the start or the end of a run's manifest, however it has been laid out since.
var ownManifest = regexp.MustCompile(`"manifest"\s*:\s*\{\s*"version"\s*:\s*\d+\s*,\s*"run"|"key"\s*:\s*"ed25519:[0-9a-f]{32}"`)

// readStray reports whether nothing in dir's manifest.json is labctl's, and returns what it holds.
func readStray(dir string) (data []byte, stray bool) {
	path := filepath.Join(dir, ManifestFile)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, true
	}
	data, _ = readFile(path) // What cannot be read shows nothing of labctl's.
	return data, !ownManifest.Match(data)
}

// withoutStrays drops the folders whose manifest.json is another program's. One
// with ledgers below it stays, to be reported as damaged.
func withoutStrays(dirs, ledgers []string) []string {
	played := map[string]bool{}
	for _, path := range ledgers {
		played[filepath.Dir(filepath.Dir(path))] = true
	}
	return slices.DeleteFunc(dirs, func(dir string) bool {
		if played[dir] {
			return false
		}
		_, stray := readStray(dir)
		return stray
	})
}

// holdsStray reports whether dir's manifest.json is a sound file of another program's.
func holdsStray(dir string) bool {
	data, stray := readStray(dir)
	return stray && json.Valid(data)
}
