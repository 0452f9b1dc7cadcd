package detect

import (
	"context"
	"fmt"
	"hash/maphash"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"labctl.invalid/labctl.git/internal/search"
)

const (
	maxEvents  = 500_000 // bounds the memory that an epoch's views take
	manyEvents = 20_000  // from here on they are most of labctl's memory
)

var errTooManyEvents = fmt.Errorf("an epoch holds up to %d events", maxEvents)

// stamp is what labctl adds to an event's document, under the key "labctl".
type stamp struct {
	Origin
	Host string `json:"host"`
	Kind Kind   `json:"kind"`
	Seq  int    `json:"seq,omitempty"` // the event's place among those collected, from 1
}

const seqField = "labctl.seq"

// collector copies the agents' events into an epoch's indices.
//
// Documents become searchable out of order, so no cursor is enough. It compares
// how many documents have arrived since the epoch began with how many it has
// read, and looks further back until the two agree.
type collector struct {
	epoch  *Epoch
	client *search.Client
	feed   *feed
	names  hostNames

	since   time.Time       // the newest arrival before the epoch, by the server's clock
	newest  time.Time       // the newest arrival read
	read    map[uint64]bool // the agents' documents, by a hash of index and id
	known   map[string]bool // event ids
	copies  map[string]*eventIndex
	strings map[string]string
	seed    maphash.Seed

	count       int      // events given a place
	staged      []record // read, and not yet known to be stored
	unrefreshed bool
}

// record is an event on its way into the epoch.
type record struct {
	event  *Event
	doc    document
	source string // the agent's index
	seq    int
}

func newCollector(e *Epoch) *collector {
	return &collector{
		epoch: e, client: e.store.client, feed: &e.store.feed, names: newHostNames(e.store.rng),
		read: map[uint64]bool{}, known: map[string]bool{}, copies: map[string]*eventIndex{},
		strings: map[string]string{}, seed: maphash.MakeSeed(),
	}
}

// begin draws the line between earlier events and the epoch's.
func (c *collector) begin(ctx context.Context) error {
	if err := c.epoch.store.prepareAudit(ctx); err != nil {
		return err
	}
	c.epoch.store.refreshFeed(ctx)
	last, err := c.client.Search(ctx, c.feed.indices, search.Object{"size": 1, "_source": false, "sort": c.byArrival("desc"), "query": c.arrivedSince(time.UnixMilli(0))})
	if err != nil {
		return err
	}
	c.since = time.UnixMilli(0)
	if len(last.Hits) > 0 {
		c.since = arrival(last.Hits[0])
	}
	c.newest = c.since
	// Elastic keeps whole seconds, so the epoch's first events may share that instant.
	err = c.client.Scan(ctx, c.feed.indices, search.Object{"query": c.arrivedSince(c.since)}, func(hits []search.Hit) error {
		for _, hit := range hits {
			c.read[c.key(hit)] = true
		}
		return c.remember(hits)
	})
	if err != nil {
		return err
	}
	return c.prepareCopies(ctx)
}

func (c *collector) key(hit search.Hit) uint64 {
	return maphash.Comparable(c.seed, [2]string{hit.Index, hit.ID})
}

func (c *collector) byArrival(order string) search.Object {
	return search.Object{c.feed.ingested: search.Object{"order": order, "unmapped_type": "date", "numeric_type": "date"}}
}

func (c *collector) arrivedSince(t time.Time) search.Object {
	return timeRange(c.feed.ingested, "gte", t)
}

func timeRange(field, operator string, t time.Time) search.Object {
	return search.Object{"range": search.Object{field: search.Object{operator: t.UnixMilli(), "format": "epoch_millis"}}}
}

// arrival reads the sort value of a search that is ordered byArrival.
func arrival(hit search.Hit) time.Time {
	if len(hit.Sort) == 0 {
		return time.Time{}
	}
	millis, _ := strconv.ParseInt(string(hit.Sort[0]), 10, 64)
	return time.UnixMilli(millis)
}

// collect returns once everything that was searchable when it began is
// searchable in the epoch's indices.
func (c *collector) collect(ctx context.Context) error {
	if err := c.flush(ctx, false); err != nil {
		return err
	}
	c.epoch.store.refreshFeed(ctx)
	total, err := c.readFew(ctx)
	if err != nil {
		return err
	}
	from := c.newest
	for _, back := range []time.Duration{0, 5 * time.Second, time.Minute, from.Sub(c.since)} {
		if len(c.read) >= total {
			break
		}
		query := search.Object{"query": c.arrivedSince(from.Add(-min(back, from.Sub(c.since)))), "sort": c.byArrival("asc")}
		err := c.client.Scan(ctx, c.feed.indices, query, func(hits []search.Hit) error { return c.take(ctx, hits, false) })
		if err != nil {
			return err
		}
	}
	if c.unrefreshed {
		if err := c.client.Refresh(ctx, c.epoch.Index(Events)); err != nil {
			return err
		}
		c.unrefreshed = false
	}
	return nil
}

