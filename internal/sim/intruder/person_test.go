package intruder

import (
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/testutil/simclock"
	"labctl.invalid/labctl.git/inventory"
)

func TestAPersonIsAwayOnlyOnceTheirTimeRunsOut(t *testing.T) {
	simclock.Test(t, func(t *testing.T) {
		in := NewIntruder(&inventory.Scenario{Steps: []inventory.ScenarioStep{
			{ID: "a", From: "start"}, {ID: "b", From: "start"}, {ID: "last-resort", From: "start", Fallback: true},
		}}, 1, nil)
		person, began := NewPerson(time.Minute), time.Now()
		time.AfterFunc(50*time.Second, person.Hold)
		_, chosen := person.Ask(t.Context(), nil, in)
		if question, away := person.Status(); chosen || question != nil || !away || time.Since(began) != 110*time.Second {
			t.Errorf("after %s: chosen %v, away %v, question %v", time.Since(began), chosen, away, question)
		}

		person.Hold()
		time.AfterFunc(time.Second, func() {
			if person.Choose("Eve", 1, "b") == nil || person.Choose("Eve", 2, "last-resort") == nil {
				t.Error("an old question was answered, or a fallback taken first")
			}
			if err := person.Choose("Eve", 2, "b"); err != nil {
				t.Error(err)
			}
		})
		if choice, chosen := person.Ask(t.Context(), nil, in); !chosen || choice.Step.ID != "b" || choice.By != "Eve" {
			t.Errorf("got %+v, %v", choice, chosen)
		}

		over := make(chan struct{})
		close(over)
		_, chosen = person.Ask(t.Context(), over, in)
		if question, away := person.Status(); chosen || question != nil || away {
			t.Errorf("after play: chosen %v, away %v, question %v", chosen, away, question)
		}
	})
}
