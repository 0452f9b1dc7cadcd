package main

import (
	"strings"
	"testing"
)

// labctl runs a command line in this process.
func labctl(t *testing.T, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	var out, errs strings.Builder
	status = run(t.Context(), args, strings.NewReader(""), &out, &errs)
	return out.String(), errs.String(), status
}

func TestUnknownFlagIsBadUsage(t *testing.T) {
	_, stderr, status := labctl(t, "--no-such-flag")
	if status != statusUsage || !strings.Contains(stderr, "--no-such-flag") {
		t.Errorf("status %d, stderr %q", status, stderr)
	}
}

func TestMissingArgumentsShowTheUsage(t *testing.T) {
	expect(t, "schema", statusUsage, "Usage: labctl schema plant|playbook|range")
}
