package detect

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/telemetry/source"
)

// detector turns the rules' hits on an epoch's events into alerts. It asks the
// cluster nothing, so it cannot fail. An alert's id follows from its rule and events.
type detector struct {
	rules      *ruleSet
	correlator correlator
	actions    *actions

	byID   map[string]*Event // those that a rule matched
	hits   []hit             // since the last call of detect
	raised map[string]bool
}

// hit is a rule's match of one event.
type hit struct {
	query *compiled
	event *Event
	doc   source.Document // if a correlation needs it
}

func newDetector(rules *ruleSet) *detector {
	return &detector{rules: rules, correlator: rules.newCorrelator(), actions: newActions(), byID: map[string]*Event{}, raised: map[string]bool{}}
}

// examine runs the rules on a new event.
func (d *detector) examine(r record) {
	for _, query := range d.rules.match(r) {
		h := hit{query: query, event: r.event}
		if query.rule.Correlated {
			h.doc = r.doc
		}
		d.hits, d.byID[r.event.ID] = append(d.hits, h), r.event
	}
}

// detect returns the alerts that no call has returned yet.
func (d *detector) detect() (alerts []*Alert) {
	// Which of two reports counts as an action's first must not hang on the order in which they were read.
	slices.SortStableFunc(d.hits, func(a, b hit) int { return a.query.position - b.query.position })
	for _, h := range d.hits {
		first := d.actions.firstReport(h.query, h.event)
		if h.query.rule.Correlated {
			d.correlator.add(h.query, first, h.doc)
		}
		if !h.query.rule.Silent {
			alerts = d.raise(alerts, h.query.rule, first.ID)
		}
	}
	d.hits = nil
	for _, f := range d.correlator.fire(time.Now()) {
		if d.actions.spend(f) {
			alerts = d.raise(alerts, f.rule, f.events...)
		}
	}
	// The alerts of one pass come in the order of their events, the gravest first.
	slices.SortStableFunc(alerts, func(a, b *Alert) int {
		return cmp.Or(d.lastEvent(a).Time.Compare(d.lastEvent(b).Time), slices.Index(levels, b.Level)-slices.Index(levels, a.Level))
	})
	return alerts
}

var levels = []string{"informational", "low", "medium", "high", "critical"}

func (d *detector) lastEvent(a *Alert) *Event { return d.byID[a.EventIDs[len(a.EventIDs)-1]] }

// raise appends the rule's alert for the events, unless it has been raised.
func (d *detector) raise(alerts []*Alert, rule *storedRule, eventIDs ...string) []*Alert {
	id := digest("alert-", append([]string{rule.ID}, eventIDs...)...)
	if d.raised[id] {
		return alerts
	}
	d.raised[id] = true
	alert := &Alert{
		ID: id, Time: time.Now().UTC(), Origin: Origin{Source: "detector", Trust: Verified},
		RuleID: rule.ID, Title: rule.Title, Level: rule.Level, Description: rule.Description, Author: rule.Author, Tags: rule.Tags,
		EventIDs: eventIDs,
	}
	last := d.lastEvent(alert)
	alert.Host, alert.User, alert.Domain = last.Actor(), last.User, last.Domain
	return append(alerts, alert)
}

func digest(prefix string, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return prefix + hex.EncodeToString(sum[:10])
}
