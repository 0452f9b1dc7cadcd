package detect

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/inventory"
)

func TestAFullEpochGoesOnAndSaysSo(t *testing.T) {
	s := newStore(t, inventory.AgentSensor)
	s.limits = limits{events: 10, reserve: 2, window: 20}
	e := openEpoch(t, s, commandRule("evil"))
	sent := 0
	// flood sends 30 harmless events and one more, and returns how many alerts they raise.
	flood := func(last string) int {
		docs := make([]object, 31)
		for i := range docs {
			sent++
			docs[i] = process(fmt.Sprint(sent), "ls -l")
		}
		docs[30] = process(fmt.Sprint(sent), last)
		send(t, s, "ws01", docs...)
		return len(must(e.Poll(t.Context()))(t))
	}
	if raised, warnings := flood("evil 1"), e.Warnings(); raised != 1 || len(e.Events()) != 11 || len(warnings) != 1 || !strings.Contains(warnings[0], "passed 10 events") {
		t.Fatalf("got %d alerts, %d events and the warnings %q", raised, len(e.Events()), warnings)
	}
	if alert := e.Alerts()[0]; alert.Description != e.Warnings()[0] {
		t.Errorf("the defender is told %+v", alert)
	}

	time.Sleep(lateArrivals + time.Second) // so that the first flood may be forgotten
	if raised, remembered := flood("evil 2"), len(e.collector.readers[0].read); raised != 1 || remembered != 31 {
		t.Errorf("got %d alerts, with %d documents remembered", raised, remembered)
	}
	if raised := flood("evil 3"); raised != 0 || len(e.Events()) != 12 || count(t, e, Events) != 12 || len(e.Warnings()) != 2 {
		t.Errorf("past the reserve: %d alerts, %d events and the warnings %q", raised, len(e.Events()), e.Warnings())
	}
}
