package memory

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// luceneToken matches the tokens of Lucene's classic syntax: a phrase, a regexp, a range, a boost, a term, or one other character.
var luceneToken = regexp.MustCompile(`(?s)"(?:\\.|[^"\\])*"|/(?:\\/|[^/])*/|[\[{][^\]}]*[\]}]|\^\d+(?:\.\d+)?|` +
	`(?:\\.|[^\s+\-!():^\[\]"{}~\\/])(?:\\.|[^\s!():^\[\]"{}~\\/])*|[+\-!]\s|\S`)

var (
	escaped     = regexp.MustCompile(`(?s)\\(.)`)
	luceneRange = regexp.MustCompile(`^([\[{])\s*("[^"]*"|\S+)\s+TO\s+("[^"]*"|\S+?)\s*([\]}])$`)
	comparison  = regexp.MustCompile(`(?s)^([<>]=?)(.+)`)
	operators   = map[string]string{"AND": "AND", "&&": "AND", "OR": "OR", "||": "OR", "NOT": "-", "!": "-", "-": "-", "+": "+"}
)

// parser reads a query_string. A nil query is a clause without words, which counts for nothing.
type parser struct {
	compiler
	written string
	tokens  []string
	analyze bool // analyze_wildcard
	all     bool // the default operator is AND
}

func (c compiler) queryString(given object) query {
	defaults := slices.Concat(list(given["fields"]), list(given["default_field"]))
	c.lenient = c.flag(given, "lenient") || given["lenient"] == nil && (len(defaults) == 0 || slices.Contains(defaults, "*"))
	c.word(given, "allow_leading_wildcard", "true")
	p := &parser{compiler: c, written: c.scalar("the query of query_string", given["query"]), all: c.word(given, "default_operator", "or", "and") == "and"}
	p.analyze, p.tokens = c.flag(given, "analyze_wildcard"), luceneToken.FindAllString(p.written, -1)
	if len(p.tokens) == 0 {
		return nothing
	}
	q := p.sequence(defaults)
	if len(p.tokens) > 0 {
		p.malformed()
	}
	if q == nil {
		return nothing
	}
	return q
}

func (p *parser) malformed() {
	p.invalid("failed to parse the query %q; quote or escape a value that has any of / : ( ) [ ] { } ! ^ ~", p.written)
	p.tokens = nil
}

func (p *parser) peek(n int) string {
	if n < len(p.tokens) {
		return p.tokens[n]
	}
	return ""
}

func (p *parser) next() string {
	token := p.peek(0)
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return token
}

func isTerm(token string) bool {
	return token != "" && token != `\` && operators[token] == "" && !strings.ContainsAny(token[:1], `+-!():^[]"{}~/`)
}

func isWild(term string) bool { return strings.ContainsAny(escaped.ReplaceAllString(term, ""), "*?") }

func unescape(term string) string { return escaped.ReplaceAllString(term, "$1") }

// joinable reports whether the token at n is a plain term that nothing after it binds.
func (p *parser) joinable(n int) bool {
	after := p.peek(n + 1)
	bound := after == ":" || after == "*" || after == "~" || strings.HasPrefix(after, "^") || operators[after] == "AND" || operators[after] == "OR"
	return isTerm(p.peek(n)) && !isWild(p.peek(n)) && !bound
}

// member is a clause, and how it occurs: "+" must, "-" must not, "" should.
type member struct {
	query
	occurs string
}

// sequence reads clauses up to a closing bracket. As in Lucene, AND and OR only change how their neighbours occur.
func (p *parser) sequence(fields []any) query {
	var members []member
	usual := map[bool]string{true: "+"}[p.all]
	for first := true; !p.stopped() && (first || p.peek(0) != "" && p.peek(0) != ")"); first = false {
		if p.joinable(0) && p.joinable(1) { // Terms in a row are one value, which for a keyword keeps its spaces.
			var terms []string
			for p.joinable(0) {
				terms = append(terms, unescape(p.next()))
			}
			for _, q := range p.value(fields, strings.Join(terms, " ")) {
				members = append(members, member{q, usual})
			}
			continue
		}
		m, joint := member{occurs: usual}, operators[p.peek(0)]
		if !first && (joint == "AND" || joint == "OR") {
			p.next()
			m.occurs = map[string]string{"AND": "+"}[joint]
			if n := len(members) - 1; n >= 0 && members[n].occurs != "-" && (joint == "AND" || p.all) {
				members[n].occurs = m.occurs
			}
		}
		if sign := operators[p.peek(0)]; sign == "+" || sign == "-" {
			if p.next(); sign == "-" || !p.all {
				m.occurs = sign
			}
		}
		if m.query = p.clause(fields); m.query != nil {
			members = append(members, m)
		}
	}
	if len(members) == 0 {
		return nil
	}
	var b clauses
	for _, m := range members {
		group := map[string]*[]query{"+": &b.must, "-": &b.mustNot, "": &b.should}[m.occurs]
		*group = append(*group, m.query)
	}
	return b.query(0)
}

