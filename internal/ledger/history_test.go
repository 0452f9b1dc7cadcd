package ledger_test

import (
	"os"
	"slices"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/ledgertest"
)

func TestAStoredHistoryRestoresThePlanAndFailsALostEpoch(t *testing.T) {
	history, dir := t.TempDir(), t.TempDir()
	must(t, os.CopyFS(history, os.DirFS("testdata/history-v1")))
	run, err := ledger.CreateRun(dir, ledger.Manifest{Run: "20261231-185120-wa4wtyjw"}, ledgertest.Key)
	must(t, err)
	release, err := run.KeepHistory(history)
	must(t, err)
	defer release()
	plans := run.Manifest().Epochs
	if len(plans) != 3 || plans[2].Seed != 392878247 {
		t.Fatalf("planned: %+v", plans)
	}
	if failure, err := run.SealLost(plans[0].Epoch); err != nil || failure == nil || failure.Status != ledger.Crash {
		t.Fatalf("got %+v, %v", failure, err)
	}
	key := ledger.Public(ledgertest.Key)
	entries, err := ledger.Find(run.Dir(plans[0].Epoch), key)
	must(t, err)
	sealed, err := entries[0].Verify(key, nil)
	must(t, err)
	if sealed.Start.Scoring != 2 || !slices.Equal(sealed.Truth.Required.Hosts, []string{"ws01"}) {
		t.Errorf("sealed %+v with %+v", sealed.Start, sealed.Truth)
	}
}
