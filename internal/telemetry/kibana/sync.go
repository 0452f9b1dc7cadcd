package kibana

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"labctl.invalid/labctl.git/internal/search"
)

const (
	// batch is the most ids that Kibana takes in a bulk action. Imports keep to it too.
	batch = 100
	// maxRules is the most rules that Kibana lists, and so the most that can be kept in step.
	maxRules = 10_000
)

// Refusal is a rule that Kibana does not hold.
type Refusal struct {
	ID     string `json:"id"`
	Title  string `json:"title"`
	Reason string `json:"reason"`
}

// upload is a rule as a line of an import.
type upload struct {
	*Rule
	line []byte
}

func (r *Rule) refused(reason string) Refusal { return Refusal{r.ID, r.Title, reason} }

// Sync makes rules the only ones with the tag, and returns those that Kibana
// refuses. It sends only rules that are new, differ or were switched off, and
// deletes nothing until they have all been sent.
func (c *Client) Sync(ctx context.Context, tag string, rules []Rule) (refused []Refusal, err error) {
	held, err := c.find(ctx, tag)
	if err != nil {
		return nil, fmt.Errorf("listing Kibana's rules: %w", err)
	}
	for _, rule := range rules[min(len(rules), maxRules):] {
		refused = append(refused, rule.refused(fmt.Sprintf("Kibana lists no more than %d rules", maxRules)))
	}
	rules = rules[:len(rules)-len(refused)]
	unwanted, interval := maps.Clone(held), Interval(len(rules))
	var uploads []upload
	for i, rule := range rules {
		line, digest, err := rule.encode(tag, interval)
		if err != nil {
			return nil, fmt.Errorf("encoding the rule %s: %w", rule.ID, err)
		}
		if old := held[rule.ID]; old.Meta.Digest != digest || !old.Enabled {
			uploads = append(uploads, upload{&rules[i], line})
		}
		delete(unwanted, rule.ID)
	}
	for some := range slices.Chunk(uploads, batch) {
		more, err := c.send(ctx, some)
		if err != nil {
			return nil, fmt.Errorf("importing rules into Kibana: %w", err)
		}
		refused = append(refused, more...)
	}
	for _, refusal := range refused {
		if outdated, ok := held[refusal.ID]; ok {
			unwanted[refusal.ID] = outdated
		}
	}
	for some := range slices.Chunk(slices.Collect(maps.Values(unwanted)), batch) {
		if err := c.delete(ctx, some); err != nil {
			return nil, fmt.Errorf("deleting rules from Kibana: %w", err)
		}
	}
	return refused, nil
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

// find asks for one page. Kibana sorts by no unique key, so pages could skip a rule.
func (c *Client) find(ctx context.Context, tag string) (map[string]listed, error) {
	query := url.Values{"filter": {"alert.attributes.tags:" + strconv.Quote(tag)}, "per_page": {strconv.Itoa(maxRules)}}
	var answer struct{ Data []listed }
	if err := c.do(ctx, http.MethodGet, rulesPath+"/_find?"+query.Encode(), "", nil, &answer); err != nil {
		return nil, err
	}
	found := map[string]listed{}
	for _, rule := range answer.Data {
		if slices.Contains(rule.Tags, tag) {
			found[rule.RuleID] = rule
		}
	}
	return found, nil
}

// send imports rules. Kibana does not say which rule it could not parse or
// which made a file too large, so such a file goes again in halves.
func (c *Client) send(ctx context.Context, uploads []upload) ([]Refusal, error) {
	var file bytes.Buffer
	for _, u := range uploads {
		file.Write(u.line)
	}
	var answer struct {
		Taken  int `json:"success_count"`
		Errors []struct {
			RuleID string `json:"rule_id"`
			Error  struct{ Message string }
		}
	}
	err := c.importFile(ctx, "labctl.ndjson", file.Bytes(), &answer)
	reason := "Kibana gave no reason"
	if search.Status(err) == http.StatusRequestEntityTooLarge {
		reason = "it is larger than Kibana imports"
	} else if err != nil {
		return nil, err
	}
	var refused []Refusal
	for _, failure := range answer.Errors { // They arrive inside a 200.
		reason = failure.Error.Message
		if i := slices.IndexFunc(uploads, func(u upload) bool { return u.ID == failure.RuleID }); i >= 0 {
			refused = append(refused, uploads[i].refused(reason))
		}
	}
	switch {
	case answer.Taken+len(refused) == len(uploads):
		return refused, nil
	case len(uploads) == 1:
		return []Refusal{uploads[0].refused(reason)}, nil
	}
	first, err := c.send(ctx, uploads[:len(uploads)/2])
	if err != nil {
		return nil, err
	}
	second, err := c.send(ctx, uploads[len(uploads)/2:])
	return append(first, second...), err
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
