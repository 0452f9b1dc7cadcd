// Package pattern holds the two ways in which Sigma describes text, wildcard
// values and regular expressions, and puts both into forms that a search
// cluster can run.
package pattern

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Glob is a wildcard value that must match a whole text. Its wildcards are
// bytes that UTF-8 never uses, so everything else in it is literal.
type Glob string

// The wildcards of a Glob.
const (
	Star = "\xff" // any run of characters
	One  = "\xfe" // one character
	Dash = "\xfd" // one of Dashes
)

// Dashes are the characters that can open a Windows command's flag.
const Dashes = "-/–—―"

// Parse reads a Sigma value. A backslash escapes *, ? and itself, and
// otherwise stands for itself.
func Parse(value string) Glob {
	if !strings.ContainsAny(value, "*?") && !strings.Contains(value, `\\`) {
		return Glob(value)
	}
	var b strings.Builder
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '\\' && i+1 < len(value) && strings.IndexByte(`*?\`, value[i+1]) >= 0:
			i++
			b.WriteByte(value[i])
		case c == '*':
			b.WriteString(Star)
		case c == '?':
			b.WriteString(One)
		default:
			b.WriteByte(c)
		}
	}
	return Glob(b.String())
}

// String shows the value with * and ? for its wildcards, for messages.
func (g Glob) String() string { return display.Replace(string(g)) }

var display = strings.NewReplacer(Star, "*", One, "?", Dash, "-")

// Literal reports whether g has no wildcard.
func (g Glob) Literal() bool { return utf8.ValidString(string(g)) }

// Has reports whether g holds a wildcard of the given kind.
func (g Glob) Has(wildcard string) bool { return strings.Contains(string(g), wildcard) }

// Runs returns the literal stretches between g's wildcards.
func (g Glob) Runs() []string {
	return strings.FieldsFunc(string(g), func(r rune) bool { return r == utf8.RuneError })
}

// Ends returns the literal text before g's first wildcard and after its last.
func (g Glob) Ends() (start, end string) {
	first, last := 0, len(g)
	for first < len(g) && g[first] < Dash[0] {
		first++
	}
	for last > 0 && g[last-1] < Dash[0] {
		last--
	}
	return string(g[:first]), string(g[last:])
}

// Match reports whether g matches the whole of text, with case. It takes time
// proportional to the product of their lengths at worst.
func (g Glob) Match(text string) bool {
	part, rest, starred := strings.Cut(string(g), Star)
	n, ok := matchPrefix(part, text)
	if !ok || !starred {
		return ok && n == len(text)
	}
	for text = text[n:]; ; text = text[n:] {
		part, rest, starred = strings.Cut(rest, Star)
		if n, ok = find(part, text, !starred); !ok || !starred {
			return ok
		}
	}
}

// find returns the end of the first match in text of part, which has no Star.
// With atEnd, only a match that ends the text counts.
func find(part, text string, atEnd bool) (end int, ok bool) {
	if Glob(part).Literal() {
		if atEnd {
			return len(text), strings.HasSuffix(text, part)
		}
		i := strings.Index(text, part)
		return i + len(part), i >= 0
	}
	for i := range text {
		if n, ok := matchPrefix(part, text[i:]); ok && (!atEnd || i+n == len(text)) {
			return i + n, true
		}
	}
	return 0, false
}

func matchPrefix(part, text string) (n int, ok bool) {
	for i := range len(part) {
		if n == len(text) {
			return 0, false
		}
		switch c := part[i]; c {
		case One[0], Dash[0]:
			r, size := utf8.DecodeRuneInString(text[n:])
			if c == Dash[0] && !strings.ContainsRune(Dashes, r) {
				return 0, false
			}
			n += size
		case text[n]:
			n++
		default:
			return 0, false
		}
	}
	return n, true
}

// Fold puts text or a Glob into lower case. No other letter folds into ASCII,
// as it does not in a cluster's case-insensitive queries.
func Fold[T ~string](text T) T {
	s := string(text)
	if isASCII(s) {
		return T(strings.ToLower(s))
	}
	out := make([]byte, 0, len(s))
	for i, r := range s {
		if r == utf8.RuneError && !strings.HasPrefix(s[i:], string(utf8.RuneError)) {
			out = append(out, s[i])
		} else {
			out = utf8.AppendRune(out, foldRune(r))
		}
	}
	return T(out)
}

func foldRune(r rune) rune {
	if lower := unicode.ToLower(r); (lower < utf8.RuneSelf) == (r < utf8.RuneSelf) {
		return lower
	}
	return r
}

// casesOf returns the characters that Fold does not tell from r.
func casesOf(r rune) []rune {
	cases := []rune{r}
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		if foldRune(other) == foldRune(r) {
			cases = append(cases, other)
		}
	}
	return cases
}

// FoldsAsASCII reports whether ignoring the case of ASCII letters is all that
// it takes to ignore case in g.
func (g Glob) FoldsAsASCII() bool {
	return !strings.ContainsFunc(string(g), func(r rune) bool { return r >= utf8.RuneSelf && len(casesOf(r)) > 1 })
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
