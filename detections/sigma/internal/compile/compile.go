// Package compile turns detections into Query DSL for a layout.
//
// A test uses the index where the field's type can answer it exactly, and
// otherwise a script that reads the document's source. Where the product has
// lost something that the test needs, the result carries a note or is an error.
package compile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"labctl.invalid/labctl.git/detections/sigma/internal/layout"
	"labctl.invalid/labctl.git/detections/sigma/internal/match"
	"labctl.invalid/labctl.git/detections/sigma/internal/pattern"
	"labctl.invalid/labctl.git/detections/sigma/internal/syntax"
)

// What a cluster with default settings takes in one query, less room for the
// filters that a caller adds.
const (
	maxClauses = 1000
	maxNesting = 17
)

// Part is a detection and the log source that it looks at.
type Part struct {
	Source    *layout.Source
	Detection *syntax.Expr
}

// Result is a compiled query.
type Result struct {
	Clause []byte
	Notes  []string
	Uses   []Use
	// Partial says that the layout lacks a field or value which the rule can do without.
	Partial bool
}

// Use is a Sigma field that the query needs, and the stored fields that can supply it.
type Use struct {
	Field  string
	Line   int
	Stored []layout.Stored
	Sought bool // it is used for more than exclusion
}

// Error is a reason why a test cannot be compiled.
type Error struct {
	Line int
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }

// Compile returns a query for the events that any of parts matches.
func Compile(parts ...Part) (Result, error) {
	c := &compiler{}
	whole := c.parts(parts)
	if leaves, _ := whole.size(); leaves > maxClauses {
		c = &compiler{thrifty: true}
		whole = c.parts(parts)
	}
	switch leaves, depth := whole.size(); {
	case c.err != nil:
		return Result{}, c.err
	case whole == never && c.lacking != nil:
		return Result{}, c.lacking
	case whole == never:
		return Result{}, errors.New("the rule can never match: its fields cannot hold the values that it asks for")
	case leaves > maxClauses:
		return Result{}, fmt.Errorf("the query has %d clauses, past the limit of %d", leaves, maxClauses)
	case depth > maxNesting:
		return Result{}, fmt.Errorf("the query nests %d levels deep, past the limit of %d", depth, maxNesting)
	}
	c.result.Clause = whole.appendJSON(make([]byte, 0, whole.jsonLength()))
	return c.result, nil
}

func (c *compiler) parts(parts []Part) *clause {
	var alternatives []*clause
	for _, part := range parts {
		c.source = part.Source
		if c.source.Note != "" {
			c.notef("%s: %s", c.source.Name, c.source.Note)
		}
		detection := c.detection(part.Detection)
		alternatives = append(alternatives, and(c.selector(), detection))
	}
	return or(alternatives...)
}

func (c *compiler) detection(e *syntax.Expr) *clause {
	if line, why := c.source.Excludes(e); why != "" {
		c.fail(&syntax.Test{Line: line}, errors.New("the rule can never match: "+why))
	}
	whole := c.expr(e)
	if whole == always && c.absent != nil && c.err == nil {
		c.err = c.absent // Nothing is left of the rule.
	}
	return whole
}

type compiler struct {
	source  *layout.Source
	result  Result
	err     error  // the first
	lacking *Error // the first test that asks for what is not collected
	absent  *Error // the first test that the layout has no field or value for
	negated bool
	thrifty bool // a script stands in for any test that takes many clauses
	local   bool // the leaves are for this process, not for a cluster
}

func (c *compiler) fail(t *syntax.Test, err error) *clause {
	if c.err == nil {
		c.err = &Error{t.Line, err}
	}
	return never
}

// lack notes that the layout has no field or value for a test, which the rest of the rule may do without.
func (c *compiler) lack(t *syntax.Test, err error) {
	c.absent, c.result.Partial = cmp.Or(c.absent, &Error{t.Line, err}), true
	if c.negated && !t.Null {
		c.notef("an exclusion has no effect, since %v", err)
		return
	}
	c.notef("a part of the rule finds nothing, since %v", err)
	c.lacking = cmp.Or(c.lacking, &Error{t.Line, err})
}

// missing tests a field that no event has. A slip of the pen is refused, and so
// is seeking null, which would take in the events that had a value.
func (c *compiler) missing(t *syntax.Test, field string, err error) *clause {
	if c.source.Misspelt(field) || t.Null && !c.negated || t.Exists && c.negated {
		return c.fail(t, err)
	}
	if c.lack(t, err); t.Null {
		return always
	}
	return never
}

func (c *compiler) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(c.result.Notes, note) {
		c.result.Notes = append(c.result.Notes, note)
	}
}

func (c *compiler) selector() *clause {
	return and(and(c.marks(c.source.Select)...), not(or(c.marks(c.source.Except)...)))
}

// marks returns a clause for each field of a source's Select or Except.
func (c *compiler) marks(values map[string][]string) (parts []*clause) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		t := &syntax.Test{Field: key}
		for _, value := range values[key] {
			t.Globs = append(t.Globs, pattern.Fold(pattern.Parse(value)))
		}
		parts = append(parts, c.field(c.source.Selector(key), t))
	}
	return parts
}

