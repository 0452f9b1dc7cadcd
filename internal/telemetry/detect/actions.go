package detect

import (
	"slices"
	"time"

	"labctl.invalid/labctl.git/internal/telemetry/source"
)

const sensorLayout = "audit"

// reportSpread is how far apart the times in two reports of one action may be.
const reportSpread = 10 * time.Second

// actions finds, among the events that a rule matches, those that report one
// action: Defend's and Sysmon's of a program's start, or a host's and the
// router's of a connection. Reports pair off one to one, so an action that is
// repeated counts each time.
type actions struct {
	bySubject map[ruleSubject][]*action // in order of time
	repeated  map[string]bool           // ids of first reports that another reporter confirmed
	spent     map[ruleEvent]bool        // first reports that a correlation has fired on
}

type ruleSubject struct {
	rule    *storedRule
	subject source.Subject
}

type ruleEvent struct {
	rule *storedRule
	id   string
}

// action is one thing that happened, and its reports so far.
type action struct {
	first   *Event
	reports []report
}

type report struct {
	layout string
	event  *Event
}

// sameReporter reports whether a and b must be of different actions. Defend
// reports a lookup's request and its result apart.
func sameReporter(a, b report) bool {
	return a.layout == b.layout && a.event.Host == b.event.Host && (a.event.Kind != KindDNS || a.event.Action == b.event.Action)
}

func newActions() *actions {
	return &actions{map[ruleSubject][]*action{}, map[string]bool{}, map[ruleEvent]bool{}}
}

// firstReport returns the event by which the query's rule first learnt of the
// action that e reports. That is e itself unless another reporter was quicker.
func (a *actions) firstReport(query *compiled, e *Event) *Event {
	subject, known := e.Subject()
	// Within one layout only a vendor's agent reports twice, and only what crosses the network.
	if alone := len(query.rule.Queries) == 1 && (query.Layout.Name() == sensorLayout || subject.PID != 0); alone || !known {
		return e
	}
	key, fresh := ruleSubject{query.rule, subject}, report{query.Layout.Name(), e}
	earlier := a.bySubject[key]
	position := func(at time.Time) int {
		i, _ := slices.BinarySearchFunc(earlier, at, func(old *action, at time.Time) int { return old.first.Time.Compare(at) })
		return i
	}
	for _, old := range earlier[position(e.Time.Add(-reportSpread)):position(e.Time.Add(reportSpread))] {
		if !slices.ContainsFunc(old.reports, func(r report) bool { return sameReporter(r, fresh) }) {
			old.reports, a.repeated[old.first.ID] = append(old.reports, fresh), true
			return old.first
		}
	}
	a.bySubject[key] = slices.Insert(earlier, position(e.Time), &action{e, []report{fresh}})
	return e
}

// spend reports whether a firing is new. Sources that spell a group differently,
// as in ws01 and ws01.corp.test, each fire a correlation for the same actions.
func (a *actions) spend(f firing) bool {
	if slices.ContainsFunc(f.events, func(id string) bool { return a.repeated[id] && a.spent[ruleEvent{f.rule, id}] }) {
		return false
	}
	for _, id := range f.events {
		a.spent[ruleEvent{f.rule, id}] = true
	}
	return true
}
