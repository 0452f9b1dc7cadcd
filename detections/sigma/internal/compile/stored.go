package compile

import (
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"labctl.invalid/labctl.git/detections/sigma/internal/layout"
	"labctl.invalid/labctl.git/detections/sigma/internal/pattern"
	"labctl.invalid/labctl.git/detections/sigma/internal/syntax"
)

// longList is how many patterns a test may have before they share regexp
// queries, to save clauses.
const longList = 48

// stored compiles a test on one stored field. Each function for a type takes
// from rest what the index can answer, and a script answers what is left.
func (c *compiler) stored(s layout.Stored, t *syntax.Test) *clause {
	if s.Trims {
		t = c.trimmed(t)
	}
	if c.local {
		return c.localStored(s, t)
	}
	rest, ways := new(*t), []*clause{never}
	switch s.Type {
	case "keyword", "wildcard":
		query := or(textGlobs(s, rest), textRegexps(s, rest))
		if leaves, _ := query.size(); c.thrifty && leaves > longList/4 {
			query, rest = never, t
		}
		ways = append(ways, query)
	case "ip":
		ways = append(ways, exactValues(s, rest, "0123456789abcdef.:"), addresses(s, rest))
	case "long", "float":
		ways = append(ways, exactValues(s, rest, "0123456789-.e+"), ranges(s, rest))
	case "boolean":
		ways = append(ways, exactValues(s, rest, "truefals"))
	}
	from := c.readings(layout.Field{To: []string{s.Name}})
	if hasValues(rest) {
		ways = append(ways, c.script(always, from, rest))
	}
	if s.Overflow && s.Type == "keyword" && (len(t.Regexps) > 0 || slices.ContainsFunc(t.Globs, canOverflow)) {
		ways = append(ways, c.script(not(exists(s.Name)), from, t))
	}
	return or(ways...)
}

func canOverflow(g pattern.Glob) bool { return g.Has(pattern.Star) || len(g) > layout.IndexedLength }

func (c *compiler) trimmed(t *syntax.Test) *syntax.Test {
	t = new(*t)
	t.Globs = mapGlobs(t.Globs, func(g string) string {
		if strings.HasSuffix(g, " ") {
			c.notef("%s: spaces at the end of a value are not stored, so %q is matched without them", t.Field, pattern.Glob(g))
		}
		return strings.TrimRight(g, " ")
	})
	return t
}

var wildcardSyntax = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, pattern.Star, "*", pattern.One, "?")

func textGlobs(s layout.Stored, rest *syntax.Test) *clause {
	globs, ways := rest.Globs, []*clause{}
	rest.Globs = nil
	var exact []string
	var shared []pattern.Glob
	for _, g := range globs {
		value := s.Escapes.Apply(string(g))
		folds := !rest.Cased && strings.ContainsFunc(value, func(r rune) bool { return 'a' <= r && r <= 'z' })
		switch plain := rest.Cased || g.FoldsAsASCII(); {
		case g == pattern.Star:
			ways = append(ways, exists(s.Name))
		case g == "" && !findsEmpty(s), len(g) > pattern.MaxLucene/2 || strings.Count(value, pattern.One) > 8 && g.Has(pattern.Star):
			rest.Globs = append(rest.Globs, g)
		case plain && !folds && g.Literal():
			exact = append(exact, value)
		case !plain || g.Has(pattern.Dash) || len(globs) > longList || s.Escapes.Confuse(g):
			shared = append(shared, g)
		case g.Literal():
			ways = append(ways, weigh(s, leaf("term", s.Name, valueBody(value, folds)), value))
		default:
			ways = append(ways, weigh(s, leaf("wildcard", s.Name, valueBody(wildcardSyntax.Replace(value), folds)), value))
		}
	}
	if shared != nil {
		if query, ok := regexps(s, pattern.FromGlobs(shared, rest.Cased, s.Escapes), false); ok {
			ways = append(ways, query)
		} else {
			rest.Globs = append(rest.Globs, shared...)
		}
	}
	return or(append(ways, weigh(s, terms(s.Name, exact), exact...))...)
}

