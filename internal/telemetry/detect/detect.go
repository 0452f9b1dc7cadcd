package detect

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/telemetry/detect/prefilter"
)

const (
	searchesAtOnce = 32   // in one round trip
	hitsAtOnce     = 2000 // in one answer
	alertsAtOnce   = 1000 // in one write
	// listedEvents is how many candidates a search names one by one. Beyond it, it names their span.
	listedEvents = 4096
)

// detector has the cluster evaluate the rules over an epoch's new events.
//
// A prefilter says which rules an event could match, and only those are run.
// Work leaves a queue only once the next stage holds it, and an alert's id
// follows from its rule and events, so a pass can fail anywhere and be repeated.
type detector struct {
	epoch      *Epoch
	client     *search.Client
	rules      *ruleSet
	correlator correlator
	actions    *actions

	events   []*Event // by seq - 1
	byID     map[string]*Event
	matchers map[*eventIndex]*prefilter.Matcher
	pending  map[task]*candidates
	raised   map[string]bool
	unstored []*Alert
	stored   []*Alert // and not yet returned
}

// task is one query to run on one index.
type task struct {
	query int // in ruleSet.queries
	index *eventIndex
}

// candidates are the events, by seq, that a task still has to look at.
type candidates struct {
	first, last int
	listed      []int // up to listedEvents + 1 of them
}

func newDetector(e *Epoch, rules *ruleSet) *detector {
	return &detector{
		epoch: e, client: e.store.client, rules: rules, correlator: rules.newCorrelator(), actions: newActions(),
		byID: map[string]*Event{}, matchers: map[*eventIndex]*prefilter.Matcher{},
		pending: map[task]*candidates{}, raised: map[string]bool{},
	}
}

// expect queues the searches that a newly stored event calls for.
func (d *detector) expect(index *eventIndex, r record) {
	d.events, d.byID[r.event.ID] = append(d.events, r.event), r.event
	for _, query := range d.matcherFor(index).Match(r.doc) {
		queued := d.pending[task{query, index}]
		if queued == nil {
			queued = &candidates{first: r.seq}
			d.pending[task{query, index}] = queued
		}
		if queued.last = r.seq; len(queued.listed) <= listedEvents {
			queued.listed = append(queued.listed, r.seq)
		}
	}
}

