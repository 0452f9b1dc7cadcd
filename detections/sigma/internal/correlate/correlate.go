// Package correlate evaluates one Sigma correlation over sliding windows.
//
// A condition that more events cannot undo (a lower bound on a count or a sum,
// or rules that must all match) fires at the event that meets it. Any other is
// judged on each longest run of events that fits the timespan, once no event
// can join that run. Either way an event takes part in one firing at most.
package correlate

import (
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"labctl.invalid/labctl.git/detections/sigma/internal/syntax"
)

// Hit is an event that some of a correlation's rules matched.
type Hit struct {
	ID     string
	Time   time.Time
	Rule   int      // its place among the correlation's rules
	Group  []string // the values of group-by
	Value  string   // what the value types measure
	Events []string // the events behind it: itself, or those of another correlation's firing

	spent bool
}

// Firing is a window in which the condition held.
type Firing struct {
	Time   time.Time // of its last event
	Group  []string
	Events []string
	Value  float64
}

// Evaluator collects the hits of one correlation.
type Evaluator struct {
	spec   *syntax.Correlation
	eager  bool
	groups map[string][]*Hit // in order of time
	open   map[string]bool   // groups that may yet fire with no further hit
	seen   map[hitKey]bool
}

type hitKey struct {
	id, group string
	rule      int
}

// New returns an Evaluator that has seen nothing.
func New(spec *syntax.Correlation) *Evaluator {
	e := &Evaluator{spec: spec, groups: map[string][]*Hit{}, open: map[string]bool{}, seen: map[hitKey]bool{}}
	e.eager = spec.Type != syntax.ValueAvg && spec.Type != syntax.ValuePercentile &&
		!slices.ContainsFunc(spec.Bounds, func(b syntax.Bound) bool { return b.Compare != "gt" && b.Compare != "gte" })
	return e
}

// Add takes hits in any order, and ignores one that it has had.
func (e *Evaluator) Add(hit Hit) {
	key := strings.ToLower(strings.Join(hit.Group, "\x00"))
	if e.seen[hitKey{hit.ID, key, hit.Rule}] || !measurable(e.spec, hit.Value) {
		return
	}
	e.seen[hitKey{hit.ID, key, hit.Rule}] = true
	e.groups[key], e.open[key] = append(e.groups[key], &hit), true
}

// Fire returns the firings that it has not returned before. The caller
// promises that every event up to now has been added.
func (e *Evaluator) Fire(now time.Time) []Firing {
	var firings []Firing
	for _, key := range slices.Sorted(maps.Keys(e.open)) {
		hits := e.groups[key]
		sort.SliceStable(hits, func(i, j int) bool {
			return hits[i].Time.Before(hits[j].Time) || hits[i].Time.Equal(hits[j].Time) && hits[i].Rule < hits[j].Rule
		})
		if e.eager {
			firings = append(firings, e.fireEagerly(hits)...)
			e.groups[key] = slices.DeleteFunc(hits, func(h *Hit) bool { return h.spent })
		} else {
			firings = append(firings, e.fireClosed(hits, now)...)
		}
		if e.eager || !hits[len(hits)-1].Time.Add(e.spec.Timespan).After(now) {
			delete(e.open, key)
		}
	}
	return firings
}

func (e *Evaluator) fireEagerly(hits []*Hit) (firings []Firing) {
	w := newWindow(e.spec)
	for _, hit := range hits {
		for len(w.hits) > 0 && hit.Time.Sub(w.hits[0].Time) > e.spec.Timespan {
			w.pop()
		}
		w.push(hit)
		if value, ok := w.judge(); ok {
			firings, w = append(firings, spend(w.hits, value)), newWindow(e.spec)
		}
	}
	return firings
}

func (e *Evaluator) fireClosed(hits []*Hit, now time.Time) (firings []Firing) {
	w, next, lastSpent := newWindow(e.spec), 0, -1
	for i, first := range hits {
		end := first.Time.Add(e.spec.Timespan)
		if end.After(now) {
			break
		}
		grew := false
		for ; next < len(hits) && !hits[next].Time.After(end); next++ {
			if w.push(hits[next]); hits[next].spent {
				lastSpent = next
			}
			grew = true
		}
		if grew && lastSpent < i {
			if value, ok := w.judge(); ok {
				firings, lastSpent = append(firings, spend(w.hits, value)), next-1
			}
		}
		w.pop()
	}
	return firings
}

func spend(hits []*Hit, value float64) Firing {
	last := hits[len(hits)-1]
	firing := Firing{Time: last.Time, Group: last.Group, Value: value}
	listed := map[string]bool{}
	for _, hit := range hits {
		hit.spent = true
		for _, id := range hit.Events {
			if !listed[id] {
				listed[id], firing.Events = true, append(firing.Events, id)
			}
		}
	}
	return firing
}
