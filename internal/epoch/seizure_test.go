package epoch

import (
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/sim/intruder"
	"labctl.invalid/labctl.git/inventory"
)

func TestWhatWasTakenExplainsOnlyItsOwnersStep(t *testing.T) {
	began := time.Unix(1000, 0)
	during, before := began.Add(time.Second), began.Add(-time.Second)
	for name, c := range map[string]struct {
		taken seizure
		do    inventory.Action
		want  bool
	}{
		"a process during the step":       {seizure{host: "eng01", owner: "engineer1", ended: during}, "read", true},
		"one of the logon before":         {seizure{host: "ws01", owner: "clerk1", ended: during}, "read", true},
		"a process before the step":       {seizure{host: "eng01", owner: "engineer1", ended: before}, "read", false},
		"a bystander's process":           {seizure{host: "eng01", owner: "clerk1", ended: during}, "read", false},
		"an attempt that took nothing":    {seizure{host: "eng01", file: "plan.sh"}, "rerun_script", false},
		"the script":                      {seizure{host: "eng01", file: "plan.sh", owner: "engineer1", ended: before}, "rerun_script", true},
		"its namesake on another host":    {seizure{host: "ws01", file: "plan.sh", owner: "clerk1", ended: before}, "rerun_script", false},
		"another file":                    {seizure{host: "eng01", file: "plans.sh", owner: "engineer1", ended: before}, "rerun_script", false},
		"the tickets that the step needs": {seizure{host: "eng01", file: "krb5cc_101", owner: "engineer1", ended: before}, "join_group", true},
	} {
		c.taken.done = make(chan struct{})
		close(c.taken.done)
		act := intruder.Act{
			Step: inventory.ScenarioStep{Do: c.do, File: "plan"}, Started: began,
			Hosts: []string{"eng01", "ws01"}, Users: []string{"engineer1", "clerk1"},
		}
		if got := c.taken.explains(act); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
