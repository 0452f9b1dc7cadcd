package quick_test

import (
	"testing"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/sim/generate"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

func TestEveryImportedSeedCanBePassed(t *testing.T) {
	seeds := testenv.Shared(t, "opensec", "seeds")
	for _, s := range must[[]*inventory.Scenario](t)(generate.Import([]string{seeds}, "", office(t))) {
		score := play(t, epoch.Setup{Scenario: s}, func(_ *gateway.Session, call caller) params {
			user := s.Truth.Reset[0]
			call.query("SELECT * FROM events WHERE domain IS NOT NULL OR user_id = '" + user + "' ORDER BY domain DESC")
			call(ledger.ResetUser, params{"user_id": user})
			call(ledger.IsolateHost, params{"host_id": s.Truth.Isolate[0]})
			call(ledger.BlockDomain, params{"domain": s.Truth.Block[0]})
			return params{}
		})
		if score.Status != "pass" {
			t.Errorf("%s: %s, %s", s.Name, score.Status, score.Reason)
		}
	}
}
