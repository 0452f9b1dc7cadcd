// Package syntax reads Sigma 2.1 documents into rules whose detections are
// trees of field tests, and reports each fault with its line.
package syntax

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"labctl.invalid/labctl.git/detections/sigma/internal/pattern"
)

// Rule is one YAML document. At most one of Detection, Correlation and Filter is set.
type Rule struct {
	Line int
	Kind Kind

	ID, Name, Title, Description, Author, License, Level string
	References, Tags                                     []string

	LogSource   LogSource
	Detection   *Expr
	Correlation *Correlation
	Filter      *Filter

	Problems []Problem
	Warnings []Problem      // what is untidy or doubtful, and leaves the rule valid
	lines    map[string]int // of the top-level keys
}

// Kind tells the sorts of document apart.
type Kind string

// The kinds of document.
const (
	KindDetection   Kind = "detection"
	KindCorrelation Kind = "correlation"
	KindFilter      Kind = "filter"
	KindPipeline    Kind = "pipeline" // pySigma's, which lie among rules and are not Sigma
)

// Problem is one fault in a rule.
type Problem struct {
	Line    int
	Message string
	Fatal   bool // the rule has no certain meaning, so it can neither match nor compile
}

// Failf records a fatal problem.
func (r *Rule) Failf(line int, format string, args ...any) {
	r.Problems = append(r.Problems, Problem{line, fmt.Sprintf(format, args...), true})
}

// Flawf records a problem that leaves the rule's meaning clear.
func (r *Rule) Flawf(line int, format string, args ...any) {
	r.Problems = append(r.Problems, Problem{line, fmt.Sprintf(format, args...), false})
}

// Warnf records a warning.
func (r *Rule) Warnf(line int, format string, args ...any) {
	r.Warnings = append(r.Warnings, Problem{line, fmt.Sprintf(format, args...), false})
}

// LineOf returns the line of a top-level key.
func (r *Rule) LineOf(key string) int { return max(r.lines[key], r.Line) }

// LogSource names the events that a rule is about.
type LogSource struct{ Product, Category, Service string }

// String joins the parts that are given, as in windows/process_creation.
func (s LogSource) String() string {
	parts := strings.FieldsFunc(s.Product+"/"+s.Category+"/"+s.Service, func(r rune) bool { return r == '/' })
	return strings.Join(parts, "/")
}

// Covers reports whether other agrees with every part that s gives.
func (s LogSource) Covers(other LogSource) bool {
	agree := func(a, b string) bool { return a == "" || a == b }
	return agree(s.Product, other.Product) && agree(s.Category, other.Category) && agree(s.Service, other.Service)
}

// Expr is a detection or a part of one. Parts may be shared, and never change.
type Expr struct {
	Op   Op
	Args []*Expr
	Test *Test // when Op is Leaf
}

// Op joins an Expr's arguments.
type Op int

// The operators.
const (
	Leaf Op = iota
	And
	Or
	Not
)

// Join returns args under op, or the only one of them.
func Join(op Op, args ...*Expr) *Expr {
	if len(args) == 1 && op != Not {
		return args[0]
	}
	return &Expr{Op: op, Args: args}
}

// Test holds when a value of Field meets any one of the alternatives.
type Test struct {
	Field string // empty for keywords, which look in every field
	Line  int
	Cased bool // otherwise Globs are folded, and Refs compare folded text

	Globs   []pattern.Glob
	Regexps []*regexp.Regexp
	Nets    []netip.Prefix
	Null    bool // the field has no value
	Exists  bool // the field is present
	blank   bool // Null was not spelt out

	Numbers  []float64
	Compare  Comparison // how the value must stand to one of Numbers
	TimePart string     // the part of a time that is compared, such as hour

	Placeholder string // one that has no values, which leaves the test unusable

	Refs     []string // other fields
	Position string   // of their value in this one: contains, startswith, endswith, or the whole if empty
}

// Comparison is one of lt, lte, gt, gte, eq and neq.
type Comparison string

// Holds reports whether a stands to b as c says.
func (c Comparison) Holds(a, b float64) bool {
	switch c {
	case "lt":
		return a < b
	case "lte":
		return a <= b
	case "gt":
		return a > b
	case "gte":
		return a >= b
	case "neq":
		return a != b
	}
	return a == b
}

// Reference names another rule by its id or name.
type Reference struct {
	To   string
	Line int
}

// Filter is a condition that other rules must meet as well.
type Filter struct {
	Rules     []Reference
	Any       bool // it is for every rule of its log source
	Condition *Expr
}

// Correlation relates the events that other rules match.
type Correlation struct {
	Type     string
	Rules    []Reference
	GroupBy  []string
	Aliases  map[string]map[string]string // alias, then the rule's id or name, then its field
	Timespan time.Duration
	Generate bool

	Bounds     []Bound
	Fields     []string // what the value types measure
	Percentile *float64
}

// The types of correlation.
const (
	EventCount      = "event_count"
	ValueCount      = "value_count"
	Temporal        = "temporal"
	TemporalOrdered = "temporal_ordered"
	ValueSum        = "value_sum"
	ValueAvg        = "value_avg"
	ValuePercentile = "value_percentile"
)

// Bound is one part of a correlation's condition.
type Bound struct {
	Compare Comparison
	Limit   float64
}

// Unresolved returns the first placeholder that e uses and has no values for.
func (e *Expr) Unresolved() (name string, line int) {
	if e.Test != nil {
		return e.Test.Placeholder, e.Test.Line
	}
	for _, arg := range e.Args {
		if name, line = arg.Unresolved(); name != "" {
			break
		}
	}
	return name, line
}
