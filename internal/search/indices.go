package search

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// CreateIndex makes an index from its settings and mappings, unless it exists.
func (c *Client) CreateIndex(ctx context.Context, name string, definition any) error {
	request := esapi.IndicesCreateRequest{Index: name}
	if definition != nil {
		request.Body = Body(definition)
	}
	err := c.Do(ctx, request, nil)
	if refusal, ok := errors.AsType[*Error](err); err == nil || ok && refusal.Type == "resource_already_exists_exception" {
		return nil
	}
	return fmt.Errorf("creating the index %s: %w", name, err)
}

// Indices returns the sorted names of the indices that match the patterns.
func (c *Client) Indices(ctx context.Context, patterns ...string) ([]string, error) {
	if len(patterns) == 0 {
		return nil, nil
	}
	var found Object
	request := esapi.IndicesGetSettingsRequest{Index: patterns, Name: []string{"index.uuid"}, IgnoreUnavailable: new(true)}
	if err := c.Do(ctx, request, &found); err != nil {
		return nil, fmt.Errorf("listing indices: %w", err)
	}
	return slices.Sorted(maps.Keys(found)), nil
}

// DeleteIndices deletes the indices that match the patterns, if there are any.
// It names each one, as Elasticsearch refuses to delete by wildcard.
func (c *Client) DeleteIndices(ctx context.Context, patterns ...string) error {
	names, err := c.Indices(ctx, patterns...)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(names, 12) { // Servers limit a request line to 4 KB.
		err := c.Do(ctx, esapi.IndicesDeleteRequest{Index: some, IgnoreUnavailable: new(true)}, nil)
		if err != nil && Status(err) != http.StatusNotFound {
			return fmt.Errorf("deleting the index %s: %w", some[0], err)
		}
	}
	return nil
}

// Refresh makes everything written to the indices searchable.
func (c *Client) Refresh(ctx context.Context, indices ...string) error {
	var answer struct {
		Shards shards `json:"_shards"`
	}
	if err := c.Do(ctx, esapi.IndicesRefreshRequest{Index: indices, IgnoreUnavailable: new(true)}, &answer); err != nil {
		return err
	}
	return answer.Shards.err()
}

// FieldTypes returns, for each field of the indices that match the patterns,
// the sorted types that they give it.
func (c *Client) FieldTypes(ctx context.Context, patterns ...string) (map[string][]string, error) {
	var answer struct{ Fields map[string]Object }
	request := esapi.FieldCapsRequest{Index: patterns, Fields: []string{"*"}, IgnoreUnavailable: new(true)}
	if err := c.Do(ctx, request, &answer); err != nil && Status(err) != http.StatusNotFound {
		return nil, fmt.Errorf("reading field types: %w", err)
	}
	types := make(map[string][]string, len(answer.Fields))
	for field, byType := range answer.Fields {
		types[field] = slices.Sorted(maps.Keys(byType))
	}
	return types, nil
}
