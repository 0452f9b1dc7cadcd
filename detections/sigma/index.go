package sigma

import (
	"path"
	"slices"

	"labctl.invalid/labctl.git/detections/sigma/internal/compile"
	"labctl.invalid/labctl.git/detections/sigma/internal/engine"
	"labctl.invalid/labctl.git/detections/sigma/internal/layout"
	"labctl.invalid/labctl.git/detections/sigma/internal/match"
)

// ruleIndex holds detection rules by log source, prepared for one layout.
type ruleIndex struct {
	layout    *Layout
	selectors *engine.Program // over sources
	sources   []*indexedSource
	refusals  map[*Rule]error // why a rule is in no source
}

type indexedSource struct {
	placement
	rules      []*Rule
	conditions []*match.Condition
	program    *engine.Program
}

// placement says which documents a rule is tried on.
type placement struct{ source *layout.Source }

// translator says where a rule's events are, and what they must meet.
type translator func(r *Rule) (placement, *match.Condition, error)

// newRuleIndex prepares the detections among rules, on every core.
func newRuleIndex(rules []*Rule, translate translator, selector func(placement) *match.Condition) *ruleIndex {
	rules = slices.DeleteFunc(slices.Clone(rules), func(r *Rule) bool { return r.Kind != Detection })
	places, conditions, errs := make([]placement, len(rules)), make([]*match.Condition, len(rules)), make([]error, len(rules))
	inParallel(len(rules), func(i int) {
		if errs[i] = rules[i].usable(); errs[i] == nil {
			places[i], conditions[i], errs[i] = translate(rules[i])
		}
	})
	x, byPlace := &ruleIndex{refusals: map[*Rule]error{}}, map[placement]*indexedSource{}
	var selectors []*match.Condition
	for i, r := range rules {
		if errs[i] != nil {
			x.refusals[r] = errs[i]
			continue
		}
		s := byPlace[places[i]]
		if s == nil {
			s = &indexedSource{placement: places[i]}
			byPlace[places[i]], x.sources, selectors = s, append(x.sources, s), append(selectors, selector(places[i]))
		}
		s.rules, s.conditions = append(s.rules, r), append(s.conditions, conditions[i])
	}
	x.selectors = engine.New(selectors)
	inParallel(len(x.sources), func(i int) {
		s := x.sources[i]
		s.program, s.conditions = engine.New(s.conditions), nil
	})
	return x
}

// index prepares rules for documents as the layout's product stores them.
func (l *Layout) index(rules []*Rule) *ruleIndex {
	x := newRuleIndex(rules, func(r *Rule) (placement, *match.Condition, error) {
		source, err := l.source(r)
		if err != nil {
			return placement{}, nil, err
		}
		condition, err := compile.Local(compile.Part{Source: source, Detection: r.detection})
		if err != nil {
			err = Problem{r.Path, r.Line, "in " + l.Name() + ", " + err.Error()}
		}
		return placement{source: source}, condition, err
	}, func(p placement) *match.Condition { return compile.Selector(p.source) })
	x.layout = l
	return x
}

// indexRun is one goroutine's working memory for a ruleIndex.
type indexRun struct {
	*ruleIndex
	selecting *engine.Run
	matching  []*engine.Run // by source, made when first needed
}

func (x *ruleIndex) newRun() *indexRun {
	return &indexRun{x, x.selectors.NewRun(), make([]*engine.Run, len(x.sources))}
}

// each calls visit for each log source that doc belongs to. With the name of the
// index or data stream that holds doc, sources that are stored elsewhere are left out.
func (x *indexRun) each(stream string, doc match.Document, visit func(*indexedSource, *engine.Run)) {
	holds := func(pattern string) bool {
		matched, _ := path.Match(pattern, stream)
		return matched
	}
	for _, at := range x.selecting.Match(doc) {
		s := x.sources[at]
		if stream != "" && !slices.ContainsFunc(s.source.Index, holds) {
			continue
		}
		if x.matching[at] == nil {
			x.matching[at] = s.program.NewRun()
		}
		visit(s, x.matching[at])
	}
}
