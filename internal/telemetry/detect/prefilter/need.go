package prefilter

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// need is what a document must contain to match a clause. nil needs nothing.
type need struct {
	op    operator
	atom  int
	parts []*need
}

type operator uint8

const (
	opAtom     operator = iota
	opAbsent            // the atom's field is not in the index, as when its value is too long
	opUnproven          // the atom is in no value that a cluster is sure to compare as the filter does
	opAll
	opAny
)

func allOf(parts []*need) *need {
	return join(opAll, slices.DeleteFunc(parts, func(n *need) bool { return n == nil }))
}

func anyOf(parts []*need) *need {
	if slices.Contains(parts, nil) {
		return nil
	}
	return join(opAny, parts)
}

func join(op operator, parts []*need) *need {
	switch len(parts) {
	case 0:
		return nil
	case 1:
		return parts[0]
	}
	return &need{op: op, parts: parts}
}

type builder struct {
	filter *Filter
	fields map[string]int
}

// maxLiteral bounds the scanners' size. The end of a longer literal is as telling.
const maxLiteral = 24

// literal needs text, which is folded already, somewhere in a value of the field.
func (b *builder) literal(name, text string) *need {
	if text = text[max(0, len(text)-maxLiteral):]; text == "" {
		return nil
	}
	at, known := b.fields[name]
	if !known {
		at = len(b.filter.fields)
		b.fields[name] = at
		b.filter.fields = append(b.filter.fields, &field{id: at, name: name, literals: map[string]int{}})
	}
	id, known := b.filter.fields[at].literals[text]
	if !known {
		id = len(b.filter.atoms)
		b.filter.fields[at].literals[text] = id
		b.filter.atoms = append(b.filter.atoms, atom{field: at, length: len(text)})
	}
	b.filter.atoms[id].users++
	return &need{op: opAtom, atom: id}
}

func (b *builder) parse(clause json.RawMessage) *need {
	decoder := json.NewDecoder(bytes.NewReader(clause))
	decoder.UseNumber()
	var decoded any
	if decoder.Decode(&decoded) != nil {
		return nil
	}
	return b.clause(decoded)
}

// only returns the one key of an object, and its value.
func only(value any) (string, any) {
	if object, ok := value.(map[string]any); ok && len(object) == 1 {
		for key, inner := range object {
			return key, inner
		}
	}
	return "", nil
}

func (b *builder) clause(clause any) *need {
	kind, inner := only(clause)
	body, _ := inner.(map[string]any)
	switch kind {
	case "bool":
		return b.boolean(body)
	case "constant_score":
		return b.clause(body["filter"])
	case "script_score":
		return allOf([]*need{b.clause(body["query"]), b.script(body["script"])})
	case "exists":
		if name, ok := body["field"].(string); ok && !strings.Contains(name, "*") {
			return b.literal(name, opening)
		}
	case "terms":
		name, inner := only(body)
		values, _ := inner.([]any)
		parts := make([]*need, len(values))
		for i, value := range values {
			parts[i] = b.comparison("term", name, value)
		}
		return anyOf(parts)
	case "term", "prefix", "wildcard", "regexp":
		name, value := only(body)
		return b.comparison(kind, name, value)
	}
	return nil
}

func (b *builder) boolean(body map[string]any) *need {
	required := append(mapEach(body["must"], b.clause), mapEach(body["filter"], b.clause)...)
	least, _ := body["minimum_should_match"].(json.Number)
	if n, _ := least.Int64(); n > 0 || len(required) == 0 && body["minimum_should_match"] == nil {
		required = append(required, anyOf(mapEach(body["should"], b.clause)))
	}
	return allOf(append(required, mapEach(body["must_not"], b.failing)...))
}

func asList(value any) []any {
	if list, isList := value.([]any); isList || value == nil {
		return list
	}
	return []any{value}
}

// mapEach reads a clause, or each of a list of them.
func mapEach(value any, read func(any) *need) (needs []*need) {
	for _, clause := range asList(value) {
		needs = append(needs, read(clause))
	}
	return needs
}

func (b *builder) comparison(kind, name string, value any) *need {
	options, hasOptions := value.(map[string]any)
	if hasOptions {
		value = options["value"]
	}
	text, ok := value.(string)
	if number, isNumber := value.(json.Number); isNumber {
		_, err := strconv.ParseUint(number.String(), 10, 63)
		text, ok = number.String(), err == nil
	}
	switch {
	case !ok:
		return nil
	case kind == "prefix" && strings.ContainsAny(text, `*?\`):
		// On a wildcard field OpenSearch reads a prefix as a pattern.
		var parts []*need
		for _, piece := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(`*?\`, r) }) {
			parts = append(parts, b.literal(name, fold(piece)))
		}
		return allOf(parts)
	case kind == "term":
		return b.literal(name, opening+fold(text)+closing)
	case kind == "prefix":
		return b.literal(name, opening+fold(text))
	case kind == "wildcard":
		return b.wildcard(name, text)
	case options["flags"] == "NONE" || !strings.ContainsAny(text, "@&~<#"): // Lucene's optional operators
		return b.regexp(name, text)
	}
	return nil
}

func (b *builder) wildcard(name, pattern string) *need {
	var parts []*need
	for _, piece := range wildcardPieces(pattern) {
		parts = append(parts, b.literal(name, piece))
	}
	return allOf(parts)
}

// wildcardPieces returns the folded text between a pattern's wildcards, with the
// marks of a value's start and end where the text touches them.
func wildcardPieces(pattern string) (pieces []string) {
	run, escaped := []byte(opening), false
	for _, r := range pattern {
		switch {
		case !escaped && r == '\\':
			escaped = true
		case !escaped && (r == '*' || r == '?'):
			pieces, run = append(pieces, string(run)), nil
		default:
			run, escaped = appendFolded(run, string(r)), false
		}
	}
	if escaped {
		return nil
	}
	pieces = slices.DeleteFunc(append(pieces, string(run)+closing), func(piece string) bool {
		return piece == "" || piece == opening || piece == closing
	})
	if len(pieces) == 0 {
		return []string{opening} // Any value will do, but there must be one.
	}
	return pieces
}
