// Package testenv finds what tests need from outside the repository. When a
// thing is missing the test is skipped with the reason, or fails under CI=true.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing skips the test, or fails it under CI=true.
func Missing(tb testing.TB, format string, args ...any) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatalf(format, args...)
	}
	tb.Skipf(format, args...)
}

// Long skips the test under -short, saying what it needs.
func Long(tb testing.TB, needs string) {
	tb.Helper()
	if testing.Short() {
		tb.Skipf("-short leaves out tests that need %s", needs)
	}
}

// Root returns the repository's top folder.
func Root(tb testing.TB) string {
	tb.Helper()
	dir, err := os.Getwd()
	for err == nil && dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		dir = filepath.Dir(dir)
	}
	tb.Fatal("no go.mod above the working folder")
	return ""
}

// Shared returns a path in the reference material that lies beside the repository.
func Shared(tb testing.TB, elem ...string) string {
	tb.Helper()
	path := filepath.Join(Root(tb), "..", "shared", filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		Missing(tb, "needs the reference material: %v", err)
	}
	return path
}

// Tool returns the path of a program. Tests that need one are left out by -short.
func Tool(tb testing.TB, name string) string {
	tb.Helper()
	Long(tb, name)
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, "needs %s on the PATH; make test installs it", name)
	}
	return path
}

// CacheDir returns a folder that outlasts tests, for what is slow to fetch or
// build: LABCTL_TEST_CACHE, or else one in the user's cache folder.
func CacheDir() (string, error) {
	if dir := os.Getenv("LABCTL_TEST_CACHE"); dir != "" {
		return dir, nil
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "labctl-test"), err
}

// Cache returns [CacheDir], or a temporary folder for a user who has none.
func Cache(tb testing.TB) string {
	tb.Helper()
	dir, err := CacheDir()
	if err != nil {
		return tb.TempDir()
	}
	return dir
}
