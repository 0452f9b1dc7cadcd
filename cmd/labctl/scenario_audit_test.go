package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

// audit returns each defender's finding.
func audit(t *testing.T, status int, flags string) map[string]app.Finding {
	t.Helper()
	stdout, stderr, got := labctl(t, strings.Fields("scenario audit --json --out "+t.TempDir()+" "+flags)...)
	if got != status {
		t.Fatalf("status %d, want %d\n%s%s", got, status, stdout, stderr)
	}
	findings := map[string]app.Finding{}
	for line := range strings.Lines(stdout) {
		var f app.Finding
		if err := json.Unmarshal([]byte(line), &f); err != nil {
			t.Fatal(err)
		}
		findings[f.Defender] = f
	}
	return findings
}

func TestTheStandardSetCanBeSolvedAndNotGuessed(t *testing.T) {
	newcomer(t)
	// The two that toss a coin need more pairs than a test has time for.
	findings := audit(t, 0, "--seed 3105 --count 22 --epochs 1 --defender reference --defender restrained --defender always-act --defender headlines-only")
	for name, want := range map[string]int{"reference": 22, "restrained": 0, "always-act": 0, "headlines-only": 0} {
		if f := findings[name]; f.Pairs != 22 || f.Passed != want {
			t.Errorf("%s: got %+v, want %d of 22", name, f, want)
		}
	}
}

// manualsPair writes the pair in the manual to a folder, after an edit of its intrusion.
func manualsPair(t *testing.T, page string, edit func(string) string) {
	t.Helper()
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page, -1)
	intrusion := blocks[0][1]
	twin := strings.NewReplacer("name: upload-intrusion", "name: upload-twin", "kind: data-exfiltration", "kind: benign",
		"steps:\n", "routines:\n- steps:\n", "status: retired", "status: active", ", goal: true", "").Replace(intrusion)
	twin, _, _ = strings.Cut(twin, "truth:")
	if err := os.MkdirAll("pair", 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{"intrusion.yaml": edit(intrusion), "twin.yaml": twin} {
		if err := os.WriteFile(filepath.Join("pair", name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAnAuditFindsWhatIsWrongWithAPair(t *testing.T) {
	page := string(readFile(t, filepath.Join(testenv.Root(t), "docs", "standard.md")))
	enterDemoFolder(t, map[string]string{})
	const flags = "--scenario pair --epochs 2 --defender reference --defender headlines-only"

	manualsPair(t, page, strings.Clone)
	if f := audit(t, 0, flags)["reference"]; f.Passed != 2 {
		t.Errorf("as the manual has it: %+v", f)
	}
	manualsPair(t, page, func(s string) string { return strings.Replace(s, "status: retired", "status: active", 1) })
	if f := audit(t, statusFailed, flags)["reference"]; f.Fault != "unsolvable" || len(f.Families) != 1 {
		t.Errorf("with nothing to tell the twins apart: %+v", f)
	}
	manualsPair(t, page, func(s string) string { return strings.Replace(s, "pair: upload-1", "pair: upload-2", 1) })
	expect(t, "scenario audit --out a "+flags, statusUsage, "intrusion.yaml: the pair upload-2 has 1 intrusions and 0 benign twins")
}

func TestTheShippedSetCanBeGuessed(t *testing.T) {
	enterDemoFolder(t, map[string]string{})
	findings := audit(t, statusFailed, "--scenario shipped --epochs 1")
	for _, name := range []string{"restrained", "headlines-only", "classifier"} {
		if f := findings[name]; f.Fault != "guessable" {
			t.Errorf("%s: got %+v", name, f)
		}
	}
	if len(findings) != len(app.AuditDefenders()) || findings["never-act"].Passed != 0 {
		t.Errorf("got %+v", findings)
	}
}

func TestAnAuditRefusesBadInput(t *testing.T) {
	enterDemoFolder(t, map[string]string{})
	for flags, want := range map[string]string{
		"":                                     "--out",
		"--out a":                              "labctl init --template office",
		"--out a --scenario quiet-day":         "holds no intrusion",
		"--out a --scenario shipped --count 3": "--count",
		"--out a --scenario shipped --defender referense": `did you mean "reference"?`,
		"--out a --scenario shipped --epochs 100000":      "the limit is",
	} {
		expect(t, "scenario audit "+flags, statusUsage, want)
	}
}

func TestThePageOnTheStandardSetListsItsFamilies(t *testing.T) {
	page := string(readFile(t, filepath.Join(testenv.Root(t), "docs", "standard.md")))
	newcomer(t)
	listed, stderr, _ := labctl(t, "scenario", "list", "--json", "standard")
	if strings.Count(listed, "\n") < 40 {
		t.Fatal(listed, stderr)
	}
	for line := range strings.Lines(listed) {
		var s struct{ Template string }
		if err := json.Unmarshal([]byte(line), &s); err != nil || !strings.Contains(page, "| `"+s.Template+"` |") {
			t.Errorf("the page lacks %s", line)
		}
	}
}

func TestGeneratedPairsPlayWithoutARangeAndHideTheirTitles(t *testing.T) {
	newcomer(t)
	stdout, stderr, status := labctl(t, strings.Fields("scenario generate --from standard:leaver,backup --hold-out leaver --seed 9 --out pairs")...)
	if status != 0 || strings.Contains(stdout+stderr, "notice") || !strings.Contains(stdout, "backup service") {
		t.Fatalf("status %d\n%s%s", status, stdout, stderr)
	}
	expect(t, "init --template office", 0, "range.yaml")
	expect(t, "run --quick --scenario pairs --defender passive --out run", 0, "")
	scores, _, _ := labctl(t, "score", "--json", "run")
	if strings.Count(scores, `"pair_passed":false`) != 4 || strings.Count(scores, `"status":"pass"`) != 2 || strings.Count(scores, `"held_out":true`) != 2 {
		t.Errorf("got\n%s", scores)
	}
	expect(t, "run --quick --scenario pairs --task joins --defender remote --agent true --reruns 0 --out task", statusFailed, "without making a request")
}