// readFew counts the documents of the epoch's time, and takes the new ones if
// they are few. That is the usual case, and it needs no scroll.
func (c *collector) readFew(ctx context.Context) (total int, err error) {
	const few = 200
	counted, err := c.client.Search(ctx, c.feed.indices, search.Object{"size": 0, "track_total_hits": true, "query": c.arrivedSince(c.since)})
	if search.Status(err) == http.StatusNotFound {
		return 0, fmt.Errorf("the agents' index is gone: %w", err)
	}
	if err != nil {
		return 0, err
	}
	if counted.Total < len(c.read) {
		clear(c.read) // Documents were deleted, and would hide as many new ones. Count afresh.
	}
	if missing := counted.Total - len(c.read); missing == 0 || missing > few {
		return counted.Total, nil
	}
	latest, err := c.client.Search(ctx, c.feed.indices, search.Object{"size": 2 * few, "query": c.arrivedSince(c.newest), "sort": c.byArrival("asc")})
	if err != nil {
		return 0, err
	}
	return counted.Total, c.take(ctx, latest.Hits, true)
}

// take copies those of the hits that are new, from the range and no housekeeping.
func (c *collector) take(ctx context.Context, hits []search.Hit, refresh bool) error {
	hits = slices.DeleteFunc(hits, func(hit search.Hit) bool { return c.read[c.key(hit)] })
	var records []record
	for _, hit := range hits {
		if r, ok := c.parse(hit); ok && !c.feed.housekeeping(r.doc, r.event) {
			records = append(records, r)
		}
	}
	if err := c.recallEarlier(ctx, records); err != nil {
		return err
	}
	if c.count+len(records) > maxEvents {
		return errTooManyEvents
	}
	for _, hit := range hits {
		c.read[c.key(hit)] = true
		if at := arrival(hit); at.After(c.newest) {
			c.newest = at
		}
	}
	for _, r := range records {
		if !c.known[r.event.ID] {
			c.known[r.event.ID] = true
			c.count++
			r.seq = c.count
			c.share(r.event)
			c.staged = append(c.staged, r)
		}
	}
	return c.flush(ctx, refresh)
}

// share keeps the views small, by having events share the strings that recur.
func (c *collector) share(e *Event) {
	for _, text := range []*string{
		(*string)(&e.Kind), &e.Action, &e.Outcome, &e.User, &e.ProcessName, &e.Executable,
		&e.ParentName, &e.ParentCommandLine, &e.SourceIP, &e.DestIP, &e.Domain, &e.Protocol,
	} {
		if shared, ok := c.strings[*text]; ok {
			*text = shared
		} else if len(c.strings) < manyEvents {
			c.strings[*text] = *text
		}
	}
	// By default the heap grows to twice what is in use, and the views last as long as the epoch.
	if c.count == manyEvents && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
}

func (c *collector) parse(hit search.Hit) (r record, ok bool) {
	d, err := parseDocument(hit.Source)
	if err != nil {
		return record{}, false // The index keeps no source.
	}
	event := c.feed.read(d)
	if !c.names.resolve(&event) {
		return record{}, false
	}
	event.ID = c.feed.eventID(d, event.Host, hit.Index+"/"+hit.ID)
	event.Origin = Origin{Source: "telemetry", Trust: Verified}
	return record{event: &event, doc: d, source: hit.Index}, true
}

// remember makes any later copy of the hits a repeat.
func (c *collector) remember(hits []search.Hit) error {
	for _, hit := range hits {
		if r, ok := c.parse(hit); ok {
			c.known[r.event.ID] = true
		}
	}
	return nil
}

// recallEarlier looks for copies of the records that arrived before the epoch:
// a reverted agent sends again whatever it had queued at the snapshot.
func (c *collector) recallEarlier(ctx context.Context, records []record) error {
	stamps := map[string][]string{}
	for _, r := range records {
		if r.event.Time.After(c.since.Add(time.Minute)) { // The minute allows for the guest's clock.
			continue
		}
		if i := slices.IndexFunc(c.feed.stamps, func(field string) bool { return r.doc.text(field) != "" }); i >= 0 {
			field := c.feed.stamps[i]
			stamps[field] = append(stamps[field], r.doc.text(field))
		}
	}
	if len(stamps) == 0 || c.since.UnixMilli() == 0 {
		return nil
	}
	var same []search.Object
	for field, values := range stamps {
		same = append(same, search.Object{"terms": search.Object{field: slices.Compact(values)}})
	}
	query := search.Object{"filter": timeRange(c.feed.ingested, "lt", c.since), "should": same, "minimum_should_match": 1}
	return c.client.Scan(ctx, c.feed.indices, search.Object{"query": search.Object{"bool": query}}, c.remember)
}

// flush stores the staged records and hands them to the detector. After a
// failure the same records, with the same places, are stored again.
func (c *collector) flush(ctx context.Context, refresh bool) error {
	docs := make([]search.Doc, len(c.staged))
	for i, r := range c.staged {
		index, err := c.copyOf(ctx, r.source)
		if err != nil {
			return err
		}
		r.doc.remove("labctl")
		r.doc["labctl"] = stamp{r.event.Origin, r.event.Host, r.event.Kind, r.seq}
		docs[i] = search.Doc{Index: index.name, ID: r.event.ID, Source: r.doc}
	}
	rejected, err := c.client.Append(ctx, docs, refresh)
	if err != nil {
		return err
	}
	for i, r := range c.staged {
		if rejected[i] != nil {
			c.epoch.warn("the cluster refused a copy of an event from %s: %v", r.event.Host, rejected[i])
		}
		c.epoch.detector.expect(c.copies[r.source], r)
		publish(c.epoch, &c.epoch.events, r.event)
	}
	c.unrefreshed = c.unrefreshed || len(docs) > 0 && !refresh
	c.staged = nil
	return nil
}
