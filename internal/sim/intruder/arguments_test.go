package intruder

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"labctl.invalid/labctl.git/inventory"
)

// awkwardText would make the file "ran" if a shell took any part of it for a command.
const awkwardText = "it's \"$(touch ran)\" `touch ran`; '; touch ran; ' \u2019; New-Item ran; \u2019 & $HOME {{file}} {receipt} {step} %41 + \\ *\n\ntouch ran\r\n\t-n é 字"

func noteStep(t *testing.T, text string) inventory.ScenarioStep {
	t.Helper()
	steps, err := inventory.LoadSteps("../../catalog/testdata/steps")
	if err != nil {
		t.Fatal(err)
	}
	quoted, _ := json.Marshal(text)
	path := filepath.Join(t.TempDir(), "s.yaml")
	file := fmt.Appendf(nil, "{version: 1, name: s, kind: adaptive, steps: [{do: leave_note, host: ws01, user: clerk1, file: note, with: {text: %s}}]}", quoted)
	if err := os.WriteFile(path, file, 0o600); err != nil {
		t.Fatal(err)
	}
	list, err := steps.LoadScenarios(path)
	if err != nil {
		t.Fatal(err)
	}
	return list[0].Steps[0]
}

func checkArgumentStaysText(t *testing.T, s *system, shell ...string) {
	home, worked := typeInto(t, s.input(noteStep(t, awkwardText), local, "receipt"), shell...)
	note, _ := os.ReadFile(filepath.Join(home, "note.txt"))
	if _, err := os.Stat(filepath.Join(home, "ran")); !worked || err == nil || string(note) != awkwardText+"\nthe night shift\n" {
		t.Errorf("worked %t, ran the text %t, and wrote %q", worked, err == nil, note)
	}
	failing := noteStep(t, "text")
	failing.File = "no-such-folder/note"
	if _, worked := typeInto(t, s.input(failing, local, "receipt"), shell...); worked {
		t.Error("a command that failed left a receipt")
	}
}

func TestAnArgumentStaysTextInBash(t *testing.T) {
	checkArgumentStaysText(t, &linux, "sh", "-c", linux.shell)
}

func TestAnArgumentStaysTextInPowerShell(t *testing.T) {
	checkArgumentStaysText(t, &windows, powershell(t)...)
}
