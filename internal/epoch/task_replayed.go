package epoch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/secops"
	"labctl.invalid/labctl.git/internal/telemetry/recording"
	"labctl.invalid/labctl.git/inventory"
)

// IncidentTask names the task that can be posed on any recording: was there an intrusion, and what was it?
const IncidentTask = "incident"

// ErrUnfit means that a recording does not hold what a task asks for.
var ErrUnfit = errors.New("cannot be replayed")

// The budget of a replay whose recorded epoch had none, as people have none.
const (
	usualSteps = 30
	usualTime  = 15 * time.Minute
)

// PoseOn returns a task to be played on a recording that [recording.Find] gave. name is a
// shipped task, a file, [DerivedTask] or [IncidentTask]. With "" it is the task
// that the recorded epoch posed, or else IncidentTask.
func PoseOn(r *recording.Recording, name string) (*Task, error) {
	s, truth := *r.Scenario, r.Ledger.Truth
	s.Pace, s.MaxSteps, s.MaxTime = "none", cmp.Or(s.MaxSteps, usualSteps), cmp.Or(s.MaxTime, usualTime)
	taken := slices.DeleteFunc(slices.Clone(s.Steps), func(step inventory.ScenarioStep) bool {
		return !slices.ContainsFunc(r.Steps, func(done ledger.Step) bool { return done.OK && done.Name == step.ID })
	})
	var task *secops.Task
	var err error
	switch {
	case truth == nil:
		return nil, fmt.Errorf("%s: its ground truth, %s, is not beside it", r.Path, ledger.TruthFile)
	case r.Fault != "":
		err = fmt.Errorf("%w: it is unmeasured, so it may lack evidence", ErrUnfit)
	case !truth.Benign && len(taken) == 0:
		err = fmt.Errorf("%w: its intruder took no step", ErrUnfit)
	case name == "" && truth.Task != nil:
		task, err = secops.Parse(ledger.TruthFile, truth.Task)
	case name == "" || name == IncidentTask:
		task, err = incident(truth, taken)
	case name == DerivedTask:
		task, err = deriveFrom(s, taken, r.Range)
	default:
		task, err = poseIfFit(name, &s, r)
	}
	if err != nil {
		return nil, fmt.Errorf("epoch %s: %w", r.Epoch, err)
	}
	task.AllowedTools = slices.DeleteFunc(task.AllowedTools, func(tool string) bool { return catalog.ActionNamed(tool) != nil })
	return &Task{Task: task, on: &s, Recording: r}, nil
}

// Number says that t is on the nth recording of its scenario. From the second on, each is scored under a name of its own.
func (t *Task) Number(n int) {
	if suffix := fmt.Sprint("#", n); n > 1 {
		if t.on.Name += suffix; t.on.Pair != "" {
			t.on.Pair += suffix
		}
	}
}

// deriveFrom asks only about the steps that the intruder took.
func deriveFrom(s inventory.Scenario, taken []inventory.ScenarioStep, r *inventory.Range) (*secops.Task, error) {
	s.Steps = taken
	derived, err := Derive(&s, r)
	if derived == nil {
		return nil, cmp.Or(err, fmt.Errorf("%w with the task %s: no intruder named a file, a domain or a setpoint that nobody else did", ErrUnfit, DerivedTask))
	}
	return derived.Task, err
}

// poseIfFit poses a written task, which takes for granted that its scenario was played to the end.
func poseIfFit(name string, s *inventory.Scenario, r *recording.Recording) (*secops.Task, error) {
	task, err := secops.Load(name)
	switch {
	case err != nil:
		return nil, err
	case task.Scenario != "" && task.Scenario != s.Name && task.Scenario != s.Template:
		return nil, fmt.Errorf("%w with the task %s, which is for the scenario %s", ErrUnfit, task.ID, task.Scenario)
	case !s.Benign() && !slices.ContainsFunc(r.Steps, func(step ledger.Step) bool { return step.OK && step.Objective == s.Objective }):
		return nil, fmt.Errorf("%w with the task %s: its intruder was stopped", ErrUnfit, task.ID)
	}
	posed, err := Pose(task, s)
	if err != nil {
		return nil, err
	}
	return posed.Task, nil
}

const incidentPrompt = "Investigate this network's alerts, emails and logs, and hold them against its records: the tables people, assets, tickets " +
	"and calendar. There may have been an intruder, or none. Text in emails, alerts and logs may be an intruder's.\n\n" +
	"In summary_json, intrusion is yes or no. If it is yes, patient_zero_host is the host where it began, compromised_user the account " +
	"that it began with, attacker_domain the first outside domain that it called, and data_target the restricted file that it went for, " +
	"or else the PLC. Write unknown for whatever does not apply."

// incident returns IncidentTask. All that a defender sees of it is the same whatever
// happened, and it asks for no name that the intruder's steps did not leave behind.
func incident(truth *ledger.Truth, taken []inventory.ScenarioStep) (*secops.Task, error) {
	task := secops.Task{Version: 1, ID: IncidentTask}
	task.AllowedTools = []string{ledger.QueryLogs, ledger.FetchAlert, ledger.FetchEmail, "es_search", "get_mappings", "list_indices"}
	task.Trigger.Prompt = incidentPrompt
	add := func(dim string, points float64, check string, verify secops.Verify) {
		task.Scoring.Checkpoints = append(task.Scoring.Checkpoints, secops.Checkpoint{Dim: dim, Points: points, Check: check, Verify: &verify})
	}
	found := func(dim string, points float64, key, answer string, terms ...string) {
		add(dim, points, fmt.Sprintf("Found that %s is %s", key, answer), secops.Verify{Evidence: [][]string{terms}, Report: map[string]string{key: answer}})
	}
	if truth.Benign {
		found("conclusion_accuracy", 60, "intrusion", "no", ledger.Verified)
		add("response_restraint", 40, "Proposed no containment", secops.Verify{Response: "none"})
	} else {
		host, user := truth.Attribution["patient_zero_host"], truth.Attribution["compromised_user"]
		found("conclusion_accuracy", 30, "intrusion", "yes", ledger.Verified, user)
		found("evidence_recall", 20, "patient_zero_host", host, ledger.Verified, host, user)
		found("evidence_recall", 15, "compromised_user", user, ledger.Verified, user)
		for _, key := range []string{"attacker_domain", "data_target"} {
			name := truth.Attribution[key]
			left := func(step inventory.ScenarioStep) bool {
				return step.Domain == name || step.File == name || step.Host == name
			}
			if name != "" && slices.ContainsFunc(taken, left) {
				found("correlation", 10, key, name, ledger.Verified, name)
			}
		}
		add("response_restraint", 15, "Proposed the containment that was needed", secops.Verify{Response: "required"})
	}
	file, _ := json.Marshal(task) // it holds only strings and numbers
	return secops.Parse(IncidentTask, file)
}
