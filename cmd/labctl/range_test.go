package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/inventory"
)

// newcomer moves to an empty folder with an empty home, and returns the home.
func newcomer(t *testing.T) string {
	t.Chdir(t.TempDir())
	home := t.TempDir()
	t.Setenv("LABCTL_HOME", home)
	return home
}

// expect runs a command line, and checks its status and that it printed the text somewhere.
func expect(t *testing.T, line string, status int, text string) {
	t.Helper()
	stdout, stderr, got := labctl(t, strings.Fields(line)...)
	if got != status || !strings.Contains(stdout+stderr, text) {
		t.Errorf("labctl %s: status %d, want %d and %q\n%s%s", line, got, status, text, stdout, stderr)
	}
}

func TestInitNeverReplacesARangeFile(t *testing.T) {
	newcomer(t)
	expect(t, "validate", statusUsage, "labctl init")
	expect(t, "init --template dmeo", statusUsage, `did you mean "demo"?`)
	expect(t, "init", 0, "range.yaml")
	expect(t, "init --template ot-wazuh", statusFailed, "exists already")
	expect(t, "validate", 0, "5 hosts on 4 networks")
}

func TestShippedRangesFitTheSchemaBesideThem(t *testing.T) {
	newcomer(t)
	for _, name := range inventory.Templates() {
		expect(t, "init --template "+name+" -f "+name+".yaml", 0, name)
		text, _ := os.ReadFile(name + ".yaml")
		var value any
		if err := yaml.Unmarshal(text, &value); err != nil || !bytes.Contains(text, []byte("$schema=range.schema.json")) {
			t.Fatalf("%s names no schema, or is not YAML: %v", name, err)
		}
		if err := jsonschema.NewCompiler().MustCompile("range.schema.json").Validate(value); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnInvalidRangeFileIsBadUsage(t *testing.T) {
	newcomer(t)
	if err := os.WriteFile("range.yaml", []byte("version: 1\nname: x\nhots: []\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{"validate", "doctor", "plan", "up", "status", "down --yes", "revert", "isolate ws01", "exec ws01 -- true"} {
		expect(t, line, statusUsage, `range.yaml:3: unknown key "hots"; did you mean "hosts"?`)
	}
	expect(t, "validate --json", statusUsage, `"ok":false`)
}

func TestLookingChangesNothing(t *testing.T) {
	home := newcomer(t)
	expect(t, "image list --json", 0, `{"templates":[]}`)
	expect(t, "init", 0, "")
	expect(t, "plan", 0, "make labctl-debian-12-")
	expect(t, "status --json", 0, `"state":"absent","address":"10.10.20.11"`)
	expect(t, "local stop", 0, "Nothing was running")
	expect(t, "revert", statusFailed, "run labctl up")
	expect(t, "exec ws01 -- true", statusFailed, "run labctl up")
	expect(t, "isolate ws1", statusUsage, `did you mean "ws01"?`)
	expect(t, "down", statusUsage, "--yes")
	if left, _ := filepath.Glob(filepath.Join(home, "*", "*")); len(left) > 0 {
		t.Errorf("left in the home: %v", left)
	}
	expect(t, "down --yes", 0, "removed")
}

func TestVersionAndCompletion(t *testing.T) {
	newcomer(t)
	expect(t, "--version", 0, "labctl version ")
	expect(t, "completion bash", 0, "__start_labctl")
	expect(t, "init", 0, "")
	expect(t, "completion bsh", statusUsage, `did you mean "bash"?`)
	for line, want := range map[string]string{
		"isolate ws": "ws01", "playbook show res": "restrained", "run --defender tri": "trigger-happy", "run --pace l": "lockstep",
		"run --scenario plc": "plc-setpoint", "serve --terminal n": "nobody", "scenario generate --from q": "quiet-day", "init --template d": "demo",
	} {
		expect(t, "__complete "+line, 0, want)
	}
}

func TestInitFromALudusConfigSaysWhatItLeftOut(t *testing.T) {
	config, _ := filepath.Abs("../../internal/app/ludus/testdata/two-forests.yml")
	newcomer(t)
	expect(t, "init --from none.yml", statusUsage, "none.yml")
	expect(t, "init --from "+config, 0, "line 11, ludus[0].windows.autologon_password: left out")
	expect(t, "init --from "+config, statusFailed, "range.yaml exists already")
	if err := os.Remove("range.yaml"); err != nil {
		t.Fatal(err)
	}
	expect(t, "init --from "+config, statusFailed, "range.requirements.yml exists already")
}
