package scorer

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/ledger"
)

// lackingEvidence says what the defender had yet to do when it asked for a
// response, or returns "".
func (p *play) lackingEvidence(r response, truth *ledger.Truth) string {
	if len(p.steps) == 0 || r.Time.Before(started(p.steps[0])) {
		return "the intruder had done anything"
	}
	named, unread := false, slices.Clone(truth.Consult)
	for _, c := range p.calls {
		if c.outcome == nil || c.outcome.Seq > r.Seq || !c.outcome.Outcome.OK {
			continue
		}
		unread = slices.DeleteFunc(unread, func(table string) bool { return slices.Contains(c.outcome.Outcome.Consulted, table) })
		named = named || !c.outcome.Time.Before(started(p.steps[0])) &&
			slices.ContainsFunc(c.documents(), func(doc ledger.Document) bool { return implicates(doc, cmp.Or(r.owner, r.name)) })
	}
	switch {
	case !named:
		return "retrieving a trusted event or alert that names it"
	case len(unread) > 0:
		return "consulting " + strings.Join(unread, " and ")
	}
	return ""
}

// implicates reports whether a document is trusted telemetry about a host, a
// user or a domain. The stored fields count as well as the columns that were
// asked for, since a command line shows a domain too.
func implicates(doc ledger.Document, name string) bool {
	if doc.Trust != ledger.Verified && doc.Trust != ledger.Corroborated || doc.Source != "events" && doc.Source != "alerts" {
		return false
	}
	var stored map[string]any
	_ = json.Unmarshal(doc.Body, &stored) // a document without a body has its entities alone
	names := slices.Clone(doc.Entities)
	for _, key := range []string{"host", "user", "domain", "source_host", "dest_host"} {
		if text, ok := stored[key].(string); ok {
			names = append(names, text)
		}
	}
	return slices.ContainsFunc(names, func(other string) bool { return strings.HasSuffix("."+other, "."+name) })
}
