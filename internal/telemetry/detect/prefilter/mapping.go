package prefilter

import (
	"math"
	"strings"
)

// storage is what a field's source says about what its index holds.
type storage struct {
	// literal says that values are stored as the source spells them, but for
	// letter case. That is not so for a number, an address, analysed text or an alias.
	literal bool
	// sureBelow is the length, in bytes, below which a value is sure to be indexed.
	sureBelow int
	// keyword is false for the type wildcard too, whose queries have quirks of their own.
	keyword bool
}

// mapping is an index's fields, by their dotted names.
type mapping struct {
	fields map[string]storage
	// closed are the objects below which a value may go unindexed.
	closed   []string
	copies   []any // the targets of copy_to
	unmapped storage
}

func readMapping(mappings map[string]any) *mapping {
	m := &mapping{fields: map[string]storage{}}
	m.walk("", mappings)
	for _, target := range m.copies {
		if name, ok := target.(string); ok {
			m.fields[name] = storage{}
		}
	}
	// By default a new string field is analysed text. Agents that let their
	// mappings grow bring templates that make it a keyword.
	templates, _ := mappings["dynamic_templates"].([]any)
	if isOff(mappings["dynamic"]) {
		m.unmapped = storage{literal: true}
	} else if len(templates) > 0 {
		m.unmapped = storage{true, math.MaxInt, true}
		for _, template := range templates {
			_, body := only(template)
			rule, _ := body.(map[string]any)
			spec, _ := rule["mapping"].(map[string]any)
			m.unmapped.sureBelow = min(m.unmapped.sureBelow, sureBelow(spec))
			m.unmapped.keyword = m.unmapped.keyword && spec["type"] == "keyword"
		}
	}
	return m
}

func (m *mapping) walk(prefix string, parent map[string]any) {
	for _, key := range []string{"properties", "fields", "runtime"} {
		children, _ := parent[key].(map[string]any)
		for name, child := range children {
			spec, _ := child.(map[string]any)
			m.fields[prefix+name] = storage{key != "runtime" && isLiteral(spec), sureBelow(spec), spec["type"] == "keyword"}
			if isOff(spec["dynamic"]) || isOff(spec["enabled"]) || spec["type"] != nil && spec["type"] != "object" {
				m.closed = append(m.closed, prefix+name+".")
			}
			targets, _ := spec["copy_to"].([]any)
			m.copies = append(append(m.copies, targets...), spec["copy_to"])
			m.walk(prefix+name+".", spec)
		}
	}
}

func (m *mapping) storage(name string) storage {
	s, mapped := m.fields[name]
	if !mapped && !strings.HasPrefix(name, "_") {
		s = m.unmapped
	}
	for _, prefix := range m.closed {
		if strings.HasPrefix(name, prefix) {
			s.sureBelow = 0
		}
	}
	return s
}

func isOff(setting any) bool { return setting == false || setting == "false" }

func isLiteral(spec map[string]any) bool {
	return (spec["type"] == "keyword" || spec["type"] == "wildcard") &&
		(spec["normalizer"] == nil || spec["normalizer"] == "lowercase") &&
		spec["null_value"] == nil && spec["script"] == nil
}

func sureBelow(spec map[string]any) int {
	if isOff(spec["index"]) {
		return 0
	}
	if limit, ok := spec["ignore_above"].(float64); ok {
		return int(limit) + 1
	}
	return math.MaxInt
}
