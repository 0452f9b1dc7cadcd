package catalog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/yamltest"
)

func stepReader(t *testing.T) (sample []byte, read yamltest.Reader) {
	sample, err := os.ReadFile("testdata/steps/leave_note.yaml")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	return sample, func(text []byte) (any, error) {
		if err := os.WriteFile(filepath.Join(dir, "s.yaml"), text, 0o600); err != nil {
			t.Fatal(err)
		}
		all, err := LoadSteps(dir)
		if err != nil {
			return nil, err
		}
		step := *all[len(all)-1]
		step.Digest = ""
		return step, nil
	}
}

func TestStepOfVersion1(t *testing.T) {
	all, err := LoadSteps("testdata/steps")
	if err != nil {
		t.Fatal(err)
	}
	s := all.Named("leave_note")
	if keys := fmt.Sprint(s.Keys()); keys != "map[file:true host:true user:true]" || s.Stage != "persistence" || *s.Arguments["signature"].Default != "the night shift" {
		t.Errorf("got %+v with the keys %s", s, keys)
	}
	if ShippedSteps.Named("leave_note") != nil {
		t.Error("loading a folder changed the shipped steps")
	}
}

func TestSlipsInAStepFile(t *testing.T) {
	sample, read := stepReader(t)
	yamltest.CheckBlanks(t, sample, read, yamltest.Blanks{Refused: []string{".default"}, Empty: []string{".text", ".signature"}})
	yamltest.CheckRunTogether(t, sample, read)
	for _, c := range [][3]string{
		{"version: 1", "version: 2", "upgrade labctl"},
		{"name: leave_note", "name: read", "s.yaml:3: name: read is already the name of a shipped step"},
		{"stage: persistence", "stage: persistance", `s.yaml:5: stage: got "persistance": did you mean`},
		{"stage: persistence", "stage: ot_change", "s.yaml:5: stage: a step of the stage ot_change needs {{plc}}"},
		{`"$arg_text" `, "{{text}} ", `s.yaml:11: linux: an argument is never pasted into a command; write "$arg_text"`},
		{`"$arg_text" `, "$arg_txet ", `s.yaml:11: linux: the step has no argument "txet"`},
		{"{{file}}", "{{fiel}}", `s.yaml:11: linux: unknown placeholder {{fiel}}; did you mean "file"?`},
		{"{{file}}", "{{plc}}", "s.yaml:7: logon: a step's host is either"},
		{"  text:", "  a;b: {}\n  text:", "s.yaml:9: arguments.a;b: got"},
	} {
		if _, err := read(bytes.Replace(sample, []byte(c[0]), []byte(c[1]), 1)); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %s", c[1], err, c[2])
		}
	}
}

func TestShippedStepsPassAsStepFiles(t *testing.T) {
	_, read := stepReader(t)
	for _, s := range ShippedSteps {
		file := map[string]any{"version": 1, "name": "my_" + s.Name, "stage": s.Stage, "techniques": s.Techniques, "linux": s.Linux, "windows": s.Windows}
		if s.LogsOn() {
			file["logon"] = s.Logon
		}
		text, _ := json.Marshal(file)
		if _, err := read(text); err != nil {
			t.Errorf("%s: %v", s.Name, err)
		}
	}
}