func (d *detector) matcherFor(index *eventIndex) *prefilter.Matcher {
	if d.matchers[index] == nil {
		applies := func(query int) bool { return matchesAny(d.rules.queries[query].Index, index.stream) }
		d.matchers[index] = d.rules.filter.Matcher(index.mappings, applies)
	}
	return d.matchers[index]
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

// detect works off the queues and returns the alerts that no call has returned yet.
func (d *detector) detect(ctx context.Context) ([]*Alert, error) {
	for len(d.pending) > 0 {
		tasks := slices.SortedFunc(maps.Keys(d.pending), func(a, b task) int { return a.query - b.query })
		for some := range slices.Chunk(tasks, searchesAtOnce) {
			if err := d.search(ctx, some); err != nil {
				return nil, err
			}
		}
	}
	for _, f := range d.correlator.fire(time.Now()) {
		if d.actions.spend(f) {
			d.raise(f.rule, f.events...)
		}
	}
	// The alerts of one pass come in the order of their events, the gravest first.
	slices.SortStableFunc(d.unstored, func(a, b *Alert) int {
		return cmp.Or(d.lastEvent(a).Time.Compare(d.lastEvent(b).Time), slices.Index(levels, b.Level)-slices.Index(levels, a.Level))
	})
	for len(d.unstored) > 0 {
		if err := d.store(ctx, min(len(d.unstored), alertsAtOnce)); err != nil {
			return nil, err
		}
	}
	alerts := d.stored
	d.stored = nil
	publish(d.epoch, &d.epoch.alerts, alerts...)
	return alerts, nil
}

var levels = []string{"informational", "low", "medium", "high", "critical"}

func (d *detector) lastEvent(a *Alert) *Event { return d.byID[a.EventIDs[len(a.EventIDs)-1]] }

// search runs one page of each task. A task with more hits stays queued.
func (d *detector) search(ctx context.Context, tasks []task) error {
	requests := make([]search.Request, len(tasks))
	for i, t := range tasks {
		requests[i] = search.Request{Index: t.index.name, Body: d.pending[t].search(d.rules.queries[t.query])}
	}
	results, err := d.client.MultiSearch(ctx, requests)
	if err != nil {
		return err
	}
	var failed error
	for i, t := range tasks {
		query, result := d.rules.queries[t.query], results[i]
		switch {
		case blamesQuery(result.Err):
			d.epoch.warn("the rule %q cannot run on %s: %v", query.rule.Title, t.index.stream, result.Err)
			delete(d.pending, t)
		case result.Err != nil:
			failed = fmt.Errorf("running the rule %q: %w", query.rule.Title, result.Err)
		default:
			if err := d.accept(t, result.Hits); err != nil {
				return err
			}
		}
	}
	return failed
}

// blamesQuery reports whether err would come back however often the search ran.
// Some versions report too many clauses as a fault of their own.
func blamesQuery(err error) bool {
	refusal, ok := errors.AsType[*search.Error](err)
	return ok && (refusal.Status == http.StatusBadRequest && !search.Transient(err) || strings.HasPrefix(refusal.Type, "too_"))
}

func (c *candidates) search(query compiled) search.Object {
	filters := []any{search.Object{"range": search.Object{seqField: search.Object{"gte": c.first, "lte": c.last}}}}
	if len(c.listed) <= listedEvents && len(c.listed) <= c.last-c.first {
		filters = append(filters, search.Object{"terms": search.Object{seqField: c.listed}})
	}
	body := search.Object{
		"size":             min(hitsAtOnce, c.last-c.first+1),
		"track_total_hits": false,
		"sort":             seqField,
		"query":            search.Object{"bool": search.Object{"filter": append(filters, query.Query)}},
	}
	if !query.rule.Correlated {
		body["stored_fields"] = "_none_"
	}
	return body
}

// accept raises the alerts for one page of a task's hits.
func (d *detector) accept(t task, hits []search.Hit) error {
	query, queued := d.rules.queries[t.query], d.pending[t]
	for _, hit := range hits {
		var seq int
		if len(hit.Sort) > 0 {
			seq, _ = strconv.Atoi(string(hit.Sort[0]))
		}
		if seq < queued.first || seq > queued.last {
			return fmt.Errorf("%s holds an event that labctl did not put there", t.index.name)
		}
		event := d.events[seq-1]
		first := d.actions.firstReport(query, event)
		if query.rule.Correlated {
			d.correlator.add(query, first, hit.Source)
		}
		if !query.rule.Silent {
			d.raise(query.rule, first.ID)
		}
		queued.first = seq + 1
	}
	if len(hits) < hitsAtOnce || queued.first > queued.last {
		delete(d.pending, t)
	}
	return nil
}

// raise queues the rule's alert for the events, unless it has been raised.
func (d *detector) raise(rule *storedRule, eventIDs ...string) {
	id := digest("alert-", append([]string{rule.ID}, eventIDs...)...)
	if d.raised[id] {
		return
	}
	d.raised[id] = true
	alert := &Alert{
		ID: id, Time: time.Now().UTC(), Origin: Origin{Source: "detector", Trust: Verified},
		RuleID: rule.ID, Title: rule.Title, Level: rule.Level, Description: rule.Description, Author: rule.Author, Tags: rule.Tags,
		EventIDs: eventIDs,
	}
	last := d.lastEvent(alert)
	alert.Host, alert.User, alert.Domain = last.Actor(), last.User, last.Domain
	d.unstored = append(d.unstored, alert)
}

func digest(prefix string, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return prefix + hex.EncodeToString(sum[:10])
}

// store writes the first n queued alerts.
func (d *detector) store(ctx context.Context, n int) error {
	docs := make([]search.Doc, n)
	for i, alert := range d.unstored[:n] {
		docs[i] = search.Doc{Index: d.epoch.Index(Alerts), ID: alert.ID, Source: alert}
	}
	rejected, err := d.client.Append(ctx, docs, false)
	if err != nil {
		return err
	}
	d.epoch.stale.Store(true)
	for i, cause := range rejected {
		d.epoch.warn("the cluster refused an alert of the rule %q: %v", d.unstored[i].Title, cause)
	}
	d.stored, d.unstored = append(d.stored, d.unstored[:n]...), d.unstored[n:]
	return nil
}
