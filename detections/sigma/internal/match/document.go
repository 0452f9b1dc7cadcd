package match

import (
	"fmt"
	"strconv"
	"strings"

	"labctl.invalid/labctl.git/detections/sigma/internal/syntax"
	"labctl.invalid/labctl.git/internal/base/auditlog"
)

// Document is an event in whatever form it is held.
type Document interface {
	// Append adds the values at a dotted path. A final * stands for any rest of a path.
	Append(values []string, path string) []string
	// Has reports whether the path is there, with or without a value.
	Has(path string) bool
}

// Map is a decoded JSON object as a Document.
type Map Event

// Has implements [Document].
func (m Map) Has(path string) bool { return walk(Event(m), path, func(any) {}) }

// Append implements [Document].
func (m Map) Append(values []string, path string) []string {
	if prefix, open := strings.CutSuffix(path, "*"); open {
		return appendBelow(values, Event(m), prefix)
	}
	walk(Event(m), path, func(value any) { values = appendTexts(values, value, false) })
	return values
}

func appendBelow(values []string, value any, prefix string) []string {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			values = appendBelow(values, item, prefix)
		}
	case map[string]any:
		for key, inner := range value {
			if strings.HasPrefix(key, prefix) {
				values = appendTexts(values, inner, true)
			} else if rest, ok := strings.CutPrefix(prefix, key+"."); ok {
				values = appendBelow(values, inner, rest)
			}
		}
	}
	return values
}

// Condition is a detection whose tests say where in a Document their values are.
type Condition struct {
	Op   syntax.Op
	Args []*Condition

	Test   *syntax.Test // when Op is Leaf
	From   []Reading    // what stands for the test's Field
	Others []Reading    // and for its Refs
}

// Reading says how to get an event's values back from a document, as the
// cluster's scripts do.
type Reading struct {
	Paths    []string
	Undo     [][2]string // replacements, in order
	Join     string
	Registry bool   // Paths are ECS's data strings and data type
	Form     string // of audit records
}

// Append adds the values that r finds in doc.
func (r *Reading) Append(values []string, doc Document) []string {
	first := len(values)
	if r.Registry {
		values = append(values, sysmonDetails(doc.Append(nil, r.Paths[0]), doc.Append(nil, r.Paths[1]))...)
	} else {
		for _, path := range r.Paths {
			values = doc.Append(values, path)
		}
	}
	if r.Join != "" && len(values) > first {
		values = append(values[:first], strings.Join(values[first:], r.Join))
	}
	for i := first; i < len(values); i++ {
		switch r.Form {
		case "audit_command":
			values[i] = auditlog.CommandLine(values[i])
		case "audit_file":
			values[i] = auditlog.File(values[i])
		}
		for _, pair := range r.Undo {
			values[i] = strings.ReplaceAll(values[i], pair[0], pair[1])
		}
	}
	return values
}

// sysmonDetails spells registry data as Sysmon does. A number of no stated type gets both spellings.
func sysmonDetails(data, types []string) []string {
	kind := append(types, "")[0]
	switch empty := len(data) == 0 || data[0] == ""; {
	case strings.HasSuffix(kind, "BINARY"):
		return []string{"Binary Data"}
	case empty && kind == "":
		return nil
	case empty:
		return []string{"(Empty)"}
	}
	switch n, err := strconv.ParseInt(data[0], 0, 64); {
	case err != nil:
	case kind == "":
		return append(data, fmt.Sprintf("DWORD (0x%08x)", uint64(n)))
	case strings.HasSuffix(kind, "DWORD"):
		return []string{fmt.Sprintf("DWORD (0x%08x)", uint64(n))}
	case strings.HasSuffix(kind, "WORD"):
		return []string{fmt.Sprintf("QWORD (0x%08x-0x%08x)", uint64(n)>>32, uint32(n))}
	}
	return data
}
