package epoch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/secops"
	"labctl.invalid/labctl.git/internal/telemetry/recording"
	"labctl.invalid/labctl.git/inventory"
)

// Task is a SecOps task that is posed on one scenario.
type Task struct {
	*secops.Task
	on *inventory.Scenario
	// Recording is set if the task is played on a recording of the scenario, and on no range.
	Recording *recording.Recording
}

// Scenario returns what the task is posed on.
func (t *Task) Scenario() *inventory.Scenario { return t.on }

// Pose puts the names of a bound scenario into a task's placeholders.
func Pose(task *secops.Task, s *inventory.Scenario) (*Task, error) {
	values := map[string]string{
		"patient_zero": s.Truth.PatientZero, "user": s.Truth.User, "domain": s.Truth.Domain, "target": s.Truth.Target,
	}
	for _, step := range slices.Backward(s.Steps) {
		switch {
		case step.Entry().Stage == catalog.Phish:
			values["script"] = step.File
		case step.Entry().Logon == catalog.LogonOnward:
			values["second_host"], values["second_user"] = step.Host, step.User
		case step.Entry().Stage == catalog.OTChange:
			values["plc"] = step.Host
		}
	}
	for variable, name := range s.Names {
		values[variable] = cmp.Or(values[variable], name)
	}
	maps.DeleteFunc(values, func(_, name string) bool { return name == "" })
	bound, err := task.Bind(values)
	if err != nil {
		return nil, fmt.Errorf("posing the task %s on the scenario %s: %w", task.ID, s.Name, err)
	}
	return &Task{Task: bound, on: s}, nil
}

// afterTheFact reports whether the task's defender can only investigate. The
// scenario is then played to its end before the task is posed.
func (t *Task) afterTheFact() bool {
	contains := func(tool string) bool { return catalog.Contained(tool) != nil }
	return t != nil && t.Tools() != nil && !slices.ContainsFunc(t.Tools(), contains)
}
