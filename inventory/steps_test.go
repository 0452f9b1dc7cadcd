package inventory

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const noteScenario = `version: 1
name: note
kind: direct-harm
cast: {desk: workstation, clerk: user}
steps:
  - {do: leave_note, host: $desk, user: $clerk, file: a, with: {text: For $clerk}}
`

func TestAScenarioUsesAStepOnlyFromTheOperatorsFolder(t *testing.T) {
	if _, err := ParseScenario("s.yaml", []byte(noteScenario)); err == nil || !strings.Contains(err.Error(), `s.yaml:6: steps[0].do: unknown step "leave_note" (name a folder of your own with --steps)`) {
		t.Errorf("without the folder: %v", err)
	}
	steps, err := LoadSteps("../internal/catalog/testdata/steps")
	if err != nil {
		t.Fatal(err)
	}
	bind := func(from, to string) (*Scenario, error) {
		s, err := steps.parseScenario("s.yaml", []byte(strings.Replace(noteScenario, from, to, 1)))
		if err != nil {
			return nil, err
		}
		return s.Bind(rangeForScenarios(t, "demo"), 0)
	}
	s, err := bind("", "")
	if err != nil {
		t.Fatal(err)
	}
	if with := *s.Steps[0].With; *with["text"] != "For clerk1" || *with["signature"] != "the night shift" || s.Objective != "persistence" || s.Steps[0].Entry().Digest == "" {
		t.Errorf("bound as %+v", s)
	}
	if !bytes.Contains(steps.ScenarioSchema(), []byte("leave_note")) || bytes.Contains(ScenarioSchema(), []byte("leave_note")) {
		t.Error("the schemas do not follow the steps")
	}
	for _, c := range [][3]string{
		{"text: For $clerk", "signature: me", "steps[0]: leave_note needs the argument text"},
		{"For $clerk", "", "steps[0].with.text: the value is blank"},
		{"For $clerk", "a, signatur: b", `steps[0].with.signatur: leave_note has no such argument; did you mean "signature"?`},
		{"For $clerk", `"a\0b"`, "steps[0].with.text: want up to 4096 bytes"},
		{"file: a", "file: a, linux: id", `steps[0]: unknown key "linux"`},
		{"file: a", "file: 'a;id'", "steps[0].file: got"},
	} {
		if _, err := bind(c[0], c[1]); err == nil || !strings.Contains(err.Error(), "s.yaml:6: "+c[2]) {
			t.Errorf("%s: got %v, want %s", c[1], err, c[2])
		}
	}
	steps.loaded.Named("leave_note").Linux = ""
	if _, err := bind("", ""); err == nil || !strings.Contains(err.Error(), "leave_note has no command for ws01, which runs debian-12") {
		t.Errorf("without a command for the host: %v", err)
	}
}

func TestTheManualsStepExampleFitsTheDemoRange(t *testing.T) {
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(sampleFile(t, "../docs/extending.md"), 2)
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "step.yaml"), blocks[0][1], 0o600); err != nil {
		t.Fatal(err)
	}
	steps, err := LoadSteps(dir)
	var s *Scenario
	if err == nil {
		s, err = steps.parseScenario("note.yaml", blocks[1][1])
	}
	if err == nil {
		_, err = s.Bind(rangeForScenarios(t, "demo"), 0)
	}
	if err != nil {
		t.Error(err)
	}
}
