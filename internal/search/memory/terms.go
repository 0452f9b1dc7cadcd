package memory

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// misfit is the query for a value that its field cannot hold.
func (c compiler) misfit(f *field, value string) query {
	if !c.lenient {
		c.invalid("%q does not fit the field %s, which is of the type %s", value, f.name, f.mapped)
	}
	return nothing
}

// term finds one exact value: for a date all that it leaves open, and for an address a network too.
func (c compiler) term(f *field, written string) query {
	if f == nil {
		return nothing
	}
	if f.kind == date {
		return c.span(f, object{"gte": written, "lte": written})
	}
	if network, err := netip.ParsePrefix(written); err == nil && f.kind == address {
		return whereValue(f, func(value any) bool { return network.Contains(netip.MustParseAddr(f.key(value).(string))) })
	}
	wanted, fits := f.parse(written)
	switch {
	case !fits:
		return c.misfit(f, written)
	case f.kind == text || f.kind == boolean:
		return f.words([]any{wanted})
	}
	return whereValue(f, func(value any) bool { return compare(value, wanted) == 0 })
}

func (c compiler) terms(f *field, values []any) query {
	var each []query
	for _, value := range values {
		each = append(each, c.term(f, c.scalar("each of the terms", value)))
	}
	return where(func(d *document) bool {
		return slices.ContainsFunc(each, func(q query) bool { _, fits := q(d); return fits })
	})
}

// exists takes a field, an object or a pattern.
func (c compiler) exists(name string) query {
	fields := append(c.index.matching(name), c.index.matching(name+".*")...)
	if f := c.field(name); f != nil {
		fields = []*field{f}
	}
	return where(func(d *document) bool {
		return slices.ContainsFunc(fields, func(f *field) bool { return len(d.get(f)) > 0 })
	})
}

// span is a range query.
func (c compiler) span(f *field, given object) query {
	if c.word(given, "time_zone", "utc", "z", "+00:00"); given["format"] != nil && !usualFormat(c.scalar("format", given["format"])) {
		c.unsupported("the date format %q; write dates in ISO 8601", given["format"])
	}
	if f == nil {
		return nothing
	}
	var tests []func(any) bool
	for operator, orders := range map[string][]int{"gt": {1}, "gte": {0, 1}, "lt": {-1}, "lte": {-1, 0}} {
		if given[operator] == nil {
			continue
		}
		written := c.scalar(operator, given[operator])
		bound, fits := f.parse(written)
		if f.kind == date {
			bound, fits = dateMath(written, c.now, operator == "gt" || operator == "lte")
		}
		if !fits {
			return c.misfit(f, written)
		}
		tests = append(tests, func(value any) bool { return slices.Contains(orders, compare(value, bound)) })
	}
	return whereValue(f, func(value any) bool {
		return !slices.ContainsFunc(tests, func(holds func(any) bool) bool { return !holds(value) })
	})
}

// pattern is a term, prefix, wildcard or regexp query.
func (c compiler) pattern(kind string, f *field, written string, anyCase bool) query {
	switch {
	case f == nil:
		return nothing
	case kind == "term" && !anyCase:
		return c.term(f, written)
	case f.kind != keyword && f.kind != text || f.name == "_id":
		if !c.lenient {
			c.invalid("%s is for keyword and text fields, and %s is neither", kind, f.name)
		}
		return nothing
	case f.lowered:
		written = strings.ToLower(written)
	}
	expression := regexp.QuoteMeta(written)
	switch kind {
	case "prefix":
		expression += ".*"
	case "wildcard":
		expression = wildcardPart.ReplaceAllStringFunc(written, wildcardExpression)
	case "regexp":
		expression = regexpPart.ReplaceAllStringFunc(written, c.regexpExpression)
	}
	flags := "(?s)"
	if anyCase {
		flags = "(?si)"
	}
	compiled, err := regexp.Compile(flags + "^(?:" + expression + ")$")
	if _, unbalanced := regexp.Compile(expression); err != nil || unbalanced != nil {
		c.unsupported("the %s %q", kind, written)
		return nothing
	}
	return whereValue(f, func(value any) bool { return compiled.MatchString(value.(string)) })
}

var wildcardPart = regexp.MustCompile(`(?s)\\.|.`)

func wildcardExpression(part string) string {
	switch {
	case part == "*":
		return ".*"
	case part == "?":
		return "."
	case part[0] == '\\' && len(part) > 1:
		part = part[1:]
	}
	return regexp.QuoteMeta(part)
}

// regexpPart matches what Lucene reads otherwise than Go: an escape, a class, an anchor or an operator of its own.
var regexpPart = regexp.MustCompile(`(?s)\\.|\[(?:\\.|[^\]\\])*\]|[$^#@&<"]|\(\?`)

func (c compiler) regexpExpression(part string) string {
	switch {
	case part[0] == '[':
		return wildcardPart.ReplaceAllStringFunc(part, func(inner string) string {
			if inner[0] == '\\' {
				return c.regexpExpression(inner)
			}
			return inner
		})
	case part == "^" || part == "$":
		return `\` + part
	case len(part) == 2 && part[0] == '\\' && (strings.Contains("dDsSwW", part[1:]) || !isWord(part[1:])):
		return part
	}
	c.unsupported("a regexp with %q", part)
	return ""
}
