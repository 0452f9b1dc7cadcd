package memory

import (
	"maps"
	"math"
	"slices"
)

// aggregation makes its part of an answer from the hits of a search or of a bucket.
type aggregation func([]hit) object

// aggregations returns those that a request or a bucket asks for, under their names, or nil if there are none.
func (r *request) aggregations(given object) aggregation {
	each := map[string]aggregation{}
	for _, key := range []string{"aggs", "aggregations"} {
		named, is := given[key].(object)
		if !is && given[key] != nil {
			r.invalid("%s must be an object", key)
		}
		for _, name := range sortedKeys(named) {
			each[name] = r.aggregation(name, named[name])
		}
	}
	if len(each) == 0 {
		return nil
	}
	return func(hits []hit) object {
		results := object{}
		for name, aggregate := range each {
			if !r.stopped() {
				results[name] = aggregate(hits)
			}
		}
		return results
	}
}

// maxBuckets is the cluster's limit on the buckets of one answer.
const maxBuckets = 65_535

func (r *request) aggregation(name string, definition any) aggregation {
	given, _ := definition.(object)
	rest := maps.Clone(given)
	maps.DeleteFunc(rest, func(key string, _ any) bool { return key == "aggs" || key == "aggregations" || key == "meta" })
	kind, body := r.sole("the aggregation "+name, rest)
	inner := r.aggregations(given)
	bucket := func(hits []hit) object {
		if r.buckets++; r.buckets > maxBuckets {
			r.invalid("the answer would have more than %d buckets", maxBuckets)
		}
		result := object{}
		if inner != nil {
			result = inner(hits)
		}
		result["doc_count"] = len(hits)
		return result
	}
	aggregate := r.bucketing(kind, body, bucket)
	if aggregate == nil {
		if aggregate = r.metric(kind, body); inner != nil {
			r.invalid("the aggregation %s has no buckets, so it takes no further aggregations", name)
		}
	}
	return func(hits []hit) object {
		result := aggregate(hits)
		if given["meta"] != nil {
			result["meta"] = given["meta"]
		}
		return result
	}
}

// bucketing returns nil for a kind of aggregation that has no buckets.
func (r *request) bucketing(kind string, body any, bucket aggregation) aggregation {
	switch kind {
	case "terms":
		return r.termBuckets(r.options(kind, body, "field size order missing min_doc_count"), bucket)
	case "date_histogram":
		return r.dateBuckets(r.options(kind, body, "field fixed_interval calendar_interval min_doc_count time_zone"), bucket)
	case "global":
		r.options(kind, body, "")
		return func([]hit) object { return bucket(r.everyDocument()) }
	case "filter":
		q := r.compile(body)
		return func(hits []hit) object { return bucket(r.filter(hits, q)) }
	case "missing":
		values, _ := r.column(r.scalar("missing.field", r.options(kind, body, "field")["field"]))
		return func(hits []hit) object {
			return bucket(r.keep(hits, func(h *hit) bool { return len(values(h.document)) == 0 }))
		}
	case "filters":
		named, is := r.options(kind, body, "filters")["filters"].(object)
		if !is {
			r.unsupported("filters without names")
		}
		each := map[string]query{}
		for name, clause := range named {
			each[name] = r.compile(clause)
		}
		return func(hits []hit) object {
			buckets := object{}
			for name, q := range each {
				buckets[name] = bucket(r.filter(hits, q))
			}
			return object{"buckets": buckets}
		}
	}
	return nil
}

func (r *request) metric(kind string, body any) aggregation {
	if kind == "top_hits" {
		page := r.pager(r.options(kind, body, "size from sort _source fields docvalue_fields"), 3, maxInnerWindow)
		return func(hits []hit) object { return object{"hits": page(hits)} }
	}
	counts := kind == "value_count" || kind == "cardinality"
	if !counts && !slices.Contains([]string{"min", "max", "sum", "avg"}, kind) {
		r.unsupported("a %s aggregation; it has terms, date_histogram, filter, filters, missing, global, top_hits, value_count, cardinality, min, max, sum and avg", kind)
		return nil
	}
	values, f := r.column(r.scalar(kind+".field", r.options(kind, body, "field")["field"]))
	if !counts && f != nil && !f.numeric() {
		r.invalid("%s needs a number or a date, and %s is of the type %s", kind, f.name, f.mapped)
	}
	return func(hits []hit) object {
		var all []any
		for _, h := range hits {
			if held := values(h.document); len(held) > 0 {
				all = append(all, distinct(f, held)...)
			}
		}
		slices.SortFunc(all, compare)
		switch {
		case kind == "value_count":
			return object{"value": len(all)}
		case kind == "cardinality":
			return object{"value": len(slices.Compact(all))}
		case len(all) == 0 && kind != "sum":
			return object{"value": nil}
		}
		value := summarise(kind, all)
		if f != nil && (f.kind == date || f.kind == boolean) {
			return object{"value": value, "value_as_string": f.label(int64(math.Trunc(value)))}
		}
		return object{"value": value}
	}
}

// summarise takes numbers in order.
func summarise(kind string, numbers []any) (sum float64) {
	switch kind {
	case "min":
		return float(numbers[0])
	case "max":
		return float(numbers[len(numbers)-1])
	}
	for _, number := range numbers {
		sum += float(number)
	}
	if kind == "avg" {
		return sum / float64(len(numbers))
	}
	return sum
}
