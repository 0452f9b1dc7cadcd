package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

// enterDemoFolder moves the test to a folder with the demo's range file, the given files and an empty home.
func enterDemoFolder(t *testing.T, files map[string]string) {
	t.Helper()
	demo, err := inventory.Template("demo")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	t.Setenv("LABCTL_HOME", t.TempDir())
	files["range.yaml"] = string(demo)
	for name, content := range files {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheScenariosPageMatchesTheProduct(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "scenarios.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	enterDemoFolder(t, map[string]string{"mine.yaml": example})

	stdout, stderr, status := labctl(t, "scenario", "generate", "--json", "--from", "mine.yaml", "--from", "shipped", "--count", "20")
	if status != 0 || !strings.Contains(stdout, `"template":"payroll-upload"`) {
		t.Errorf("generating from the example: status %d\n%s%s", status, stdout, stderr)
	}
	if listed, _, _ := labctl(t, "scenario", "list", "--json", "scenarios"); strings.Count(listed, "\n") != 20 {
		t.Errorf("the generated folder holds\n%s", listed)
	}
	shipped, _, _ := labctl(t, "scenario", "list", "--json")
	for line := range strings.Lines(shipped) {
		var s struct{ Name, Kind string }
		if err := json.Unmarshal([]byte(line), &s); err != nil || !strings.Contains(string(page), "| `"+s.Name+"` | "+s.Kind+" |") {
			t.Errorf("the page lacks %s", line)
		}
	}
}

func TestScenarioAndRunRefuseBadInputBeforeTouchingAnything(t *testing.T) {
	enterDemoFolder(t, map[string]string{
		"typo.yaml":      "version: 1\nname: s\nkind: benign\nnoize: []\n",
		"elsewhere.yaml": "version: 1\nname: s\nkind: benign\nnoise: {do: logon, host: pc9, user: clerk1}\n",
	})
	const run = "run --out out --defender passive "
	for args, want := range map[string]string{
		"scenario list typo.yaml":                      "typo.yaml:4",
		"scenario generate --count 0":                  "--count",
		"scenario import missing_seed.json":            "missing_seed.json",
		"run --out out":                                "--defender",
		"run --defender passive":                       "--out",
		"run --defender passive --out range.yaml":      "not a folder",
		run + "--epochs 0":                             "--epochs",
		run + "--pace slow":                            "clock or lockstep",
		run + "--scenario typo.yaml":                   "typo.yaml:4",
		run + "--scenario elsewhere.yaml":              `elsewhere.yaml:4: noise[0].host: the range has no host "pc9"`,
		run + "--scenario quiet-dya":                   "quiet-day",
		run + "--scenario shipped --scenario foothold": "are both the scenario foothold",
		run + "--scenario shipped --epochs 99999":      "the limit is 100000",
		run + "--defender passive":                     "two defenders are named passive",
		run + "--defender restraind":                   "restrained",
		run + "--defender remote --listen :0":          "needs TLS",
		run + "--defender remote:labctl":               "the controller's own",
		run + "--approver labctl":                      "--approver",
		run + "--model m":                              "--defender remote",
		run + "--defender remote --prompt none.txt":    "none.txt",
		run + "--copy range.yaml":                      "a name of its own",
		run + "--replay-cache none.json":               "none.json",
		run + "--task none":                            "none",
	} {
		if stdout, stderr, status := labctl(t, strings.Fields(args)...); status != statusUsage || !strings.Contains(stderr, want) || stdout != "" {
			t.Errorf("%s: status %d, stdout %q, stderr %q; want %q", args, status, stdout, stderr, want)
		}
	}
	for _, dir := range []string{"out", "scenarios", filepath.Join(os.Getenv("LABCTL_HOME"), "state")} {
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s was made", dir)
		}
	}
}
