package provision

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/hashicorp/go-multierror"
)

// each calls do for all items at once and returns every failure under its
// item's name. One failure does not stop the rest, which would abandon their tasks.
func each[T fmt.Stringer](items []T, do func(T) error) error {
	failures := make([]error, len(items))
	var wg sync.WaitGroup
	for i, item := range items {
		wg.Go(func() {
			if err := do(item); err != nil {
				failures[i] = fmt.Errorf("%s: %w", item, err)
			}
		})
	}
	wg.Wait()
	return multierror.Append(&multierror.Error{ErrorFormat: onePerLine}, failures...).ErrorOrNil()
}

// inBackground starts work. Any number of callers may wait for its result.
func inBackground(work func() error) (result func() error) {
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = work()
	}()
	return func() error { <-done; return err }
}

func onePerLine(failures []error) string {
	const most = 10
	var lines []string
	for _, err := range failures[:min(most, len(failures))] {
		lines = append(lines, err.Error())
	}
	if len(failures) > most {
		lines = append(lines, fmt.Sprintf("and %d more", len(failures)-most))
	}
	return strings.Join(lines, "\n")
}

// limited runs work once fewer than limit others are running under the key.
func (r *Range) limited(ctx context.Context, key string, limit int, work func() error) error {
	r = cmp.Or(r.share.first, r)
	r.mu.Lock()
	slots := r.slots[key]
	if slots == nil {
		slots = make(chan struct{}, max(limit, 1))
		r.slots[key] = slots
	}
	r.mu.Unlock()
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
		return work()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (r *Range) onNode(ctx context.Context, node string, work func() error) error {
	return r.limited(ctx, "node "+node, r.site().Parallel.Node, work)
}

// onStorage runs work that holds a storage's lock, as clones and deletions do.
func (r *Range) onStorage(ctx context.Context, c *cluster, node, storage string, work func() error) error {
	return r.limited(ctx, "storage "+c.storageKey(node, storage), r.site().Parallel.Storage, func() error { return r.onNode(ctx, node, work) })
}

// task is [vm.change] for a step that starts a task.
func (r *Range) task(ctx context.Context, v *vm, step func() error) error {
	return r.onNode(ctx, v.Node, func() error { return v.change(ctx, step) })
}
