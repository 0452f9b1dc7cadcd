package memory

import (
	"math"
	"slices"
)

// ordering is a request's sort. Without criteria it goes by score.
type ordering struct {
	criteria []criterion
	after    []any // search_after, as keys
}

// criterion is one key of a sort.
type criterion struct {
	name         string
	field        *field // nil for _score and _doc
	direction    int    // 1 or -1
	missingFirst bool
	key          func(hit) any // nil for a keyword or an address that the hit lacks
}

func (r *request) ordering(given object) (o ordering) {
	for _, item := range list(given["sort"]) {
		byName, is := item.(object)
		if !is {
			byName = object{r.scalar("a sort", item): object{}}
		}
		if len(byName) > 1 { // Their order is lost by now.
			r.unsupported("a sort with several fields in one object; give a list")
		}
		for name, how := range byName {
			if _, long := how.(object); !long {
				how = object{"order": how}
			}
			o.criteria = append(o.criteria, r.criterion(name, r.options("a sort", how, "order missing unmapped_type")))
		}
	}
	if len(o.criteria) == 1 && o.bestFirst() {
		o.criteria = nil
	}
	after := list(given["search_after"])
	if given["search_after"] != nil && (len(after) != len(o.criteria) || len(after) == 0 || r.number(given, "from", 0) > 0) {
		r.invalid("search_after needs one value for each key of the sort, and no from")
		return o
	}
	for i, value := range after {
		f := o.criteria[i].field
		if f == nil {
			f = &field{kind: single}
		}
		key, fits := f.parse(value)
		if value == nil && !f.numeric() {
			key = nil
		} else if !fits {
			r.invalid("%v in search_after does not fit %s", value, o.criteria[i].name)
		}
		o.after = append(o.after, key)
	}
	return o
}

func (r *request) criterion(name string, how object) criterion {
	orders := []string{"asc", "desc"}
	if name == "_score" {
		slices.Reverse(orders)
	}
	c := criterion{name: name, direction: map[string]int{"asc": 1, "desc": -1}[r.word(how, "order", orders...)], missingFirst: r.word(how, "missing", "_last", "_first") == "_first"}
	switch name {
	case "_score":
		c.key = func(h hit) any { return float64(h.score) }
		return c
	case "_doc":
		c.key = func(h hit) any { return int64(h.Place) }
		return c
	}
	if how["unmapped_type"] == nil {
		r.requireMapped(name, "sort")
	}
	values, f := r.column(name)
	if c.field = f; f == nil {
		mapped, _ := how["unmapped_type"].(string)
		c.field = &field{kind: kinds[mapped]}
	}
	missing := c.missing()
	c.key = func(h hit) any {
		if held := values(h.document); len(held) > 0 {
			return slices.MinFunc(held, func(a, b any) int { return c.direction * compare(a, b) })
		}
		return missing
	}
	return c
}

// missing returns the key of a hit that lacks the field. A number's is the greatest or the least.
func (c criterion) missing() any {
	sign := c.direction
	if c.missingFirst {
		sign = -sign
	}
	switch kind := c.field.kind; {
	case !c.field.numeric():
		return nil
	case kind == single || kind == double:
		return math.Inf(sign)
	case kind == boolean:
		return map[int]int64{1: math.MaxInt32, -1: math.MinInt32}[sign]
	}
	return map[int]int64{1: math.MaxInt64, -1: math.MinInt64}[sign]
}

func (o ordering) byScore() bool { return len(o.criteria) == 0 }

func (o ordering) bestFirst() bool {
	return o.byScore() || o.criteria[0].name == "_score" && o.criteria[0].direction < 0
}

func (o ordering) compare(a, b []any) int {
	for i, c := range o.criteria {
		switch {
		case a[i] == nil && b[i] == nil:
		case a[i] == nil || b[i] == nil:
			if (a[i] == nil) == c.missingFirst {
				return -1
			}
			return 1
		case compare(a[i], b[i]) != 0:
			return c.direction * compare(a[i], b[i])
		}
	}
	return 0
}

// apply returns the hits in order. Those that tie stay as they are: by index, and then by place.
func (o ordering) apply(hits []hit) []hit {
	hits = slices.Clone(hits)
	if o.byScore() {
		slices.SortStableFunc(hits, func(a, b hit) int { return compare(float64(b.score), float64(a.score)) })
		return hits
	}
	for i := range hits {
		for _, c := range o.criteria {
			hits[i].keys = append(hits[i].keys, c.key(hits[i]))
		}
	}
	slices.SortStableFunc(hits, func(a, b hit) int { return o.compare(a.keys, b.keys) })
	return slices.DeleteFunc(hits, func(h hit) bool { return o.after != nil && o.compare(h.keys, o.after) <= 0 })
}

// annotate adds the score and the sort values to a hit as it is shown.
func (o ordering) annotate(shown object, h hit) object {
	if shown["_score"] = nil; o.byScore() {
		shown["_score"] = decimal(h.score)
		return shown
	}
	keys := slices.Clone(h.keys)
	for i, c := range o.criteria {
		switch {
		case c.name == "_score":
			keys[i], shown["_score"] = decimal(h.score), decimal(h.score)
		case keys[i] == math.Inf(1):
			keys[i] = "Infinity"
		case keys[i] == math.Inf(-1):
			keys[i] = "-Infinity"
		case keys[i] != nil && c.field != nil && c.field.kind == single:
			keys[i] = decimal(float(keys[i]))
		case keys[i] != nil && c.field != nil:
			keys[i] = c.field.key(keys[i])
		}
	}
	shown["sort"] = keys
	return shown
}
