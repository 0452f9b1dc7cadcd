package sigma

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"labctl.invalid/labctl.git/detections/sigma/internal/match"
)

// endOfTime closes every window.
var endOfTime = time.Date(20000, 1, 1, 0, 0, 0, 0, time.UTC)

// Replay runs the Set over a finished series of events with Sigma's field names,
// and returns the rules that alert at each. A correlation alerts at the last
// event of its window, and needs events with an @timestamp.
func (s *Set) Replay(events []map[string]any) ([][]*Rule, error) {
	for _, r := range s.Rules {
		if err := r.usable(); err != nil {
			return nil, err
		}
	}
	alerting := slices.DeleteFunc(slices.Clone(s.Rules), func(r *Rule) bool { return r.Silent || r.Kind == Filter })
	if len(alerting) == 0 {
		return nil, errors.New("there is no detection rule or correlation to match")
	}
	return replay(alerting, events, nil, func(r *Rule, i int) (map[string]any, bool) {
		return events[i], match.Expr(r.detection, events[i])
	})
}

// finder reports whether a detection rule matches the event at an index, and
// returns that event as the layout in use has it.
type finder func(r *Rule, event int) (map[string]any, bool)

// replay returns which of the usable rules alert at each event.
func replay(rules []*Rule, events []map[string]any, l *Layout, find finder) ([][]*Rule, error) {
	alerts, c, done := make([][]*Rule, len(events)), newCorrelator(rules, l), map[*Rule]bool{}
	for _, top := range rules {
		for _, r := range top.family(Detection) {
			alerting := slices.Contains(rules, r)
			for i := 0; i < len(events) && !done[r]; i++ {
				found, ok := find(r, i)
				if ok && alerting {
					alerts[i] = append(alerts[i], r)
				}
				if !ok || c.listedBy[r] == nil {
					continue
				}
				at, timed := match.Time(match.Map(events[i]))
				if !timed {
					return nil, fmt.Errorf("event %d needs an @timestamp such as 2026-01-05T10:00:00Z, as a correlation uses it", i+1)
				}
				c.Add(r, strconv.Itoa(i), at, found)
			}
			done[r] = true
		}
	}
	for _, f := range c.fire(endOfTime) {
		if last, _ := strconv.Atoi(f.Events[len(f.Events)-1]); slices.Contains(rules, f.Rule) {
			alerts[last] = append(alerts[last], f.Rule)
		}
	}
	return alerts, nil
}
