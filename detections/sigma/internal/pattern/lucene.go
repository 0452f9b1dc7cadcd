package pattern

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxLucene is the length of the longest expression that a cluster takes by default.
const MaxLucene = 1000

// Lucene spells l for a regexp query with its optional operators turned off.
// It stops early once the text is far past MaxLucene.
func (l *Language) Lucene() string {
	var b strings.Builder
	l.write(&b, opUnion)
	return b.String()
}

// write spells l as a part of an expression of the kind within.
func (l *Language) write(b *strings.Builder, within op) {
	switch {
	case b.Len() > 8*MaxLucene:
		return
	case l == empty:
		b.WriteString("()")
		return
	case l.op == opChar:
		writeSet(b, l.chars)
		return
	case within == opRepeat || within == opConcat && l.op == opUnion:
		b.WriteByte('(')
		defer b.WriteByte(')')
	}
	for i, sub := range l.subs {
		if i > 0 && l.op == opUnion {
			b.WriteByte('|')
		}
		sub.write(b, l.op)
	}
	if l.op == opRepeat {
		b.WriteString(quantifier(l.min, l.max))
	}
}

func quantifier(least, most int) string {
	switch {
	case most < 0 && least < 2:
		return "*+"[least : least+1]
	case most < 0:
		return "{" + strconv.Itoa(least) + ",}"
	case least == 0 && most == 1:
		return "?"
	case least == most:
		return "{" + strconv.Itoa(least) + "}"
	}
	return "{" + strconv.Itoa(least) + "," + strconv.Itoa(most) + "}"
}

func writeSet(b *strings.Builder, set charSet) {
	switch {
	case len(set) == 2 && set[0] == set[1]:
		writeChar(b, set[0])
		return
	case set.has(unicode.MaxRune) && len(set.not()) == 0:
		b.WriteByte('.')
		return
	}
	b.WriteByte('[')
	if set.has(unicode.MaxRune) {
		b.WriteByte('^')
		set = set.not()
	}
	for i := 0; i < len(set); i += 2 {
		if writeChar(b, set[i]); set[i+1] > set[i] {
			b.WriteByte('-')
			writeChar(b, set[i+1])
		}
	}
	b.WriteByte(']')
}

func writeChar(b *strings.Builder, r rune) {
	if !unicode.IsLetter(r) && strings.ContainsRune(`.?+*|{}[]()"\#@&<>~^$-`, r) {
		b.WriteByte('\\')
	}
	b.WriteRune(r)
}

// Escapes maps characters to the text that a product stores for them. No such
// text starts another, and each starts with a character that is itself escaped.
type Escapes map[rune]string

// Apply escapes a text, or the literal parts of a Glob.
func (e Escapes) Apply(text string) string {
	if len(e) == 0 {
		return text
	}
	var b strings.Builder
	b.Grow(len(text) + len(text)/4)
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if code, ok := e[r]; ok {
			b.WriteString(code)
		} else {
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}

// Undo returns the text that a stored one stands for.
func (e Escapes) Undo(stored string) string {
	var pairs []string
	for r, code := range e {
		pairs = append(pairs, code, string(r))
	}
	return strings.NewReplacer(pairs...).Replace(stored)
}

// Confuse reports whether g, once escaped, could match inside an escape, as
// *;* would in &amp;.
func (e Escapes) Confuse(g Glob) bool {
	if len(e) == 0 {
		return false
	}
	for _, part := range strings.Split(string(g), Star)[1:] {
		part = Fold(e.Apply(part))
		for _, code := range e {
			for i := 1; i < len(code) && part != ""; i++ {
				if rest, ok := strings.CutPrefix(part, code[i:]); ok && e.canStart(rest) || strings.HasPrefix(code[i:], part) {
					return true
				}
			}
		}
	}
	return g.Has(One)
}

// canStart reports whether an escaped text can begin with stored.
func (e Escapes) canStart(stored string) bool {
next:
	for len(stored) > 0 {
		for _, code := range e {
			if n := min(len(code), len(stored)); code[:n] == stored[:n] {
				stored = stored[n:]
				continue next
			}
		}
		r, size := utf8.DecodeRuneInString(stored)
		if e[r] != "" {
			return false
		}
		stored = stored[size:]
	}
	return true
}

// Escaped returns the stored forms of l's texts.
func (l *Language) Escaped(e Escapes) *Language {
	if len(e) == 0 {
		return l
	}
	special := slices.Sorted(maps.Keys(e))
	ordinary := setOf(special...).not()
	done := map[*Language]*Language{empty: empty, nothing: nothing}
	var escape func(*Language) *Language
	escape = func(l *Language) *Language {
		if l.op == opChar && !slices.ContainsFunc(special, l.chars.has) {
			return l
		}
		if done[l] != nil {
			return done[l]
		}
		out := &Language{op: l.op, min: l.min, max: l.max, subs: make([]*Language, 0, len(l.subs))}
		for _, sub := range l.subs {
			out.subs = append(out.subs, escape(sub))
		}
		if l.op == opChar {
			ways := []*Language{char(l.chars.and(ordinary))}
			for _, r := range special {
				if l.chars.has(r) {
					ways = append(ways, literal(e[r]))
				}
			}
			out = union(ways...)
		}
		done[l] = out
		return out
	}
	return escape(l)
}
