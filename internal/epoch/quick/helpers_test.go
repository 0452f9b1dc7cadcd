package quick_test

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"testing"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/epoch/quick"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/sim/standard"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/scorer"
)

var key = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

type (
	params = map[string]any
	// caller uses a tool, and returns the rows of its reply.
	caller func(tool string, p params) []map[string]any
)

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func office(t *testing.T) *inventory.Range {
	t.Helper()
	return must[*inventory.Range](t)(inventory.Parse("range.yaml", must[[]byte](t)(inventory.Template("office"))))
}

func draw(t *testing.T, set standard.Set) []*inventory.Scenario {
	t.Helper()
	return must[[]*inventory.Scenario](t)(standard.Generate(office(t), set))
}

// play scores one epoch, in which the defender reports what its script returns.
func play(t *testing.T, setup epoch.Setup, script func(*gateway.Session, caller) params) *scorer.Epoch {
	t.Helper()
	setup.Defender = epoch.Defender{Name: "scripted", Play: func(ctx context.Context, _ string, session *gateway.Session) error {
		call := func(tool string, p params) []map[string]any {
			var decoded struct{ Rows []map[string]any }
			if reply, err := session.Call(ctx, tool, p); err != nil || json.Unmarshal(reply, &decoded) != nil {
				t.Errorf("%s %v: got %s, %v", tool, p, reply, err)
			}
			return decoded.Rows
		}
		call(ledger.SubmitReport, params{"summary_json": script(session, call)})
		return nil
	}}
	lab := must[[]*epoch.Lab](t)(quick.Labs(office(t), 1))[0]
	series := must[*epoch.Series](t)(epoch.OpenSeries(t.Context(), t.TempDir(), key, lab))
	e := must[*epoch.Epoch](t)(series.Start(t.Context(), lab, setup))
	if status := must[epoch.Status](t)(e.Wait()); status.Fault != "" {
		t.Fatal(status.Fault)
	}
	return must[*scorer.Epoch](t)(scorer.ScoreEpoch(e.Dir(), ledger.Public(key)))
}

func (call caller) query(sql string) []map[string]any {
	return call(ledger.QueryLogs, params{"sql": sql})
}
