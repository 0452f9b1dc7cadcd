package search

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// Hit is a document that a search found.
type Hit struct {
	Index  string            `json:"_index"`
	ID     string            `json:"_id"`
	Source json.RawMessage   `json:"_source"`
	Sort   []json.RawMessage `json:"sort"`
}

// Result is the answer to one search.
type Result struct {
	Total int // exact only if the search set track_total_hits
	Hits  []Hit
	Err   error // MultiSearch alone sets it
}

type shards struct {
	Total, Successful, Failed int
	Failures                  []struct{ Reason cause }
}

func (s shards) err() error {
	if s.Failed == 0 {
		return nil
	}
	reason := fmt.Sprintf("%d of %d shards failed", s.Failed, s.Total)
	if len(s.Failures) > 0 {
		reason += ": " + s.Failures[0].Reason.Reason
	}
	return &Error{Status: http.StatusServiceUnavailable, Reason: reason}
}

type answer struct {
	ScrollID string `json:"_scroll_id"`
	TimedOut bool   `json:"timed_out"`
	Shards   shards `json:"_shards"`
	Hits     struct {
		Total struct{ Value int }
		Hits  []Hit
	}
	Status int
	Error  *cause
}

func (a *answer) result() (Result, error) {
	switch shards := a.Shards; {
	case a.Error != nil:
		return Result{}, a.Error.withStatus(a.Status)
	case a.TimedOut:
		return Result{}, &Error{Status: http.StatusGatewayTimeout, Reason: "the search timed out"}
	case shards.Failed > 0 || shards.Successful < shards.Total:
		// A shard that is not assigned counts as neither failed nor successful.
		shards.Failed = max(shards.Failed, shards.Total-shards.Successful)
		return Result{}, shards.err()
	}
	return Result{Total: a.Hits.Total.Value, Hits: a.Hits.Hits}, nil
}

// Search runs one search over a comma-separated list of indices or patterns.
func (c *Client) Search(ctx context.Context, index string, body Object) (Result, error) {
	var got answer
	if err := c.Do(ctx, esapi.SearchRequest{Index: strings.Split(index, ","), Body: Body(body)}, &got); err != nil {
		return Result{}, err
	}
	return got.result()
}

// Request is one search among several.
type Request struct {
	Index string
	Body  Object
}

// MultiSearch runs the searches in one round trip. Each may fail alone.
func (c *Client) MultiSearch(ctx context.Context, requests []Request) ([]Result, error) {
	if len(requests) == 0 {
		return nil, nil
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	for _, request := range requests {
		encoder.Encode(Object{"index": request.Index})
		if err := encoder.Encode(request.Body); err != nil {
			return nil, fmt.Errorf("encoding a search of %s: %w", request.Index, err)
		}
	}
	var got struct{ Responses []answer }
	if err := c.Do(ctx, esapi.MsearchRequest{Body: &body}, &got); err != nil {
		return nil, err
	}
	if len(got.Responses) != len(requests) {
		return nil, fmt.Errorf("the cluster answered %d of %d searches", len(got.Responses), len(requests))
	}
	results := make([]Result, len(requests))
	for i := range results {
		result, err := got.Responses[i].result()
		result.Err = err
		results[i] = result
	}
	return results, nil
}

// pageSize is how many hits Scan reads at a time, unless the search sets a size.
const pageSize = 1000

// Scan passes every hit of a search to visit, a page at a time, however many
// there are. It sees the indices as they were when it began.
func (c *Client) Scan(ctx context.Context, index string, body Object, visit func([]Hit) error) error {
	first := Object{"size": pageSize, "sort": "_doc"}
	maps.Copy(first, body)
	var request esapi.Request = esapi.SearchRequest{Index: strings.Split(index, ","), Body: Body(first), Scroll: time.Minute}
	var scrollID string
	defer func() { c.clearScroll(ctx, scrollID) }()
	for seen := 0; ; {
		var got answer
		if err := c.Do(ctx, request, &got); err != nil {
			if scrollID != "" && Status(err) == http.StatusNotFound { // A restart loses the scroll.
				return &Error{Status: http.StatusServiceUnavailable, Reason: err.Error()}
			}
			return err
		}
		scrollID = got.ScrollID
		page, err := got.result()
		if err != nil || len(page.Hits) == 0 {
			return err
		}
		if err := visit(page.Hits); err != nil {
			return err
		}
		if seen += len(page.Hits); seen >= page.Total {
			return nil
		}
		request = esapi.ScrollRequest{Body: Body(Object{"scroll_id": scrollID, "scroll": "1m"})}
	}
}

// clearScroll frees a scroll early. If that fails, the scroll expires.
func (c *Client) clearScroll(ctx context.Context, id string) {
	if id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = c.Do(ctx, esapi.ClearScrollRequest{Body: Body(Object{"scroll_id": id})}, nil)
}
