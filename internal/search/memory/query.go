package memory

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// query reports whether a document fits, and its score.
type query func(*document) (score float32, fits bool)

func nothing(*document) (float32, bool)    { return 0, false }
func everything(*document) (float32, bool) { return 1, true }

// compiler makes queries for one index, since each has mappings and statistics of its own.
type compiler struct {
	*request
	index *Index
	// lenient makes a value that does not fit its field match nothing, where it would be a fault.
	lenient bool
}

// compile returns a query for the documents of all the request's indices.
func (r *request) compile(clause any) query {
	each := map[*Index]query{}
	for _, x := range r.indices {
		each[x] = compiler{request: r, index: x}.clause(clause)
	}
	return func(d *document) (float32, bool) { return each[d.index](d) }
}

func (c compiler) clause(clause any) query {
	kind, body := c.sole("a query", clause)
	if c.stopped() {
		return nothing
	}
	var given object
	options := func(keys string) object {
		given = c.options(kind, body, keys+" boost")
		return given
	}
	// onField reads {"FIELD": VALUE} and {"FIELD": {"KEY": VALUE, ...}} alike.
	onField := func(key, others string) (*field, object) {
		name, inner := c.sole(kind, body)
		if _, long := inner.(object); !long && key != "" {
			inner = object{key: inner}
		}
		body = inner
		return c.field(name), options(key + " " + others)
	}
	var q query
	switch kind {
	case "match_all":
		options("")
		q = everything
	case "match_none":
		options("")
		q = nothing
	case "ids":
		q = c.terms(metaFields["_id"], list(options("values")["values"]))
	case "terms":
		given, _ = body.(object)
		rest := maps.Clone(given)
		delete(rest, "boost")
		name, values := c.sole(kind, rest)
		if _, is := values.([]any); !is {
			c.invalid("terms needs a list of values for %s", name)
		}
		q = c.terms(c.field(name), list(values))
	case "exists":
		q = c.exists(c.scalar("exists.field", options("field")["field"]))
	case "range":
		q = c.span(onField("", "gt gte lt lte format time_zone"))
	case "term", "prefix", "wildcard", "regexp":
		f, given := onField("value", "case_insensitive")
		q = c.pattern(kind, f, c.scalar("the value of "+kind, given["value"]), c.flag(given, "case_insensitive"))
	case "match":
		q = c.match(onField("query", "operator minimum_should_match lenient"))
	case "match_phrase":
		f, given := onField("query", "")
		q = c.phrase(f, c.scalar("the query of match_phrase", given["query"]))
	case "multi_match":
		q = c.multiMatch(options("query fields type operator minimum_should_match lenient tie_breaker"))
	case "query_string":
		q = c.queryString(options("query default_field fields default_operator lenient analyze_wildcard allow_leading_wildcard"))
	case "bool":
		options("must filter should must_not minimum_should_match")
		b := clauses{c.all(given["must"]), c.all(given["filter"]), c.all(given["should"]), c.all(given["must_not"])}
		q = b.query(c.least(given["minimum_should_match"], len(b.should)))
	case "constant_score":
		inner := c.clause(options("filter")["filter"])
		q = where(func(d *document) bool { _, fits := inner(d); return fits })
	case "dis_max":
		q = best(c.all(options("queries tie_breaker")["queries"]), c.number(given, "tie_breaker", 0))
	default:
		c.unsupported("a %s query", kind)
		return nothing
	}
	return boosted(q, c.number(given, "boost", 1))
}

// field returns a field that can be searched, or nil if it is not mapped.
func (c compiler) field(name string) *field {
	f := c.index.field(name)
	if f != nil && f.kind == unknown {
		c.unsupported("a search of %s, which is of the type %s or has settings of its own", name, f.mapped)
	}
	return f
}

func (c compiler) all(given any) (queries []query) {
	for _, clause := range list(given) {
		queries = append(queries, c.clause(clause))
	}
	return queries
}

// least reads a minimum_should_match for n optional clauses.
func (c compiler) least(given any, n int) int {
	if given == nil {
		return 0
	}
	written, percent := strings.CutSuffix(c.scalar("minimum_should_match", given), "%")
	least, err := strconv.Atoi(written)
	if err != nil {
		c.unsupported("the minimum_should_match %q", given)
	}
	if percent {
		least = n * least / 100
	}
	if strings.HasPrefix(written, "-") {
		least += n
	}
	return max(0, least)
}

// where is a query that gives every document which fits the same score.
func where(fits func(*document) bool) query {
	return func(d *document) (float32, bool) { return 1, fits(d) }
}

// whereValue is [where] for the documents in which any value of f fits.
func whereValue(f *field, fits func(any) bool) query {
	return where(func(d *document) bool {
		return slices.ContainsFunc(d.get(f), func(value any) bool { return value != gap && fits(value) })
	})
}

func boosted(q query, boost float64) query {
	if boost == 1 {
		return q
	}
	return func(d *document) (float32, bool) {
		score, fits := q(d)
		return score * float32(boost), fits
	}
}

// clauses are those of a bool query.
type clauses struct{ must, filter, should, mustNot []query }

func (b clauses) query(least int) query {
	switch required := len(b.must) + len(b.filter); {
	case required+len(b.should)+len(b.mustNot) == 0:
		return everything
	case required == 0 && len(b.should) > 0:
		least = max(1, least)
	}
	return func(d *document) (float32, bool) {
		count := func(queries []query) (n int, sum float64) {
			for _, q := range queries {
				if score, fits := q(d); fits {
					n, sum = n+1, sum+float64(score)
				}
			}
			return n, sum
		}
		required, score := count(b.must)
		if filters, _ := count(b.filter); required+filters < len(b.must)+len(b.filter) {
			return 0, false
		}
		excluded, _ := count(b.mustNot)
		optional, more := count(b.should)
		return float32(score + more), excluded == 0 && optional >= least
	}
}

// best scores a document by its best query, and a share of the others.
func best(queries []query, share float64) query {
	return func(d *document) (top float32, found bool) {
		var sum float64
		for _, q := range queries {
			if score, fits := q(d); fits {
				top, sum, found = max(top, score), sum+float64(score), true
			}
		}
		return float32(float64(top) + share*(sum-float64(top))), found
	}
}
