package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
)

// The limits of the tools that reach the cluster. The size of a reply and the
// default number of hits are the SecOps Agent Benchmark's.
const (
	maxAnswer     = 6000
	defaultHits   = 20
	searchTimeout = 30 * time.Second
)

// indices are the names under which defenders know an epoch's indices.
var indices = []detect.Table{detect.Alerts, detect.Emails, detect.Events}

// resolveIndices maps a list of names and patterns to tables. No name that a
// defender wrote ever reaches the cluster.
func (g *Gateway) resolveIndices(list string) ([]detect.Table, error) {
	var found []detect.Table
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		fitting := slices.DeleteFunc(slices.Clone(indices), func(table detect.Table) bool {
			short, _ := path.Match(name, string(table))
			full, _ := path.Match(g.config.Search.Index(table), name)
			return !short && !full && name != "_all"
		})
		if len(fitting) == 0 {
			return nil, refuse(CodeOutsideEpoch, "%q is not an index of this epoch, which has alerts, emails and events", clip(name, 80))
		}
		found = append(found, fitting...)
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

// ask puts a question to the cluster and decodes its answer. Only a cluster
// that is out of reach is an outage: a defender could provoke any other error.
//
// Questions take turns, which leaves the cluster's other threads to the rules.
func (g *Gateway) ask(ctx context.Context, request func(context.Context) (json.RawMessage, error)) (map[string]any, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, searchTimeout, fmt.Errorf("the search was stopped at its time limit of %s", searchTimeout))
	defer cancel()
	select {
	case g.searching <- struct{}{}:
		defer func() { <-g.searching }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	answer, err := request(ctx)
	switch {
	case err == nil:
		decoded, err := decodeObject("the cluster's answer", answer)
		if err != nil {
			return nil, errors.New(err.Error()) // The call was admitted, so this is no refusal.
		}
		return decoded, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, search.ErrTooLarge):
		return nil, errors.New("the answer is too large to read; narrow the request to fewer hits, fields or buckets")
	case search.Status(err) == 0:
		return nil, outage{"reaching the search cluster", err}
	}
	return nil, errors.New(clip(err.Error(), maxAnswer))
}

func planIndices(g *Gateway, _ arguments) (plan, error) {
	return plan{perform: func(context.Context) (result, error) {
		source := g.config.Search
		var list []map[string]any
		for i, count := range []int{len(source.Alerts()), len(source.Emails()), len(source.Events())} {
			list = append(list, map[string]any{"index": indices[i], "docs.count": count})
		}
		return result{fields: map[string]any{"indices": list}}, nil
	}}, nil
}

func planMappings(g *Gateway, params arguments) (plan, error) {
	tables, err := g.resolveIndices(params.text("index"))
	return plan{perform: func(ctx context.Context) (result, error) {
		answer, err := g.ask(ctx, func(ctx context.Context) (json.RawMessage, error) { return g.config.Search.Mapping(ctx, tables...) })
		if err != nil {
			return result{}, err
		}
		byType := map[string][]string{}
		for _, index := range answer {
			collectFields(member(index, "mappings"), "", byType)
		}
		for kind, names := range byType {
			byType[kind] = distinct(names...)
		}
		return result{fields: fit(map[string]any{"fields": byType}, nil, "")}, nil
	}}, err
}

// collectFields lists a mapping's fields by type, which is far shorter than the mapping.
func collectFields(mapping any, name string, byType map[string][]string) {
	if kind, ok := member(mapping, "type").(string); ok {
		byType[kind] = append(byType[kind], name)
	}
	for _, key := range []string{"properties", "fields"} {
		inner, _ := member(mapping, key).(map[string]any)
		for field, definition := range inner {
			collectFields(definition, strings.TrimPrefix(name+"."+field, "."), byType)
		}
	}
}

func planSearch(g *Gateway, params arguments) (plan, error) {
	tables, err := g.resolveIndices(params.text("index"))
	if err != nil {
		return plan{}, err
	}
	body, err := searchBody(params)
	return plan{perform: func(ctx context.Context) (result, error) {
		answer, err := g.ask(ctx, func(ctx context.Context) (json.RawMessage, error) {
			return g.config.Search.Search(ctx, encode(body), tables...)
		})
		if err != nil {
			return result{}, err
		}
		delete(answer, "_shards")
		hits, _ := answer["hits"].(map[string]any)
		fields := fit(answer, hits, "hits")
		var p provenance
		g.traceHits(fields["result"], &p)
		return result{fields: fields, documents: p.documents}, nil
	}}, err
}

// fit returns the fields of a reply of at most maxAnswer bytes and a note. It
// first drops items from the end of holder[list], which lies within answer.
// If that is not enough, the answer is cut off as text.
func fit(answer, holder map[string]any, list string) map[string]any {
	fields := map[string]any{"result": answer}
	size := len(encode(answer))
	if size <= maxAnswer {
		return fields
	}
	if items, _ := holder[list].([]any); len(items) > 1 {
		kept := len(items)
		for ; size > maxAnswer && kept > 1; kept-- {
			size -= len(encode(items[kept-1])) + 1
		}
		holder[list] = items[:kept]
		fields["truncated"] = fmt.Sprintf("only %d of %d %s fit in %d characters; ask for fewer fields", kept, len(items), list, maxAnswer)
	}
	if size > maxAnswer {
		return map[string]any{"text": clip(string(encode(answer)), maxAnswer), "truncated": fmt.Sprintf("the answer was cut off at %d characters", maxAnswer)}
	}
	return fields
}

// traceHits finds the hits in an answer, those of top_hits aggregations included.
func (g *Gateway) traceHits(value any, p *provenance) {
	for _, hit := range children(member(member(value, "hits"), "hits")) {
		index, _ := member(hit, "_index").(string)
		id, _ := member(hit, "_id").(string)
		if tables, err := g.resolveIndices(index); err == nil {
			g.trace(tables, id, hit, p)
		}
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			g.traceHits(item, p)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if key != "meta" && key != "_source" { // The request writes the one, and a guest the other.
				g.traceHits(value[key], p)
			}
		}
	}
}

// trace records the stored document that has an id, with the entities that appear in shown.
func (g *Gateway) trace(among []detect.Table, id string, shown any, p *provenance) {
	for _, index := range among {
		if e, ok := g.store.find(map[detect.Table]*table{detect.Alerts: alerts, detect.Emails: emailLogs, detect.Events: events}[index], id); ok {
			text := strings.ToLower(string(encode(shown)))
			p.add(e.document, func(entity string) bool { return strings.Contains(text, entity) })
		}
	}
}

// member returns a JSON object's member, or nil for any other value.
func member(value any, key string) any {
	object, _ := value.(map[string]any)
	return object[key]
}
