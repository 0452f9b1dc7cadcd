package detect

import (
	"context"

	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/telemetry/source"
)

// From manyEvents on an epoch's views are most of labctl's memory, and from manyRules on the matcher's tables are.
const (
	manyEvents = 20_000
	manyRules  = 500
)

// stamp is what labctl adds to an event's document, under the key "labctl".
type stamp struct {
	Origin
	Host string `json:"host"`
	Kind Kind   `json:"kind"`
	Seq  int    `json:"seq,omitempty"` // the event's place among those collected, from 1
}

const seqField = "labctl.seq"

// collector takes the events of every source into an epoch.
type collector struct {
	epoch   *Epoch
	client  *search.Client
	readers []*reader

	known     map[string]bool // event ids
	strings   map[string]string
	announced map[string]bool // the limits that have been reached

	count     int    // events given a place
	restoreGC func() // nil until the epoch has many events or rules
}

// record is an event on its way into the epoch.
type record struct {
	event *Event
	doc   source.Document
	index string // the source's
}

func newCollector(e *Epoch) *collector {
	c := &collector{epoch: e, client: e.store.client, known: map[string]bool{}, strings: map[string]string{}, announced: map[string]bool{}}
	if len(e.detector.rules.rules) >= manyRules {
		c.restoreGC = collectGarbageSooner()
	}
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

// end undoes what the collector has changed in the process.
func (c *collector) end() {
	if c.restoreGC != nil {
		c.restoreGC()
	}
}

// collect returns once the epoch has everything that was searchable when it began.
func (c *collector) collect(ctx context.Context) error {
	c.epoch.store.refreshFeed(ctx)
	for _, r := range c.readers {
		if err := r.readNew(ctx); err != nil {
			return err
		}
	}
	return nil
}

// admit gives a record its place in the epoch and shows it to the rules, unless it is a repeat.
func (c *collector) admit(r record) {
	if c.known[r.event.ID] {
		return
	}
	c.known[r.event.ID] = true
	c.count++
	c.share(r.event)
	r.doc.Remove("labctl")
	c.epoch.detector.examine(r)
	r.doc["labctl"] = stamp{r.event.Origin, r.event.Host, r.event.Kind, c.count}
	publish(c.epoch, &c.epoch.events, r.event)
	c.epoch.backlog.add(unwritten{record: r})
	if c.count == manyEvents && c.restoreGC == nil {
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
