package detect

import (
	"context"
	"fmt"
	"time"

	"labctl.invalid/labctl.git/internal/telemetry/kibana"
)

// syncKibana gives Kibana, if the range has one, a detection rule for each
// query of the entries, and returns their number.
func (s *Store) syncKibana(ctx context.Context, entries []entry) (int, error) {
	if s.rng.SIEM.Kibana == nil {
		return 0, nil
	}
	client, err := kibana.New(*s.rng.SIEM.Kibana)
	if err != nil {
		return 0, err
	}
	tag := "labctl:" + s.rng.Name
	var rules []kibana.Rule
	for _, e := range entries {
		if e.Rule == nil || e.Rule.Silent {
			continue
		}
		for _, query := range e.Rule.Queries {
			rules = append(rules, kibana.Rule{
				ID: tag + ":" + query.Layout + ":" + e.Rule.ID, Title: e.Rule.Title, Description: e.Rule.Description,
				Level: e.Rule.Level, Author: e.Rule.Author, License: e.Rule.License, References: e.Rule.References, Tags: e.Rule.Tags,
				Index: s.feed.narrow(query.Index), Query: query.Query,
			})
		}
	}
	return len(rules), client.Sync(ctx, tag, rules)
}

// restoreKibana puts the active set back after a failed load, since Kibana has no transactions.
func (s *Store) restoreKibana(ctx context.Context) error {
	if s.rng.SIEM.Kibana == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Minute)
	defer cancel()
	var entries []entry
	current, err := s.readManifest(ctx)
	if current.SeqNo != nil {
		entries, err = s.readEntries(ctx, current.Manifest)
	}
	if err == nil {
		_, err = s.syncKibana(ctx, entries)
	}
	if err != nil {
		return fmt.Errorf("some of the new rules may remain in Kibana: %w", err)
	}
	return nil
}
