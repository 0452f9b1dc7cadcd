package memory

import (
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/clipperhouse/uax29/v2/words"
)

// gap follows each value of a text field, so that no phrase spans two.
const gap = false

// longestWord is where the standard analyzer cuts a word in two.
const longestWord = 255

// tokens is the standard analyzer: Unicode's words, in lower case.
func tokens(s string) (found []any) {
	for segments := words.FromString(s); segments.Next(); {
		if word := segments.Value(); isWord(word) {
			for part := range slices.Chunk([]rune(strings.ToLower(word)), longestWord) {
				found = append(found, string(part))
			}
		}
	}
	return found
}

func isWord(s string) bool {
	return strings.ContainsFunc(s, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
}

// words finds the words of a text field in a row, or a truth value, and scores them by Lucene's BM25.
func (f *field) words(wanted []any) query {
	const k1, b = float32(1.2), float32(0.75)
	var rarity float64
	for _, word := range wanted {
		n := float64(f.frequency[word])
		rarity += float64(float32(math.Log(1 + (float64(f.holders)-n+0.5)/(n+0.5))))
	}
	weight, usualLength := float32(rarity), float32(float64(f.terms)/float64(f.holders))
	return func(d *document) (float32, bool) {
		held, times, length := d.get(f), 0, 0
		for i, word := range held {
			if word != gap {
				length++
			}
			if slices.Equal(held[i:min(len(held), i+len(wanted))], wanted) {
				times++
			}
		}
		if times == 0 {
			return 0, false
		}
		inverse := 1 / (k1 * (1 - b + b*float32(storedLength(length))/usualLength))
		return weight - weight/(1+float32(float32(times)*inverse)), true
	}
}

// storedLength is a field's length as Lucene keeps it in one byte.
func storedLength(n int) int {
	const exact, kept = 24, 4
	if n < exact {
		return n
	}
	dropped := max(0, bits.Len(uint(n-exact))-kept)
	return exact + (n-exact)>>dropped<<dropped
}

// phrase is a match_phrase query.
func (c compiler) phrase(f *field, written string) query {
	if f == nil || f.kind != text {
		return c.term(f, written)
	}
	if wanted := tokens(written); len(wanted) > 0 {
		return f.words(wanted)
	}
	return nothing
}

// split returns a query for each word of a text field, and for any other field one for the whole value.
func (c compiler) split(f *field, written string) (each []query) {
	if f == nil || f.kind != text {
		return []query{c.term(f, written)}
	}
	for _, word := range tokens(written) {
		each = append(each, f.words([]any{word}))
	}
	return each
}

func (c compiler) match(f *field, given object) query {
	c.lenient = c.lenient || c.flag(given, "lenient")
	each, all := c.split(f, c.scalar("the query of a match", given["query"])), c.word(given, "operator", "or", "and") == "and"
	switch {
	case len(each) == 0:
		return nothing
	case len(each) == 1:
		return each[0]
	case all:
		return clauses{must: each}.query(c.least(given["minimum_should_match"], 0))
	}
	return clauses{should: each}.query(c.least(given["minimum_should_match"], len(each)))
}

// weighted is a field, and the boost that follows its name, as in title^2.
type weighted struct {
	*field
	boost float64
}

// resolve returns the mapped fields that names and patterns stand for, by default all.
// With all fields it also returns a compiler that is lenient, since no value fits them all.
func (c compiler) resolve(names []any) (_ compiler, fields []weighted) {
	if len(names) == 0 {
		names = []any{"*"}
	}
	for _, given := range names {
		name, written, _ := strings.Cut(c.scalar("a field's name", given), "^")
		boost, err := strconv.ParseFloat(written, 32)
		if written == "" {
			boost = 1
		} else if err != nil {
			c.invalid("the boost of %q is no number", given)
		}
		c.lenient = c.lenient || name == "*"
		if f := c.field(name); f != nil {
			fields = append(fields, weighted{f, boost})
			continue
		}
		for _, f := range c.index.matching(name) {
			if f.kind != unknown {
				fields = append(fields, weighted{f, boost})
			}
		}
	}
	return c, fields
}

func across(fields []weighted, share float64, on func(*field) query) query {
	each := make([]query, len(fields))
	for i, f := range fields {
		each[i] = boosted(on(f.field), f.boost)
	}
	return best(each, share)
}

func (c compiler) multiMatch(given object) query {
	c, fields := c.resolve(list(given["fields"]))
	c.lenient = c.lenient || c.flag(given, "lenient")
	kind, written, share := c.word(given, "type", "best_fields", "most_fields", "phrase"), c.scalar("the query of multi_match", given["query"]), 0.0
	if kind == "most_fields" {
		share = 1
	}
	return across(fields, c.number(given, "tie_breaker", share), func(f *field) query {
		if kind == "phrase" {
			return c.phrase(f, written)
		}
		return c.match(f, given)
	})
}
