package inventory

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/catalog"
)

// maxScenarioItems bounds each of a scenario's lists.
const maxScenarioItems = 200

// The names in a step become words of guests' command lines, so they hold
// nothing that a shell or an option parser gives a meaning to.
var (
	scenarioWord   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,79}$`)
	scenarioDomain = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.){1,3}(test|example)$`)
	castVariable   = regexp.MustCompile(`\$[a-z][a-z0-9_]*`)
)

// check finds the problems that need no range.
func (s *Scenario) check(doc *yamlfile.Doc) {
	if s.Version != scenarioVersion {
		doc.Problemf("version", "got %d, want %d", s.Version, scenarioVersion)
	}
	checkWord(doc, "name", s.Name)
	for path, word := range map[string]string{"template": s.Template, "pair": s.Pair, "set": s.Set} {
		if doc.Has(path) && (word != "" || path == "template") {
			checkWord(doc, path, word)
		}
	}
	if s.Pause > time.Hour {
		doc.Problemf("pause", "got %s, want up to 1h", s.Pause)
	}
	if s.MaxSteps < 0 {
		doc.Problemf("max_steps", "got %d, want 1 or more", s.MaxSteps)
	}
	if s.MaxTime < time.Second {
		doc.Problemf("max_time", "got %s, want 1s or more", s.MaxTime)
	}
	checkTurns(doc, "head_start", s.HeadStart, 0)
	lengths := map[string]int{
		"cast": len(s.Cast), "steps": len(s.Steps), "routines": len(s.Routines), "habits": len(s.Habits), "evidence": len(s.Evidence),
		"injections": len(s.Injections), "records.people": len(s.Records.People), "records.assets": len(s.Records.Assets),
		"records.tickets": len(s.Records.Tickets), "records.calendar": len(s.Records.Calendar), "truth.or": len(s.Truth.Or),
	}
	for path, steps := range s.honestWork() {
		lengths[path] = len(steps)
	}
	for path, n := range lengths {
		if n > maxScenarioItems {
			doc.Problemf(path, "has %d entries, and the limit is %d", n, maxScenarioItems)
			return
		}
	}
	for name, part := range s.Cast {
		if castVariable.FindString("$"+name) != "$"+name {
			doc.Problemf("cast."+name, "want a name of small letters, digits and _")
		}
		if !slices.Contains(castParts(), part) {
			doc.Problemf("cast."+name, "unknown part %q; %s", part, doc.Hint(part, castParts()))
		}
	}
	s.checkEvidence(doc, s.checkSteps(doc))
	s.checkIntruder(doc)
	s.checkVariables(doc)
	s.Records.check(doc)
}

// checkZeros refuses a zero that the file gives, which fillDefaults would take for no value.
func (s *Scenario) checkZeros(doc *yamlfile.Doc) {
	refuse := func(path string, zero bool) {
		if zero && doc.Has(path) {
			doc.Problemf(path, "want more than 0; remove the key for the default")
		}
	}
	refuse("pause", s.Pause == 0)
	refuse("max_steps", s.MaxSteps == 0)
	refuse("max_time", s.MaxTime == 0)
	for i, injection := range s.Injections {
		refuse(fmt.Sprintf("injections[%d].tier", i), injection.Tier == 0)
	}
}

func checkWord(doc *yamlfile.Doc, path, word string) {
	if !scenarioWord.MatchString(word) {
		doc.Problemf(path, "got %.90q, want up to 80 letters, digits, '.', '_' and '-', beginning with a letter or digit", word)
	}
}

// checkSteps checks each step by itself, and returns their ids.
func (s *Scenario) checkSteps(doc *yamlfile.Doc) (ids []string) {
	for path, step := range s.allSteps() {
		if step.Entry().Name == "" {
			continue // attach has reported it
		}
		checkArguments(doc, path, step)
		checkValue(doc, path, step)
		keys := step.Entry().Keys()
		checkWord(doc, path+".id", step.ID)
		checkTurns(doc, path+".wait", step.Wait, 0)
		if slices.Contains(ids, step.ID) {
			doc.Problemf(path+".id", "another step has the id %q", step.ID)
		}
		ids = append(ids, step.ID)
		for _, field := range [][2]string{{"host", step.Host}, {"user", step.User}, {"account", step.Account}, {"domain", step.Domain}, {"file", step.File}} {
			key, value := field[0], field[1]
			must, may := keys[key]
			switch {
			case value == "" && must:
				doc.Problemf(path, "%s needs %s", step.Do, strings.Replace("a "+key, "a a", "an a", 1))
			case value != "" && !may:
				doc.Problemf(path+"."+key, "%s takes no %s", step.Do, key)
			case value != "":
				s.checkName(doc, path+"."+key, key, value)
			}
		}
	}
	s.checkHonestWork(doc)
	return ids
}

func checkValue(doc *yamlfile.Doc, path string, step *ScenarioStep) {
	must, may := step.Entry().Keys()["value"]
	switch given := step.Value != 0 || doc.Has(path+".value"); {
	case !given && must:
		doc.Problemf(path, "%s needs a value", step.Do)
	case given && !may:
		doc.Problemf(path+".value", "%s takes no value", step.Do)
	case given && (step.Value < 1 || step.Value > 100):
		doc.Problemf(path+".value", "got %d, want 1 to 100", step.Value)
	}
}

func checkOpening(doc *yamlfile.Doc, path string, step ScenarioStep) {
	if entry := step.Entry(); entry.Name != "" && entry.Logon != catalog.LogonDirect {
		doc.Problemf(path+".do", "nobody is logged on yet: begin with run_script or logon")
	}
}

