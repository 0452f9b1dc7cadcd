package sigma

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/inventory"
)

// Cluster checks and tests rules on a live Elasticsearch or OpenSearch. It is
// not safe for concurrent use.
type Cluster struct {
	client *search.Client
	layout *Layout
	types  map[string]map[string][]string // by index patterns, then by field
}

// Cluster returns the cluster at server, whose indices are in this layout. It sends nothing yet.
func (l *Layout) Cluster(server inventory.Server) (*Cluster, error) {
	client, err := search.New(server)
	if err != nil {
		return nil, err
	}
	return &Cluster{client, l, map[string]map[string][]string{}}, nil
}

// Check returns why a rule cannot fire on the cluster's indices: it does not
// compile, no index holds its log source, or a field is unmapped or of the wrong
// type. The error is for a cluster that does not answer.
func (c *Cluster) Check(ctx context.Context, r *Rule) ([]Problem, error) {
	q, err := c.layout.Compile(r)
	if problem, ok := errors.AsType[Problem](err); ok {
		return []Problem{problem}, nil
	}
	indices := strings.Join(q.Index, ",")
	if c.types[indices] == nil {
		if c.types[indices], err = c.client.FieldTypes(ctx, q.Index...); err != nil {
			return nil, err
		}
	}
	types := c.types[indices]
	if len(types) == 0 {
		return []Problem{{r.Path, r.parsed.LineOf("logsource"), "the cluster has no index like " + indices}}, nil
	}
	var problems []Problem
	for _, use := range q.uses {
		report := func(format string, args ...any) {
			problems = append(problems, Problem{r.Path, r.lineOfTest(use.Line), use.Field + ": " + fmt.Sprintf(format, args...)})
		}
		mapped := false
		for _, stored := range use.Stored {
			mapped = mapped || types[stored.Name] != nil
			if i := slices.IndexFunc(types[stored.Name], func(kind string) bool { return !stored.Suits(kind) }); i >= 0 {
				report("%s has the type %s in %s, but the layout says %s", stored.Name, types[stored.Name][i], indices, stored.Type)
			}
		}
		if !mapped && use.Sought {
			report("%s is not mapped in %s", use.Stored[0].Name, indices)
		}
	}
	return problems, nil
}

// Test runs the rules' cases on the cluster, and returns the failures of each
// rule whose cases ran. Rules for log sources that the layout lacks do not run.
// The events go into a scratch index with the product's field types, which is
// deleted afterwards.
func (c *Cluster) Test(ctx context.Context, rules []*Rule) (map[*Rule][]Problem, error) {
	results := map[*Rule][]Problem{}
	t := trial{index: "labctl-rules-test." + strings.ToLower(rand.Text()), positions: map[trialEvent]int{}}
	var tested []*Rule
	for _, r := range rules {
		if len(r.cases) == 0 {
			continue
		}
		err := t.add(c.layout, r)
		if problem, ok := errors.AsType[Problem](err); !ok {
			tested = append(tested, r)
		} else if !errors.Is(err, ErrNoLogSource) {
			results[r] = []Problem{problem}
		}
	}
	found, err := c.run(ctx, &t)
	if err != nil {
		return nil, fmt.Errorf("testing rules on the cluster: %w", err)
	}
	for _, r := range tested {
		results[r] = r.runCases(c.layout, "the cluster", func(testCase int) finder {
			return func(base *Rule, event int) (map[string]any, bool) {
				doc := t.docs[t.positions[trialEvent{r, base, testCase, event}]]
				return doc.Source.(map[string]any), found[doc.ID]
			}
		})
	}
	return results, nil
}

// trial holds the documents and searches that test some rules. Each event is
// stored once for each detection behind its rule, as one of that log source.
type trial struct {
	index     string
	docs      []search.Doc
	positions map[trialEvent]int // in docs
	searches  []search.Request
}

type trialEvent struct {
	rule, base      *Rule
	testCase, event int
}

func (t *trial) add(l *Layout, r *Rule) error {
	if _, err := l.Compile(r); err != nil {
		return err
	}
	for _, base := range r.family(Detection) {
		q, err := l.Compile(base)
		if err != nil {
			return err
		}
		source, _ := l.source(base)
		ids := []string{}
		for i, testCase := range r.cases {
			for j, event := range testCase.Events {
				doc := search.Doc{Index: t.index, ID: strconv.Itoa(len(t.docs)), Source: source.Document(event)}
				t.positions[trialEvent{r, base, i, j}] = len(t.docs)
				t.docs, ids = append(t.docs, doc), append(ids, doc.ID)
			}
		}
		query := search.Object{"bool": search.Object{"filter": []any{search.Object{"ids": search.Object{"values": ids}}, q.Clause}}}
		t.searches = append(t.searches, search.Request{Index: t.index, Body: search.Object{"query": query, "size": len(ids), "_source": false}})
	}
	return nil
}

// run returns the ids of the documents that the trial's searches find.
func (c *Cluster) run(ctx context.Context, t *trial) (found map[string]bool, err error) {
	defer func() {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		err = cmp.Or(err, c.client.DeleteIndices(cleanup, t.index+"*"))
	}()
	settings := search.Object{"number_of_shards": 1, "number_of_replicas": 0}
	if err := c.client.CreateIndex(ctx, t.index, search.Object{"settings": settings, "mappings": c.layout.data.Mapping()}); err != nil {
		return nil, err
	}
	if err := c.client.Put(ctx, t.docs...); err != nil {
		return nil, err
	}
	found = map[string]bool{}
	for batch := range slices.Chunk(t.searches, 50) {
		results, err := c.client.MultiSearch(ctx, batch)
		if err != nil {
			return nil, err
		}
		for _, result := range results {
			if result.Err != nil {
				return nil, result.Err
			}
			for _, hit := range result.Hits {
				found[hit.ID] = true
			}
		}
	}
	return found, nil
}
