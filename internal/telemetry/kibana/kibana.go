// Package kibana keeps a set of detection rules in Kibana's Security app.
package kibana

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"

	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/inventory"
)

const (
	rulesPath = "/api/detection_engine/rules"
	// Kibana takes 100 ids in a bulk action, and 10 MB in an import.
	batch = 100
)

// Client talks to one Kibana.
type Client struct{ transport elastictransport.Interface }

// New returns a client for the server. A URL that ends in /s/NAME selects that space.
func New(server inventory.Server) (*Client, error) {
	transport, err := search.NewTransport(server)
	if err != nil {
		return nil, fmt.Errorf("kibana: %w", err)
	}
	return &Client{transport}, nil
}

// Sync makes rules the only ones with the tag. It sends only those that are
// new, differ or were switched off, and deletes nothing until they are all in.
func (c *Client) Sync(ctx context.Context, tag string, rules []Rule) error {
	present, err := c.find(ctx, tag)
	if err != nil {
		return fmt.Errorf("listing Kibana's rules: %w", err)
	}
	var lines [][]byte
	for _, rule := range rules {
		definition := rule.definition(tag)
		data, err := json.Marshal(definition)
		if err != nil {
			return err
		}
		sum := sha256.Sum256(data)
		digest := hex.EncodeToString(sum[:])
		if old := present[rule.ID]; old.Meta.Digest != digest || !old.Enabled {
			definition["meta"] = search.Object{"labctl_digest": digest}
			data, _ = json.Marshal(definition)
			lines = append(lines, append(data, '\n'))
		}
		delete(present, rule.ID)
	}
	for some := range slices.Chunk(lines, batch) {
		if err := c.upload(ctx, some); err != nil {
			return fmt.Errorf("importing rules into Kibana: %w", err)
		}
	}
	for some := range slices.Chunk(slices.Collect(maps.Values(present)), batch) {
		if err := c.delete(ctx, some); err != nil {
			return fmt.Errorf("deleting rules from Kibana: %w", err)
		}
	}
	return nil
}

// listed is a rule that Kibana holds.
type listed struct {
	ID      string   `json:"id"`
	RuleID  string   `json:"rule_id"`
	Enabled bool     `json:"enabled"`
	Tags    []string `json:"tags"`
	Meta    struct {
		Digest string `json:"labctl_digest"`
	} `json:"meta"`
}

func (c *Client) find(ctx context.Context, tag string) (map[string]listed, error) {
	found := map[string]listed{}
	for page, seen := 1, 0; ; page++ {
		query := url.Values{
			"filter": {"alert.attributes.tags:" + strconv.Quote(tag)},
			"page":   {strconv.Itoa(page)}, "per_page": {strconv.Itoa(batch)},
			"sort_field": {"created_at"}, "sort_order": {"asc"},
		}
		var answer struct {
			Total int
			Data  []listed
		}
		if err := c.do(ctx, http.MethodGet, rulesPath+"/_find?"+query.Encode(), "", nil, &answer); err != nil {
			return nil, err
		}
		for _, rule := range answer.Data {
			if slices.Contains(rule.Tags, tag) {
				found[rule.RuleID] = rule
			}
		}
		if seen += len(answer.Data); len(answer.Data) == 0 || seen >= answer.Total {
			return found, nil
		}
	}
}

func (c *Client) upload(ctx context.Context, lines [][]byte) error {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, err := form.CreateFormFile("file", "labctl.ndjson")
	if err != nil {
		return err
	}
	_, err = file.Write(bytes.Join(lines, nil))
	if err := errors.Join(err, form.Close()); err != nil {
		return err
	}
	var answer struct {
		Success      bool
		SuccessCount int `json:"success_count"`
		Errors       []struct {
			RuleID string `json:"rule_id"`
			Error  struct{ Message string }
		}
	}
	if err := c.do(ctx, http.MethodPost, rulesPath+"/_import?overwrite=true", form.FormDataContentType(), body.Bytes(), &answer); err != nil {
		return err
	}
	var errs []error // They arrive inside a 200.
	for _, failure := range answer.Errors {
		errs = append(errs, fmt.Errorf("%s: %s", failure.RuleID, failure.Error.Message))
	}
	if len(errs) == 0 && (!answer.Success || answer.SuccessCount != len(lines)) {
		return fmt.Errorf("it took %d of %d", answer.SuccessCount, len(lines))
	}
	return errors.Join(errs...)
}

func (c *Client) delete(ctx context.Context, rules []listed) error {
	var ids []string
	for _, rule := range rules {
		ids = append(ids, rule.ID)
	}
	body, _ := json.Marshal(search.Object{"action": "delete", "ids": ids})
	var answer struct{ Success bool }
	if err := c.do(ctx, http.MethodPost, rulesPath+"/_bulk_action", "application/json", body, &answer); err != nil {
		return err
	}
	if !answer.Success {
		return errors.New("it reported that some remain")
	}
	return nil
}

// do sends a request, and again for a while if Kibana is busy.
func (c *Client) do(ctx context.Context, method, path, contentType string, body []byte, out any) error {
	for delay := 250 * time.Millisecond; ; delay *= 2 {
		request, err := http.NewRequestWithContext(ctx, method, path, bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("kbn-xsrf", "true")
		if contentType != "" {
			request.Header.Set("Content-Type", contentType)
		}
		response, err := c.transport.Perform(request)
		if err != nil {
			return err
		}
		data, err := io.ReadAll(response.Body)
		response.Body.Close()
		switch status := response.StatusCode; {
		case err != nil:
			return err
		case status == http.StatusOK:
			return json.Unmarshal(data, out)
		case status != http.StatusTooManyRequests || delay > 30*time.Second:
			return fmt.Errorf("%s: %.300s", response.Status, data)
		}
		if err := wait.For(ctx, delay); err != nil {
			return err
		}
	}
}
