package detect

import (
	"context"
	"fmt"
	"maps"
	"time"
)

// limits bound the memory that an epoch takes, however much the guests send.
type limits struct {
	events  int // how many it keeps whatever they are
	reserve int // how many more it keeps, of those that a rule matches
	window  int // how many of the others a reader remembers having read
}

var usualLimits = limits{events: 500_000, reserve: 50_000, window: 100_000}

// lateArrivals is how far behind the newest event a reader of a full epoch still looks.
const lateArrivals = 5 * time.Second

// fitting returns those of the records that the epoch has room for. A full
// epoch goes on, and tells the operator and the defender what it leaves out.
func (c *collector) fitting(ctx context.Context, records []record) ([]record, error) {
	limit := c.epoch.store.limits
	room := max(0, limit.events-c.count)
	if len(records) <= room {
		return records, nil
	}
	const partly = "the epoch has passed %d events, so it keeps only those that a rule matches"
	if err := c.announce(ctx, "event-limit", partly, limit.events); err != nil {
		return nil, err
	}
	kept := records[:room:room]
	for _, rec := range records[room:] {
		if c.count+len(kept) >= limit.events+limit.reserve {
			const wholly = "the epoch has reached %d events, so it keeps no more and the rules see no more"
			return kept, c.announce(ctx, "event-limit-final", wholly, limit.events+limit.reserve)
		}
		if c.epoch.detector.rules.match(rec) != nil {
			kept = append(kept, rec)
		}
	}
	return kept, nil
}

// announce gives a warning and an alert, once for each id.
func (c *collector) announce(ctx context.Context, id, format string, limit int) error {
	if c.announced[id] {
		return nil
	}
	text := fmt.Sprintf(format, limit)
	alert := Alert{ID: id, Origin: Origin{Source: "labctl", Trust: Verified}, Title: "Events are being left out", Level: "informational", Description: text}
	if err := c.epoch.AddAlert(ctx, alert); err != nil {
		return err
	}
	c.announced[id] = true
	publish(c.epoch, &c.epoch.warnings, text)
	return nil
}

// forgetOldest moves the reader's floor up once it remembers more documents
// than a full epoch calls for. What arrives below the floor is never read.
func (r *reader) forgetOldest() {
	if len(r.announced) == 0 || len(r.read) <= r.forgetAt {
		return
	}
	if floor := r.newest.Add(-lateArrivals); floor.After(r.floor) {
		r.floor = floor
		maps.DeleteFunc(r.read, func(_ uint64, arrived int64) bool { return arrived < floor.UnixMilli() })
	}
	r.forgetAt = len(r.read) + r.epoch.store.limits.window
}
