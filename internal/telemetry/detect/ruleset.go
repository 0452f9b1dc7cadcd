package detect

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/internal/telemetry/detect/prefilter"
)

// ruleSet is a stored generation, prepared for detectors. It is never changed.
type ruleSet struct {
	digest  string
	rules   map[string]*storedRule
	queries []compiled
	filter  *prefilter.Filter // over queries

	// Correlations are evaluated from their source. These are nil if there are none.
	source  *sigma.Set
	parsed  map[string]*sigma.Rule
	layouts []*sigma.Layout
}

// compiled is one query of a rule's.
type compiled struct {
	storedQuery
	rule *storedRule
}

func (s *Store) newRuleSet(digest string, entries []entry) (*ruleSet, error) {
	set := &ruleSet{digest: digest, rules: map[string]*storedRule{}}
	var clauses []json.RawMessage
	var files []sigma.File
	for _, e := range entries {
		if e.File != nil {
			files = append(files, sigma.File{Path: e.File.Path, Data: e.File.Data})
		}
		if e.Rule != nil {
			set.rules[e.Rule.ID] = e.Rule
			for _, query := range e.Rule.Queries {
				if !slices.Contains(s.feed.layouts, query.Layout) {
					return nil, fmt.Errorf("the stored rules are for the layout %s, which is not this agent's: run labctl rules load", query.Layout)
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
	var err error
	set.layouts, err = s.loadLayouts()
	return set, err
}

// correlator feeds the cluster's hits to Sigma's correlations. Layouts are kept
// apart, so that what two agents report of one action does not count twice.
type correlator struct {
	rules    *ruleSet
	byLayout map[string]*sigma.Correlator
}

// firing is a correlation's match.
type firing struct {
	rule   *storedRule
	events []string
}

// settleTime is how late an event may be and still count in a correlation that
// has to wait for its window to close, such as one with an upper bound.
const settleTime = 5 * time.Second

func (s *ruleSet) newCorrelator() correlator {
	c := correlator{s, map[string]*sigma.Correlator{}}
	for _, layout := range s.layouts {
		c.byLayout[layout.Name()] = s.source.Correlator(layout)
	}
	return c
}

func (c correlator) add(query compiled, event *Event, source json.RawMessage) {
	d, _ := parseDocument(source) // labctl wrote it.
	c.byLayout[query.Layout].Add(c.rules.parsed[query.rule.ID], event.ID, event.Time, d)
}

func (c correlator) fire(now time.Time) []firing {
	var firings []firing
	for _, evaluator := range c.byLayout {
		for _, fired := range evaluator.Fire(now.Add(-settleTime)) {
			if rule := c.rules.rules[fired.Rule.Key()]; rule != nil && !rule.Silent {
				firings = append(firings, firing{rule, fired.Events})
			}
		}
	}
	return firings
}
