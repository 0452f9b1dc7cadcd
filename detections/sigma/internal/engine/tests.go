package engine

import (
	"regexp"
	resyntax "regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"labctl.invalid/labctl.git/detections/sigma/internal/match"
	"labctl.invalid/labctl.git/detections/sigma/internal/pattern"
	"labctl.invalid/labctl.git/detections/sigma/internal/syntax"
	"labctl.invalid/labctl.git/internal/base/literals"
)

// maxLiteral bounds the size of a field's literals. A longer text is checked where its end turns up.
const maxLiteral = 64

// test splits a test into the literals that settle it, and checks that run behind the literals they need.
func (b *builder) test(c *match.Condition) node {
	var ways, missing []node
	for _, reading := range c.From {
		at := b.field(reading)
		ways = append(ways, b.values(at, c)...)
		if c.Test.Null {
			missing = append(missing, b.missing(at))
		}
		if c.Test.Exists {
			ways = append(ways, node{op: opCheck, field: at, check: func(_ []string, doc match.Document) bool {
				return slices.ContainsFunc(reading.Paths, doc.Has)
			}})
		}
	}
	if c.Test.Null {
		ways = append(ways, join(opAll, missing...))
	}
	return join(opAny, ways...)
}

func (b *builder) values(at int32, c *match.Condition) (ways []node) {
	t := c.Test
	var exact []string
	for _, g := range t.Globs {
		if spellings := asLiterals(g, t.Cased); spellings != nil {
			exact = append(exact, spellings...)
			continue
		}
		var needs []node
		for _, run := range runs(pattern.Fold(g)) {
			needs = append(needs, b.marked(at, run[max(0, len(run)-maxLiteral):]))
		}
		ways = append(ways, join(opAll, append(needs, check(at, &syntax.Test{Cased: t.Cased, Globs: []pattern.Glob{g}}))...))
	}
	if exact != nil {
		ways = append(ways, b.marked(at, exact...))
	}
	for _, re := range t.Regexps {
		parsed, _ := resyntax.Parse(re.String(), resyntax.Perl) // it has compiled
		ways = append(ways, join(opAll, b.regexpNeeds(at, parsed), check(at, &syntax.Test{Cased: true, Regexps: []*regexp.Regexp{re}})))
	}
	if len(t.Nets)+len(t.Numbers) > 0 {
		rest := &syntax.Test{Cased: true, Nets: t.Nets, Numbers: t.Numbers, Compare: t.Compare, TimePart: t.TimePart}
		ways = append(ways, check(at, rest))
	}
	if others := c.Others; others != nil {
		ways = append(ways, node{op: opCheck, slow: true, field: at, check: func(values []string, doc match.Document) bool {
			var found []string
			for i := range others {
				found = others[i].Append(found, doc)
			}
			return slices.ContainsFunc(values, func(value string) bool { return match.Refers(t, value, found) })
		}})
	}
	return ways
}

func check(at int32, t *syntax.Test) node {
	return node{op: opCheck, slow: true, field: at, check: func(values []string, _ match.Document) bool {
		return slices.ContainsFunc(values, func(value string) bool { return match.Value(t, value) })
	}}
}

// asLiterals returns literals of which a value has one just when g matches it, if there are such.
func asLiterals(g pattern.Glob, cased bool) (spellings []string) {
	text := strings.TrimPrefix(string(g), pattern.Star)
	start, end := literals.Start, literals.End
	if len(text) < len(g) {
		if start = ""; text == "" {
			return []string{literals.Start}
		}
	}
	if cut, open := strings.CutSuffix(text, pattern.Star); open {
		text, end = cut, ""
	}
	before, after, dashed := strings.Cut(text, pattern.Dash)
	switch {
	case cased || text == "" && end == "" || len(text) > maxLiteral || !utf8.ValidString(before) || !utf8.ValidString(after):
		return nil
	case !dashed:
		return []string{start + text + end}
	}
	for _, dash := range pattern.Dashes {
		spellings = append(spellings, start+before+string(dash)+after+end)
	}
	return spellings
}

// runs returns the text between g's wildcards, with the marks of a value's start and end where it touches them.
func runs(g pattern.Glob) (all []string) {
	run := []byte(literals.Start)
	for _, c := range []byte(g) {
		if c == pattern.Star[0] || c == pattern.One[0] || c == pattern.Dash[0] {
			all, run = append(all, string(run)), run[:0]
		} else {
			run = append(run, c)
		}
	}
	return slices.DeleteFunc(append(all, string(run)+literals.End), func(run string) bool { return len(run) < 2 })
}

// regexpNeeds returns a node that holds for every value in which re finds a match.
func (b *builder) regexpNeeds(at int32, re *resyntax.Regexp) node {
	var parts []node
	switch re.Op {
	case resyntax.OpLiteral:
		// Ignoring case, RE2 takes letters outside ASCII for k and s, and folds others further than Fold does.
		unsure := func(r rune) bool {
			return r == utf8.RuneError || re.Flags&resyntax.FoldCase != 0 && (r >= utf8.RuneSelf || r == 'k' || r == 's')
		}
		for run := range strings.FieldsFuncSeq(pattern.Fold(string(re.Rune)), unsure) {
			parts = append(parts, b.marked(at, run[max(0, len(run)-maxLiteral):]))
		}
	case resyntax.OpConcat, resyntax.OpCapture, resyntax.OpPlus, resyntax.OpAlternate, resyntax.OpRepeat:
		if re.Op == resyntax.OpRepeat && re.Min == 0 {
			break
		}
		for _, sub := range re.Sub {
			parts = append(parts, b.regexpNeeds(at, sub))
		}
		if re.Op == resyntax.OpAlternate {
			return join(opAny, parts...)
		}
	}
	return join(opAll, parts...)
}
