package compile

import (
	"slices"
	"strings"

	"labctl.invalid/labctl.git/detections/sigma/internal/match"
)

// clause is a Query DSL clause: a bool query, or else the JSON of a leaf. Its
// constructors simplify, so always and never each have one form.
type clause struct {
	occur string // filter, should or must_not
	parts []*clause
	leaf  string
	extra int // clauses that the cluster makes of a leaf, besides the leaf itself

	local *match.Condition // a leaf that is tested in this process
}

var (
	always = &clause{leaf: `{"match_all":{}}`}
	never  = &clause{leaf: `{"match_none":{}}`}
)

func and(parts ...*clause) *clause { return combine("filter", always, never, parts) }
func or(parts ...*clause) *clause  { return combine("should", never, always, parts) }

func combine(occur string, neutral, decisive *clause, parts []*clause) *clause {
	kept := make([]*clause, 0, len(parts))
	for _, part := range parts {
		switch {
		case part == decisive:
			return decisive
		case part.occur == occur:
			kept = append(kept, part.parts...)
		case part != neutral:
			kept = append(kept, part)
		}
	}
	switch len(kept) {
	case 0:
		return neutral
	case 1:
		return kept[0]
	}
	return &clause{occur: occur, parts: kept}
}

func not(c *clause) *clause {
	switch {
	case c == always:
		return never
	case c == never:
		return always
	case c.occur == "must_not":
		return or(c.parts...)
	case c.occur == "should":
		return &clause{occur: "must_not", parts: c.parts}
	}
	return &clause{occur: "must_not", parts: []*clause{c}}
}

// size counts the clauses as a cluster does, and the levels of bool queries above the deepest.
func (c *clause) size() (leaves, depth int) {
	if c.occur == "" {
		return 1 + c.extra, 0
	}
	for _, part := range c.parts {
		n, d := part.size()
		leaves, depth = leaves+n, max(depth, d+1)
	}
	return leaves, depth
}

// jsonLength is at least the length of the clause's JSON.
func (c *clause) jsonLength() int {
	if c.occur == "" {
		return len(c.leaf)
	}
	n := len(`{"bool":{"must_not":[],"minimum_should_match":1}}`)
	for _, part := range c.parts {
		n += part.jsonLength() + len(",")
	}
	return n
}

func (c *clause) appendJSON(out []byte) []byte {
	if c.occur == "" {
		return append(out, c.leaf...)
	}
	out = append(append(append(out, `{"bool":{"`...), c.occur...), `":[`...)
	for i, part := range c.parts {
		if i > 0 {
			out = append(out, ',')
		}
		out = part.appendJSON(out)
	}
	if c.occur == "should" {
		return append(out, `],"minimum_should_match":1}}`...)
	}
	return append(out, "]}}"...)
}

// leaf returns a query of the given kind on one field.
func leaf(kind, field, body string) *clause {
	return &clause{leaf: `{"` + kind + `":{` + quote(field) + ":" + body + "}}"}
}

func exists(field string) *clause { return leaf("exists", "field", quote(field)) }

// terms matches any of values, exactly.
func terms(field string, values []string) *clause {
	slices.Sort(values)
	quoted := make([]string, 0, len(values))
	for _, value := range slices.Compact(values) {
		quoted = append(quoted, quote(value))
	}
	switch len(quoted) {
	case 0:
		return never
	case 1:
		return leaf("term", field, quoted[0])
	}
	return leaf("terms", field, "["+strings.Join(quoted, ",")+"]")
}

// quote spells valid UTF-8 as a JSON string.
func quote(text string) string {
	const hex = "0123456789abcdef"
	var b strings.Builder
	b.Grow(len(text) + 8)
	b.WriteByte('"')
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			b.Write([]byte{'\\', c})
		case c < ' ':
			b.Write([]byte{'\\', 'u', '0', '0', hex[c>>4], hex[c&15]})
		default:
			b.WriteByte(c)
		}
	}
	b.WriteByte('"')
	return b.String()
}
