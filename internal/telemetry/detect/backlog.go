package detect

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"labctl.invalid/labctl.git/internal/search"
)

// writesAtOnce is how many documents go into one write, and how many may wait for one.
const writesAtOnce = 1000

// backlog holds the events and alerts that are not yet searchable in the epoch's
// indices. An alert does not wait for them to be, but every search does.
// Concurrent calls are safe.
type backlog struct {
	epoch *Epoch

	mu      sync.Mutex
	waiting []unwritten

	turn        *semaphore.Weighted // guards the next two
	copies      map[string]string   // the epoch's index for each of the sources'
	unrefreshed bool
}

// unwritten is an alert, or else an event.
type unwritten struct {
	alert *Alert
	record
}

func newBacklog(e *Epoch) *backlog {
	return &backlog{epoch: e, turn: semaphore.NewWeighted(1), copies: map[string]string{}}
}

func (b *backlog) add(u unwritten) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = append(b.waiting, u)
}

func (b *backlog) all() []unwritten {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.waiting
}

// flush stores all that was added before the call, and with refresh makes it
// searchable. Ids are fixed, so a call that fails or is cancelled can be repeated.
func (b *backlog) flush(ctx context.Context, refresh bool) error {
	if err := b.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer b.turn.Release(1)
	for due := b.all(); len(due) > 0; {
		n := min(len(due), writesAtOnce)
		if err := b.write(ctx, due[:n]); err != nil {
			return err
		}
		b.mu.Lock()
		clear(b.waiting[:n]) // which frees the documents
		b.waiting, due = b.waiting[n:], due[n:]
		b.mu.Unlock()
	}
	if !refresh || !b.unrefreshed {
		return nil
	}
	err := b.epoch.store.client.Refresh(ctx, b.epoch.Index(Events), b.epoch.Index(Alerts))
	b.unrefreshed = err != nil
	return err
}

// discard keeps a late search from writing, which would bring the deleted indices back.
func (b *backlog) discard(ctx context.Context) error {
	if err := b.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer b.turn.Release(1)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting, b.unrefreshed = nil, false
	return nil
}

func (b *backlog) write(ctx context.Context, some []unwritten) error {
	docs := make([]search.Doc, len(some))
	for i, u := range some {
		if u.alert != nil {
			docs[i] = search.Doc{Index: b.epoch.Index(Alerts), ID: u.alert.ID, Source: u.alert}
			continue
		}
		index, err := b.copyOf(ctx, u.index)
		if err != nil {
			return err
		}
		docs[i] = search.Doc{Index: index, ID: u.event.ID, Source: u.doc}
	}
	b.unrefreshed = true
	rejected, err := b.epoch.store.client.Append(ctx, docs, false)
	for i, u := range some {
		if cause := rejected[i]; cause != nil && u.alert != nil {
			b.epoch.warn("the cluster refused an alert of the rule %q: %v", u.alert.Title, cause)
		} else if cause != nil {
			b.epoch.warn("the cluster refused a copy of an event from %s: %v", u.event.Host, cause)
		}
	}
	return err
}
