package layout

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/detections/sigma/internal/syntax"
	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

// checkNames refuses names of indices or fields that are run together.
func checkNames(doc *yamlfile.Doc, at string, names []string) {
	for _, name := range names {
		if strings.ContainsAny(strings.TrimSpace(name), ", ") {
			doc.Problemf(at, "%.80q is one name; write [a, b] for several", name)
		}
	}
}

var numbersTogether = regexp.MustCompile(`^\d+(?:[ ,;]+\d+)+$`)

// checkValues refuses the values of a field that could select no event.
func checkValues(doc *yamlfile.Doc, at string, values []string) {
	if len(values) == 0 {
		doc.Problemf(at, "needs a value, or '*' for any")
	}
	if i := slices.IndexFunc(values, numbersTogether.MatchString); i >= 0 {
		doc.Problemf(at, "%.80q is one value; write [a, b] for several", values[i])
	}
}

// checkLists refuses the lists of an entry that are empty or run together.
func (e *entry) checkLists(doc *yamlfile.Doc, at string) {
	for key, names := range map[string][]string{"for": e.For, "index": e.Index, "has": e.Has, "other": e.Other, "keywords": e.Keywords} {
		if names != nil && len(names) == 0 {
			doc.Problemf(at+"."+key, "the list is empty; fill it in or remove it")
		}
		checkNames(doc, at+"."+key, names)
	}
	for key, marks := range map[string]map[string][]string{"select": e.Select, "except": e.Except} {
		for field, values := range marks {
			checkValues(doc, at+"."+key+"."+field, values)
		}
	}
	for i, l := range e.Only {
		checkValues(doc, fmt.Sprintf("%s.only[%d].values", at, i), l.Values)
	}
	if reflect.DeepEqual(*e, entry{For: e.For}) {
		doc.Problemf(at, "the entry says nothing about its log sources")
	}
}

// checkReferences refuses the names in a user's entry that match nothing in all the entries.
func (e *entry) checkReferences(doc *yamlfile.Doc, at string, entries []entry) {
	known := defined(entries)
	for _, source := range e.For {
		switch exists := slices.ContainsFunc(known, func(name string) bool { return covers([]string{source}, name) }); {
		case exists && e.Select != nil && newSource(source, entries).Index == nil:
			doc.Problemf(at+".for", "log source %q needs an index", source)
		case exists:
		case yamlfile.Suggest(source, known) != "" && (e.Unsupported == "" || isMisspelt(source, known)):
			doc.Problemf(at+".for", "the layout has no log source %q; %s", source, yamlfile.Hint(source, known))
		case e.Unsupported == "": // With it, the entry says why the source is missing.
			doc.Problemf(at+".for", "the layout has no log source %q; add select and index to define it", source)
		}
	}
	if e.Stored == nil {
		return
	}
	stored := map[string]bool{}
	for _, name := range known {
		if covers(e.For, name) {
			for _, field := range newSource(name, entries).storedNames() {
				stored[field] = true
			}
		}
	}
	names := slices.Sorted(maps.Keys(stored))
	for i, s := range e.Stored {
		for _, field := range s.Fields {
			if len(names) > 0 && !covers(names, field) && !slices.ContainsFunc(names, func(name string) bool { return covers([]string{field}, name) }) {
				doc.Problemf(fmt.Sprintf("%s.stored[%d].fields", at, i), "no field of these log sources is stored as %q; %s", field, doc.Hint(field, names))
			}
		}
	}
}

func isMisspelt(word string, known []string) bool {
	return slices.ContainsFunc(known, func(name string) bool { return syntax.IsSlipFor(word, name) })
}
