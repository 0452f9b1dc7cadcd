package sigma

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/detections/sigma/internal/correlate"
	"labctl.invalid/labctl.git/detections/sigma/internal/match"
)

// Correlator evaluates correlations over sliding windows, from the events that
// their rules matched. It is not safe for concurrent use.
type Correlator struct {
	layout     *Layout
	order      []*Rule // each after the correlations that it lists
	evaluators map[*Rule]*correlate.Evaluator
	listedBy   map[*Rule][]*Rule
	fired      int
}

// Firing is a window in which a correlation's condition held.
type Firing struct {
	Rule   *Rule
	Time   time.Time         // of the window's last event
	Group  map[string]string // the values of group-by
	Events []string          // the ids of the window's events, in order of time
	Value  float64           // the count, sum, average or percentile
}

// Correlator returns an evaluator of the Set's valid correlations for documents
// in the given layout, or if that is nil, for events with Sigma's field names.
func (s *Set) Correlator(l *Layout) *Correlator { return newCorrelator(s.Rules, l) }

func newCorrelator(rules []*Rule, l *Layout) *Correlator {
	c := &Correlator{layout: l, evaluators: map[*Rule]*correlate.Evaluator{}, listedBy: map[*Rule][]*Rule{}}
	for _, top := range rules {
		if top.Kind != Correlation || top.usable() != nil {
			continue
		}
		for _, r := range top.family(Correlation) {
			if c.evaluators[r] != nil {
				continue
			}
			c.order, c.evaluators[r] = append(c.order, r), correlate.New(r.parsed.Correlation)
			for _, other := range r.refers {
				c.listedBy[other] = append(c.listedBy[other], r)
			}
		}
	}
	return c
}

// Add takes an event that a detection rule matched. Events may come in any
// order. One whose id came before for that rule and group is ignored, as is one
// that lacks a field which the correlation groups by or measures.
func (c *Correlator) Add(r *Rule, id string, at time.Time, event map[string]any) {
	c.AddFrom(c.layout, r, id, at, event)
}

// AddFrom is Add for a document in the layout l, so that one correlation can
// join the events of several sources.
func (c *Correlator) AddFrom(l *Layout, r *Rule, id string, at time.Time, event map[string]any) {
	c.feed(r, correlate.Hit{ID: id, Time: at, Events: []string{id}}, func(field string) (values []string) {
		if l == nil {
			values, _ = match.Lookup(event, field)
		} else if source, err := l.source(r); err == nil {
			values = source.Read(event, field)
		}
		return values
	})
}

func (c *Correlator) feed(from *Rule, hit correlate.Hit, read func(field string) []string) {
	for _, r := range c.listedBy[from] {
		spec := r.parsed.Correlation
		var values []string
		for _, name := range slices.Concat(spec.GroupBy, spec.Fields) {
			if found := read(r.fieldIn(from, name)); len(found) > 0 {
				values = append(values, strings.Join(found, ","))
			}
		}
		if len(values) < len(spec.GroupBy)+len(spec.Fields) {
			continue
		}
		hit.Group, hit.Value = values[:len(spec.GroupBy)], strings.Join(values[len(spec.GroupBy):], "\x00")
		for hit.Rule = range r.refers {
			if r.refers[hit.Rule] == from {
				c.evaluators[r].Add(hit)
			}
		}
	}
}

// Fire returns the firings that it has not returned before, leaving out those
// of Silent correlations. A condition that a further event could undo, such as
// an upper bound, is judged only on windows that have ended by now.
func (c *Correlator) Fire(now time.Time) []Firing {
	return slices.DeleteFunc(c.fire(now), func(f Firing) bool { return f.Rule.Silent })
}

func (c *Correlator) fire(now time.Time) (firings []Firing) {
	for _, r := range c.order {
		for _, f := range c.evaluators[r].Fire(now) {
			group := map[string]string{}
			for i, name := range r.parsed.Correlation.GroupBy {
				group[name] = f.Group[i]
			}
			firings = append(firings, Firing{r, f.Time, group, f.Events, f.Value})
			c.fired++
			hit := correlate.Hit{ID: fmt.Sprint("\x00firing ", c.fired), Time: f.Time, Events: f.Events}
			c.feed(r, hit, func(field string) []string { return []string{group[field]} })
		}
	}
	slices.SortStableFunc(firings, func(a, b Firing) int { return a.Time.Compare(b.Time) })
	return firings
}
