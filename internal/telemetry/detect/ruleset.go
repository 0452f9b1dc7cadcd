package detect

import (
	"fmt"
	"slices"
	"time"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/internal/telemetry/source"
)

// ruleSet is a stored generation, prepared for detectors. It is never changed.
type ruleSet struct {
	digest  string
	rules   map[string]*storedRule
	source  *sigma.Set
	matcher *sigma.Matcher
	queries map[sigma.Hit]*compiled
}

// compiled is a rule in one of the layouts that run it.
type compiled struct {
	sigma.Hit
	rule     *storedRule
	position int // by rule, and then by layout
}

func (s *Store) newRuleSet(digest string, entries []entry) (*ruleSet, error) {
	if len(entries) >= manyRules {
		defer collectGarbageSooner()()
	}
	layouts, err := sigma.LayoutsOf(s.rng)
	if err != nil {
		return nil, err
	}
	var files []sigma.File
	unpaired := map[[2]string]*storedRule{} // by place and id: a user's file may have a shipped one's path
	for _, e := range entries {
		if e.File != nil {
			files = append(files, sigma.File{Path: e.File.Path, Data: e.File.Data})
		} else if e.Rule != nil {
			unpaired[[2]string{e.Place, e.Rule.ID}] = e.Rule
		}
	}
	set := &ruleSet{digest: digest, rules: map[string]*storedRule{}, source: sigma.Parse(files...), queries: map[sigma.Hit]*compiled{}}
	var active []*sigma.Rule
	for _, parsed := range set.source.Rules {
		key := [2]string{placeOf(parsed), parsed.Key()}
		rule := unpaired[key]
		if rule == nil {
			continue
		}
		delete(unpaired, key)
		set.rules[rule.ID], active = rule, append(active, parsed)
		for i, query := range rule.Queries {
			at := slices.IndexFunc(layouts, func(l *sigma.Layout) bool { return l.Name() == query.Layout })
			if at < 0 {
				return nil, fmt.Errorf("the stored rules are for the layout %s, which is not this range's: run labctl rules load", query.Layout)
			}
			hit := sigma.Hit{Rule: parsed, Layout: layouts[at]}
			set.queries[hit] = &compiled{hit, rule, len(set.queries)}
			rule.Queries[i].Query = nil // The matcher works from the source.
		}
	}
	if len(unpaired) > 0 {
		return nil, errIncomplete
	}
	set.matcher = layouts.Matcher(active)
	return set, nil
}

func placeOf(r *sigma.Rule) string { return fmt.Sprintf("%s:%d", r.Path, r.Line) }

// match returns the rules that match an event.
func (s *ruleSet) match(r record) (matched []*compiled) {
	for _, hit := range s.matcher.Match(streamName(r.index), r.doc) {
		if query := s.queries[hit]; query != nil {
			matched = append(matched, query)
		}
	}
	return matched
}

// correlator feeds the hits from every source to Sigma's correlations.
type correlator struct {
	rules     *ruleSet
	evaluator *sigma.Correlator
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
	return correlator{s, s.source.Correlator(nil)}
}

func (c correlator) add(query *compiled, event *Event, doc source.Document) {
	c.evaluator.AddFrom(query.Layout, query.Rule, event.ID, event.Time, doc)
}

func (c correlator) fire(now time.Time) (firings []firing) {
	for _, fired := range c.evaluator.Fire(now.Add(-allowedLateness)) {
		if rule := c.rules.rules[fired.Rule.Key()]; rule != nil && !rule.Silent {
			firings = append(firings, firing{rule, fired.Events})
		}
	}
	return firings
}
