package ledger

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// CheckOutput refuses to let a file be written to path if a run needs that
// place. It follows symbolic links, and judges each link's own place too.
func CheckOutput(path string) error {
	places := []string{path, filepath.Clean(path)}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		places = append(places, target)
	}
	for _, place := range places {
		dir, name := filepath.Split(place)
		if dir, err := realPath(dir); err == nil && needs(dir, name) {
			return fmt.Errorf("%s is a run's own file; name another", filepath.Join(dir, name))
		}
	}
	return nil
}

// CheckRunFolder refuses dir as the folder for a run's ledgers if it is an epoch's, or lies in one.
func CheckRunFolder(dir string) error {
	for ; ; dir = filepath.Dir(dir) {
		found, err := realPath(dir)
		if err == nil && isEpoch(found) {
			return fmt.Errorf("%s is the folder of another run's epoch; name another", found)
		} else if err == nil || dir == filepath.Dir(dir) {
			return nil
		}
	}
}

// needs reports whether a file of this name in dir would replace or spoil a part of a run.
func needs(dir, name string) bool {
	info, err := os.Stat(filepath.Join(dir, name))
	exists := err == nil && !info.IsDir()
	named := func(names ...string) bool { return slices.Contains(names, strings.ToLower(name)) }
	switch {
	case exists && named(PublicKeyFile, privateKeyFile):
		return true
	case isEpoch(dir):
		// Whatever an epoch's folder holds is the epoch's, except for a report on it.
		return exists && filepath.Ext(name) != ".html" || named(ManifestFile, LedgerFile, TruthFile, TranscriptFile)
	case isRun(dir):
		return named(ManifestFile, LedgerFile, "choices.json") // the last holds the answers of the intruder's chooser
	}
	return named(LedgerFile, TruthFile) && isRun(filepath.Dir(dir)) // an epoch that has not begun
}

func isEpoch(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, LedgerFile))
	return err == nil
}

func isRun(dir string) bool {
	_, stray := readStray(dir)
	return !stray
}

// realPath resolves the links before it drops any "..", as the system does.
func realPath(dir string) (string, error) {
	if !filepath.IsAbs(dir) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		dir = here + string(filepath.Separator) + dir
	}
	return filepath.EvalSymlinks(dir)
}
