package detect

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"net/http"
	"slices"
	"strconv"
	"time"

	"labctl.invalid/labctl.git/internal/guest/probe"
	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/telemetry/source"
	"labctl.invalid/labctl.git/inventory"
)

// reader hands one source's new events to a collector.
//
// Documents become searchable out of order, so no cursor is enough. It compares
// how many documents have arrived since the epoch began with how many it has
// read, and looks further back until the two agree.
type reader struct {
	*collector
	source       *source.Source
	names        source.HostNames
	housekeeping *source.Housekeeping

	since  time.Time        // the newest arrival before the epoch, by the server's clock
	newest time.Time        // the newest arrival read
	read   map[uint64]int64 // when each of the source's documents arrived, in milliseconds, by a hash of index and id
	seed   maphash.Seed

	floor    time.Time // where read begins, which is since until the epoch is full
	forgetAt int       // the size of read at which a full epoch next raises the floor
}

func newReader(c *collector, from *source.Source) *reader {
	return &reader{
		collector: c, source: from, names: source.NewHostNames(c.epoch.store.rng), housekeeping: from.NewHousekeeping(),
		read: map[uint64]int64{}, seed: maphash.MakeSeed(),
	}
}

// skipEarlier marks all that has arrived so far as read.
func (r *reader) skipEarlier(ctx context.Context) error {
	last, err := r.client.Search(ctx, r.source.Indices, search.Object{"size": 1, "_source": false, "sort": r.byArrival("desc"), "query": r.arrivedSince(time.UnixMilli(0))})
	if err != nil {
		return err
	}
	r.since = time.UnixMilli(0)
	if len(last.Hits) > 0 {
		r.since = arrival(last.Hits[0])
	}
	r.newest, r.floor = r.since, r.since
	// Elastic keeps whole seconds, so the epoch's first events may share that instant.
	err = r.client.Scan(ctx, r.source.Indices, search.Object{"query": r.arrivedSince(r.since)}, func(hits []search.Hit) error {
		for _, hit := range hits {
			r.read[r.key(hit)] = r.since.UnixMilli()
		}
		return r.remember(hits)
	})
	if err != nil {
		return err
	}
	if err := r.readLastProbes(ctx); err != nil {
		return err
	}
	return r.prepareCopies(ctx)
}

func (r *reader) key(hit search.Hit) uint64 {
	return maphash.Comparable(r.seed, [2]string{hit.Index, hit.ID})
}

func (r *reader) byArrival(order string) search.Object {
	return search.Object{r.source.Ingested: search.Object{"order": order, "unmapped_type": "date", "numeric_type": "date"}}
}

