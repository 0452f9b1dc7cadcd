package backtest

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/telemetry/recording"
	"labctl.invalid/labctl.git/internal/telemetry/source"
)

// Step is one of the intruder's attempts.
type Step struct {
	*recording.Act
	Epoch    string
	Events   int // that it caused, and that a rule could have seen
	CaughtBy []*sigma.Rule
}

func overRecordings(ctx context.Context, set *sigma.Set, recordings []*recording.Recording) (*Report, error) {
	report, byRange := newReport(set), map[string]*detect.Forecaster{}
	for _, r := range recordings {
		described, _ := json.Marshal(r.Range) // It was decoded from JSON.
		if byRange[string(described)] == nil {
			layouts, err := sigma.LayoutsOf(r.Range)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", r.Path, err)
			}
			byRange[string(described)] = detect.NewForecaster(set, layouts)
		}
		if err := report.addEpoch(ctx, byRange[string(described)], r); err != nil {
			return nil, err
		}
	}
	idleIn := map[*sigma.Rule]int{}
	for _, forecaster := range byRange {
		for rule, reason := range forecaster.Idle() {
			if idleIn[rule]++; idleIn[rule] == len(byRange) {
				report.byRule[rule].Reason = reason
			}
		}
	}
	return report, nil
}

// cause is what lay behind an event.
type cause struct {
	act  *recording.Act // nil if nobody acted
	sure bool
	time time.Time
}

func (r *Report) addEpoch(ctx context.Context, forecaster *detect.Forecaster, recorded *recording.Recording) error {
	if err := recorded.MeasureClocks(); err != nil {
		return err
	}
	steps, causes := map[*recording.Act]*Step{}, map[string]cause{}
	for i := range recorded.Acts {
		if act := &recorded.Acts[i]; act.Hostile {
			steps[act] = &Step{Act: act, Epoch: recorded.Epoch}
			r.Steps = append(r.Steps, steps[act])
		}
	}
	forecast := forecaster.Epoch(func(rule *sigma.Rule, eventIDs ...string) {
		var blamed cause // An alert is on the intruder if any of its events is.
		for _, id := range eventIDs {
			c := causes[id]
			if c.act != nil && (blamed.act == nil || c.act.Hostile || !blamed.act.Hostile) {
				blamed = c
			}
			if step := steps[c.act]; step != nil && !rule.Silent {
				step.CaughtBy = including(step.CaughtBy, rule)
			}
		}
		last := eventIDs[len(eventIDs)-1]
		r.count(rule, Place{Epoch: recorded.Epoch, EventID: last, Time: causes[last].time}, blamed)
	})
	err := recorded.Read(func(entry *recording.Entry) error {
		index := recorded.IndexOf(entry)
		if entry.Event == nil || index == nil || index.Stream == "" {
			return ctx.Err()
		}
		doc, err := source.Parse(entry.Document)
		if err != nil {
			return fmt.Errorf("event %s: %w", entry.Event.ID, err)
		}
		act, sure := recorded.Cause(entry)
		if causes[entry.Event.ID] = (cause{act, sure, entry.Event.Time}); steps[act] != nil {
			steps[act].Events++
		}
		r.Events++
		forecast.Add(index.Stream, entry.Event, doc)
		return ctx.Err()
	})
	forecast.End()
	r.Epochs++
	return err
}

func (r *Report) count(rule *sigma.Rule, at Place, blamed cause) {
	if blamed.act == nil {
		r.hit(rule, at)
		return
	}
	at.Step = blamed.act.Step
	result := r.hit(rule, at)
	if blamed.act.Hostile {
		result.Intruder++
	} else {
		result.Honest++
	}
	if !blamed.sure {
		result.Unsure++
	}
}
