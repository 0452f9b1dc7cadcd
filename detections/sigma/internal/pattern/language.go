package pattern

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Language is a set of whole texts, as a regular expression with no assertions.
// Its constructors simplify, so nothing and empty each have one form.
type Language struct {
	op       op
	chars    charSet
	subs     []*Language
	min, max int // of a repeat; max is -1 for no limit
	size     int // of its tree, as far as FromRegexp needs it
}

type op int

const (
	opChar op = iota
	opConcat
	opUnion
	opRepeat
)

var (
	nothing  = &Language{op: opUnion}
	empty    = &Language{op: opConcat}
	anyChar  = charSet{0, unicode.MaxRune}
	anything = repeat(char(anyChar), 0, -1)
	anyDash  = char(setOf([]rune(Dashes)...))

	// foldedASCII holds each character in either case, since most values are spelt from these.
	foldedASCII = func() (chars [utf8.RuneSelf]*Language) {
		for r := range chars {
			chars[r] = char(setOf(casesOf(rune(r))...))
		}
		return chars
	}()
)

func char(set charSet) *Language {
	if len(set) == 0 {
		return nothing
	}
	return &Language{op: opChar, chars: set}
}

func literal(text string) *Language {
	var chars []*Language
	for _, r := range text {
		chars = append(chars, char(setOf(r)))
	}
	return concat(chars...)
}

func concat(parts ...*Language) *Language {
	subs := make([]*Language, 0, len(parts))
	for _, part := range parts {
		switch {
		case part == nothing:
			return nothing
		case part.op == opConcat:
			subs = append(subs, part.subs...)
		default:
			subs = append(subs, part)
		}
	}
	return joined(opConcat, subs, empty)
}

func union(parts ...*Language) *Language {
	var subs []*Language
	for _, part := range parts {
		if part.op == opUnion {
			subs = append(subs, part.subs...)
		} else if !slices.Contains(subs, part) {
			subs = append(subs, part)
		}
	}
	return joined(opUnion, subs, nothing)
}

func joined(op op, subs []*Language, none *Language) *Language {
	switch len(subs) {
	case 0:
		return none
	case 1:
		return subs[0]
	}
	l := &Language{op: op, subs: subs}
	for _, sub := range subs {
		l.size += 1 + sub.size
	}
	return l
}

func repeat(sub *Language, least, most int) *Language {
	switch {
	case most == 0 || sub == empty || sub == nothing && least == 0:
		return empty
	case sub == nothing || least == 1 && most == 1:
		return sub
	}
	return &Language{op: opRepeat, subs: []*Language{sub}, min: least, max: most, size: 1 + sub.size}
}

// nullable reports whether l holds the empty text.
func (l *Language) nullable() bool {
	switch l.op {
	case opChar:
		return false
	case opUnion:
		return slices.ContainsFunc(l.subs, (*Language).nullable)
	}
	return l.op == opRepeat && l.min == 0 || !slices.ContainsFunc(l.subs, func(sub *Language) bool { return !sub.nullable() })
}

// FromGlob returns the texts that g matches.
func FromGlob(g Glob, cased bool) *Language {
	parts := make([]*Language, 0, len(g))
	for i, r := range string(g) {
		switch {
		case g[i] == Star[0]:
			parts = append(parts, anything)
		case g[i] == One[0]:
			parts = append(parts, char(anyChar))
		case g[i] == Dash[0]:
			parts = append(parts, anyDash)
		case r < utf8.RuneSelf && !cased:
			parts = append(parts, foldedASCII[r])
		case cased:
			parts = append(parts, char(setOf(r)))
		default:
			parts = append(parts, char(setOf(casesOf(r)...)))
		}
	}
	return concat(parts...)
}

// FromGlobs returns few Languages that together hold what the globs match, and
// whose Lucene spellings fit MaxLucene unless one glob alone is too long.
func FromGlobs(globs []Glob, cased bool, escapes Escapes) []*Language {
	var all []*Language
	for _, ends := range [][2]*Language{{empty, empty}, {anything, empty}, {empty, anything}, {anything, anything}} {
		var batch []*Language
		size := 0
		flush := func() {
			if batch != nil {
				all = append(all, concat(ends[0], union(batch...), ends[1]))
			}
			batch, size = nil, 0
		}
		for _, g := range globs {
			middle, open := strings.CutPrefix(string(g), Star)
			middle, openEnd := strings.CutSuffix(middle, Star)
			if open != (ends[0] == anything) || openEnd != (ends[1] == anything) {
				continue
			}
			if !Glob(middle).Literal() {
				all = append(all, FromGlob(g, cased))
				continue
			}
			l := FromGlob(Glob(middle), cased)
			n := len(l.Escaped(escapes).Lucene()) + 1
			if size+n > MaxLucene-100 {
				flush()
			}
			batch, size = append(batch, l), size+n
		}
		flush()
	}
	return all
}

// charSet holds the bounds of ranges of characters, in order.
type charSet []rune

func setOf(chars ...rune) charSet {
	slices.Sort(chars)
	set := make(charSet, 0, 2*len(chars))
	for _, r := range chars {
		set = append(set, r, r)
	}
	return set
}

func (s charSet) has(r rune) bool {
	for i := 0; i < len(s) && s[i] <= r; i += 2 {
		if r <= s[i+1] {
			return true
		}
	}
	return false
}

func (s charSet) not() charSet {
	var out charSet
	next := rune(0)
	for i := 0; i < len(s); i += 2 {
		if s[i] > next {
			out = append(out, next, s[i]-1)
		}
		next = s[i+1] + 1
	}
	if next <= unicode.MaxRune {
		out = append(out, next, unicode.MaxRune)
	}
	return out
}

func (s charSet) and(t charSet) charSet {
	var out charSet
	for len(s) > 0 && len(t) > 0 {
		if lo, hi := max(s[0], t[0]), min(s[1], t[1]); lo <= hi {
			out = append(out, lo, hi)
		}
		if s[1] < t[1] {
			s = s[2:]
		} else {
			t = t[2:]
		}
	}
	return out
}
