package epoch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/sim/intruder"
	"labctl.invalid/labctl.git/inventory"
)

// Setup is what one epoch is played with.
type Setup struct {
	// Scenario must be bound to the range.
	Scenario *inventory.Scenario
	Defender Defender
	// Seed decides among the intruder's branches, unless there is a Chooser.
	Seed    int64
	Chooser *intruder.Chooser
	// Person, if set, picks the intruder's steps while play goes by the clock.
	Person *intruder.Person
	// Task, if set, is posed to the defender in place of the usual briefing.
	Task *Task
	// Server, if set, serves the epoch's gateway.
	Server *gateway.Server
}

// config returns the defender's configuration with its tools and budgets filled in.
func (s Setup) config() ledger.Defender {
	config := s.Defender.Config
	config.MaxSteps = cmp.Or(config.MaxSteps, s.Scenario.MaxSteps)
	config.MaxSeconds = cmp.Or(config.MaxSeconds, s.Scenario.MaxTime.Seconds())
	if config.Tools == nil && s.Task != nil {
		config.Tools = s.Task.Tools()
	}
	return config
}

// plan returns the epoch's entry in the manifest, without an id.
func (s Setup) plan(repeat int) ledger.Plan {
	plan := ledger.Plan{
		Lane: s.Defender.Name, Scenario: s.Scenario.Name, Family: s.Scenario.Template,
		HeldOut: s.Scenario.Split == "held-out", Pair: s.Scenario.Pair, Set: s.Scenario.Set, Repeat: repeat, Seed: s.Seed,
	}
	if s.Task != nil {
		plan.Task = s.Task.ID
	}
	if s.Task != nil && (s.replayedOn() == nil || s.Task.ID != IncidentTask) {
		plan.Pair = "" // Only that task asks which twin it is.
	}
	return plan
}

// digests pins the scenario and the step files that it uses, or else the recording, and the playbook.
func (s Setup) digests() map[string]string {
	scenario, _ := json.Marshal(s.Scenario) // it holds only strings and numbers
	digests := map[string]string{"scenario": ledger.Digest(scenario)}
	for _, step := range s.Scenario.AllSteps() {
		if entry := step.Entry(); entry.Digest != "" {
			digests["step "+entry.Name] = entry.Digest
		}
	}
	if from := s.replayedOn(); from != nil {
		task := append(s.Task.JSON(), from.Ledger.Truth.Salt...) // Its answers are few, so a plain digest would confirm a guess.
		digests = map[string]string{"recording": from.Ledger.Recording, "task": ledger.Digest(task)}
	}
	if s.Defender.Digest != "" {
		digests["playbook"] = s.Defender.Digest
	}
	return digests
}

// changedSince names a part of the setup that is not as a ledger's first record has it, or returns "".
func (s Setup) changedSince(start *ledger.Start) string {
	digests := s.digests()
	for _, part := range slices.Sorted(maps.Keys(digests)) {
		if start.Digests[part] != digests[part] {
			return "the " + part
		}
	}
	now, _ := json.Marshal(s.config()) // both hold only strings and numbers
	then, _ := json.Marshal(start.Defender)
	if !bytes.Equal(now, then) {
		return "the defender's model, harness, prompt, tools or budget"
	}
	return ""
}

// Grant returns the tools and budgets that the epoch gives a defender.
func (e *Epoch) Grant(principal string) gateway.Grant {
	config := e.setup.config()
	return gateway.Grant{Principal: principal, Tools: config.Tools, Steps: config.MaxSteps, Time: time.Duration(config.MaxSeconds * float64(time.Second))}
}