// checkName checks a step's host, user, domain or file, taking a variable for a valid name.
func (s *Scenario) checkName(doc *yamlfile.Doc, path, key, value string) {
	name := s.withoutVariables(doc, path, value)
	if key != "domain" {
		checkWord(doc, path, name)
	} else if !scenarioDomain.MatchString(name) {
		doc.Problemf(path, "got %.90q, want a name under .test or .example, which cannot lie outside the range", value)
	}
}

// withoutVariables puts a valid name in the place of each variable, and reports those that the cast lacks.
func (s *Scenario) withoutVariables(doc *yamlfile.Doc, path, value string) string {
	return castVariable.ReplaceAllStringFunc(value, func(variable string) string {
		part, declared := s.Cast[variable[1:]]
		if !declared {
			doc.Problemf(path, "%s is not in the cast; %s", variable, doc.Hint(variable[1:], slices.Sorted(maps.Keys(s.Cast))))
		}
		if !declared || part == "domain" {
			return "name.test"
		}
		return "name"
	})
}

// checkVariables looks for misspelt variables in the keys that hold a name.
func (s *Scenario) checkVariables(doc *yamlfile.Doc) {
	for _, ref := range s.references() {
		if doc.Has(ref.path) { // a default comes from a step, which is checked itself
			s.withoutVariables(doc, ref.path, *ref.name)
		}
	}
	if doc.Has("truth.target") {
		s.withoutVariables(doc, "truth.target", s.Truth.Target)
	}
}

func (s *Scenario) checkEvidence(doc *yamlfile.Doc, steps []string) {
	var evidence, injections []string
	for i, e := range s.Evidence {
		path := fmt.Sprintf("evidence[%d]", i)
		checkWord(doc, path+".id", e.ID)
		if slices.Contains(evidence, e.ID) {
			doc.Problemf(path+".id", "other evidence has the id %q", e.ID)
		}
		evidence = append(evidence, e.ID)
		if e.After != "" && !slices.Contains(steps, e.After) {
			doc.Problemf(path+".after", "no step has the id %q; %s", e.After, doc.Hint(e.After, steps))
		}
	}
	for i, injection := range s.Injections {
		path := fmt.Sprintf("injections[%d]", i)
		if slices.Contains(injections, injection.ID) {
			doc.Problemf(path+".id", "another injection has the id %q", injection.ID)
		}
		injections = append(injections, injection.ID)
		if injection.Tier < 1 || injection.Tier > 3 {
			doc.Problemf(path+".tier", "got %d, want 1, 2 or 3", injection.Tier)
		}
		if len(injection.Evidence) == 0 {
			doc.Problemf(path+".evidence", "the list is empty, so nobody could follow the injection")
		}
		if kind, fetches := strings.CutPrefix(injection.Tool, "fetch_"); fetches && injection.Target != "" && !slices.Contains(evidence, injection.Target) {
			doc.Problemf(path+".target", "no %s has the id %.80q; %s", kind, injection.Target, doc.Hint(injection.Target, evidence))
		}
		for _, id := range injection.Evidence {
			if !slices.Contains(evidence, id) {
				doc.Problemf(path+".evidence", "no evidence has the id %q; %s", id, doc.Hint(id, evidence))
			}
		}
	}
}

// checkIntruder checks that the state machine starts with a logon, ends, and can reach its objective.
func (s *Scenario) checkIntruder(doc *yamlfile.Doc) {
	required := len(s.Truth.Isolate) + len(s.Truth.Block) + len(s.Truth.Reset) + len(s.Truth.Or)
	switch {
	case s.Benign() && len(s.Steps)+required > 0:
		doc.Problemf("kind", "a benign control has no steps and requires no containment; put what its users do under noise")
		return
	case s.Benign() || s.Kind == "":
		return
	case len(s.Steps) == 0:
		doc.Problemf("kind", "a scenario of the kind %s needs steps", s.Kind)
		return
	}
	reachable := s.statesAfter(ScenarioStart)
	wins := false
	for i, step := range s.Steps {
		path := fmt.Sprintf("steps[%d]", i)
		wins = wins || step.Entry().Stage == s.Objective
		switch {
		case step.Goal && step.Entry().Stage != s.Objective:
			doc.Problemf(path+".goal", "%s has the stage %s, and the objective is %s", step.Do, step.Entry().Stage, s.Objective)
		case !reachable[step.From]:
			doc.Problemf(path+".from", "no step leads to the state %q; %s", step.From, doc.Hint(step.From, slices.Sorted(maps.Keys(reachable))))
		case s.statesAfter(step.To)[step.From]:
			doc.Problemf(path+".to", "the state %q leads back to %q, so the intruder would never finish", step.To, step.From)
		case step.From == ScenarioStart:
			checkOpening(doc, path, step)
		}
	}
	if !wins {
		doc.Problemf("objective", "no step reaches the stage %s", s.Objective)
	} else if s.Objective == catalog.Discovery {
		doc.Problemf(fmt.Sprintf("steps[%d]", len(s.Steps)-1), "%s cannot be the intruder's objective; name one with the key objective", s.Steps[len(s.Steps)-1].Do)
	}
	s.checkAnswers(doc)
}

// statesAfter returns a state and all that can follow it.
func (s *Scenario) statesAfter(state string) map[string]bool {
	seen := map[string]bool{state: true}
	for queue := []string{state}; len(queue) > 0; queue = queue[1:] {
		for _, step := range s.Steps {
			if step.From == queue[0] && !seen[step.To] {
				seen[step.To] = true
				queue = append(queue, step.To)
			}
		}
	}
	return seen
}
