// Package memory answers the Query DSL over documents in memory, as OpenSearch 3
// answers it over indices of one shard. A request that it cannot answer in the
// same way is refused, never approximated.
//
// docs/recordings.md lists what it takes. A test holds it to a real cluster.
package memory

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
)

type object = map[string]any

// Document is one document of an index.
type Document struct {
	ID     string
	Source json.RawMessage
	// Place is its number in Lucene, which orders hits that nothing else does.
	Place int
}

// Index is a set of documents that never changes. Concurrent searches are safe.
type Index struct {
	name      string
	fields    map[string]*field
	documents []*document
}

type document struct {
	Document
	index  *Index
	values map[*field][]any
}

// field is a mapped field. Its values are strings, int64s or float64s, and for text its words.
type field struct {
	name, mapped string // mapped is its type in the mapping
	kind         kind
	path         string // where the source has its values, which for a multi-field is its parent's name
	longest      int    // ignore_above, or 0
	lowered      bool   // by a normalizer

	// What BM25 needs: how many documents have the field, its terms in them all, and how many documents have each.
	holders, terms int
	frequency      map[any]int
}

// spec is a field in a mapping.
type spec struct {
	Type, Analyzer, Normalizer, Format, Path string
	IgnoreAbove                              int `json:"ignore_above"`
	Index                                    *bool
	Properties, Fields                       map[string]spec
}

// NewIndex indexes documents under a cluster's mappings.
func NewIndex(name string, mappings json.RawMessage, documents []Document) (*Index, error) {
	var root spec
	if err := json.Unmarshal(mappings, &root); err != nil {
		return nil, fmt.Errorf("reading the mappings of %s: %w", name, err)
	}
	x := &Index{name: name, fields: map[string]*field{}}
	x.declare("", "", root)
	byPath := map[string][]*field{}
	for _, f := range x.fields {
		byPath[f.path] = append(byPath[f.path], f)
	}
	for _, given := range documents {
		source, err := decode(given.Source)
		if err != nil {
			return nil, fmt.Errorf("reading the document %s: %w", given.ID, err)
		}
		d := &document{given, x, map[*field][]any{}}
		walk("", source, func(path string, value any) {
			for _, f := range byPath[path] {
				f.store(d, value)
			}
		})
		for f, values := range d.values {
			f.count(values)
		}
		x.documents = append(x.documents, d)
	}
	slices.SortStableFunc(x.documents, func(a, b *document) int { return a.Place - b.Place })
	return x, nil
}

func (x *Index) declare(name, path string, s spec) {
	if s.Type != "" && s.Type != "object" {
		f := &field{name: name, mapped: s.Type, kind: kinds[s.Type], path: cmp.Or(s.Path, path), longest: s.IgnoreAbove, lowered: s.Normalizer != "", frequency: map[any]int{}}
		if s.Analyzer != "" || s.Format != "" && !usualFormat(s.Format) || s.Normalizer != "" && s.Normalizer != "lowercase" || s.Index != nil && !*s.Index {
			f.kind = unknown
		}
		x.fields[name] = f
	}
	for child, inner := range s.Properties {
		if s.Type != "nested" {
			x.declare(join(name, child), join(name, child), inner)
		}
	}
	for child, inner := range s.Fields {
		x.declare(join(name, child), name, inner)
	}
}

func join(parent, child string) string { return strings.TrimPrefix(parent+"."+child, ".") }

// walk visits every value of a source that is no list, object or null.
func walk(path string, value any, visit func(path string, value any)) {
	switch value := value.(type) {
	case nil:
	case object:
		for key, inner := range value {
			walk(join(path, key), inner, visit)
		}
	case []any:
		for _, inner := range value {
			walk(path, inner, visit)
		}
	default:
		visit(path, value)
	}
}

// store leaves out a value that does not fit, as ignore_malformed does.
func (f *field) store(d *document, raw any) {
	value, fits := f.parse(raw)
	switch number, fractional := value.(float64); {
	case !fits:
	case f.kind == text:
		d.values[f] = slices.Concat(d.values[f], tokens(value.(string)), []any{gap})
	case f.kind == keyword && f.longest > 0 && len(value.(string)) > f.longest && len(utf16.Encode([]rune(value.(string)))) > f.longest:
	case f.kind == integer && fractional:
		d.values[f] = append(d.values[f], int64(number))
	default:
		d.values[f] = append(d.values[f], value)
	}
}

func (f *field) count(values []any) {
	if f.kind != text && f.kind != boolean {
		return
	}
	seen := map[any]bool{}
	for _, value := range values {
		if value != gap {
			f.terms, seen[value] = f.terms+1, true
		}
	}
	for value := range seen {
		f.frequency[value]++
	}
	f.holders += min(1, len(seen))
}

// field returns a mapped field, _id or _index, or else nil.
func (x *Index) field(name string) *field { return cmp.Or(x.fields[name], metaFields[name]) }

var metaFields = map[string]*field{"_id": {name: "_id", kind: keyword}, "_index": {name: "_index", kind: keyword}}

// matching returns the mapped fields that fit a name with stars in it, by name.
func (x *Index) matching(pattern string) (found []*field) {
	for name, f := range x.fields {
		if starred(pattern, name) {
			found = append(found, f)
		}
	}
	slices.SortFunc(found, func(a, b *field) int { return strings.Compare(a.name, b.name) })
	return found
}

// starred reports whether name fits a pattern in which * stands for anything.
func starred(pattern, name string) bool {
	parts := strings.Split(pattern, "*")
	name, fits := strings.CutPrefix(name, parts[0])
	if len(parts) == 1 {
		return fits && name == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if fits {
			_, name, fits = strings.Cut(name, part)
		}
	}
	return fits && strings.HasSuffix(name, parts[len(parts)-1])
}

func (d *document) get(f *field) []any {
	switch f {
	case metaFields["_id"]:
		return []any{d.ID}
	case metaFields["_index"]:
		return []any{d.index.name}
	}
	return d.values[f]
}

func decode(data []byte) (value object, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}
