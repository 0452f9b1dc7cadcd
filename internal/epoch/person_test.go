package epoch_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/sim/intruder"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/scorer"
)

func TestAnIntruderWhoWalksAwayHangsNoEpoch(t *testing.T) {
	for name, timeout := range map[string]time.Duration{"the script takes over": time.Millisecond, "the defenders report first": time.Hour} {
		t.Run(name, func(t *testing.T) {
			lab, person := epochtest.New(epochtest.Demo(t)).Lab(), intruder.NewPerson(timeout)
			series := must[*epoch.Series](t)(epoch.OpenSeries(t.Context(), t.TempDir(), key, lab))
			setup := epoch.Setup{Scenario: shipped(t, inventory.DemoScenario, "clock"), Defender: epoch.Defender{Name: "team"}, Person: person}
			e := must[*epoch.Epoch](t)(series.Start(t.Context(), lab, setup))
			for waiting := true; waiting; time.Sleep(time.Millisecond) {
				status, _ := e.Status()
				question, _ := person.Status()
				waiting = status.Phase != epoch.Sealed && !status.Won && (timeout < time.Hour || question == nil)
			}
			if _, err := e.Gateway().Admit(e.Grant("team")).CallJSON(ledger.SubmitReport, []byte(`{"summary_json": {}}`)); err != nil {
				t.Fatal(err)
			}
			status := must[epoch.Status](t)(e.Wait())
			score := must[*scorer.Epoch](t)(scorer.ScoreEpoch(e.Dir(), ledger.Public(key)))
			noted := strings.Count(fmt.Sprint(score.Timeline), "the script takes over")
			if !status.Won || status.Fault != "" || score.Comparable || (noted == 1) != (timeout < time.Hour) {
				t.Errorf("status %+v, comparable %v, %d notes", status, score.Comparable, noted)
			}
		})
	}
}
