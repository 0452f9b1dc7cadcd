package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
)

// The step's command compares its argument with a digest, so the step works
// only if the text arrives unchanged and none of it is run.
const checkTextStep = `version: 1
name: check_text
stage: persistence
techniques: [T1491.001]
arguments:
  text: {}
  sum: {}
linux: |
  printf %s "$arg_text" >{{file}}.txt
  test "$(sha256sum <{{file}}.txt)" = "$arg_sum  -" && test ! -e ran
`

func TestAStepFromAFilePlaysInAGuest(t *testing.T) {
	b, dir := demoRange(t), t.TempDir()
	const text = "it's \"$(touch ran)\" `touch ran`; '; touch ran; ' $HOME {{file}} \\ *\ntouch ran\né"
	quoted, _ := json.Marshal(text)
	sum := strings.TrimPrefix(ledger.Digest([]byte(text)), "sha256:")
	steps, scenario, out := filepath.Join(dir, "steps"), filepath.Join(dir, "scenario.yaml"), filepath.Join(dir, "run")
	err := errors.Join(os.Mkdir(steps, 0o700), os.WriteFile(filepath.Join(steps, "check_text.yaml"), []byte(checkTextStep), 0o600),
		os.WriteFile(scenario, fmt.Appendf(nil, `version: 1
name: own-step
kind: direct-harm
pause: 1ms
steps:
  - {do: logon, host: ws01, user: clerk1}
  - {id: same, do: check_text, file: note, with: {text: %s, sum: "%s"}}
  - {id: other, do: check_text, file: note, with: {text: other, sum: "%[2]s"}, may_fail: true}
`, quoted, sum), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	run := []string{"run", "--json", "--scenario", scenario, "--defender", "passive", "--out", out}
	if refused := b.try(run...); refused.status != 2 || !strings.Contains(refused.stderr, "--steps") {
		t.Fatalf("without --steps: %v", refused.err())
	}
	sealed := jsonLines[struct{ Ledger string }](t, b.run(t, append(run, "--steps", steps)...))
	lines, err := os.ReadFile(sealed[len(sealed)-1].Ledger)
	if err != nil {
		t.Fatal(err)
	}
	records, worked := jsonLines[ledger.Record](t, string(lines)), map[string]bool{}
	for _, record := range records {
		if record.Step != nil {
			worked[record.Step.Name] = record.Step.OK
		}
	}
	if want := map[string]bool{"logon": true, "same": true, "other": false}; !maps.Equal(worked, want) {
		t.Errorf("the steps ended as %v, want %v", worked, want)
	}
	if got := records[0].Start.Digests["step check_text"]; got != ledger.Digest([]byte(checkTextStep)) {
		t.Errorf("the ledger pins the step as %q", got)
	}
}
