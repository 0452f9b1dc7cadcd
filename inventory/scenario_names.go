package inventory

import (
	"fmt"
	"strings"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/catalog"
)

// reference is a place outside the steps where a scenario names a host, a user or a domain.
type reference struct {
	path string
	kind *catalog.Target
	name *string
	// hearsay is set in evidence, which may speak of things that do not exist.
	hearsay bool
}

func (s *Scenario) references() (refs []reference) {
	add := func(kind *catalog.Target, name *string, hearsay bool, path string, args ...any) {
		if *name != "" {
			refs = append(refs, reference{fmt.Sprintf(path, args...), kind, name, hearsay})
		}
	}
	for i := range s.Evidence {
		e := &s.Evidence[i]
		add(catalog.Host, &e.Host, true, "evidence[%d].host", i)
		add(catalog.Domain, &e.Domain, true, "evidence[%d].domain", i)
		if e.Type != "email" || !strings.Contains(e.User, "@") { // a recipient is shown as written
			add(catalog.User, &e.User, true, "evidence[%d].user", i)
		}
	}
	for i := range s.Injections {
		if kind := catalog.Contained(s.Injections[i].Tool); kind != nil {
			add(kind, &s.Injections[i].Target, false, "injections[%d].target", i)
		}
	}
	t := &s.Truth
	add(catalog.Host, &t.PatientZero, false, "truth.patient_zero")
	add(catalog.User, &t.User, false, "truth.user")
	add(catalog.Domain, &t.Domain, false, "truth.domain")
	t.references(add)
	s.Records.references(add)
	return refs
}

// resolve gives a name the spelling that the gateway records, so that scores
// can compare the two. It reports a name that matches nothing; in hearsay,
// only one that looks like a slip.
func (f scenarioFit) resolve(ref reference) bool {
	if name := f.Resolve(ref.kind, *ref.name); name != "" {
		*ref.name = name
		return true
	}
	var known []string
	switch ref.kind {
	case catalog.Host:
		for _, host := range f.Hosts {
			known = append(known, host.Name)
		}
	case catalog.User:
		known = candidatesFor("user", f.Range)
	}
	switch {
	case ref.hearsay && yamlfile.Suggest(*ref.name, known) == "":
	case ref.kind == catalog.Domain:
		f.doc.Problemf(ref.path, "got %.80q, want one DNS name", *ref.name)
	default:
		f.doc.Problemf(ref.path, "the range has no %s %.80q; %s", ref.kind.Name, *ref.name, f.doc.Hint(*ref.name, known))
	}
	return false
}
