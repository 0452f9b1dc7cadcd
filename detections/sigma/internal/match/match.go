package match

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/detections/sigma/internal/pattern"
	"labctl.invalid/labctl.git/detections/sigma/internal/syntax"
)

// Expr reports whether event meets a detection.
func Expr(e *syntax.Expr, event Event) bool {
	switch e.Op {
	case syntax.And:
		return !slices.ContainsFunc(e.Args, func(arg *syntax.Expr) bool { return !Expr(arg, event) })
	case syntax.Or:
		return slices.ContainsFunc(e.Args, func(arg *syntax.Expr) bool { return Expr(arg, event) })
	case syntax.Not:
		return !Expr(e.Args[0], event)
	}
	t := e.Test
	values, present := Lookup(event, t.Field)
	if t.Field == "" {
		values = appendTexts(nil, event, true)
	}
	if t.Exists && present || t.Null && len(values) == 0 {
		return true
	}
	return slices.ContainsFunc(values, func(value string) bool { return Value(t, value) || refers(t, value, event) })
}

// Value reports whether one value of a field meets a test's patterns, ranges or numbers.
func Value(t *syntax.Test, value string) bool {
	if slices.ContainsFunc(t.Regexps, func(re *regexp.Regexp) bool { return re.MatchString(value) }) ||
		len(t.Nets) > 0 && inNets(t.Nets, value) || len(t.Numbers) > 0 && compares(t, value) {
		return true
	}
	if !t.Cased {
		value = pattern.Fold(value)
	}
	return slices.ContainsFunc(t.Globs, func(g pattern.Glob) bool { return g.Match(value) })
}

// inNets takes an IPv4 address and its ::ffff: form for the same, as clusters do.
func inNets(nets []netip.Prefix, value string) bool {
	addr, err := netip.ParseAddr(value)
	return err == nil && slices.ContainsFunc(nets, func(net netip.Prefix) bool {
		return net.Contains(addr.Unmap()) || net.Contains(netip.AddrFrom16(addr.As16()))
	})
}

func compares(t *syntax.Test, value string) bool {
	number, ok := pattern.Number(value)
	if t.TimePart != "" {
		number, ok = timePart(value, t.TimePart)
	}
	return ok && slices.ContainsFunc(t.Numbers, func(limit float64) bool { return t.Compare.Holds(number, limit) })
}

// timePart reads a part of a time as it is written, whatever its zone.
func timePart(value, part string) (float64, bool) {
	at, ok := ParseTime(value)
	_, week := at.ISOWeek()
	parts := map[string]int{"minute": at.Minute(), "hour": at.Hour(), "day": at.Day(), "week": week, "month": int(at.Month()), "year": at.Year()}
	return float64(parts[part]), ok
}

var stands = map[string]func(value, other string) bool{
	"":           func(value, other string) bool { return value == other },
	"contains":   strings.Contains,
	"startswith": strings.HasPrefix,
	"endswith":   strings.HasSuffix,
}

func refers(t *syntax.Test, value string, event Event) bool {
	return slices.ContainsFunc(t.Refs, func(field string) bool {
		others, _ := Lookup(event, field)
		return Refers(t, value, others)
	})
}

// Refers reports whether a value stands to any of the others as a fieldref asks.
func Refers(t *syntax.Test, value string, others []string) bool {
	for _, other := range others {
		if !t.Cased {
			value, other = pattern.Fold(value), pattern.Fold(other)
		}
		if stands[t.Position](value, other) {
			return true
		}
	}
	return false
}
