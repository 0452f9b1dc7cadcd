package detect

import (
	"context"
	"fmt"
	"time"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/telemetry/kibana"
	"labctl.invalid/labctl.git/internal/telemetry/source"
)

// syncKibana is loadKibana for a caller that needs only the number of rules.
func (s *Store) syncKibana(ctx context.Context, entries []entry) (int, error) {
	held, _, err := s.loadKibana(ctx, entries)
	return held, err
}

// loadKibana gives Kibana, if the range has one, a detection rule for each query
// of the entries. A rule that Kibana refuses still raises labctl's own alerts,
// so it is reported and the load goes on.
func (s *Store) loadKibana(ctx context.Context, entries []entry) (held int, refused []kibana.Refusal, err error) {
	if s.rng.SIEM.Kibana == nil {
		return 0, nil, nil
	}
	client, err := kibana.New(*s.rng.SIEM.Kibana)
	if err != nil {
		return 0, nil, err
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
				Index: source.Narrow(s.rng.Name, query.Index), Query: query.Query,
			})
		}
	}
	if refused, err = client.Sync(ctx, tag, rules); err != nil {
		return 0, nil, err
	}
	for _, refusal := range refused {
		progress.Printf(ctx, "Kibana refused the rule %q (%s): %s", refusal.Title, refusal.ID, refusal.Reason)
	}
	if interval := kibana.Interval(len(rules)); interval > time.Minute {
		progress.Printf(ctx, "Kibana runs each of its %d rules every %.0f minutes; labctl's own alerts do not wait for that", len(rules)-len(refused), interval.Minutes())
	}
	return len(rules) - len(refused), refused, nil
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
