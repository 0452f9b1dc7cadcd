package detect

import (
	"context"

	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/telemetry/source"
)

// From manyEvents on, an epoch's views are most of labctl's memory.
const manyEvents = 20_000

// stamp is what labctl adds to an event's document, under the key "labctl".
type stamp struct {
	Origin
	Host string `json:"host"`
	Kind Kind   `json:"kind"`
	Seq  int    `json:"seq,omitempty"` // the event's place among those collected, from 1
}

const seqField = "labctl.seq"

// collector copies the events of every source into an epoch's indices.
type collector struct {
	epoch   *Epoch
	client  *search.Client
	readers []*reader

	known     map[string]bool // event ids
	copies    map[string]*eventIndex
	strings   map[string]string
	announced map[string]bool // the limits that have been reached

	count       int      // events given a place
	staged      []record // read, and not yet known to be stored
	unrefreshed bool
	restoreGC   func() // nil until the epoch has many events
}

// record is an event on its way into the epoch.
type record struct {
	event *Event
	doc   source.Document
	index string // the source's
	seq   int
}

func newCollector(e *Epoch) *collector {
	c := &collector{epoch: e, client: e.store.client, known: map[string]bool{}, copies: map[string]*eventIndex{}, strings: map[string]string{}, announced: map[string]bool{}}
	for _, from := range e.store.sources {
		c.readers = append(c.readers, newReader(c, from))
	}
	return c
}

// begin draws the line between earlier events and the epoch's.
func (c *collector) begin(ctx context.Context) error {
	if err := c.epoch.store.prepareAudit(ctx); err != nil {
		return err
	}
	c.epoch.store.refreshFeed(ctx)
	for _, r := range c.readers {
		if err := r.skipEarlier(ctx); err != nil {
			return err
		}
	}
	return nil
}

// collect returns once everything that was searchable when it began is
// searchable in the epoch's indices.
func (c *collector) collect(ctx context.Context) error {
	if err := c.flush(ctx, false); err != nil {
		return err
	}
	c.epoch.store.refreshFeed(ctx)
	for _, r := range c.readers {
		if err := r.readNew(ctx); err != nil {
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

// stage gives a record its place in the epoch, unless it is a repeat.
func (c *collector) stage(r record) {
	if c.known[r.event.ID] {
		return
	}
	c.known[r.event.ID] = true
	c.count++
	r.seq = c.count
	c.share(r.event)
	c.staged = append(c.staged, r)
	if c.count == manyEvents {
		c.restoreGC = collectGarbageSooner()
	}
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
}

// flush stores the staged records and hands them to the detector. After a
// failure the same records, with the same places, are stored again.
func (c *collector) flush(ctx context.Context, refresh bool) error {
	docs := make([]search.Doc, len(c.staged))
	for i, r := range c.staged {
		index, err := c.copyOf(ctx, r.index)
		if err != nil {
			return err
		}
		r.doc.Remove("labctl")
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
		c.epoch.detector.expect(c.copies[r.index], r)
		publish(c.epoch, &c.epoch.events, r.event)
	}
	c.unrefreshed = c.unrefreshed || len(docs) > 0 && !refresh
	c.staged = nil
	return nil
}
