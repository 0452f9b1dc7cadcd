package epoch_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/defender"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/scorer"
)

var key = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// shipped returns a shipped scenario on the demo range, at a pace and with hardly a pause.
func shipped(t *testing.T, name, pace string) *inventory.Scenario {
	t.Helper()
	s := must[[]*inventory.Scenario](t)(inventory.LoadScenarios(name))[0]
	s.Pace, s.Pause = pace, time.Millisecond
	return must[*inventory.Scenario](t)(s.Bind(epochtest.Demo(t), 0))
}

// written returns a scenario file's text as a scenario on the demo range.
func written(t *testing.T, text string) *inventory.Scenario {
	t.Helper()
	return must[*inventory.Scenario](t)(must[*inventory.Scenario](t)(inventory.ParseScenario("test.yaml", []byte(text))).Bind(epochtest.Demo(t), 0))
}

func playbook(t *testing.T, name string) epoch.Defender {
	t.Helper()
	return must[epoch.Defender](t)(defender.Playbook(name))
}

// call makes a call written as "isolate_host ws01", or "submit_report".
func call(ctx context.Context, session *gateway.Session, line string) error {
	tool, argument, _ := strings.Cut(line, " ")
	params := map[string]any{gateway.TargetParam(tool): argument}
	if tool == "submit_report" {
		params = map[string]any{"summary_json": map[string]any{}}
	}
	_, err := session.Call(ctx, tool, params)
	return err
}

// scripted returns a defender that makes the calls and then reports.
func scripted(calls ...string) epoch.Defender {
	return epoch.Defender{Name: "scripted", Play: func(ctx context.Context, _ string, session *gateway.Session) error {
		for _, line := range slices.Concat(calls, []string{"submit_report"}) {
			if err := call(ctx, session, line); err != nil {
				return err
			}
		}
		return nil
	}}
}

func start(t *testing.T, r *epochtest.Range, setup epoch.Setup) *epoch.Epoch {
	t.Helper()
	lab := r.Lab()
	series := must[*epoch.Series](t)(epoch.OpenSeries(t.Context(), t.TempDir(), key, lab))
	e := must[*epoch.Epoch](t)(series.Start(t.Context(), lab, setup))
	t.Cleanup(func() { _, _ = e.Wait() })
	return e
}

// finish waits for an epoch and scores it.
func finish(t *testing.T, e *epoch.Epoch) (epoch.Status, *scorer.Epoch) {
	t.Helper()
	status := must[epoch.Status](t)(e.Wait())
	return status, score(t, e.Dir())
}

func score(t *testing.T, dir string) *scorer.Epoch {
	t.Helper()
	return must[*scorer.Epoch](t)(scorer.ScoreEpoch(dir, ledger.Public(key)))
}

// path writes the intruder's steps as "run_script !move", with a mark on those that failed.
func path(status epoch.Status) string {
	var names []string
	for _, step := range status.Steps {
		if !step.OK {
			step.Name = "!" + step.Name
		}
		names = append(names, step.Name)
	}
	return strings.Join(names, " ")
}

// records reads the whole lines of an epoch's ledger.
func records(t *testing.T, dir string) (all []ledger.Record) {
	t.Helper()
	for line := range bytes.Lines(must[[]byte](t)(os.ReadFile(filepath.Join(dir, ledger.LedgerFile)))) {
		var record ledger.Record
		if json.Unmarshal(line, &record) == nil {
			all = append(all, record)
		}
	}
	return all
}

// await blocks until the epoch's status meets a condition.
func await(e *epoch.Epoch, met func(epoch.Status) bool) {
	for status, changed := e.Status(); !met(status) && status.Phase != epoch.Sealed; status, changed = e.Status() {
		<-changed
	}
}
