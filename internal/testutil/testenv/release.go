package testenv

import (
	"bytes"
	"os/exec"
	"testing"
)

// Release is the commit whose API and stored files must keep working.
const Release = "8126078"

// ReleaseSource returns a temporary folder with the release's files, taken from the repository's history.
func ReleaseSource(tb testing.TB) string {
	tb.Helper()
	archive, err := exec.CommandContext(tb.Context(), Tool(tb, "git"), "-C", Root(tb), "archive", Release).Output()
	if err != nil {
		Missing(tb, "needs commit %s, which a shallow clone lacks: %v", Release, err)
	}
	dir := tb.TempDir()
	unpack := exec.CommandContext(tb.Context(), "tar", "-x", "-C", dir)
	unpack.Stdin = bytes.NewReader(archive)
	if output, err := unpack.CombinedOutput(); err != nil {
		tb.Fatalf("unpacking the release: %v\n%s", err, output)
	}
	return dir
}
