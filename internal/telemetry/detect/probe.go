package detect

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/internal/search"
)

// AwaitProbe returns once an event of the host's that holds probe is
// searchable, which shows that its agent works now. It waits until ctx ends.
func (s *Store) AwaitProbe(ctx context.Context, host, probe string) error {
	var lastErr error
	for delay := s.feed.interval; ; delay = min(delay+delay/50, time.Second) {
		found, err := s.findProbe(ctx, host, probe)
		if found {
			return nil
		}
		if err != nil && !search.Transient(err) && search.Status(err) != http.StatusNotFound {
			return fmt.Errorf("looking for a new event from %s: %w", host, err)
		}
		if ctx.Err() == nil {
			lastErr = err
		}
		if err := wait.For(ctx, delay); err != nil {
			if lastErr != nil {
				err = fmt.Errorf("%w; the last search failed: %w", err, lastErr)
			}
			return fmt.Errorf("no new event from %s reached %s: %w", host, s.feed.indices, err)
		}
	}
}

func (s *Store) findProbe(ctx context.Context, host, probe string) (bool, error) {
	s.refreshFeed(ctx)
	var clauses []search.Object
	for _, field := range s.feed.commands {
		clauses = append(clauses, search.Object{"wildcard": search.Object{field: "*" + probe + "*"}})
	}
	result, err := s.client.Search(ctx, s.feed.indices, search.Object{
		"size":  50,
		"sort":  "_doc",
		"query": search.Object{"bool": search.Object{"should": clauses}},
	})
	if err != nil {
		return false, err
	}
	for _, hit := range result.Hits {
		d, _ := parseDocument(hit.Source)
		if from := s.rng.Host(s.feed.view(d).Host); from != nil && from == s.rng.Host(host) {
			return true, nil
		}
	}
	return false, nil
}

// refreshFeed hurries a vendor's indices along. An account that may not refresh
// them still sees every event, one refresh interval later.
func (s *Store) refreshFeed(ctx context.Context) {
	if s.feed.refresh && !s.refreshRefused.Load() {
		err := s.client.Refresh(ctx, s.feed.indices)
		s.refreshRefused.Store(search.Status(err) == http.StatusForbidden)
	}
}
