package playbooks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/inventory"
)

// Check holds the playbook's names against a range and its rules. A protected
// host or user, or a trigger's rule, that matches nothing is an error with its
// line. A pattern that matches nothing is only a warning, so that one playbook
// can serve several ranges. A trigger may also name an alert that a shipped
// scenario plants, or one of scenarios. With a nil range, only the triggers
// are checked, against the shipped rules.
func (p *Playbook) Check(r *inventory.Range, scenarios ...*inventory.Scenario) (warnings []string, err error) {
	f, err := p.fitProtected(r)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(p.file.Responses, func(r response) bool { return len(r.Trigger.Rules)+len(r.Trigger.Tags) > 0 }) {
		rules, tags, err := alertNames(r, scenarios)
		if err != nil {
			return nil, fmt.Errorf("%s: reading the rules that its triggers name: %w", p.path, err)
		}
		for i, response := range p.file.Responses {
			at := fmt.Sprintf("responses[%d].trigger", i)
			f.trigger(at+".rules", "rule", response.Trigger.Rules, rules, isPattern)
			// A list of techniques is seldom covered whole.
			f.trigger(at+".tags", "rule with the tag", response.Trigger.Tags, tags, func(string) bool { return true })
		}
	}
	return f.warnings, f.doc.Err()
}

// fit collects what a playbook names and a range lacks.
type fit struct {
	path     string
	doc      *yamlfile.Doc
	warnings []string
}

func (f *fit) missing(at, kind, name string, known []string, tolerated bool) {
	if tolerated {
		f.warnings = append(f.warnings, fmt.Sprintf("%s:%d: %s: the range has no %s %.80q", f.path, f.doc.Line(at), at, kind, name))
	} else {
		f.doc.Problemf(at, "the range has no %s %.80q; %s", kind, name, f.doc.Hint(name, known))
	}
}

func (p *Playbook) fitProtected(r *inventory.Range) (*fit, error) {
	doc, err := yamlfile.Decode(p.path, p.source, &file{}, catalog.Enums())
	if err != nil {
		return nil, err
	}
	f := &fit{path: p.path, doc: doc}
	if r == nil {
		return f, nil
	}
	for i, entry := range p.file.Protected.Hosts {
		at := fmt.Sprintf("protected.hosts[%d]", i)
		switch network := r.Network(strings.ToLower(entry)); {
		case len(hostsMeant(entry, r)) > 0:
		case network != nil:
			doc.Problemf(at, "%s is a network; write %s to protect its hosts", entry, network.CIDR)
		default:
			f.missing(at, "host", entry, hostsMeant("*", r), isPattern(entry))
		}
	}
	var users []string
	for _, user := range cmp.Or(r.Domain, &inventory.Domain{}).Users {
		users = append(users, user.Name)
	}
	for i, entry := range p.file.Protected.Users {
		if !anyMatch([]string{accountName(entry)}, slices.Concat(users, builtInAccounts)...) {
			f.missing(fmt.Sprintf("protected.users[%d]", i), "user", entry, users, isPattern(entry))
		}
	}
	return f, nil
}

// trigger checks one list of a trigger. If nothing in it matches, the response can never run, and no entry is tolerated.
func (f *fit) trigger(at, kind string, entries, known []string, tolerated func(entry string) bool) {
	canFire := anyMatch(entries, known...)
	for i, entry := range entries {
		if !anyMatch([]string{entry}, known...) {
			f.missing(fmt.Sprintf("%s[%d]", at, i), kind, entry, known, canFire && tolerated(entry))
		}
	}
}

// alertNames lists the ids and titles, and the tags, that an alert on the range can have.
func alertNames(r *inventory.Range, scenarios []*inventory.Scenario) (rules, tags []string, err error) {
	paths := []string{inventory.Shipped}
	if r != nil && len(r.Rules) > 0 {
		paths = r.Rules
	}
	set, err := sigma.Load(paths...)
	if err != nil {
		return nil, nil, err
	}
	for _, rule := range set.Rules {
		rules, tags = append(rules, rule.Title, cmp.Or(rule.ID, rule.Title)), append(tags, rule.Tags...)
	}
	shipped, err := inventory.LoadScenarios(inventory.Shipped)
	for _, scenario := range slices.Concat(scenarios, shipped) {
		for _, evidence := range scenario.Evidence {
			if evidence.Type == "alert" {
				rules = append(rules, cmp.Or(evidence.Subject, "report"))
			}
		}
	}
	slices.Sort(tags)
	return rules, slices.Compact(tags), err
}
