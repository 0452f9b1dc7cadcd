package playbooks

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
)

// The limits of a playbook.
const (
	maxSteps    = 500
	maxAttempts = 30
)

var (
	playbookName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,39}$`)
	evidenceName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

	// idColumns are the columns by which the gateway traces a row to its event.
	idColumns = []string{"event_id", "auth_id", "flow_id"}
)

func (f *file) check(doc *yamlfile.Doc) {
	if f.Version != version {
		doc.Problemf("version", "got %d, want %d", f.Version, version)
	}
	if !playbookName.MatchString(f.Name) || f.Name == ledger.Controller {
		doc.Problemf("name", "got %.80q, want up to 40 lower-case letters, digits and hyphens, other than %q", f.Name, ledger.Controller)
	}
	if f.MaxContainments != nil && *f.MaxContainments < 0 {
		doc.Problemf("max_containments", "got %d, want 0 or more", *f.MaxContainments)
	}
	f.Protected.check(doc)
	if steps := f.size(); steps > maxSteps {
		doc.Problemf("responses", "got %d steps in all; the limit is %d", steps, maxSteps)
		return
	}
	for i, r := range f.Responses {
		at := fmt.Sprintf("responses[%d]", i)
		if slices.ContainsFunc(f.Responses[:i], func(other response) bool { return other.Name == r.Name }) {
			doc.Problemf(at+".name", "another response is named %.80q", r.Name)
		}
		if strings.TrimSpace(r.Name) == "" {
			doc.Problemf(at+".name", "the value is blank; give one")
		}
		r.check(doc, at)
	}
	if f.Report != "" {
		if _, err := gateway.CheckQuery(f.Report, reportParams); err != nil {
			doc.Problemf("report", "%v", err)
		}
	}
}

func (f *file) size() (steps int) {
	for _, r := range f.Responses {
		for _, s := range r.Steps {
			steps += 1 + len(s.OnFailure)
		}
	}
	return steps
}

func checkPatterns(doc *yamlfile.Doc, at string, patterns []string) {
	for i, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			doc.Problemf(fmt.Sprintf("%s[%d]", at, i), "%.80q is not a valid pattern", pattern)
		}
	}
}

// checkSingle reports a list that has run together into one item.
func checkSingle(doc *yamlfile.Doc, at string, items []string) {
	for i, item := range items {
		if words := strings.FieldsFunc(item, func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == ';' }); len(words) > 1 {
			doc.Problemf(fmt.Sprintf("%s[%d]", at, i), "got %.80q as one name; write several as [%.80s]", item, strings.Join(words, ", "))
		}
	}
}

func (r *response) check(doc *yamlfile.Doc, at string) {
	checkPatterns(doc, at+".trigger.rules", r.Trigger.Rules)
	checkPatterns(doc, at+".trigger.tags", r.Trigger.Tags)
	checkSingle(doc, at+".trigger.tags", r.Trigger.Tags)
	for key, list := range map[string][]string{"rules": r.Trigger.Rules, "tags": r.Trigger.Tags} {
		if doc.Has(at+".trigger."+key) && len(list) == 0 {
			doc.Problemf(at+".trigger."+key, "the list is empty; fill it in, or remove the key to take up every alert")
		}
	}
	if t := r.Trigger.Threshold; t != nil {
		if t.Count < 1 {
			doc.Problemf(at+".trigger.threshold.count", "got %d, want 1 or more", t.Count)
		}
		if t.Within < 0 {
			doc.Problemf(at+".trigger.threshold.within", "got %s, want a positive time", t.Within)
		}
	}
	if len(r.Steps) == 0 {
		doc.Problemf(at+".steps", "want at least one step")
	}
	c := stepChecker{doc, map[string][]string{}}
	for i, s := range r.Steps {
		at := fmt.Sprintf("%s.steps[%d]", at, i)
		c.check(&s.Task, at)
		for j, fallback := range s.OnFailure {
			c.check(&fallback, fmt.Sprintf("%s.on_failure[%d]", at, j))
		}
	}
}

// stepChecker checks one response's steps, in order.
type stepChecker struct {
	doc     *yamlfile.Doc
	columns map[string][]string // of each query so far; nil for one that is broken
}

func (c stepChecker) check(t *task, at string) {
	for i, when := range t.When {
		at := fmt.Sprintf("%s.when[%d]", at, i)
		c.known(at+".evidence", when.Evidence)
		if when.least() < 0 || !when.holds(when.least()) {
			c.doc.Problemf(at, "want 0 <= at_least <= at_most")
		}
	}
	switch query, action := c.doc.Has(at+".query"), c.doc.Has(at+".action"); {
	case query == action:
		c.doc.Problemf(at, "want either a query or an action")
	case query:
		c.forbid(at, "an action", "target", "approval", "release_after")
		c.checkQuery(t, at)
	default:
		c.forbid(at, "a query", "evidence", "attempts")
		c.checkAction(t, at)
	}
}

func (c stepChecker) forbid(at, owner string, keys ...string) {
	for _, key := range keys {
		if c.doc.Has(at + "." + key) {
			c.doc.Problemf(at+"."+key, "only %s can have this key", owner)
		}
	}
}

func (c stepChecker) known(at, evidence string) {
	if _, ok := c.columns[evidence]; !ok && len(c.columns) == 0 {
		c.doc.Problemf(at, "no earlier step has the evidence %.80q; put a query first", evidence)
	} else if !ok {
		c.doc.Problemf(at, "no earlier step has the evidence %.80q; %s", evidence, yamlfile.Hint(evidence, slices.Sorted(maps.Keys(c.columns))))
	}
}

func (c stepChecker) checkQuery(t *task, at string) {
	if _, taken := c.columns[t.Evidence]; taken {
		c.doc.Problemf(at+".evidence", "an earlier step has the evidence %q", t.Evidence)
	} else if !evidenceName.MatchString(t.Evidence) {
		c.doc.Problemf(at+".evidence", "got %.80q, want a name of lower-case letters, digits and underscores", t.Evidence)
	}
	if t.Attempts < 0 || t.Attempts > maxAttempts {
		c.doc.Problemf(at+".attempts", "got %d, want 1 to %d", t.Attempts, maxAttempts)
	}
	columns, err := gateway.CheckQuery(t.Query, alertParams)
	if err != nil {
		c.doc.Problemf(at+".query", "%v", err)
	}
	c.columns[t.Evidence] = columns
}

func (c stepChecker) checkAction(t *task, at string) {
	evidence, column := t.source()
	switch columns := c.columns[evidence]; {
	case column == "":
		c.doc.Problemf(at+".target", "got %.80q, want EVIDENCE.COLUMN: targets come from the rows of an earlier query", t.Target)
	case columns == nil:
		c.known(at+".target", evidence)
	case !slices.Contains(columns, column):
		c.doc.Problemf(at+".target", "%s has no column %.80q; %s", evidence, column, yamlfile.Hint(column, columns))
	case !slices.ContainsFunc(columns, func(name string) bool { return slices.Contains(idColumns, name) }):
		c.doc.Problemf(at+".target", "the query of %s must also select the id of each row's event (%s)", evidence, strings.Join(idColumns, ", "))
	}
	if t.Approval != nil && t.Approval.Timeout <= 0 {
		c.doc.Problemf(at+".approval.timeout", "got %s, want a positive time", t.Approval.Timeout)
	}
	if action := catalog.ActionNamed(t.Action); t.ReleaseAfter > 0 && action != nil && action.Undo() == nil {
		c.doc.Problemf(at+".release_after", "no action undoes %s; use this key on a step such as isolate_host", t.Action)
	}
}
