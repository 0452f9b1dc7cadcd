package inventory

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/catalog"
)

// The ports that steps cross the range on.
const (
	stepPortSSH    = 22
	stepPortModbus = 502
)

// scenarioFit checks a scenario without variables against a range.
type scenarioFit struct {
	*Range
	doc *yamlfile.Doc
}

func (s *Scenario) checkAgainst(r *Range) error {
	source := s.source
	if source == nil {
		var err error
		if source, err = s.YAML(); err != nil {
			return err
		}
	}
	doc, err := yamlfile.Decode(s.Path, source, &Scenario{})
	if err != nil {
		return err
	}
	s.check(doc)
	fit := scenarioFit{r, doc}
	for path, step := range s.allSteps() {
		fit.step(path, step)
	}
	for _, ref := range s.references() {
		if doc.Has(ref.path) || !slices.Contains([]string{"truth.patient_zero", "truth.user", "truth.domain"}, ref.path) {
			fit.resolve(ref)
		} else { // a default comes from a step, which is checked itself
			*ref.name = cmp.Or(r.Resolve(ref.kind, *ref.name), *ref.name)
		}
	}
	if host := r.Resolve(catalog.Host, s.Truth.Target); !slices.ContainsFunc(s.Steps, func(step ScenarioStep) bool { return step.File == s.Truth.Target }) {
		s.Truth.Target = cmp.Or(host, s.Truth.Target)
	}
	if err := doc.Err(); err != nil {
		return err
	}
	fit.routes(s)
	s.Truth.checkNever(doc)
	return doc.Err()
}

func (f scenarioFit) step(path string, step *ScenarioStep) {
	switch {
	case step.Entry().LogsOn():
		f.host(path+".host", &step.Host, catalog.JoinsDomain)
		f.resolve(reference{path: path + ".user", kind: catalog.User, name: &step.User})
	case step.Host != "":
		f.host(path+".host", &step.Host, catalog.RunsProcess)
	}
	if step.Account != "" {
		f.resolve(reference{path: path + ".account", kind: catalog.User, name: &step.Account})
	}
	if strings.HasSuffix("."+step.Domain, "."+f.Domain.Name) {
		f.doc.Problemf(path+".domain", "%s lies in the range's own domain, which the sink does not answer", step.Domain)
	}
}

func (f scenarioFit) host(path string, name *string, trait catalog.Trait) {
	if !f.resolve(reference{path: path, kind: catalog.Host, name: name}) {
		return
	}
	switch host := f.Host(*name); {
	case host.Agent == AgentNone:
		f.doc.Problemf(path, "%s has no agent, so no defender could see the step", *name)
	case host.Domain != "" && trait == catalog.JoinsDomain:
		f.doc.Problemf(path, "%s is in %s, and epochs are played in %s", *name, host.Domain, f.Domain.Name)
	case !host.Is(trait):
		role := catalog.Roles[slices.IndexFunc(catalog.Roles, func(role catalog.Role) bool { return role.Traits&trait != 0 })]
		f.doc.Problemf(path, "the step needs a host with the role %s, which %s lacks", role.Name, *name)
	}
}

// routes checks that the flows let each step through, wherever its actor may be by then.
func (f scenarioFit) routes(s *Scenario) {
	type position struct{ state, host string }
	seen := map[position]bool{}
	for queue := []position{{state: ScenarioStart}}; len(queue) > 0; queue = queue[1:] {
		for i, step := range s.Steps {
			if step.From != queue[0].state {
				continue
			}
			next := position{step.To, f.route(fmt.Sprintf("steps[%d]", i), step, queue[0].host)}
			if !seen[next] {
				seen[next] = true
				queue = append(queue, next)
			}
		}
	}
	for path, steps := range s.honestWork() {
		at := ""
		for i, step := range steps {
			at = f.route(fmt.Sprintf("%s[%d]", path, i), step, at)
		}
	}
}

// route checks one step taken from a host, and returns the host that its actor is on afterwards.
func (f scenarioFit) route(path string, step ScenarioStep, from string) string {
	port, after := stepPortModbus, from
	if step.Entry().LogsOn() {
		port, after = stepPortSSH, step.Host
	}
	if system := f.Host(after).OS; step.Entry().Command(system.Windows()) == "" {
		f.doc.Problemf(path, "%s has no command for %s, which runs %s", step.Do, after, system)
	}
	crosses := step.Entry().Logon == catalog.LogonOnward || port == stepPortModbus && step.Host != ""
	if crosses && !step.MayFail {
		if _, open := f.Route(f.Host(from), f.Host(step.Host), port); !open {
			f.doc.Problemf(path, "no flow of the range lets %s reach %s on tcp/%d; add one, or set may_fail", from, step.Host, port)
		}
	}
	return after
}

// Route returns the address at which one host reaches a TCP port of another,
// on a shared network or by a flow. If there is none, it returns the other's
// first address and false.
func (r *Range) Route(from, to *Host, port int) (address netip.Addr, open bool) {
	carries := func(p Port) bool { return p.Protocol == "tcp" && p.Numbers.Contains(port) }
	for _, target := range to.Addresses {
		for _, source := range from.Addresses {
			near, far := r.NetworkOf(source), r.NetworkOf(target)
			allows := func(flow Flow) bool {
				return (flow.From == from.Name || flow.From == near.Name) && (flow.To == to.Name || flow.To == far.Name) &&
					(len(flow.Ports) == 0 || slices.ContainsFunc(flow.Ports, carries))
			}
			if near == far || slices.ContainsFunc(r.Flows, allows) {
				return target, true
			}
		}
	}
	return to.Addresses[0], false
}
