package sigma

import (
	"path"
	"slices"
	"sync/atomic"

	"labctl.invalid/labctl.git/detections/sigma/internal/compile"
	"labctl.invalid/labctl.git/detections/sigma/internal/engine"
	"labctl.invalid/labctl.git/detections/sigma/internal/layout"
	"labctl.invalid/labctl.git/detections/sigma/internal/match"
	"labctl.invalid/labctl.git/detections/sigma/internal/syntax"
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
	position   int         // in the index's sources
	fed        atomic.Bool // a Matcher has met one of its documents
}

// placement says which documents a rule is tried on.
type placement struct {
	source *layout.Source // nil if no layout has the rule's log source
	name   string         // of the rule's log source, where source does not say it all
}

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
			s = &indexedSource{placement: places[i], position: len(x.sources)}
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
func (l *Layout) index(rules []*Rule, translate translator) *ruleIndex {
	x := newRuleIndex(rules, translate, func(p placement) *match.Condition {
		if p.source == nil {
			return &match.Condition{Op: syntax.And}
		}
		return compile.Selector(p.source)
	})
	x.layout = l
	return x
}

func (l *Layout) translate(r *Rule) (placement, *match.Condition, error) {
	source, err := l.source(r)
	if err != nil {
		return placement{}, nil, err
	}
	condition, err := compile.Local(compile.Part{Source: source, Detection: r.detection})
	if err != nil {
		err = Problem{r.Path, r.Line, "in " + l.Name() + ", " + err.Error()}
	}
	return placement{source: source}, condition, err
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
		if stream != "" && s.source != nil && !slices.ContainsFunc(s.source.Index, holds) {
			continue
		}
		if x.matching[at] == nil {
			x.matching[at] = s.program.NewRun()
		}
		visit(s, x.matching[at])
	}
}
