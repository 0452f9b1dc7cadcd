package sigma

// This file prepares rules for the events of files, which come in Sigma's own
// field names or as one of the products stored them.

import (
	"maps"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/detections/sigma/internal/layout"
	"labctl.invalid/labctl.git/detections/sigma/internal/match"
	"labctl.invalid/labctl.git/detections/sigma/internal/pattern"
	"labctl.invalid/labctl.git/detections/sigma/internal/syntax"
)

// indexForFiles prepares rules for a shipped layout, or with "" for events that have Sigma's field names.
func indexForFiles(rules []*Rule, name string) *ruleIndex {
	if name == "" {
		windows, _ := LoadLayout("winlog") // for its channels and event ids; what is shipped loads
		return newRuleIndex(rules, func(r *Rule) (placement, *match.Condition, error) {
			return placeInEventLog(windows, r), asWritten(r.detection), nil
		}, selectInEventLog)
	}
	l, _ := LoadLayout(name)
	return l.index(rules, func(r *Rule) (placement, *match.Condition, error) {
		source, _ := l.source(r)
		if name != "audit" && namesStoredField(r.detection, source) {
			return placement{source: source}, asWritten(r.detection), nil
		}
		return l.translate(r)
	})
}

// namesStoredField reports whether a rule is written for a product's documents, with names such as process.name.
func namesStoredField(e *syntax.Expr, source *layout.Source) bool {
	if e.Test == nil {
		return slices.ContainsFunc(e.Args, func(arg *syntax.Expr) bool { return namesStoredField(arg, source) })
	}
	root, _, dotted := strings.Cut(e.Test.Field, ".")
	return dotted && slices.Contains(storedRoots, root) && (source == nil || source.Fields[e.Test.Field].To == nil)
}

var storedRoots = []string{"agent", "data", "destination", "dll", "dns", "event", "file", "host", "network", "powershell", "process",
	"registry", "rule", "source", "user", "winlog"}

// asWritten looks for each field under the rule's own name for it.
func asWritten(e *syntax.Expr) *match.Condition {
	c := &match.Condition{Op: e.Op, Test: e.Test}
	for _, arg := range e.Args {
		c.Args = append(c.Args, asWritten(arg))
	}
	if e.Test == nil {
		return c
	}
	if c.From = []match.Reading{{Paths: []string{e.Test.Field}}}; e.Test.Field == "" {
		c.From[0].Paths[0] = "*"
	}
	if e.Test.Refs != nil {
		c.Others = []match.Reading{{Paths: e.Test.Refs}}
	}
	return c
}

// The names of placements in the event log that are not just a Windows log source.
const (
	anyChannel  = "windows"
	linuxSysmon = "linux"
)

// placeInEventLog finds a rule's channel and event ids. A category with no product is taken for Windows'.
func placeInEventLog(windows *Layout, r *Rule) placement {
	s := r.parsed.LogSource
	if source, err := windows.source(r); err == nil {
		return placement{source: source}
	}
	switch category := windows.data.Sources["windows/"+s.Category]; {
	case category != nil && s.Product == "":
		return placement{source: category}
	case category != nil && s.Product == linuxSysmon:
		return placement{category, linuxSysmon}
	case r.LogSource == anyChannel || s.Product == "windows" && slices.Contains(appendFields(nil, r.detection), "Channel"):
		return placement{name: anyChannel}
	}
	return placement{name: r.LogSource}
}

// selectInEventLog rules out the events that say they are of another log source. One that does not say is of any.
func selectInEventLog(p placement) *match.Condition {
	test := func(field string, missing bool, values ...string) *syntax.Expr {
		t := &syntax.Test{Field: field, Null: missing}
		for _, value := range values {
			t.Globs = append(t.Globs, pattern.Fold(pattern.Parse(value)))
		}
		return &syntax.Expr{Test: t}
	}
	var parts []*syntax.Expr
	switch {
	case p.source != nil:
		marks := maps.Clone(p.source.Select)
		if p.name == linuxSysmon {
			marks["Channel"] = []string{"Linux-Sysmon/Operational"}
		}
		for _, field := range slices.Sorted(maps.Keys(marks)) {
			parts = append(parts, test(field, true, marks[field]...))
		}
	case p.name != anyChannel:
		parts = append(parts, syntax.Join(syntax.Or, test("Channel", true), test("EventID", true)))
	}
	return asWritten(syntax.Join(syntax.And, parts...))
}
