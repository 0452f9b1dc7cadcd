package compile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/detections/sigma/internal/layout"
	"labctl.invalid/labctl.git/detections/sigma/internal/match"
	"labctl.invalid/labctl.git/detections/sigma/internal/pattern"
	"labctl.invalid/labctl.git/detections/sigma/internal/syntax"
)

// value translates a test's values into what the product stores for them.
func (c *compiler) value(f layout.Field, original *syntax.Test) *clause {
	t := new(*original)
	if slices.Contains(t.Globs, "") && !holdsEmpty(f, c.source.Stored(f.To[0])) {
		t.Globs = slices.DeleteFunc(slices.Clone(t.Globs), func(g pattern.Glob) bool { return g == "" })
	}
	switch {
	case len(t.Refs) > 0:
		return c.refer(f, t)
	case !hasValues(t):
		return never
	case f.Values != nil:
		return c.enumerated(f, t)
	case f.Form == layout.FormHashes:
		return c.hashes(f, t)
	case f.Form == layout.FormWithin:
		t.Globs = mapGlobs(t.Globs, func(g string) string {
			if g = strings.TrimSuffix(strings.TrimPrefix(g, pattern.Star), pattern.Star); g == "" {
				return g
			}
			return pattern.Star + g + pattern.Star
		})
	case f.Form == layout.FormList:
		c.notef("%s: it may be stored as a list, whose items are compared one by one", t.Field)
	}
	c.rewrite(f, t)
	if f.Join != "" || f.InAuditRecords() || f.Form == layout.FormRegistry && needsRegistryType(t) {
		return c.script(always, c.readings(f), t)
	}
	if f.Form == layout.FormRegistry {
		f.To = f.To[:1]
	}
	var ways []*clause
	for _, name := range f.To {
		ways = append(ways, c.stored(c.source.Stored(name), t))
	}
	return or(ways...)
}

func hasValues(t *syntax.Test) bool {
	return len(t.Globs)+len(t.Regexps)+len(t.Nets)+len(t.Numbers) > 0
}

func mapGlobs(globs []pattern.Glob, change func(string) string) []pattern.Glob {
	out := make([]pattern.Glob, len(globs))
	for i, g := range globs {
		out[i] = pattern.Glob(change(string(g)))
	}
	return out
}

// rewrite adds the other spellings under which t's values may be stored.
func (c *compiler) rewrite(f layout.Field, t *syntax.Test) {
	for _, from := range slices.Sorted(maps.Keys(f.Rewrite)) {
		old, stored := from, f.Rewrite[from]
		if !t.Cased {
			old, stored = pattern.Fold(old), pattern.Fold(stored)
		}
		for _, g := range t.Globs {
			if strings.Contains(string(g), old) {
				t.Globs = append(slices.Clip(t.Globs), pattern.Glob(strings.ReplaceAll(string(g), old, stored)))
			}
		}
		if len(t.Regexps) > 0 {
			c.notef("%s: regular expressions see %q where the event had %q", t.Field, f.Rewrite[from], from)
		}
	}
}

// enumerated asks the matcher which of a field's few values pass the test.
func (c *compiler) enumerated(f layout.Field, t *syntax.Test) *clause {
	known := slices.Sorted(maps.Keys(f.Values))
	for _, g := range t.Globs {
		alone := &syntax.Test{Cased: t.Cased, Globs: []pattern.Glob{g}}
		if slices.ContainsFunc(known, func(value string) bool { return match.Value(alone, value) }) {
			continue
		}
		err := fmt.Errorf("%s has no value %q for %s, only %s", c.source.Name, g, t.Field, strings.Join(known, ", "))
		if !c.negated {
			return c.fail(t, err)
		}
		c.lack(t, err)
	}
	stored := &syntax.Test{Field: t.Field, Line: t.Line}
	for _, value := range known {
		if g := pattern.Glob(pattern.Fold(f.Values[value])); match.Value(t, value) && !slices.Contains(stored.Globs, g) {
			stored.Globs = append(stored.Globs, g)
		}
	}
	return c.value(layout.Field{To: f.To}, stored)
}

var (
	digestForm    = regexp.MustCompile(`^(?:([a-z0-9]+)=)?([0-9a-f]*),?$`)
	digestLengths = map[string]int{"md5": 32, "imphash": 32, "sha1": 40, "sha256": 64}
)

// hashes looks for each ALGORITHM=digest in that algorithm's field, and for a
// bare digest in all of them. Digests are stored in lower case.
func (c *compiler) hashes(f layout.Field, t *syntax.Test) *clause {
	if len(t.Globs) == 0 {
		return c.fail(t, fmt.Errorf("%s is stored as separate digests, which take only values such as SHA256=digest", t.Field))
	}
	patterns := map[string][]pattern.Glob{}
	for _, g := range t.Globs {
		form := digestForm.FindStringSubmatch(strings.ToLower(strings.TrimLeft(strings.TrimRight(strings.TrimPrefix(g.String(), "*"), "*"), ",")))
		found := false
		for _, name := range f.To {
			algorithm := layout.Algorithm(name)
			if form == nil || form[1] != "" && form[1] != algorithm {
				continue
			}
			switch found = true; {
			case len(form[2]) == digestLengths[algorithm]:
				patterns[name] = append(patterns[name], pattern.Glob(form[2]))
			case form[1] != "":
				patterns[name] = append(patterns[name], pattern.Glob(form[2]+pattern.Star))
			case len(form[2]) < digestLengths[algorithm]:
				patterns[name] = append(patterns[name], pattern.Glob(pattern.Star+form[2]+pattern.Star))
			}
		}
		if !found {
			return c.fail(t, fmt.Errorf("%s is stored as separate digests, and %q is none of them", t.Field, g))
		}
		if !strings.HasPrefix(string(g), pattern.Star) || !strings.HasSuffix(string(g), pattern.Star) {
			c.notef("%s: digests are stored apart, so one matches whatever others the event has", t.Field)
		}
	}
	var ways []*clause
	for _, name := range f.To {
		ways = append(ways, c.stored(c.source.Stored(name), &syntax.Test{Field: t.Field, Line: t.Line, Cased: true, Globs: patterns[name]}))
	}
	return or(ways...)
}

// sysmonData holds what Sysmon writes for registry data that is not text, with
// # for a hexadecimal digit.
var sysmonData = []string{"dword (0x########)", "qword (0x########-0x########)", "binary data", "(empty)"}

// needsRegistryType reports whether t could tell Sysmon's spelling of a number,
// of binary data or of nothing from what ECS stores for it.
func needsRegistryType(t *syntax.Test) bool {
	return len(t.Globs) == 0 || slices.ContainsFunc(t.Globs, func(g pattern.Glob) bool {
		runs := pattern.Fold(g).Runs()
		return strings.Trim(strings.Join(runs, ""), "0123456789") == "" || slices.ContainsFunc(sysmonData, func(shape string) bool {
			return !slices.ContainsFunc(runs, func(run string) bool { return !fitsShape(run, shape) })
		})
	})
}

func fitsShape(run, shape string) bool {
	for ; len(shape) >= len(run); shape = shape[1:] {
		i := 0
		for i < len(run) && (run[i] == shape[i] || shape[i] == '#' && strings.IndexByte("0123456789abcdef", run[i]) >= 0) {
			i++
		}
		if i == len(run) {
			return true
		}
	}
	return false
}
