package detect

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"labctl.invalid/labctl.git/internal/search"
)

// A range's rules index holds generations of documents and one manifest, which
// names the active generation. A load writes a whole generation and only then
// replaces the manifest, so no reader ever sees half a set.
const (
	rulesVersion = 2 // Version 1 kept the source of correlations alone.
	manifestID   = "active"
)

var (
	errNoRules    = errors.New("no rules are loaded: run labctl rules load")
	errOlderRules = errors.New("an older labctl stored the rules: run labctl rules load")
)

type manifest struct {
	Version    int    `json:"version"`
	Generation string `json:"active_generation"`
	Digest     string `json:"digest"`
	Entries    int    `json:"entries"`
}

// entry is one document of a generation: a rule, or a file of the rules' source.
type entry struct {
	Generation string      `json:"generation,omitempty"`
	Written    time.Time   `json:"written,omitzero"`
	Position   int         `json:"position"`
	Rule       *storedRule `json:"rule,omitempty"`
	Place      string      `json:"place,omitempty"` // the rule's file and line
	File       *storedFile `json:"file,omitempty"`
}

// storedRule is a rule with its credit and its queries. A correlation has no queries.
type storedRule struct {
	ID          string   `json:"id"`
	Title       string   `json:"title"`
	Level       string   `json:"level"`
	Description string   `json:"description,omitempty"`
	Author      string   `json:"author,omitempty"`
	License     string   `json:"license,omitempty"`
	References  []string `json:"references,omitempty"`
	Tags        []string `json:"tags,omitempty"`
	Silent      bool     `json:"silent,omitempty"`     // it raises no alert of its own
	Correlated  bool     `json:"correlated,omitempty"` // a correlation counts its hits

	Queries  []storedQuery `json:"queries,omitempty"`
	Revision string        `json:"revision,omitempty"` // of a correlation: changes with its file
}

type storedQuery struct {
	Layout string          `json:"layout"`
	Index  []string        `json:"index"`
	Query  json.RawMessage `json:"query"`
}

type storedFile struct {
	Path string `json:"path"`
	Data []byte `json:"data"`
}

// revision is a manifest as it was read. Its zero value stands for none.
type revision struct {
	Manifest    manifest `json:"_source"`
	SeqNo       *int     `json:"_seq_no"`
	PrimaryTerm *int     `json:"_primary_term"`
}

func (s *Store) readManifest(ctx context.Context) (revision, error) {
	var current revision
	err := s.client.Do(ctx, esapi.GetRequest{Index: s.rulesIndex(), DocumentID: manifestID}, &current)
	switch {
	case search.Status(err) == http.StatusNotFound:
		return revision{}, nil
	case err != nil:
		return revision{}, fmt.Errorf("reading the stored rules: %w", err)
	case current.Manifest.Version > rulesVersion:
		return revision{}, fmt.Errorf("%s has format version %d, and this labctl reads up to %d: upgrade labctl",
			s.rulesIndex(), current.Manifest.Version, rulesVersion)
	}
	return current, nil
}

var errIncomplete = errors.New("the stored rules are incomplete: run labctl rules load")

// readEntries returns the manifest's generation in order.
func (s *Store) readEntries(ctx context.Context, m manifest) ([]entry, error) {
	var entries []entry
	query := search.Object{"size": 200, "sort": "position", "query": ofGeneration(m.Generation)}
	err := s.client.Scan(ctx, s.rulesIndex(), query, func(hits []search.Hit) error {
		for _, hit := range hits {
			var e entry
			if err := json.Unmarshal(hit.Source, &e); err != nil {
				return err
			}
			entries = append(entries, e)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading the stored rules: %w", err)
	}
	if len(entries) != m.Entries {
		return nil, errIncomplete
	}
	return entries, nil
}

func ofGeneration(generation string) search.Object {
	return search.Object{"term": search.Object{"generation": generation}}
}

func (s *Store) createRulesIndex(ctx context.Context) error {
	return s.client.CreateIndex(ctx, s.rulesIndex(), indexDefinition(search.Object{"dynamic": false, "properties": properties(map[string][]string{
		"keyword": {"generation", "rule.id", "rule.level", "rule.tags"},
		"text":    {"rule.title", "rule.author"},
		"long":    {"position"},
		"date":    {"written"},
	})}))
}

// activate makes the entries the active set in place of previous.
func (s *Store) activate(ctx context.Context, previous revision, digest string, entries []entry) error {
	if err := s.createRulesIndex(ctx); err != nil {
		return err
	}
	next := manifest{Version: rulesVersion, Generation: rand.Text(), Digest: digest, Entries: len(entries)}
	for some := range slices.Chunk(entries, 500) {
		docs := make([]search.Doc, len(some))
		for i, e := range some {
			e.Generation, e.Written = next.Generation, time.Now().UTC()
			docs[i] = search.Doc{Index: s.rulesIndex(), Source: e}
		}
		if err := s.client.Put(ctx, docs...); err != nil {
			return err
		}
	}
	swap := esapi.IndexRequest{
		Index: s.rulesIndex(), DocumentID: manifestID, Body: search.Body(next),
		IfSeqNo: previous.SeqNo, IfPrimaryTerm: previous.PrimaryTerm,
	}
	if previous.SeqNo == nil {
		swap.OpType = "create"
	}
	if err := s.client.Do(ctx, swap, nil); search.Status(err) == http.StatusConflict {
		return errors.New("another load finished first, and its rules are active: load again to replace them")
	} else if err != nil {
		return err
	}
	return s.sweep(ctx, previous.Manifest.Generation, next.Generation)
}

// sweep deletes the replaced generation, and those of loads that broke off.
// A recent one may belong to a load that is still running.
func (s *Store) sweep(ctx context.Context, replaced, active string) error {
	unused := search.Object{"bool": search.Object{
		"should":               []search.Object{ofGeneration(replaced), timeRange("written", "lt", time.Now().Add(-time.Hour))},
		"minimum_should_match": 1,
		"must_not":             ofGeneration(active),
	}}
	request := esapi.DeleteByQueryRequest{
		Index: []string{s.rulesIndex()}, Body: search.Body(search.Object{"query": unused}), Conflicts: "proceed", Refresh: new(true),
	}
	if err := s.client.Do(ctx, request, nil); err != nil {
		return fmt.Errorf("the new rules are active, but deleting the old ones failed: %w", err)
	}
	return nil
}

// activeRules returns the active set, ready to run. It is prepared once for all epochs.
func (s *Store) activeRules(ctx context.Context) (*ruleSet, error) {
	for attempt := 1; ; attempt++ {
		current, err := s.readManifest(ctx)
		if err != nil {
			return nil, err
		}
		if current.SeqNo == nil {
			return nil, errNoRules
		}
		if current.Manifest.Version < rulesVersion {
			return nil, errOlderRules
		}
		if cached := s.rules.Load(); cached != nil && cached.digest == current.Manifest.Digest {
			return cached, nil
		}
		entries, err := s.readEntries(ctx, current.Manifest)
		if errors.Is(err, errIncomplete) && attempt < 3 {
			continue // A load replaced the generation meanwhile.
		} else if err != nil {
			return nil, err
		}
		rules, err := s.newRuleSet(current.Manifest.Digest, entries)
		if err == nil {
			s.rules.Store(rules)
		}
		return rules, err
	}
}
