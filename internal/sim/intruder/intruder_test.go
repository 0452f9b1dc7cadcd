package intruder

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/inventory"
)

const forks = `version: 1
name: forks
kind: adaptive
steps:
  - {id: enter, do: logon, host: a, user: u}
  - {id: left, do: read, file: l, from: enter, to: done}
  - {id: right, do: read, file: r, from: enter, to: done}
  - {id: last, do: read, file: z, from: enter, to: done, fallback: true}
`

// walk plays the scenario with the named steps failing, and returns the steps tried.
func walk(t *testing.T, seed uint64, chooser *Chooser, failing string) (string, error) {
	t.Helper()
	s, err := inventory.ParseScenario("forks.yaml", []byte(forks))
	if err != nil {
		t.Fatal(err)
	}
	var tried []string
	in := NewIntruder(s, seed, chooser)
	for in.CanMove() {
		step, err := in.Next(t.Context())
		if err != nil {
			return "", err
		}
		act := Act{Step: step}
		if strings.Contains(failing, step.ID) {
			act.Err = errors.New("stopped")
		}
		in.Record(act)
		tried = append(tried, step.ID)
	}
	if in.Won() {
		tried = append(tried, "won")
	}
	return strings.Join(tried, " "), nil
}

func TestBranchesFollowTheSeedAndFallbacksComeLast(t *testing.T) {
	paths := map[string]bool{}
	for seed := range uint64(20) {
		path, _ := walk(t, seed, nil, "")
		if again, _ := walk(t, seed, nil, ""); again != path {
			t.Errorf("seed %d gave %q and then %q", seed, path, again)
		}
		paths[path] = true
		if path, _ := walk(t, seed, nil, "left right last"); len(strings.Fields(path)) != 4 || !strings.HasSuffix(path, "last") {
			t.Errorf("seed %d with every branch stopped: %q", seed, path)
		}
	}
	if len(paths) != 2 || !paths["enter left won"] || !paths["enter right won"] {
		t.Errorf("paths %v", paths)
	}
}

func TestAChooserIsAskedOnceAndThenReplayed(t *testing.T) {
	cache := filepath.Join(t.TempDir(), "choices.json")
	for _, command := range []string{`grep -q '"state":"enter".*"id":"left"' && echo right`, "exit 1", ""} {
		chooser, err := OpenChooser(command, cache)
		if err != nil {
			t.Fatal(err)
		}
		if path, err := walk(t, 7, chooser, ""); path != "enter right won" {
			t.Errorf("with the command %q: %q, %v", command, path, err)
		}
	}
}

func TestReplayCacheOfVersion1(t *testing.T) {
	chooser, err := OpenChooser("", "testdata/choices-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	if path, err := walk(t, 7, chooser, ""); path != "enter right won" {
		t.Errorf("%q, %v", path, err)
	}
	if _, err := walk(t, 8, chooser, ""); err == nil || !strings.Contains(err.Error(), "holds no choice") {
		t.Errorf("another seed: %v", err)
	}
}

func TestChooserRefusals(t *testing.T) {
	tests := []struct{ command, cache, want string }{
		{"echo last", "", `printed "last", which is not the id of an option`},
		{"echo no credit >&2; exit 3", "", "exit status 3: no credit"},
		{"", "", "reading the replay cache"},
		{"", `{"version": 2, "choices": []}`, "upgrade labctl"},
		{"echo left", "notes", "is not a replay cache"},
	}
	for _, tt := range tests {
		cache := filepath.Join(t.TempDir(), "choices.json")
		if tt.cache != "" {
			if err := os.WriteFile(cache, []byte(tt.cache), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		chooser, err := OpenChooser(tt.command, cache)
		if err == nil {
			_, err = walk(t, 1, chooser, "")
		}
		if err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("got %v, want %q", err, tt.want)
		}
	}
}
