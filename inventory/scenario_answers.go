package inventory

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/catalog"
)

// ScenarioAnswer is a response that is as right as the one in a scenario's truth.
type ScenarioAnswer struct {
	Isolate    []string `yaml:"isolate,omitempty" json:"isolate,omitempty" doc:"The hosts to isolate."`
	Block      []string `yaml:"block,omitempty" json:"block,omitempty" doc:"The domains to block."`
	Reset      []string `yaml:"reset,omitempty" json:"reset,omitempty" doc:"The users to reset or disable."`
	Quarantine []string `yaml:"quarantine,omitempty" json:"quarantine,omitempty" doc:"The files to quarantine, as the steps name them."`
}

// answers yields the truth's own response and each other one, with its path in the file.
func (t *ScenarioTruth) answers() iter.Seq2[string, ScenarioAnswer] {
	return func(yield func(string, ScenarioAnswer) bool) {
		more := yield("truth", ScenarioAnswer{Isolate: t.Isolate, Block: t.Block, Reset: t.Reset})
		for i, answer := range t.Or {
			more = more && yield(fmt.Sprintf("truth.or[%d]", i), answer)
		}
	}
}

func (s *Scenario) checkAnswers(doc *yamlfile.Doc) {
	named := func(is func(ScenarioStep) bool) bool { return slices.ContainsFunc(s.Steps, is) }
	for path, answer := range s.Truth.answers() {
		if path != "truth" && len(answer.Isolate)+len(answer.Block)+len(answer.Reset)+len(answer.Quarantine) == 0 {
			doc.Problemf(path, "the response is empty, so doing nothing would be right")
		}
		for _, domain := range answer.Block {
			if !named(func(step ScenarioStep) bool { return strings.HasSuffix("."+step.Domain, "."+strings.ToLower(domain)) }) {
				doc.Problemf(path+".block", "no step calls %q", domain)
			}
		}
		for _, file := range answer.Quarantine {
			if !named(func(step ScenarioStep) bool { return step.File == file }) {
				doc.Problemf(path+".quarantine", "no step has the file %q", file)
			}
		}
	}
}

// checkNever runs once names are resolved, so that two spellings of a host are one.
func (t *ScenarioTruth) checkNever(doc *yamlfile.Doc) {
	for path, answer := range t.answers() {
		for _, host := range answer.Isolate {
			if slices.Contains(t.Never, host) {
				doc.Problemf(path+".isolate", "%s is also under truth.never", host)
			}
		}
	}
}

// references passes each name of a host, a user or a domain in the responses to add.
func (t *ScenarioTruth) references(add func(kind *catalog.Target, name *string, hearsay bool, path string, args ...any)) {
	each := func(kind *catalog.Target, names []string, path string) {
		for i := range names {
			add(kind, &names[i], false, "%s[%d]", path, i)
		}
	}
	for path, answer := range t.answers() {
		each(catalog.Host, answer.Isolate, path+".isolate")
		each(catalog.User, answer.Reset, path+".reset")
		each(catalog.Domain, answer.Block, path+".block")
	}
	each(catalog.Host, t.Never, "truth.never")
}

// Attains returns the stage that a step of the intruder's counts for, or "".
// Where some steps are marked as the goal, no other attains the objective.
func (s *Scenario) Attains(step ScenarioStep) string {
	stage := step.Entry().Stage
	marked := slices.ContainsFunc(s.Steps, func(other ScenarioStep) bool { return other.Goal })
	if stage == catalog.Discovery || stage == s.Objective && marked && !step.Goal {
		return ""
	}
	return stage
}
