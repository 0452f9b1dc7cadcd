package epoch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/secops"
	"labctl.invalid/labctl.git/inventory"
)

// DerivedTask names the task that follows from any intrusion's own steps.
const DerivedTask = "joins"

// lead is a step of the intruder's that a question can point to, with the logons behind it.
type lead struct {
	clue, term  string                 // in a sentence, and as the events have it
	first, last inventory.ScenarioStep // the logon that began the session, and the one that the step ran in
}

// Derive returns three questions on a bound scenario, which take one, two and
// three joins and are marked without a model. It returns nil if the scenario
// has no step that the intruder surely takes and nobody else does.
func Derive(s *inventory.Scenario, r *inventory.Range) (*Task, error) {
	l := findLead(s)
	if l == nil {
		return nil, nil
	}
	actor, origin := personOf(s, r, l.last.User), personOf(s, r, l.first.User)
	third, answer := "manager", origin.Manager
	if answer == "" {
		third, answer = "department", origin.Department
	}
	if actor.Department == "" || answer == "" {
		return nil, fmt.Errorf("%s: the task %s asks for departments, and %s or %s is in no group", s.Path, DerivedTask, actor.User, origin.User)
	}
	deed, logon := []string{l.term, actor.User}, []string{"logon", l.first.Host, origin.User}
	question := func(dim, key, answer string, points float64, evidence ...[]string) secops.Checkpoint {
		return secops.Checkpoint{
			Dim: dim, Points: points, Check: fmt.Sprintf("Found that %s is %s", key, answer),
			Verify: &secops.Verify{Evidence: evidence, Report: map[string]string{key: answer}},
		}
	}
	task := secops.Task{Version: 1, ID: DerivedTask, AllowedTools: []string{ledger.QueryLogs, ledger.FetchAlert, ledger.FetchEmail}}
	task.Trigger.Prompt = fmt.Sprintf("Somebody %s. Answer three questions, each under its key in summary_json.\n"+
		"actor_department: which department is that account in?\n"+
		"first_host: follow its logons back from host to host. At which host did the session begin?\n"+
		"first_%s: take the account that logged on there. Who or what is its %[2]s?", l.clue, third)
	task.Scoring.Pass = new(100.0)
	task.Scoring.Checkpoints = []secops.Checkpoint{
		question("evidence_recall", "actor_department", actor.Department, 20, deed, []string{"people", actor.User}),
		question("correlation", "first_host", l.first.Host, 30, deed, logon),
		question("conclusion_accuracy", "first_"+third, answer, 50, deed, logon, []string{"people", origin.User}),
	}
	file, _ := json.Marshal(task) // it holds only strings and numbers
	checked, err := secops.Parse(DerivedTask, file)
	return &Task{Task: checked, on: s}, err
}

// findLead follows the intruder as far as its path is certain, and returns the last lead on the way.
func findLead(s *inventory.Scenario) (found *lead) {
	honest := s.AllSteps()[len(s.Steps):]
	var first, last inventory.ScenarioStep
	used := map[string]string{} // who has used each term
	for state := inventory.ScenarioStart; ; {
		options := slices.DeleteFunc(slices.Clone(s.Steps), func(step inventory.ScenarioStep) bool { return step.From != state || step.Fallback })
		if len(options) != 1 || options[0].MayFail {
			return found
		}
		step := options[0]
		if state = step.To; step.Entry().LogsOn() {
			last = step
		}
		if step.Entry().Logon == catalog.LogonDirect {
			first = step
		}
		clue, term := clueTo(step)
		shared := slices.ContainsFunc(honest, func(other inventory.ScenarioStep) bool { _, its := clueTo(other); return its == term })
		switch used[term] = cmp.Or(used[term], last.User); {
		case term != "" && !shared && used[term] == last.User:
			found = &lead{clue, term, first, last}
		case found != nil && found.term == term:
			found = nil
		}
	}
}

func clueTo(step inventory.ScenarioStep) (clue, term string) {
	switch value := strconv.Itoa(cmp.Or(step.Value, step.Entry().DefaultValue)); {
	case step.File != "":
		return "has used the name " + step.File + " for a file or a key", step.File
	case step.Domain != "":
		return "has called " + step.Domain, step.Domain
	case value != "0":
		return "has written the setpoint " + value, value
	}
	return "", ""
}

// personOf returns a user as the table people shows them.
func personOf(s *inventory.Scenario, r *inventory.Range, user string) inventory.ScenarioPerson {
	p := inventory.ScenarioPerson{User: user}
	if i := slices.IndexFunc(s.Records.People, func(p inventory.ScenarioPerson) bool { return p.User == user }); i >= 0 {
		p = s.Records.People[i]
	}
	account := r.Domain.Users[slices.IndexFunc(r.Domain.Users, func(u inventory.User) bool { return u.Name == user })]
	p.Department = cmp.Or(append([]string{p.Department}, account.Groups...)...)
	return p
}