func (c *compiler) expr(e *syntax.Expr) *clause {
	if e.Op == syntax.Not {
		c.negated = !c.negated
		defer func() { c.negated = !c.negated }()
	}
	args := make([]*clause, len(e.Args))
	for i, arg := range e.Args {
		args[i] = c.expr(arg)
	}
	switch e.Op {
	case syntax.And:
		return and(args...)
	case syntax.Or:
		return or(args...)
	case syntax.Not:
		return not(args[0])
	}
	if e.Test.Field == "" {
		return c.keywords(e.Test)
	}
	f, err := c.source.Field(e.Test.Field)
	if err != nil {
		return c.missing(e.Test, e.Test.Field, err)
	}
	if why := c.uncollected(e.Test); why != "" {
		if !c.negated {
			c.notef("%s", why)
			c.lacking = cmp.Or(c.lacking, &Error{e.Test.Line, errors.New("the rule can never match: " + why)})
		}
		return never
	}
	return c.field(f, e.Test)
}

// uncollected says why no collected event can pass the test, if so.
func (c *compiler) uncollected(t *syntax.Test) string {
	values, why := c.source.Limit(t.Field)
	if values == nil || t.Null || t.Exists || len(t.Refs) > 0 {
		return ""
	}
	if slices.ContainsFunc(values, func(value string) bool { return match.Value(t, value) }) {
		return ""
	}
	return fmt.Sprintf("no event has the %s that is asked for, since %s", t.Field, why)
}

// keywords searches every stored field that holds a part of the event.
func (c *compiler) keywords(t *syntax.Test) *clause {
	from := c.readings(layout.Field{To: c.source.Keywords})
	for _, f := range c.source.Known() {
		if f.Values == nil && f.Form != layout.FormRegistry {
			from = append(from, c.readings(f)...)
		}
	}
	return c.script(always, mergeReadings(from), t)
}

// field splits a test into its questions of presence and of value.
func (c *compiler) field(f layout.Field, t *syntax.Test) *clause {
	places := append([]layout.Field{f}, f.Else...)
	c.use(places, t)
	ways, earlier := []*clause{never}, never
	for _, place := range places {
		if place.Note != "" {
			c.notef("%s: %s", t.Field, place.Note)
		}
		ways = append(ways, and(not(earlier), c.value(place, t)))
		earlier = or(earlier, c.indexed(place))
	}
	if missing := c.asksForDropped(f, t) || t.Null; missing || t.Exists {
		present := never
		for _, place := range places {
			present = or(present, c.present(place))
		}
		if missing {
			present = not(present)
		}
		ways = append(ways, present)
	}
	return or(ways...)
}

func (c *compiler) use(places []layout.Field, t *syntax.Test) {
	use := Use{Field: t.Field, Line: t.Line, Sought: !c.negated && !t.Null}
	if i := slices.IndexFunc(c.result.Uses, func(u Use) bool { return u.Field == t.Field }); i >= 0 {
		c.result.Uses[i].Sought = c.result.Uses[i].Sought || use.Sought
		return
	}
	for _, place := range places {
		for _, name := range place.To {
			use.Stored = append(use.Stored, c.source.Stored(name))
		}
	}
	c.result.Uses = append(c.result.Uses, use)
}

// indexed matches the documents whose index entry has any of f's stored fields.
func (c *compiler) indexed(f layout.Field) *clause {
	var parts []*clause
	for _, name := range f.To {
		parts = append(parts, c.exists(name))
	}
	return or(parts...)
}

// present also finds the values that are too long for the index.
func (c *compiler) present(f layout.Field) *clause {
	indexed := c.indexed(f)
	if !slices.ContainsFunc(f.To, func(name string) bool { return c.source.Stored(name).Overflow }) {
		return indexed
	}
	return or(indexed, c.script(not(indexed), c.readings(f), &syntax.Test{Cased: true, Globs: []pattern.Glob{pattern.Star}}))
}

// holdsEmpty reports whether the empty text can be stored in a field, as it cannot in a number or a digest.
func holdsEmpty(f layout.Field, stored layout.Stored) bool {
	return f.Values == nil && f.Form != layout.FormHashes && stored.Takes("")
}

// asksForDropped reports whether t names a value that the product leaves out
// of its documents, for which a missing field is the only evidence.
func (c *compiler) asksForDropped(f layout.Field, t *syntax.Test) (asks bool) {
	stored := c.source.Stored(f.To[0])
	if !holdsEmpty(f, stored) && !slices.Contains(stored.Drops, "") {
		stored.Drops = append(slices.Clip(stored.Drops), "")
	}
	for _, dropped := range stored.Drops {
		value := dropped
		if !t.Cased {
			value = pattern.Fold(value)
		}
		for _, g := range t.Globs {
			if g == pattern.Glob(value) {
				c.notef("%s: the value %q is not stored, so a missing field counts as it", t.Field, dropped)
				asks = true
			} else if g != pattern.Star && g.Match(value) {
				c.notef("%s: the value %q is not stored, so %s cannot find it", t.Field, dropped, g)
			}
		}
		for _, re := range t.Regexps {
			if re.MatchString(dropped) && dropped == "" {
				c.notef("%s: the value %q is not stored, so %.80s cannot find it", t.Field, dropped, re)
			}
		}
	}
	return asks
}
