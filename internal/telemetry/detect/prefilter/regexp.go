package prefilter

import (
	"strings"
	"unicode"
)

// regexpReader finds the literals that every match of a Lucene expression contains.
type regexpReader struct {
	*builder
	field string
	rest  []rune
	lost  bool // it met syntax that it does not know
}

func (b *builder) regexp(name, pattern string) *need {
	r := regexpReader{builder: b, field: name, rest: []rune(pattern)}
	if n := r.union(); !r.lost && len(r.rest) == 0 {
		return allOf([]*need{n, b.literal(name, opening)})
	}
	return nil
}

func (r *regexpReader) next() rune {
	if len(r.rest) == 0 {
		r.lost = true
		return 0
	}
	c := r.rest[0]
	r.rest = r.rest[1:]
	return c
}

func (r *regexpReader) peek(oneOf string) bool {
	return len(r.rest) > 0 && strings.ContainsRune(oneOf, r.rest[0])
}

func (r *regexpReader) union() *need {
	ways := []*need{r.sequence()}
	for r.peek("|") {
		r.next()
		// After a bar Lucene takes any character for a literal, a bar or a bracket too.
		r.lost = r.lost || r.peek("|)")
		ways = append(ways, r.sequence())
	}
	return anyOf(ways)
}

func (r *regexpReader) sequence() *need {
	var parts []*need
	run := ""
	r.lost = r.lost || r.peek("|")
	for len(r.rest) > 0 && !r.peek("|)") && !r.lost {
		char, group := r.item()
		repeated, optional := r.quantifiers()
		if !optional {
			run, parts = run+char, append(parts, group)
		}
		if char == "" || repeated {
			parts, run = append(parts, r.literal(r.field, run)), ""
		}
	}
	return allOf(append(parts, r.literal(r.field, run)))
}

// item reads one character or group. char is "" unless it stands for one folded character.
func (r *regexpReader) item() (char string, group *need) {
	switch c := r.next(); c {
	case '(':
		group = r.union()
		r.lost = r.next() != ')' || r.lost
	case '[':
		return r.class(), nil
	case '\\':
		return r.escape(), nil
	case '.':
	case '"', '*', '+', '?', '{':
		r.lost = true
	default:
		return fold(string(c)), nil
	}
	return "", group
}

func (r *regexpReader) escape() string {
	if c := r.next(); !unicode.IsLetter(c) { // \d, \s and \w are classes.
		return fold(string(c))
	}
	return ""
}

// class returns the one character that a class such as [Aa] folds to, if there is one.
func (r *regexpReader) class() string {
	members := map[string]bool{}
	r.lost = r.lost || r.peek("]") || len(r.rest) > 1 && string(r.rest[:2]) == "^]"
	for !r.lost && !r.peek("]") {
		switch c := r.next(); c {
		case '\\':
			members[r.escape()] = true
		case '-', '^':
			members[""] = true
			r.lost = r.lost || c == '-' && r.peek("]")
		default:
			members[fold(string(c))] = true
		}
	}
	r.next()
	if len(members) == 1 {
		for char := range members {
			return char
		}
	}
	return ""
}

func (r *regexpReader) quantifiers() (repeated, optional bool) {
	for r.peek("*+?{") && !r.lost {
		c := r.next()
		repeated, optional = true, optional || c == '*' || c == '?' || c == '{' && !r.peek("123456789")
		for c == '{' && !r.lost && r.next() != '}' {
			continue
		}
	}
	return repeated, optional
}
