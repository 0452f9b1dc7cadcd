package layout

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/detections/sigma/internal/match"
	"labctl.invalid/labctl.git/detections/sigma/internal/pattern"
	"labctl.invalid/labctl.git/detections/sigma/internal/syntax"
)

// Resolve returns the name of the log source that a rule is about, whether or not
// the layout has it. A Windows category means Sysmon's events, unless the rule
// asks for the Security log's: by its service, an event id, a channel or a field.
func (l *Layout) Resolve(s syntax.LogSource, detection *syntax.Expr) string {
	name := s.String()
	if s.Category == "" || s.Service != "" && l.defined[name] != nil {
		return name
	}
	category := l.defined[syntax.LogSource{Product: s.Product, Category: s.Category}.String()]
	audited := l.defined[s.Product+"/security/"+s.Category]
	if s.Service != "" {
		switch service := l.defined[syntax.LogSource{Product: s.Product, Service: s.Service}.String()]; {
		case audited != nil && s.Service == "security":
			return audited.Name
		case category != nil && (service == nil || category.within(service)):
			return category.Name
		case category == nil && service != nil:
			return service.Name
		}
		return name
	}
	if category == nil || audited == nil || detection == nil || !audited.soughtOver(category, detection) {
		return name
	}
	if _, why := category.Excludes(detection); why != "" || !category.hasEnoughFor(detection) {
		return audited.Name
	}
	if either := l.defined[name+"/either"]; either != nil {
		return either.Name
	}
	return name
}

// within reports whether the events of s are among those of a service.
func (s *Source) within(service *Source) bool {
	for key, values := range service.Select {
		among := func(value string) bool { return slices.Contains(values, value) || slices.Contains(values, "*") }
		if !slices.ContainsFunc(s.Select[key], among) {
			return false
		}
	}
	return true
}

// soughtOver reports whether a detection seeks something that only s has of the two sources.
func (s *Source) soughtOver(other *Source, detection *syntax.Expr) bool {
	return detection.Sought(func(t *syntax.Test) bool {
		if values := s.Select[t.Field]; values != nil {
			return t.Globs != nil && slices.ContainsFunc(values, func(value string) bool { return match.Value(t, value) })
		}
		return slices.Contains(s.has, t.Field) && !other.carries(t.Field)
	}) != nil
}

// hasEnoughFor reports whether a detection can match without the fields that s lacks.
func (s *Source) hasEnoughFor(detection *syntax.Expr) bool {
	canHold, _ := detection.Possible(func(t *syntax.Test) (holds, known bool) {
		return t.Null, t.Field != "" && !s.carries(t.Field)
	})
	return canHold
}

// Excludes says why no event of the source meets a detection, if the reason is
// what marks those events, such as their EventID. The line is that of a test on it.
func (s *Source) Excludes(detection *syntax.Expr) (line int, why string) {
	for _, field := range slices.Sorted(maps.Keys(s.Select)) {
		values := s.Select[field]
		// A stored field may hold further values, in an array.
		if strings.Contains(field, ".") || slices.ContainsFunc(values, func(value string) bool { return !pattern.Parse(value).Literal() }) {
			continue
		}
		possible := slices.ContainsFunc(values, func(value string) bool {
			canHold, _ := detection.Possible(func(t *syntax.Test) (holds, known bool) {
				if t.Field != field || t.Refs != nil || t.Placeholder != "" {
					return false, false
				}
				line = t.Line
				return t.Exists || match.Value(t, value), true
			})
			return canHold
		})
		if !possible {
			return line, fmt.Sprintf("the events of %s have the %s %s", s.Name, field, strings.Join(values, " or "))
		}
	}
	return 0, ""
}

// Misspelt reports whether a name that the source lacks is one slip from a field that it has.
func (s *Source) Misspelt(name string) bool { return isMisspelt(name, s.names()) }
