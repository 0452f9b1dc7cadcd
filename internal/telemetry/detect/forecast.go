package detect

import (
	"time"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/internal/telemetry/source"
)

// Forecaster says which alerts rules would have raised in epochs that are over.
type Forecaster struct {
	*sigma.Matcher
	set    *sigma.Set
	stored map[*sigma.Rule]*storedRule
}

// NewForecaster prepares a set for a range with the given layouts.
func NewForecaster(set *sigma.Set, layouts sigma.Layouts) *Forecaster {
	f := &Forecaster{layouts.Matcher(set.Rules), set, map[*sigma.Rule]*storedRule{}}
	queries, errs := layouts.CompileAll(set.Rules)
	for i, r := range set.Rules {
		if errs[i] == nil {
			f.stored[r] = &storedRule{Queries: make([]storedQuery, len(queries[i]))}
		}
	}
	return f
}

// Forecast is the alerts of one epoch.
type Forecast struct {
	rules      *Forecaster
	correlator *sigma.Correlator
	actions    *actions
	raised     map[ruleEvent]bool
	raise      func(r *sigma.Rule, eventIDs ...string)
	latest     time.Time
}

// Epoch starts a forecast that passes each alert to raise, and each match of a Silent detection too.
func (f *Forecaster) Epoch(raise func(r *sigma.Rule, eventIDs ...string)) *Forecast {
	return &Forecast{rules: f, correlator: f.set.Correlator(nil), actions: newActions(), raised: map[ruleEvent]bool{}, raise: raise}
}

// Add takes the epoch's next event, with its document and the stream that this came from.
func (f *Forecast) Add(stream string, e *Event, doc source.Document) {
	if e.Time.After(f.latest) {
		f.latest = e.Time
	}
	for _, hit := range f.rules.Match(stream, doc) {
		rule := f.rules.stored[hit.Rule]
		first := f.actions.firstReport(&compiled{Hit: hit, rule: rule}, e)
		if hit.Rule.Correlated {
			f.correlator.AddFrom(hit.Layout, hit.Rule, first.ID, first.Time, doc)
		}
		if !f.raised[ruleEvent{rule, first.ID}] {
			f.raised[ruleEvent{rule, first.ID}] = true
			f.raise(hit.Rule, first.ID)
		}
	}
}

// End raises the alerts of correlations. As in the epoch, a window that is still open raises none if a further event could undo it.
func (f *Forecast) End() {
	for _, fired := range f.correlator.Fire(f.latest) {
		if rule := f.rules.stored[fired.Rule]; rule != nil && f.actions.spend(firing{rule, fired.Events}) {
			f.raise(fired.Rule, fired.Events...)
		}
	}
}
