package quick

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/telemetry/source"
)

// event is one of the sensor's documents, with dotted keys.
type event map[string]any

func number(n int) json.Number { return json.Number(strconv.Itoa(n)) }

// telemetry is one epoch's evidence, in memory.
type telemetry struct {
	matcher    *sigma.Matcher
	correlator *sigma.Correlator
	hosts      source.HostNames
	sensor     *source.Source
	unstored   detect.Unstored

	mu      sync.Mutex
	pending map[string][]*reported // by the user who caused them
	events  []*detect.Event
	byID    map[string]*reported // a scenario's log line has only its view
	seq     int                  // how many events have been taken in
	alerts  []*detect.Alert
	emails  []*detect.Email
}

func (w *world) watch(_ context.Context, id string) (epoch.Telemetry, error) {
	t := &telemetry{
		matcher: w.matcher, correlator: w.rules.Correlator(nil), hosts: source.NewHostNames(w.spec), sensor: source.Sensor(w.spec.Name),
		unstored: detect.Unstored{Range: w.spec.Name, Epoch: id}, pending: map[string][]*reported{}, byID: map[string]*reported{},
	}
	return t, w.change(func() { w.telemetry = t })
}

func (t *telemetry) add(user string, act int, e event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(e, func(_ string, value any) bool { return value == nil })
	t.pending[user] = append(t.pending[user], &reported{event: e, act: act})
}

// Poll takes the events in user by user, so that a seed always gives one order
// although everybody acts at once.
func (t *telemetry) Poll(context.Context) ([]*detect.Alert, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	known := len(t.alerts)
	for _, user := range slices.Sorted(maps.Keys(t.pending)) {
		for _, r := range t.pending[user] {
			t.takeIn(r)
		}
	}
	clear(t.pending)
	for _, firing := range t.correlator.Fire(time.Now()) {
		t.raise(firing.Rule, firing.Events...)
	}
	return slices.Clone(t.alerts[known:]), nil
}

func (t *telemetry) takeIn(r *reported) {
	e := r.event
	view := t.sensor.Read(source.Document(e))
	view.ID, view.Time, view.Origin = name("event-", len(t.events)), time.Now().UTC(), detect.Origin{Source: "telemetry", Trust: detect.Verified}
	t.hosts.Resolve(&view)
	t.seq++
	r.view, r.seq = &view, t.seq
	t.events, t.byID[view.ID] = append(t.events, &view), r

	for _, hit := range t.matcher.Match(t.sensor.Indices, e) {
		rule := hit.Rule
		if rule.Correlated {
			t.correlator.AddFrom(hit.Layout, rule, view.ID, view.Time, e)
		}
		if !rule.Silent {
			t.raise(rule, view.ID)
		}
	}
}

func (t *telemetry) raise(rule *sigma.Rule, events ...string) {
	last := t.byID[events[len(events)-1]].view
	t.alerts = append(t.alerts, &detect.Alert{
		ID: name("alert-", len(t.alerts)), Time: time.Now().UTC(), Origin: detect.Origin{Source: "detector", Trust: detect.Verified},
		RuleID: rule.Key(), Title: rule.Title, Level: rule.Level, Description: rule.Description, Author: rule.Author, Tags: rule.Tags,
		Host: last.Actor(), User: last.User, Domain: last.Domain, EventIDs: events,
	})
}

// name makes an id that no scenario's own evidence is likely to have.
func name(prefix string, n int) string {
	return fmt.Sprintf("%s%.10x", prefix, sha256.Sum256(fmt.Append(nil, prefix, n)))
}

func plant[T any](t *telemetry, list *[]*T, item *T, at *time.Time) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	*at, *list = time.Now().UTC(), append(*list, item)
	return nil
}

func snapshot[T any](t *telemetry, list *[]*T) []*T {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clip(*list)
}

func (t *telemetry) AddEmail(_ context.Context, e detect.Email) error {
	return plant(t, &t.emails, &e, &e.Time)
}
func (t *telemetry) AddAlert(_ context.Context, a detect.Alert) error {
	return plant(t, &t.alerts, &a, &a.Time)
}
func (t *telemetry) AddLog(_ context.Context, e detect.Event) error {
	t.mu.Lock()
	t.byID[e.ID] = &reported{view: &e}
	t.mu.Unlock()
	return plant(t, &t.events, &e, &e.Time)
}

func (t *telemetry) Events() []*detect.Event { return snapshot(t, &t.events) }
func (t *telemetry) Alerts() []*detect.Alert { return snapshot(t, &t.alerts) }
func (t *telemetry) Emails() []*detect.Email { return snapshot(t, &t.emails) }

func (t *telemetry) Interval() time.Duration                          { return 10 * time.Millisecond }
func (t *telemetry) Warnings() []string                               { return nil }
func (t *telemetry) Close(context.Context) error                      { return nil }
func (t *telemetry) AwaitProbe(context.Context, string, string) error { return nil }

// Lacks keeps the gateway from offering the tools that need a cluster.
func (t *telemetry) Lacks() []string {
	return []string{"es_search", "esql_query", "get_mappings", "list_indices"}
}

var errNoCluster = errors.New("a simulated range has no search cluster")

func (t *telemetry) Index(table detect.Table) string { return string(table) }

func (t *telemetry) Search(context.Context, json.RawMessage, ...detect.Table) (json.RawMessage, error) {
	return nil, errNoCluster
}

func (t *telemetry) Mapping(context.Context, ...detect.Table) (json.RawMessage, error) {
	return nil, errNoCluster
}

func (t *telemetry) ESQL(context.Context, string) (json.RawMessage, error) { return nil, errNoCluster }
