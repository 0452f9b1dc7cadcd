package sigma

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"labctl.invalid/labctl.git/detections/sigma/internal/compile"
	"labctl.invalid/labctl.git/detections/sigma/internal/layout"
)

// Layout knows where one product stores each log source and field.
type Layout struct{ data *layout.Layout }

// LoadLayout returns the layout audit, defend, wazuh or winlog, extended by
// the mapping files at the given paths.
func LoadLayout(name string, mappings ...string) (*Layout, error) {
	data, err := layout.Load(name, mappings...)
	if err != nil {
		return nil, err
	}
	return &Layout{data}, nil
}

// Name returns the name that the layout was loaded by.
func (l *Layout) Name() string { return l.data.Name }

// ErrNoLogSource is why a rule does not compile for a product that does not
// collect the events that the rule is about.
var ErrNoLogSource = errors.New("no such log source")

// Query is a compiled rule.
type Query struct {
	Layout string          // the name of the layout that it is for
	Index  []string        // index patterns
	Clause json.RawMessage // one Query DSL clause
	Notes  []string        // where the product has lost something that the rule asks about

	uses    []compile.Use
	partial bool // the layout lacks something that the rule can do without
}

// CompileAll is Compile for each of the rules, on every core.
func (l *Layout) CompileAll(rules []*Rule) ([]Query, []error) {
	queries, errs := make([]Query, len(rules)), make([]error, len(rules))
	inParallel(len(rules), func(i int) { queries[i], errs[i] = l.Compile(rules[i]) })
	return queries, errs
}

// Compile returns the query for a rule's events. For a correlation or a filter
// those are the events of all the rules that it lists. The error unwraps to a Problem.
func (l *Layout) Compile(r *Rule) (Query, error) {
	if err := r.broken(); err != nil {
		return Query{}, err
	}
	bases := r.family(Detection)
	if bases == nil {
		return Query{}, r.filtersNothing()
	}
	return l.compile(r, bases)
}

func (r *Rule) filtersNothing() error {
	return Problem{r.Path, r.Line, "the filter applies to no valid rule"}
}

// compile returns the query for some of the detections behind r.
func (l *Layout) compile(r *Rule, bases []*Rule) (Query, error) {
	q := Query{Layout: l.Name()}
	var parts []compile.Part
	for _, base := range bases {
		source, err := l.source(base)
		if err != nil {
			return Query{}, err
		}
		parts = append(parts, compile.Part{Source: source, Detection: base.detection})
		for _, index := range source.Index {
			if !slices.Contains(q.Index, index) {
				q.Index = append(q.Index, index)
			}
		}
	}
	if err := cmp.Or(r.usable(), l.checkCorrelated(r, bases)); err != nil {
		return Query{}, err
	}
	result, err := compile.Compile(parts...)
	if err != nil {
		line := r.parsed.LineOf(string(r.Kind))
		if at, ok := errors.AsType[*compile.Error](err); ok {
			line = r.lineOfTest(at.Line)
		}
		return Query{}, Problem{r.Path, line, "in " + l.Name() + ", " + err.Error()}
	}
	q.Clause, q.Notes, q.uses, q.partial = result.Clause, result.Notes, result.Uses, result.Partial
	return q, nil
}

// missingSource is a Problem that is also ErrNoLogSource.
type missingSource struct{ Problem }

func (m missingSource) Unwrap() []error { return []error{m.Problem, ErrNoLogSource} }

func (l *Layout) source(r *Rule) (*layout.Source, error) {
	name := l.data.Resolve(r.parsed.LogSource, r.parsed.Detection)
	if source := l.data.Sources[name]; source != nil {
		return source, nil
	}
	message := fmt.Sprintf("%s has no log source %s", l.Name(), name)
	if why := l.data.Why(name); why != "" {
		message += ": " + why
	}
	return nil, missingSource{Problem{r.Path, r.parsed.LineOf("logsource"), message}}
}

// checkCorrelated makes sure that the fields which a correlation groups by and
// measures are stored for bases, whose log sources must be in the layout.
func (l *Layout) checkCorrelated(r *Rule, bases []*Rule) error {
	for _, c := range r.family(Correlation) {
		spec := c.parsed.Correlation
		for _, other := range c.refers {
			if !slices.Contains(bases, other) {
				continue
			}
			source, _ := l.source(other)
			for _, name := range slices.Concat(spec.GroupBy, spec.Fields) {
				if _, err := source.Field(c.fieldIn(other, name)); err != nil {
					return Problem{c.Path, c.parsed.LineOf("correlation"), "in " + l.Name() + ", " + err.Error()}
				}
			}
		}
	}
	return nil
}
