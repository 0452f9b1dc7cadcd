package detect

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"labctl.invalid/labctl.git/internal/search"
)

// copyOf returns the epoch's copy of a source's index, making it if need be.
// It has the same field types, so searches behave as they would on the original.
func (b *backlog) copyOf(ctx context.Context, original string) (string, error) {
	if index := b.copies[original]; index != "" {
		return index, nil
	}
	var found map[string]struct {
		Mappings search.Object
		Settings struct {
			Index struct{ Analysis, Query search.Object }
		}
	}
	if err := b.epoch.store.client.Do(ctx, esapi.IndicesGetRequest{Index: []string{original}}, &found); err != nil {
		return "", fmt.Errorf("reading the mapping of %s: %w", original, err)
	}
	mappings, inherited := search.Object{}, found[original].Settings.Index
	for _, key := range []string{"dynamic", "dynamic_templates", "date_detection", "subobjects", "runtime"} {
		if value, ok := found[original].Mappings[key]; ok {
			mappings[key] = value
		}
	}
	fields := search.Object{}
	if mapped, ok := found[original].Mappings["properties"].(search.Object); ok {
		fields = mapped
	}
	fields["labctl"] = search.Object{"properties": properties(map[string][]string{"keyword": {"source", "trust", "host", "kind"}, "long": {"seq"}})}
	mappings["properties"] = fields

	definition := indexDefinition(mappings)
	settings := definition["settings"].(search.Object)
	settings["mapping.total_fields.limit"], settings["mapping.ignore_malformed"] = 20_000, true
	settings["refresh_interval"] = -1 // The backlog refreshes.
	for key, value := range map[string]search.Object{"analysis": inherited.Analysis, "query": inherited.Query} {
		if value != nil {
			settings[key] = value
		}
	}
	index := b.epoch.eventsIndex(streamName(original))
	if err := b.epoch.store.client.CreateIndex(ctx, index, definition); err != nil {
		return "", err
	}
	b.copies[original] = index
	return index, nil
}

// prepareCopies makes the copies of the indices that the source has just written
// to, so that the epoch's first events do not wait for them. It runs before any flush.
func (r *reader) prepareCopies(ctx context.Context) error {
	if !r.source.Vendor {
		_, err := r.epoch.backlog.copyOf(ctx, r.source.Indices)
		return err
	}
	var recent struct {
		Aggregations struct {
			Indices struct{ Buckets []struct{ Key string } }
		}
	}
	body := search.Object{
		"size": 0, "query": r.arrivedSince(r.since.Add(-time.Minute)),
		"aggs": search.Object{"indices": search.Object{"terms": search.Object{"field": "_index"}}},
	}
	err := r.client.Do(ctx, esapi.SearchRequest{Index: strings.Split(r.source.Indices, ","), Body: search.Body(body)}, &recent)
	for _, index := range recent.Aggregations.Indices.Buckets {
		if err == nil {
			_, err = r.epoch.backlog.copyOf(ctx, index.Key)
		}
	}
	return err
}

// streamName drops the prefix of a data stream's backing index, so that the
// patterns in compiled rules match what is left.
func streamName(index string) string { return strings.TrimPrefix(index, ".ds-") }
