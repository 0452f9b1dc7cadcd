package epoch_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
	"labctl.invalid/labctl.git/inventory"
)

func TestTheLedgerPinsAStepFile(t *testing.T) {
	r, o, dir := epochtest.New(epochtest.Demo(t)), options(t, "quiet-day", 1), t.TempDir()
	write := func(name, text string) string {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
		return path
	}
	scenario := write("s.yaml", "{version: 1, name: s, kind: direct-harm, pace: lockstep, steps: [{do: greet, host: ws01, user: clerk1}]}")
	play := func(step string) error {
		steps := must[inventory.Steps](t)(inventory.LoadSteps(filepath.Dir(write("steps/greet.yaml", step))))
		s := must[[]*inventory.Scenario](t)(steps.LoadScenarios(scenario))[0]
		o.Scenarios, o.Defenders = []*inventory.Scenario{must[*inventory.Scenario](t)(s.Bind(r.Spec, 0))}, []epoch.Defender{scripted()}
		return epoch.Run(t.Context(), []*epoch.Lab{r.Lab()}, o)
	}
	const step = "{version: 1, name: greet, stage: persistence, techniques: T1491.001, logon: direct, linux: echo hello}"
	if err := play(step); err != nil {
		t.Fatal(err)
	}
	all := records(t, must[[]string](t)(filepath.Glob(filepath.Join(o.Dir, "e001-*")))[0])
	taken := all[slices.IndexFunc(all, func(r ledger.Record) bool { return r.Step != nil })].Step
	if all[0].Start.Digests["step greet"] != ledger.Digest([]byte(step)) || !taken.OK || taken.Objective != "persistence" || !slices.Equal(taken.Techniques, []string{"T1491.001"}) {
		t.Errorf("digests %v, step %+v", all[0].Start.Digests, taken)
	}
	if err := play(strings.Replace(step, "hello", "goodbye", 1)); !errors.Is(err, epoch.ErrOtherRun) || !strings.Contains(err.Error(), "the step greet has changed") {
		t.Errorf("resuming with another command: %v", err)
	}
}

func TestAMisspeltProtectedHostStopsTheRunBeforeTheRangeIsTouched(t *testing.T) {
	r, o, path := epochtest.New(epochtest.Demo(t)), options(t, "quiet-day", 1), filepath.Join(t.TempDir(), "p.yaml")
	if err := os.WriteFile(path, []byte("version: 1\nname: p\nprotected: {hosts: [ws1]}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	o.Defenders = []epoch.Defender{playbook(t, path)}
	err := epoch.Run(t.Context(), []*epoch.Lab{r.Lab()}, o)
	if err == nil || !strings.Contains(err.Error(), "p.yaml:3: protected.hosts[0]") || len(r.Log()) > 0 {
		t.Errorf("got %v after %q", err, r.Log())
	}
}
