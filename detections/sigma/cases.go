package sigma

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/detections/sigma/internal/match"
	"labctl.invalid/labctl.git/detections/sigma/internal/syntax"
)

// testCase is a case and the file that it came from.
type testCase struct {
	syntax.Case
	path string
}

// readTests gives each case in a file of tests to its rule.
func (s *Set) readTests(f File) {
	cases, problems := syntax.ParseCases(f.Data)
	beside := strings.TrimSuffix(stem(f.Path), ".test")
	for _, c := range cases {
		var tested *Rule
		for _, r := range s.Rules {
			named := c.Rule.To != "" && (c.Rule.To == r.ID || c.Rule.To == r.Name)
			if near := stem(r.Path) == beside && r.Kind != Filter; near && (named || c.Rule.To == "") || named && tested == nil {
				tested = r
			}
		}
		problem := syntax.Problem{Line: c.Rule.Line, Message: fmt.Sprintf("no rule has the id or name %q", c.Rule.To)}
		if c.Rule.To == "" {
			problem.Message = fmt.Sprintf("there is no rule in %s.yml to test", beside)
		}
		if tested != nil && tested.Kind != Filter {
			tested.cases = append(tested.cases, testCase{c, f.Path})
			problems = append(problems, tested.misspeltFields(c)...)
		} else if !slices.Contains(problems, problem) {
			problems = append(problems, problem)
		}
	}
	s.report(f, problems)
}

// misspeltFields finds an event's field that is one slip from a field of the
// rule's which the event lacks. Such an event misses for the wrong reason.
func (r *Rule) misspeltFields(c syntax.Case) (problems []syntax.Problem) {
	var used []string
	for _, base := range r.family(Detection) {
		if base.broken() == nil {
			used = appendFields(used, base.detection)
		}
	}
	for _, event := range c.Events {
		for _, given := range slices.Sorted(maps.Keys(event)) {
			i := slices.IndexFunc(used, func(field string) bool {
				_, present := match.Lookup(event, field)
				return !present && syntax.IsSlipFor(given, field)
			})
			if i >= 0 && !slices.Contains(used, given) {
				problems = append(problems, syntax.Problem{Line: c.Line, Message: fmt.Sprintf("the rule has no field %s; did you mean %s?", given, used[i])})
			}
		}
	}
	return problems
}

func appendFields(fields []string, e *syntax.Expr) []string {
	if e.Test != nil && !slices.Contains(fields, e.Test.Field) {
		fields = append(fields, e.Test.Field)
	}
	for _, arg := range e.Args {
		fields = appendFields(fields, arg)
	}
	return fields
}

// Test runs the cases that lie beside the rule through the matcher. It returns
// how many there are, and a Problem for each that fails.
func (r *Rule) Test() (cases int, failures []Problem) {
	return len(r.cases), r.runCases(nil, "the matcher", func(c int) finder {
		return func(base *Rule, i int) (map[string]any, bool) {
			event := r.cases[c].Events[i]
			return event, match.Expr(base.detection, event)
		}
	})
}

// runCases judges every case by what the finder for its index says.
func (r *Rule) runCases(l *Layout, judge string, find func(c int) finder) (failures []Problem) {
	for i, c := range r.cases {
		var alerts [][]*Rule
		err := r.usable()
		if err == nil {
			alerts, err = replay([]*Rule{r}, c.Events, l, find(i))
		}
		switch fired := len(slices.Concat(alerts...)) > 0; {
		case err != nil:
			failures = append(failures, Problem{c.path, c.Line, err.Error()})
		case c.Match && !fired:
			failures = append(failures, Problem{c.path, c.Line, "this must match, but does not in " + judge})
		case fired && !c.Match:
			failures = append(failures, Problem{c.path, c.Line, "this must not match, but does in " + judge})
		}
	}
	return failures
}
