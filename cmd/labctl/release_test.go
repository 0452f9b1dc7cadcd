package main

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

// The release's own program wrote everything in testdata/release. Nothing there may be changed.

// inReleaseSamples moves to a copy of those files on an empty machine.
func inReleaseSamples(t *testing.T) {
	samples := os.DirFS(filepath.Join(testenv.Root(t), "cmd", "labctl", "testdata", "release"))
	newcomer(t)
	if err := os.CopyFS(".", samples); err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestEveryReleasedCommandAndFlagRemains(t *testing.T) {
	commands := map[string]*cobra.Command{}
	for _, cmd := range allCommands() {
		commands[cmd.CommandPath()] = cmd
	}
	commands["labctl"].InitDefaultVersionFlag()
	for line := range strings.Lines(string(readFile(t, "testdata/release/commands.txt"))) {
		words := strings.Fields("labctl " + line)
		names := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word[0] == '-' })
		cmd := commands[strings.Join(names, " ")]
		if cmd == nil {
			t.Errorf("%s is gone", names)
			continue
		}
		for _, flag := range words[len(names):] {
			name, long := strings.CutPrefix(flag, "--")
			if long && cmd.Flag(name) == nil || !long && cmd.LocalFlags().ShorthandLookup(flag[1:]) == nil {
				t.Errorf("%s has lost %s", cmd.CommandPath(), flag)
			}
		}
	}
}

// keeps reports whether a JSON value holds all that an older one did. Objects may gain keys.
func keeps(old, now any) bool {
	switch old := old.(type) {
	case map[string]any:
		object, ok := now.(map[string]any)
		for key, value := range old {
			kept, found := object[key]
			ok = ok && found && keeps(value, kept)
		}
		return ok
	case []any:
		list, ok := now.([]any)
		return ok && slices.EqualFunc(old, list, keeps)
	}
	return old == now
}

func TestTheReleasesLedgersAndReceiptsKeepTheirScores(t *testing.T) {
	inReleaseSamples(t)
	values := func(lines string) (all []any) {
		for line := range strings.Lines(lines) {
			var value any
			if err := json.Unmarshal([]byte(line), &value); err != nil {
				t.Fatal(err)
			}
			all = append(all, value)
		}
		return all
	}
	for file, line := range map[string]string{
		"scores.jsonl":   "score --key controller.pub --json run",
		"receipts.jsonl": "score --key controller.pub --emit-receipts run",
		"index.jsonl":    "score --from receipts --json receipts.jsonl",
	} {
		if got := scoring(t, line, 0, "."); !keeps(values(string(readFile(t, file))), values(got)) {
			t.Errorf("labctl %s no longer gives %s:\n%s", line, file, got)
		}
	}
	expect(t, "score --key bundle/controller.pub bundle", 0, "pass")
	expect(t, "report --key controller.pub run", 0, "report.html")
}

func TestFilesThatTheReleaseWroteStillOpen(t *testing.T) {
	inReleaseSamples(t)
	expect(t, "scenario list generated", 0, "benign")
	expect(t, "playbook import restrained.cacao.json", 0, "isolate_host")
}

// Users start their own files from the shipped ones.
func TestFilesThatTheReleaseShippedStillOpen(t *testing.T) {
	release := testenv.ReleaseSource(t)
	newcomer(t)
	for pattern, line := range map[string]string{
		"inventory/templates/*.yaml": "validate -f",
		"inventory/scenarios":        "scenario list",
		"playbooks/shipped/*.yaml":   "playbook validate",
		"detections/sigma/rules":     "rules validate",
	} {
		paths, _ := filepath.Glob(filepath.Join(release, pattern))
		if len(paths) == 0 {
			t.Errorf("the release has no %s", pattern)
		}
		for _, path := range paths {
			expect(t, line+" "+path, 0, "")
		}
	}
}

// Each package opens the samples of its own formats: state, passwords, marks
// and the rest. This keeps those samples from being edited to pass, or dropped.
func TestTheSamplesOfStoredFormatsAreTheReleases(t *testing.T) {
	kept := map[string]bool{}
	eachSample(t, testenv.Root(t), func(_ string, data []byte) { kept[string(data)] = true })
	eachSample(t, testenv.ReleaseSource(t), func(path string, data []byte) {
		if !kept[string(data)] {
			t.Errorf("the release's %s has changed or is gone", path)
		}
	})
}

func eachSample(t *testing.T, root string, visit func(path string, data []byte)) {
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && path[0] == '.':
			return fs.SkipDir
		case !entry.IsDir() && strings.Contains(path, "testdata/") && (strings.Contains(path, "v1") || strings.Contains(path, "secops/")):
			visit(path, readFile(t, filepath.Join(root, path)))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
