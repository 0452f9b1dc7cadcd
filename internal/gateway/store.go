package gateway

import (
	"slices"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/telemetry/recording"
)

// document is a stored alert, email or event: what provenance is taken from.
type document struct {
	id       string
	kind     detect.Table
	trust    string
	entities []string // the hosts, users and domains in its fields, never in its text
	body     any
}

// entry is a document's row in one table.
type entry struct {
	table    *table
	row      row
	document *document // nil in a table that only links others
}

// store holds an epoch's documents and keeps the SQL view in step with them.
type store struct {
	epoch  string
	opened time.Time
	source Search
	view   *view

	syncing                sync.Mutex // guards the next five
	events, alerts, emails int        // how many have been taken in
	arrivals               []recording.Arrival
	closed                 bool

	mu      sync.RWMutex
	entries map[*table][]entry
	byID    map[*table]map[string]entry
}

func newStore(config Config, view *view) *store {
	s := &store{epoch: config.Epoch, opened: time.Now().UTC(), source: config.Search, view: view, entries: map[*table][]entry{}, byID: map[*table]map[string]entry{}}
	if past := config.Past; past != nil {
		s.epoch, s.opened = past.Epoch, past.Opened
	}
	for _, t := range tables {
		s.byID[t] = map[string]entry{}
	}
	return s
}

// Sync takes in new evidence and announces its alerts and emails in the feed.
// Call it whenever Config.Search may have more. It never waits for a defender's
// query or search. It returns Fault.
func (g *Gateway) Sync() error {
	g.sync()
	return g.Fault()
}

func (g *Gateway) sync() {
	s := g.store
	s.syncing.Lock()
	defer s.syncing.Unlock()
	if s.closed {
		return
	}
	g.mu.Lock()
	step := g.steps
	g.mu.Unlock()
	// Alerts are read first, so that none gets ahead of its events.
	alerts, events, emails := s.source.Alerts()[s.alerts:], s.source.Events()[s.events:], s.source.Emails()[s.emails:]
	g.takeIn(step, events, alerts, emails)
}

// takeInPast takes in a recording's evidence as it arrived.
func (g *Gateway) takeInPast() {
	if g.config.Past == nil {
		return
	}
	s := g.store
	for _, a := range g.config.Past.Arrivals {
		g.takeIn(a.Step, part(s.source.Events(), s.events, a.Events), part(s.source.Alerts(), s.alerts, a.Alerts), part(s.source.Emails(), s.emails, a.Emails))
	}
}

func part[T any](list []T, from, n int) []T { return list[from:min(len(list), from+max(0, n))] }

// takeIn stores the next evidence, and announces it. A recording's is announced with its own times.
func (g *Gateway) takeIn(step int, events []*detect.Event, alerts []*detect.Alert, emails []*detect.Email) {
	s := g.store
	when := func(recorded time.Time) time.Time {
		if g.config.Past == nil {
			return time.Now().UTC()
		}
		return recorded
	}
	var entries []entry
	var items []Item
	for _, e := range events {
		entries = append(entries, eventEntries(e, stamp{s.epoch, step, e.Origin, e.Time})...)
	}
	for _, e := range emails {
		stored := &document{id: e.ID, kind: detect.Emails, trust: e.Trust, body: e}
		entries = append(entries, entry{emailLogs, stamp{s.epoch, step, e.Origin, e.Time}.on(emailRow(e)), stored})
		items = append(items, Item{Time: when(e.Time), Kind: KindEmail, Email: &Envelope{e.ID, e.From, e.To, e.Subject, e.Trust}})
	}
	for _, a := range alerts {
		entries = append(entries, alertEntries(a, stamp{s.epoch, step, a.Origin, a.Time})...)
		items = append(items, Item{Time: when(a.Time), Kind: KindAlert, Alert: &Headline{a.ID, a.RuleID, a.Title, a.Level, a.Tags, a.Host, a.User, a.Source, a.Trust}})
	}
	s.add(entries)
	s.noteArrival(recording.Arrival{Step: step, Events: len(events), Alerts: len(alerts), Emails: len(emails)})
	s.events, s.alerts, s.emails = s.events+len(events), s.alerts+len(alerts), s.emails+len(emails)
	if len(items) > 0 {
		g.feed.add(items...)
	}
}

// noteArrival joins an arrival to the one before, where the rows would be the same.
func (s *store) noteArrival(a recording.Arrival) {
	if a.Events+a.Alerts+a.Emails == 0 {
		return
	}
	if n := len(s.arrivals) - 1; n >= 0 && s.arrivals[n] == (recording.Arrival{Step: a.Step, Events: s.arrivals[n].Events}) {
		a.Events, s.arrivals = a.Events+s.arrivals[n].Events, s.arrivals[:n]
	}
	s.arrivals = append(s.arrivals, a)
}

// Arrivals returns when the gateway opened, and how its evidence has come in since.
func (g *Gateway) Arrivals() (opened time.Time, arrivals []recording.Arrival) {
	g.store.syncing.Lock()
	defer g.store.syncing.Unlock()
	return g.store.opened, slices.Clone(g.store.arrivals)
}

func eventEntries(e *detect.Event, at stamp) []entry {
	stored := &document{e.ID, detect.Events, e.Trust, distinct(e.Actor(), e.SourceHost, e.DestHost, e.User, e.Domain), e}
	entries := []entry{{events, at.on(eventRow(e)), stored}}
	if t, r := kindRow(e); t != nil {
		entries = append(entries, entry{t, at.on(r), stored})
	}
	return entries
}

func alertEntries(a *detect.Alert, at stamp) []entry {
	stored := &document{a.ID, detect.Alerts, a.Trust, distinct(a.Host, a.User, a.Domain), a}
	entries, linked := []entry{{alerts, at.on(alertRow(a)), stored}}, a.EventIDs
	if len(linked) == 0 {
		entries, linked = append(entries, entry{events, at.on(claimRow(a)), stored}), []string{a.ID}
	}
	for _, id := range linked {
		entries = append(entries, entry{table: alertEvents, row: row{"alert_id": a.ID, "event_id": id}})
	}
	return entries
}

func distinct(names ...string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

func (s *store) add(entries []entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.view.add(entries)
	for _, e := range entries {
		if e.document != nil {
			s.entries[e.table] = append(s.entries[e.table], e)
			s.byID[e.table][e.document.id] = e
		}
	}
}

// find returns a table's entry for a document.
func (s *store) find(t *table, id string) (entry, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	e, ok := s.byID[t][id]
	return e, ok
}

func (s *store) all(t *table) []entry {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.entries[t]
}

func (s *store) close() {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.closed = true
	s.view.close()
}
