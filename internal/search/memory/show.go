package memory

import (
	"slices"
	"strings"
)

// presenter returns what shows a hit: its source, and the fields that the request names.
func (r *request) presenter(given object) func(hit) object {
	includes, excludes, wanted := r.sourceFilter(given["_source"])
	fetched, columns := r.names("fields", given["fields"]), r.names("docvalue_fields", given["docvalue_fields"])
	if collapse, is := given["collapse"].(object); is {
		columns = append(columns, r.scalar("collapse.field", collapse["field"]))
	}
	return func(h hit) object {
		shown := object{"_index": h.index.name, "_id": h.ID}
		source, _ := decode(h.Source) // It was read when it was indexed.
		if wanted {
			shown["_source"] = narrow("", source, includes, excludes)
		}
		fields := object{}
		for _, pattern := range fetched {
			for _, f := range h.index.matching(pattern) {
				r.fetch(fields, f, source)
			}
		}
		for _, pattern := range columns {
			for _, f := range h.index.matching(pattern) {
				r.column(f.name) // to refuse what has no doc values
				var values []any
				for _, value := range distinct(f, h.get(f)) {
					values = append(values, f.show(value))
					fields[f.name] = values
				}
			}
		}
		if len(fields) > 0 {
			shown["fields"] = fields
		}
		return shown
	}
}

// distinct returns a field's doc values: in order, and for a keyword or an address without repeats.
func distinct(f *field, values []any) []any {
	values = slices.SortedFunc(slices.Values(values), compare)
	if f.numeric() {
		return values
	}
	return slices.Compact(values)
}

// fetch adds a field's values as the source has them.
func (r *request) fetch(fields object, f *field, source object) {
	var values []any
	walk("", source, func(path string, raw any) {
		if path != f.path {
			return
		}
		if f.kind == unknown {
			r.unsupported("fields with %s, which is of the type %s; use _source", f.name, f.mapped)
		}
		if value, fits := f.parse(raw); fits && (f.longest == 0 || len(value.(string)) <= f.longest) {
			values = append(values, f.show(value))
			fields[f.name] = values
		}
	})
}

func (r *request) names(what string, given any) (names []string) {
	for _, item := range list(given) {
		if _, long := item.(object); long {
			item = r.options(what, item, "field")["field"]
		}
		names = append(names, r.scalar("each of "+what, item))
	}
	return names
}

func (r *request) sourceFilter(given any) (includes, excludes []string, wanted bool) {
	switch given := given.(type) {
	case bool:
		return nil, nil, given
	case object:
		r.options("_source", given, "includes excludes")
		return r.names("_source", given["includes"]), r.names("_source", given["excludes"]), true
	}
	return r.names("_source", given), nil, true
}

// narrow keeps of an object what includes name, or all if there are none, less what excludes name.
func narrow(path string, source object, includes, excludes []string) object {
	if len(includes)+len(excludes) == 0 {
		return source
	}
	kept := object{}
	for key, value := range source {
		if value, keep := narrowValue(join(path, key), value, includes, excludes); keep {
			kept[key] = value
		}
	}
	return kept
}

func narrowValue(path string, value any, includes, excludes []string) (_ any, keep bool) {
	covers := func(pattern string) bool { return starred(pattern, path) || starred(pattern+".*", path) }
	if slices.ContainsFunc(excludes, covers) {
		return nil, false
	}
	if slices.ContainsFunc(includes, covers) {
		includes = nil
	}
	switch value := value.(type) {
	case object:
		inner := narrow(path, value, includes, excludes)
		return inner, len(inner) > 0 || includes == nil
	case []any:
		items := []any{}
		for _, item := range value {
			item, keep := narrowValue(path, item, includes, excludes)
			if inner, isObject := item.(object); keep && (!isObject || len(inner) > 0) {
				items = append(items, item)
			}
		}
		return items, len(items) > 0 || includes == nil && !slices.ContainsFunc(excludes, func(p string) bool { return strings.HasPrefix(p, path+".") })
	}
	return value, includes == nil
}