func (r *reader) arrivedSince(t time.Time) search.Object {
	return timeRange(r.source.Ingested, "gte", t)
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

// readNew takes every document that has arrived and is not yet read.
func (r *reader) readNew(ctx context.Context) error {
	floor := r.floor
	total, err := r.readFew(ctx)
	if err != nil {
		return err
	}
	from := r.newest
	for _, back := range []time.Duration{0, 5 * time.Second, time.Minute, from.Sub(floor)} {
		if len(r.read) >= total || r.floor.After(floor) { // The total was counted from the old floor.
			break
		}
		query := search.Object{"query": r.arrivedSince(from.Add(-min(back, from.Sub(floor)))), "sort": r.byArrival("asc")}
		err := r.client.Scan(ctx, r.source.Indices, query, func(hits []search.Hit) error { return r.take(ctx, hits) })
		if err != nil {
			return err
		}
	}
	return nil
}

// readFew counts the documents of the epoch's time, and takes the new ones if
// they are few. That is the usual case, and it needs no scroll.
func (r *reader) readFew(ctx context.Context) (total int, err error) {
	const few = 200
	counted, err := r.client.Search(ctx, r.source.Indices, search.Object{"size": 0, "track_total_hits": true, "query": r.arrivedSince(r.floor)})
	if search.Status(err) == http.StatusNotFound {
		return 0, fmt.Errorf("the index %s is gone: %w", r.source.Indices, err)
	}
	if err != nil {
		return 0, err
	}
	if counted.Total < len(r.read) {
		clear(r.read) // Documents were deleted, and would hide as many new ones. Count afresh.
	}
	if missing := counted.Total - len(r.read); missing == 0 || missing > few {
		return counted.Total, nil
	}
	latest, err := r.client.Search(ctx, r.source.Indices, search.Object{"size": 2 * few, "query": r.arrivedSince(r.newest), "sort": r.byArrival("asc")})
	if err != nil {
		return 0, err
	}
	return counted.Total, r.take(ctx, latest.Hits)
}

// take admits those of the hits that are new, from the range and no housekeeping.
func (r *reader) take(ctx context.Context, hits []search.Hit) error {
	hits = slices.DeleteFunc(hits, func(hit search.Hit) bool {
		_, read := r.read[r.key(hit)]
		return read
	})
	var records []record
	for _, hit := range hits {
		if rec, ok := r.parse(hit); ok {
			r.housekeeping.Observe(rec.doc, rec.event)
			records = append(records, rec)
		}
	}
	records = slices.DeleteFunc(records, func(rec record) bool { return r.housekeeping.Covers(rec.doc, rec.event) })
	if err := r.recallEarlier(ctx, records); err != nil {
		return err
	}
	records, err := r.fitting(ctx, records)
	if err != nil {
		return err
	}
	for _, hit := range hits {
		r.read[r.key(hit)] = arrival(hit).UnixMilli()
		if at := arrival(hit); at.After(r.newest) {
			r.newest = at
		}
	}
	r.forgetOldest()
	for _, rec := range records {
		r.admit(rec)
	}
	if len(r.epoch.backlog.all()) < writesAtOnce {
		return nil
	}
	return r.epoch.backlog.flush(ctx, false)
}

func (r *reader) parse(hit search.Hit) (rec record, ok bool) {
	d, err := source.Parse(hit.Source)
	if err != nil {
		return record{}, false // The index keeps no source.
	}
	event := r.source.Read(d)
	if !r.names.Resolve(&event) {
		return record{}, false
	}
	event.ID = digest("evt-", event.Host, cmp.Or(r.source.Identity(d), hit.Index+"/"+hit.ID))
	event.Origin = Origin{Source: "telemetry", Trust: Verified}
	return record{event: &event, doc: d, index: hit.Index}, true
}

// remember makes any later copy of the hits a repeat.
func (r *reader) remember(hits []search.Hit) error {
	for _, hit := range hits {
		if rec, ok := r.parse(hit); ok {
			r.known[rec.event.ID] = true
			r.housekeeping.Observe(rec.doc, rec.event)
		}
	}
	return nil
}

// recallEarlier looks for copies of the records that arrived before the epoch:
// a reverted agent sends again whatever it had queued at the snapshot.
func (r *reader) recallEarlier(ctx context.Context, records []record) error {
	stamps := map[string][]string{}
	for _, rec := range records {
		if rec.event.Time.After(r.since.Add(time.Minute)) { // The minute allows for the guest's clock.
			continue
		}
		if i := slices.IndexFunc(r.source.Stamps, func(field string) bool { return rec.doc.Text(field) != "" }); i >= 0 {
			field := r.source.Stamps[i]
			stamps[field] = append(stamps[field], rec.doc.Text(field))
		}
	}
	if len(stamps) == 0 || r.since.UnixMilli() == 0 {
		return nil
	}
	var same []search.Object
	for field, values := range stamps {
		same = append(same, search.Object{"terms": search.Object{field: slices.Compact(values)}})
	}
	query := search.Object{"filter": timeRange(r.source.Ingested, "lt", r.since), "should": same, "minimum_should_match": 1}
	return r.client.Scan(ctx, r.source.Indices, search.Object{"query": search.Object{"bool": query}}, r.remember)
}

// readLastProbes shows the housekeeping filter the probes that checked the
// Windows hosts before the epoch, oldest first. They name labctl's account there.
func (r *reader) readLastProbes(ctx context.Context) error {
	if !r.source.Vendor || !slices.ContainsFunc(r.epoch.store.rng.Hosts, func(h inventory.Host) bool { return h.OS.Windows() }) {
		return nil
	}
	const lookBack = 30 * time.Minute
	query := search.Object{"bool": search.Object{"filter": []search.Object{
		r.arrivedSince(r.since.Add(-lookBack)),
		{"wildcard": search.Object{r.source.CommandLine: "*" + probe.Prefix + "*"}},
	}}}
	return r.client.Scan(ctx, r.source.Indices, search.Object{"query": query, "sort": r.byArrival("asc")}, func(hits []search.Hit) error {
		for _, hit := range hits {
			if rec, ok := r.parse(hit); ok && r.epoch.store.rng.Host(rec.event.Host).OS.Windows() {
				r.housekeeping.ObserveProbe(rec.event)
			}
		}
		return nil
	})
}
