package compile

import (
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"labctl.invalid/labctl.git/detections/sigma/internal/layout"
	"labctl.invalid/labctl.git/detections/sigma/internal/pattern"
	"labctl.invalid/labctl.git/detections/sigma/internal/syntax"
)

//go:embed painless/*.painless
var painless embed.FS

// program names the Painless files that test a value and decode it.
type program struct{ test, decoder string }

// programs holds each script's source as a JSON string. A rule's values travel
// as parameters, so they stay text and a cluster compiles each program once.
var programs = sync.OnceValue(func() map[program]string {
	text := func(name string) string {
		data, _ := painless.ReadFile("painless/" + name + ".painless")
		var code []string
		for line := range strings.Lines(string(data)) {
			if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "//") {
				code = append(code, line)
			}
		}
		return strings.Join(code, " ") + " "
	}
	all := map[program]string{}
	for _, name := range []string{"text", "automaton", "number", "network", "reference"} {
		for _, decoder := range []string{"plain", "audit"} {
			all[program{name, decoder}] = quote(text(decoder) + text("read") + text(name) + text("main"))
		}
	}
	return all
})

// reading tells a script how to get an event's values back from a document.
type reading struct {
	Paths    []string    `json:"paths"`
	Undo     [][2]string `json:"undo,omitempty"` // replacements, in order
	Join     string      `json:"join,omitempty"`
	Registry bool        `json:"registry,omitempty"`
	Form     string      `json:"form,omitempty"` // of audit records
}

func (c *compiler) readings(f layout.Field) []reading {
	if f.InAuditRecords() {
		return []reading{{Paths: f.To, Form: f.Form}}
	}
	if f.Join != "" || f.Form == layout.FormRegistry {
		return []reading{{Paths: f.To, Undo: undoing(c.source.Stored(f.To[0]).Escapes), Join: f.Join, Registry: f.Form == layout.FormRegistry}}
	}
	var all []reading
	for _, name := range f.To {
		all = append(all, reading{Paths: []string{name}, Undo: undoing(c.source.Stored(name).Escapes)})
	}
	return all
}

// undoing lists replacements that remove escapes. A character that starts
// escapes waits as a noncharacter, so that it cannot start one again.
func undoing(escapes pattern.Escapes) [][2]string {
	var first, middle, last [][2]string
	for i, r := range slices.Sorted(maps.Keys(escapes)) {
		if code, mark := escapes[r], string(rune(0xFDD0+i)); strings.HasPrefix(code, string(r)) {
			first, last = append(first, [2]string{code, mark}), append(last, [2]string{mark, string(r)})
		} else {
			middle = append(middle, [2]string{code, string(r)})
		}
	}
	return slices.Concat(first, middle, last)
}

// mergeReadings gathers the paths that are read alike.
func mergeReadings(all []reading) (merged []reading) {
	for _, r := range all {
		i := slices.IndexFunc(merged, func(m reading) bool { return m.Join+r.Join == "" && m.Form == r.Form && slices.Equal(m.Undo, r.Undo) })
		if i < 0 {
			merged = append(merged, r)
		} else if !slices.Contains(merged[i].Paths, r.Paths[0]) {
			merged[i].Paths = append(merged[i].Paths, r.Paths[0])
		}
	}
	return merged
}

type params = map[string]any

// run matches those documents of among in which a program accepts a value.
// Of the queries that run a script, only script_score may read the source.
func run(test string, among *clause, from []reading, p params) *clause {
	p["from"] = from
	others, _ := p["others"].([]reading)
	decoder := "plain"
	if slices.ContainsFunc(slices.Concat(from, others), func(r reading) bool { return r.Form != "" }) {
		decoder = "audit"
	}
	encoded, _ := json.Marshal(p) // plain data, which always encodes
	return &clause{leaf: `{"script_score":{"query":` + string(among.appendJSON(nil)) + `,"min_score":1,"script":{"params":` +
		string(encoded) + `,"source":` + programs()[program{test, decoder}] + "}}}"}
}

// script tests the values that from reads.
func (c *compiler) script(among *clause, from []reading, t *syntax.Test) *clause {
	if c.local {
		return and(among, localTest(t, from, nil))
	}
	var ways []*clause
	var parts [][]string
	var languages []*pattern.Language
	for _, g := range t.Globs {
		if g.Has(pattern.One) || g.Has(pattern.Dash) || !t.Cased && !g.FoldsAsASCII() {
			languages = append(languages, pattern.FromGlob(g, t.Cased))
		} else {
			parts = append(parts, strings.Split(string(g), pattern.Star))
		}
	}
	for _, re := range t.Regexps {
		more, err := pattern.FromRegexp(re.String())
		if err != nil {
			return c.fail(t, fmt.Errorf("a cluster cannot run the regular expression %.80q: %w", re, err))
		}
		languages = append(languages, more...)
	}
	if parts != nil {
		ways = append(ways, run("text", among, from, params{"patterns": parts, "cased": t.Cased}))
	}
	if languages != nil {
		automata := make([]*pattern.Automaton, len(languages))
		for i, l := range languages {
			var err error
			if automata[i], err = l.Automaton(); err != nil {
				return c.fail(t, fmt.Errorf("a cluster cannot run this pattern: %w", err))
			}
		}
		ways = append(ways, run("automaton", among, from, params{"automata": automata}))
	}
	if t.Numbers != nil {
		ways = append(ways, run("number", among, from, params{"numbers": t.Numbers, "compare": t.Compare, "part": t.TimePart}))
	}
	if t.Nets != nil {
		ways = append(ways, run("network", among, from, params{"prefixes": prefixBits(t.Nets)}))
	}
	return or(ways...)
}

// prefixBits spells each range as the leading bits of its IPv6 form.
func prefixBits(nets []netip.Prefix) (all []string) {
	for _, net := range nets {
		var bits strings.Builder
		for _, b := range net.Addr().As16() {
			fmt.Fprintf(&bits, "%08b", b)
		}
		all = append(all, bits.String()[:128-net.Addr().BitLen()+net.Bits()])
	}
	return all
}

// refer compares a field with others of the same event.
func (c *compiler) refer(f layout.Field, t *syntax.Test) *clause {
	var others []reading
	translated := f.Values != nil || f.Form == layout.FormHashes || f.Form == layout.FormWithin
	for _, name := range t.Refs {
		other, err := c.source.Field(name)
		if err != nil && len(t.Refs) == 1 {
			return c.missing(t, name, err)
		} else if err != nil {
			return c.fail(t, err)
		}
		if translated || other.Values != nil || other.Form == layout.FormHashes {
			return c.fail(t, fmt.Errorf("%s cannot be compared with %s, as they are not both stored as written", t.Field, name))
		}
		c.use([]layout.Field{other}, &syntax.Test{Field: name, Line: t.Line})
		others = append(others, c.readings(other)...)
	}
	if c.local {
		return localTest(t, c.readings(f), others)
	}
	return run("reference", always, c.readings(f), params{"others": others, "position": t.Position, "cased": t.Cased})
}
