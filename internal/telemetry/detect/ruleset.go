package detect

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/internal/telemetry/detect/prefilter"
	"labctl.invalid/labctl.git/internal/telemetry/source"
)

// ruleSet is a stored generation, prepared for detectors. It is never changed.
type ruleSet struct {
	digest  string
	rules   map[string]*storedRule
	queries []compiled
	filter  *prefilter.Filter // over queries
	layouts sigma.Layouts

	// Correlations are evaluated from their source. These are nil if there are none.
	source *sigma.Set
	parsed map[string]*sigma.Rule
}

// compiled is one query of a rule's.
type compiled struct {
	storedQuery
	rule *storedRule
}

func (s *Store) newRuleSet(digest string, entries []entry) (*ruleSet, error) {
	layouts, err := sigma.LayoutsOf(s.rng)
	if err != nil {
		return nil, err
	}
	set := &ruleSet{digest: digest, rules: map[string]*storedRule{}, layouts: layouts}
	var clauses []json.RawMessage
	var files []sigma.File
	for _, e := range entries {
		if e.File != nil {
			files = append(files, sigma.File{Path: e.File.Path, Data: e.File.Data})
		}
		if e.Rule != nil {
			set.rules[e.Rule.ID] = e.Rule
			for _, query := range e.Rule.Queries {
				if set.layout(query.Layout) == nil {
					return nil, fmt.Errorf("the stored rules are for the layout %s, which is not this range's: run labctl rules load", query.Layout)
				}
				set.queries, clauses = append(set.queries, compiled{query, e.Rule}), append(clauses, query.Query)
			}
		}
	}
	set.filter = prefilter.New(clauses)
	if !slices.ContainsFunc(set.queries, func(q compiled) bool { return q.rule.Correlated }) {
		return set, nil
	}
	set.source, set.parsed = sigma.Parse(files...), map[string]*sigma.Rule{}
	for _, rule := range set.source.Rules {
		set.parsed[rule.Key()] = rule
	}
	if slices.ContainsFunc(set.queries, func(q compiled) bool { return q.rule.Correlated && set.parsed[q.rule.ID] == nil }) {
		return nil, errIncomplete
	}
	return set, nil
}

// layout returns the range's layout of that name, or nil.
func (s *ruleSet) layout(name string) *sigma.Layout {
	if i := slices.IndexFunc(s.layouts, func(l *sigma.Layout) bool { return l.Name() == name }); i >= 0 {
		return s.layouts[i]
	}
	return nil
}

// correlator feeds the cluster's hits, from every source, to Sigma's correlations.
type correlator struct {
	rules     *ruleSet
	evaluator *sigma.Correlator // nil if there are no correlations
}

// firing is a correlation's match.
type firing struct {
	rule   *storedRule
	events []string
}

// allowedLateness is how late an event may be and still count in a correlation that
// has to wait for its window to close, such as one with an upper bound.
const allowedLateness = 5 * time.Second

func (s *ruleSet) newCorrelator() correlator {
	if s.source == nil {
		return correlator{}
	}
	return correlator{s, s.source.Correlator(nil)}
}

func (c correlator) add(query compiled, event *Event, stored json.RawMessage) {
	d, _ := source.Parse(stored) // labctl wrote it.
	c.evaluator.AddFrom(c.rules.layout(query.Layout), c.rules.parsed[query.rule.ID], event.ID, event.Time, d)
}

func (c correlator) fire(now time.Time) (firings []firing) {
	if c.evaluator == nil {
		return nil
	}
	for _, fired := range c.evaluator.Fire(now.Add(-allowedLateness)) {
		if rule := c.rules.rules[fired.Rule.Key()]; rule != nil && !rule.Silent {
			firings = append(firings, firing{rule, fired.Events})
		}
	}
	return firings
}