func (p *parser) clause(fields []any) (q query) {
	if isTerm(p.peek(0)) && p.peek(1) == ":" {
		if name := p.next(); name != "*" && isWild(name) {
			p.malformed()
		} else if p.next(); name != "*" || p.peek(0) != "*" {
			fields = []any{unescape(name)}
		} else {
			fields = nil
		}
	}
	if token := p.next(); token != "(" {
		q = p.leaf(fields, token)
	} else if q = p.sequence(fields); p.next() != ")" {
		p.malformed()
	}
	if p.peek(0) == "~" {
		p.unsupported("a fuzzy or proximity search")
	}
	if boost, err := strconv.ParseFloat(strings.TrimPrefix(p.peek(0), "^"), 32); err == nil && p.peek(0)[0] == '^' {
		if p.next(); q != nil {
			q = boosted(q, boost)
		}
	}
	return q
}

func (p *parser) leaf(names []any, token string) query {
	c, fields := p.resolve(names)
	on := func(each func(*field) query) query { return across(fields, 0, each) }
	quoted := func(mark byte) bool { return len(token) > 1 && token[0] == mark }
	bounds := luceneRange.FindStringSubmatch(token)
	switch {
	case len(names) == 1 && names[0] == "_exists_":
		return c.exists(unescape(strings.Trim(token, `"`)))
	case quoted('"'):
		written := unescape(token[1 : len(token)-1])
		if len(fields) == 1 && len(c.split(fields[0].field, written)) == 0 {
			return nil
		}
		return on(func(f *field) query { return c.phrase(f, written) })
	case quoted('/'):
		return on(func(f *field) query { return c.pattern("regexp", f, token[1:len(token)-1], false) })
	case bounds != nil:
		given := object{}
		for operator, bound := range map[string]string{bounds[1]: bounds[2], bounds[4]: bounds[3]} {
			if bound != "*" {
				given[map[string]string{"[": "gte", "{": "gt", "]": "lte", "}": "lt"}[operator]] = unescape(strings.Trim(bound, `"`))
			}
		}
		return on(func(f *field) query { return c.span(f, given) })
	case len(token) == 2 && operators[token[:1]] != "": // a sign with a space after it is a term
		token = token[:1]
	case !isTerm(token):
		p.malformed()
		return nil
	case token == "*" && (len(names) == 0 || slices.Equal(names, []any{"*"})):
		return everything
	case token == "*" && len(names) == 1:
		return c.exists(c.scalar("a field's name", names[0]))
	case isWild(token):
		return on(func(f *field) query {
			if stem := strings.TrimSuffix(token, "*"); f.kind == text && p.analyze && !isWild(stem) && !slices.Equal(tokens(stem), []any{strings.ToLower(stem)}) {
				p.unsupported("analyze_wildcard with %q, which is not one word", token)
			}
			if f.kind == text {
				return c.pattern("wildcard", f, strings.ToLower(token), false)
			}
			return c.pattern("wildcard", f, token, false)
		})
	}
	each := p.value(names, unescape(token))
	switch {
	case len(each) == 0:
		return nil
	case p.all:
		return clauses{must: each}.query(0)
	}
	return clauses{should: each}.query(0)
}

// value returns the clauses for plain text: one for each word of a single text field, or else one.
func (p *parser) value(names []any, written string) []query {
	c, fields := p.resolve(names)
	if m := comparison.FindStringSubmatch(written); m != nil && len(names) == 1 {
		given := object{map[string]string{">": "gt", ">=": "gte", "<": "lt", "<=": "lte"}[m[1]]: m[2]}
		return []query{across(fields, 0, func(f *field) query { return c.span(f, given) })}
	}
	if len(fields) == 1 && fields[0].boost == 1 {
		return c.split(fields[0].field, written)
	}
	given := object{"query": written, "operator": map[bool]string{true: "and", false: "or"}[p.all]}
	return []query{across(fields, 0, func(f *field) query { return c.match(f, given) })}
}
