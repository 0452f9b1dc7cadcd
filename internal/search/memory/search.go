package memory

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// The cluster's limits: on from plus size, on that within top_hits, and on the hits that it counts unasked.
const (
	maxWindow      = 10_000
	maxInnerWindow = 100
	usuallyCounted = 10_000
)

// hit is a document that fits the query.
type hit struct {
	*document
	score float32
	keys  []any // by which it is sorted
}

// Search answers a request's body as a cluster would at the time now. A refusal
// is a [search.Error], whose Type is [Unsupported] if a cluster might have answered.
func Search(ctx context.Context, body json.RawMessage, now time.Time, indices ...*Index) (json.RawMessage, error) {
	began := time.Now()
	r := &request{ctx: ctx, now: now, indices: slices.SortedFunc(slices.Values(indices), func(a, b *Index) int { return strings.Compare(a.name, b.name) })}
	given, err := decode(body)
	if err != nil {
		r.invalid("the request is no JSON object: %v", err)
	}
	r.options("a search", given, "query size from sort _source fields docvalue_fields aggs aggregations track_total_hits search_after post_filter min_score collapse")
	hits := r.everyDocument()
	if given["query"] != nil {
		q, least := r.compile(given["query"]), float32(r.number(given, "min_score", 0))
		hits = r.keep(hits, func(h *hit) (fits bool) {
			h.score, fits = q(h.document)
			return fits && h.score >= least
		})
	}
	answer := object{"timed_out": false}
	if aggregate := r.aggregations(given); aggregate != nil && !r.stopped() {
		answer["aggregations"] = aggregate(hits)
	}
	if given["post_filter"] != nil {
		hits = r.filter(hits, r.compile(given["post_filter"]))
	}
	if page := r.pager(given, 10, maxWindow); !r.stopped() {
		answer["hits"] = page(hits)
	}
	if r.stopped() {
		return nil, r.err
	}
	answer["took"] = time.Since(began).Milliseconds()
	return json.Marshal(answer)
}

func (r *request) everyDocument() (hits []hit) {
	for _, x := range r.indices {
		for _, d := range x.documents {
			hits = append(hits, hit{document: d, score: 1})
		}
	}
	return hits
}

// keep returns a new list of the hits that fit. fits may change a hit.
func (r *request) keep(hits []hit, fits func(*hit) bool) (kept []hit) {
	for i := 0; i < len(hits) && !r.stopped(); i++ {
		if h := hits[i]; fits(&h) {
			kept = append(kept, h)
		}
	}
	return kept
}

func (r *request) filter(hits []hit, q query) []hit {
	return r.keep(hits, func(h *hit) bool { _, fits := q(h.document); return fits })
}

// pager returns what makes the "hits" of a search, or of a top_hits aggregation.
func (r *request) pager(given object, usualSize float64, window int) func([]hit) object {
	from, size := int(r.number(given, "from", 0)), int(r.number(given, "size", usualSize))
	if from+size > window {
		r.invalid("the result window is too large: from + size must be at most %d", window)
	}
	order, show, group := r.ordering(given), r.presenter(given), r.collapser(given)
	return func(hits []hit) object {
		page := object{"max_score": nil}
		if total := r.total(given, len(hits), window); total != nil {
			page["total"] = total
		}
		hits = group(order.apply(hits))
		if len(hits) > 0 && size > 0 && order.bestFirst() {
			page["max_score"] = decimal(hits[0].score)
		}
		shown := []any{}
		for _, h := range hits[min(from, len(hits)):min(from+size, len(hits))] {
			shown = append(shown, order.annotate(show(h), h))
		}
		page["hits"] = shown
		return page
	}
}

func (r *request) total(given object, n, window int) object {
	counted := usuallyCounted
	switch track := given["track_total_hits"]; {
	case track == false:
		return nil
	case track == true || window == maxInnerWindow:
		counted = n
	case track != nil:
		counted = int(r.number(given, "track_total_hits", 0))
	}
	if n > counted {
		return object{"value": counted, "relation": "gte"}
	}
	return object{"value": n, "relation": "eq"}
}

// column returns a field by which hits are sorted or grouped, as each index that maps it has it.
// first is one of those, or nil.
func (r *request) column(name string) (values func(*document) []any, first *field) {
	for _, x := range r.indices {
		f := compiler{request: r, index: x}.field(name)
		switch first = cmp.Or(first, f); {
		case f == nil:
		case f.kind == text:
			r.invalid("%s is a text field, which cannot be sorted or aggregated; use a keyword field", name)
		case f.kind != first.kind:
			r.unsupported("a sort or an aggregation on %s, which has different types in these indices", name)
		}
	}
	return func(d *document) []any { return d.get(d.index.field(name)) }, first
}

// requireMapped fails unless every index has the field.
func (r *request) requireMapped(name, purpose string) {
	for _, x := range r.indices {
		if x.field(name) == nil {
			r.invalid("no mapping found for [%s] in %s in order to %s on it", name, x.name, purpose)
		}
	}
}

// collapser returns what keeps the first hit for each value of a field.
func (r *request) collapser(given object) func([]hit) []hit {
	if given["collapse"] == nil {
		return func(hits []hit) []hit { return hits }
	}
	name := r.scalar("collapse.field", r.options("collapse", given["collapse"], "field")["field"])
	r.requireMapped(name, "collapse")
	values, f := r.column(name)
	if f != nil && (f.kind == date || f.kind >= address) || given["search_after"] != nil {
		r.unsupported("collapse with search_after, or on a field that is no keyword or number")
	}
	return func(hits []hit) []hit {
		seen := map[any]bool{}
		return r.keep(hits, func(h *hit) bool {
			held := append(slices.Clip(values(h.document)), nil)
			if len(held) > 2 {
				r.invalid("cannot collapse on %s, which has several values in one document", name)
			}
			defer func() { seen[held[0]] = true }()
			return !seen[held[0]]
		})
	}
}
