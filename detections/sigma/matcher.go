package sigma

import (
	"maps"
	"slices"
	"sync"

	"labctl.invalid/labctl.git/detections/sigma/internal/engine"
	"labctl.invalid/labctl.git/detections/sigma/internal/match"
)

// Matcher finds, with no cluster, the documents that rules' queries would find.
// Unlike a cluster it also sees values that are too long to be indexed. It is
// safe for concurrent use.
type Matcher struct {
	rules    []*Rule
	refusals map[*Rule]error
	indexes  []*ruleIndex
	runs     sync.Pool
}

// Hit is a detection rule that matches a document, and the layout that the document is in.
type Hit struct {
	Rule   *Rule
	Layout *Layout
}

// Matcher prepares the detections among rules, Silent ones too, each with its
// filters. A rule runs in the layouts for which Compile returns a query.
// Give the hits of Correlated rules to a Correlator.
func (ls Layouts) Matcher(rules []*Rule) *Matcher {
	queries, errs := ls.CompileAll(rules)
	refusals := map[*Rule]error{}
	for i, err := range errs {
		if err != nil && rules[i].Kind != Filter {
			refusals[rules[i]] = err
		}
	}
	indexes := make([]*ruleIndex, len(ls))
	for i, l := range ls {
		var here []*Rule
		for j, r := range rules {
			if slices.ContainsFunc(queries[j], func(q Query) bool { return q.Layout == l.Name() }) {
				here = append(here, r)
			}
		}
		indexes[i] = l.index(here, l.translate)
	}
	return &Matcher{rules, refusals, indexes, sync.Pool{New: func() any {
		runs := make([]*indexRun, len(indexes))
		for i, x := range indexes {
			runs[i] = x.newRun()
		}
		return &runs
	}}}
}

// Match returns the hits on a document that its product wrote to the named
// index or data stream, which is one of a Query's Index patterns if the rule applies.
func (m *Matcher) Match(index string, doc map[string]any) (hits []Hit) {
	runs := m.runs.Get().(*[]*indexRun)
	defer m.runs.Put(runs)
	for _, x := range *runs {
		x.each(index, match.Map(doc), func(s *indexedSource, run *engine.Run) {
			s.fed.Store(true)
			for _, at := range run.Match(match.Map(doc)) {
				hits = append(hits, Hit{s.rules[at], x.layout})
			}
		})
	}
	return hits
}

// Idle returns why each rule that can have had no hit so far cannot: it does not
// compile, or no document has been of its log source.
func (m *Matcher) Idle() map[*Rule]error {
	fed := map[*Rule]bool{}
	for _, x := range m.indexes {
		for _, s := range x.sources {
			for _, r := range s.rules {
				fed[r] = fed[r] || s.fed.Load()
			}
		}
	}
	reasons := idleRules(m.rules, func(r *Rule) error {
		if fed[r] {
			return nil
		}
		return r.unfed()
	})
	maps.Copy(reasons, m.refusals)
	return reasons
}