// findsEmpty reports whether a query can find the empty text. In OpenSearch's wildcard fields it cannot.
func findsEmpty(s layout.Stored) bool {
	return s.Type != "wildcard" || slices.Contains(s.Drops, "")
}

// weigh allows for OpenSearch, which looks a value up in a wildcard field by one
// clause for each three characters in a row.
func weigh(s layout.Stored, query *clause, values ...string) *clause {
	for _, value := range values {
		if s.Type == "wildcard" {
			query.extra += len(value) + 2
		}
	}
	return query
}

func valueBody(value string, folds bool) string {
	if folds {
		return `{"value":` + quote(value) + `,"case_insensitive":true}`
	}
	return `{"value":` + quote(value) + "}"
}

func textRegexps(s layout.Stored, rest *syntax.Test) *clause {
	all, ways := rest.Regexps, []*clause{}
	rest.Regexps = nil
	for _, re := range all {
		if !findsEmpty(s) && re.MatchString("") {
			rest.Regexps = append(rest.Regexps, re)
			continue
		}
		languages, err := pattern.FromRegexp(re.String())
		if query, ok := regexps(s, languages, true); ok && err == nil {
			ways = append(ways, query)
		} else {
			rest.Regexps = append(rest.Regexps, re)
		}
	}
	return or(ways...)
}

// regexps returns regexp queries for the languages, unless Lucene would refuse
// one. With measure it makes sure by building their automata.
func regexps(s layout.Stored, languages []*pattern.Language, measure bool) (*clause, bool) {
	var ways []*clause
	for _, l := range languages {
		l = l.Escaped(s.Escapes)
		text := l.Lucene()
		if len(text) > pattern.MaxLucene || strings.ContainsRune(text, utf8.RuneError) { // a range of surrogates
			return nil, false
		}
		if measure {
			if a, err := l.Automaton(); err != nil || !a.SuitsLucene() {
				return nil, false
			}
		}
		ways = append(ways, weigh(s, leaf("regexp", s.Name, `{"value":`+quote(text)+`,"flags":"NONE"}`), text))
	}
	return or(ways...), true
}

// exactValues takes the globs that are whole values of a typed field, and
// those that no value of it can match, as they have characters outside alphabet.
func exactValues(s layout.Stored, rest *syntax.Test, alphabet string) *clause {
	var values []string
	ways := []*clause{}
	rest.Globs = slices.DeleteFunc(slices.Clone(rest.Globs), func(g pattern.Glob) bool {
		switch {
		case g == pattern.Star:
			ways = append(ways, exists(s.Name))
		case !g.Literal():
			return strings.Trim(strings.ToLower(strings.Join(g.Runs(), "")), alphabet) != ""
		case s.Takes(string(g)):
			values = append(values, string(g))
		}
		return true
	})
	return or(append(ways, terms(s.Name, values))...)
}

// addresses takes CIDR ranges, and text prefixes of whole IPv4 bytes.
func addresses(s layout.Stored, rest *syntax.Test) *clause {
	var nets []string
	for _, net := range rest.Nets {
		nets = append(nets, net.String())
	}
	rest.Nets = nil
	rest.Globs = slices.DeleteFunc(rest.Globs, func(g pattern.Glob) bool {
		start, ok := strings.CutSuffix(string(g), "."+pattern.Star)
		bytes := strings.Count(start, ".") + 1
		if !ok || bytes > 3 {
			return false
		}
		addr, err := netip.ParseAddr(start + strings.Repeat(".0", 4-bytes))
		if ok = err == nil && addr.Is4(); ok {
			nets = append(nets, netip.PrefixFrom(addr, 8*bytes).String())
		}
		return ok
	})
	return terms(s.Name, nets)
}

func ranges(s layout.Stored, rest *syntax.Test) *clause {
	if rest.TimePart != "" || slices.ContainsFunc(rest.Numbers, func(n float64) bool { return math.Abs(n) > math.MaxInt32 }) {
		return never
	}
	var ways []*clause
	for _, n := range rest.Numbers {
		ways = append(ways, leaf("range", s.Name, `{"`+string(rest.Compare)+`":`+strconv.FormatFloat(n, 'f', -1, 64)+"}"))
	}
	rest.Numbers = nil
	return or(ways...)
}
