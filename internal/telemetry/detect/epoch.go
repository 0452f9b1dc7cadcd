package detect

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/internal/search"
)

// outageLimit is how long Poll waits for a cluster that is down or short of a shard.
const outageLimit = 3 * time.Minute

// Epoch holds the events and alerts of one epoch, in indices of its own and as
// views in memory. Concurrent calls are safe.
type Epoch struct {
	store  *Store
	prefix string
	esql   bool // the cluster has ES|QL

	polling   sync.Mutex
	collector *collector
	detector  *detector

	backlog *backlog

	mu       sync.Mutex
	events   []*Event
	alerts   []*Alert
	emails   []*Email
	warnings []string
	planted  []string // the index and id of what a scenario added
}

// errRulesReplaced keeps a ledger from pinning one rule set while its epoch runs another.
var errRulesReplaced = errors.New("other rules were loaded while this command ran: start it again, and it loads those that the range file lists")

var epochID = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)

// OpenEpoch starts an epoch with the stored rule set. It takes in the events
// that reach the cluster from now on. A range has one epoch at a time: whatever
// an earlier one left behind is deleted.
func (s *Store) OpenEpoch(ctx context.Context, id string) (*Epoch, error) {
	if !epochID.MatchString(id) {
		return nil, fmt.Errorf("opening the epoch %q: want up to 64 lower-case letters, digits and hyphens", id)
	}
	e := &Epoch{store: s, prefix: s.epochsPrefix() + id + "."}
	if err := e.open(ctx, s.ahead.Swap(nil)); err != nil {
		s.auditReady.Store(false)
		return nil, errors.Join(fmt.Errorf("opening the indices of epoch %s: %w", id, err), e.Close(ctx))
	}
	return e, nil
}

// PrepareEpoch makes an epoch's indices ahead of [Store.OpenEpoch], which then
// only notes where the epoch's events begin.
func (s *Store) PrepareEpoch(ctx context.Context, id string) error {
	e, err := s.OpenEpoch(ctx, id)
	if err == nil {
		e.collector.end()
		s.ahead.Store(e)
	}
	return err
}

// open takes over the indices of ahead, if they were made for this epoch.
func (e *Epoch) open(ctx context.Context, ahead *Epoch) error {
	rules, err := e.store.activeRules(ctx)
	if err != nil {
		return err
	}
	if loaded := e.store.loaded.Load(); loaded != nil && *loaded != rules.digest {
		return errRulesReplaced
	}
	e.detector, e.backlog = newDetector(rules), newBacklog(e)
	e.collector = newCollector(e)
	if ahead != nil && ahead.prefix == e.prefix {
		e.esql, e.backlog.copies = ahead.esql, ahead.backlog.copies
		return e.collector.begin(ctx)
	}
	if err := e.store.client.DeleteIndices(ctx, e.store.epochsPrefix()+"*"); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for table, mappings := range map[Table]search.Object{Alerts: alertMappings(), Emails: recordMappings()} {
		group.Go(func() error { return e.store.client.CreateIndex(ctx, e.Index(table), indexDefinition(mappings)) })
	}
	group.Go(func() error { return e.collector.begin(ctx) })
	group.Go(func() error {
		info, err := e.store.client.Info(ctx)
		if e.esql = info.Product == "Elasticsearch"; search.Status(err) == http.StatusForbidden {
			return nil // An account that may not ask can do everything else.
		}
		return err
	})
	return group.Wait()
}

// Interval is how long to wait between two calls of Poll.
func (e *Epoch) Interval() time.Duration { return e.store.sources[0].Interval }

// Poll takes in the events that have arrived, evaluates the rules over them and
// returns the alerts that this raises. Every alert is returned exactly once. It may
// return before the events and alerts are in the epoch's indices, but any search
// through the epoch finds them.
//
// Poll waits up to three minutes for a cluster that is restarting or short of a
// shard. A call that fails or is cancelled loses nothing: the next one goes on.
func (e *Epoch) Poll(ctx context.Context) ([]*Alert, error) {
	e.polling.Lock()
	defer e.polling.Unlock()
	var deadline time.Time
	for delay := 50 * time.Millisecond; ; delay = min(2*delay, time.Second) {
		alerts, err := e.pass(ctx)
		if err == nil {
			return alerts, nil
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(outageLimit)
		}
		if !search.Transient(err) || time.Now().After(deadline) || wait.For(ctx, delay) != nil {
			return nil, fmt.Errorf("detecting: %w", errors.Join(err, ctx.Err()))
		}
	}
}

func (e *Epoch) pass(ctx context.Context) ([]*Alert, error) {
	if err := e.collector.collect(ctx); err != nil {
		return nil, err
	}
	alerts := e.detector.detect()
	if len(alerts) == 0 { // Nobody is kept waiting.
		return nil, e.backlog.flush(ctx, false)
	}
	publish(e, &e.alerts, alerts...)
	for _, alert := range alerts {
		e.backlog.add(unwritten{alert: alert})
	}
	return alerts, nil
}

// Events returns the epoch's events in the order of their arrival. The list
// only grows, so a caller can go on from the length it last saw. It is shared
// and must not be changed.
func (e *Epoch) Events() []*Event { return snapshot(e, &e.events) }

// Alerts is [Epoch.Events] for alerts, a scenario's included.
func (e *Epoch) Alerts() []*Alert { return snapshot(e, &e.alerts) }

// Emails is [Epoch.Events] for emails.
func (e *Epoch) Emails() []*Email { return snapshot(e, &e.emails) }

// Warnings lists the alerts and events that the cluster refused, and why, and
// says if the epoch had no room for all events.
func (e *Epoch) Warnings() []string { return snapshot(e, &e.warnings) }

func snapshot[T any](e *Epoch, list *[]T) []T {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clip(*list)
}

func publish[T any](e *Epoch, list *[]T, items ...T) {
	e.mu.Lock()
	defer e.mu.Unlock()
	*list = append(*list, items...)
}

func (e *Epoch) warn(format string, args ...any) {
	const most = 100
	if warning, known := fmt.Sprintf(format, args...), e.Warnings(); len(known) < most && !slices.Contains(known, warning) {
		publish(e, &e.warnings, warning)
	}
}

// Close deletes the epoch's indices, also after ctx is cancelled. The views stay readable.
func (e *Epoch) Close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	e.polling.Lock()
	defer e.polling.Unlock()
	if e.collector != nil {
		e.collector.end()
	}
	if e.backlog != nil {
		if err := e.backlog.discard(ctx); err != nil {
			return err
		}
	}
	if err := e.store.client.DeleteIndices(ctx, e.prefix+"*"); err != nil {
		return err
	}
	return e.store.pruneAudit(ctx)
}
