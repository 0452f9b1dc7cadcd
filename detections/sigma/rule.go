package sigma

import (
	"cmp"
	"fmt"
	"slices"

	"labctl.invalid/labctl.git/detections/sigma/internal/match"
	"labctl.invalid/labctl.git/detections/sigma/internal/syntax"
)

// Kind tells the three sorts of Sigma document apart.
type Kind string

// The kinds of rule.
const (
	Detection   Kind = "detection"   // matches single events
	Correlation Kind = "correlation" // relates the events that other rules match
	Filter      Kind = "filter"      // narrows other rules, and is already part of them
)

// Rule is one Sigma document. Show Author wherever the rule or its alerts appear.
type Rule struct {
	Path string
	Line int
	Kind Kind

	LogSource string // its product, category and service, as in windows/process_creation

	ID, Name, Title, Description, Author, License, Level string
	References, Tags                                     []string

	Correlated bool // a correlation needs its events
	Silent     bool // it only feeds correlations, and raises no alert of its own

	parsed    *syntax.Rule
	detection *syntax.Expr // with its filters
	refers    []*Rule      // what a correlation or filter lists, in order
	cases     []testCase
}

func newRule(path string, p *syntax.Rule) *Rule {
	return &Rule{
		Path: path, Line: p.Line, Kind: Kind(p.Kind), LogSource: p.LogSource.String(),
		ID: p.ID, Name: p.Name, Title: p.Title, Description: p.Description,
		Author: p.Author, License: p.License, Level: p.Level,
		References: p.References, Tags: p.Tags,
		parsed: p, detection: p.Detection,
	}
}

// Key identifies the rule in its Set: its id, or else its name, or else its place.
func (r *Rule) Key() string {
	if key := cmp.Or(r.ID, r.Name); key != "" {
		return key
	}
	return r.place()
}

func (r *Rule) place() string { return fmt.Sprintf("%s:%d", r.Path, r.Line) }

// lineOfTest returns line if the rule's own tests are all that it has. Those of
// a filter or of a correlation's rules may lie in another file.
func (r *Rule) lineOfTest(line int) int {
	if r.Kind == Detection && r.detection == r.parsed.Detection && line > 0 {
		return line
	}
	return r.parsed.LineOf(string(r.Kind))
}

// Problem is one fault in a file.
type Problem struct {
	Path    string
	Line    int
	Message string
}

func (p Problem) Error() string { return fmt.Sprintf("%s:%d: %s", p.Path, p.Line, p.Message) }

// Problems returns what is wrong with the rule, in the order of its lines. A
// rule whose meaning is clear in spite of them still matches and compiles.
func (r *Rule) Problems() []Problem { return r.placed(r.parsed.Problems) }

// Warnings is Problems for what is untidy or doubtful, such as a tag in capitals. The rule is valid all the same.
func (r *Rule) Warnings() []Problem { return r.placed(r.parsed.Warnings) }

func (r *Rule) placed(found []syntax.Problem) (problems []Problem) {
	for _, p := range found {
		problems = append(problems, Problem{r.Path, p.Line, p.Message})
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return a.Line - b.Line })
	return problems
}

// broken returns the first problem that leaves the rule without a meaning.
func (r *Rule) broken() error {
	for _, p := range r.parsed.Problems {
		if p.Fatal {
			return Problem{r.Path, p.Line, p.Message}
		}
	}
	return nil
}

// usable returns why the rule can neither match nor compile, if so.
func (r *Rule) usable() error {
	if err := r.broken(); err != nil {
		return err
	}
	for _, base := range r.family(Detection) {
		if name, line := base.detection.Unresolved(); name != "" {
			return Problem{base.Path, line, fmt.Sprintf("placeholder %%%s%% has no values; give them in a placeholders.yml", name)}
		}
	}
	return nil
}

// family returns the rules of one kind among r and all that it depends on,
// each after those that it lists.
func (r *Rule) family(kind Kind) (all []*Rule) {
	seen := map[*Rule]bool{}
	var visit func(*Rule)
	visit = func(r *Rule) {
		seen[r] = true
		for _, other := range r.refers {
			if !seen[other] {
				visit(other)
			}
		}
		if r.Kind == kind {
			all = append(all, r)
		}
	}
	visit(r)
	return all
}

// Match reports whether a detection rule matches an event, which is a JSON
// object with Sigma's field names. The event's log source is not checked.
func (r *Rule) Match(event map[string]any) (bool, error) {
	if err := r.usable(); err != nil {
		return false, err
	}
	if r.Kind != Detection {
		return false, Problem{r.Path, r.Line, fmt.Sprintf("a %s does not match single events", r.Kind)}
	}
	return match.Expr(r.detection, event), nil
}
