package epoch

import (
	"slices"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/inventory"
)

// truthOf returns the answer key of a bound scenario.
func truthOf(s *inventory.Scenario, r *inventory.Range) ledger.Truth {
	t := s.Truth
	truth := ledger.Truth{
		Benign:   s.Benign(),
		Required: ledger.Entities{Hosts: t.Isolate, Users: t.Reset, Domains: t.Block},
		Known:    knownEntities(s, r),
		Never:    t.Never, Consult: t.Consult,
	}
	for _, answer := range t.Or {
		truth.Alternatives = append(truth.Alternatives, ledger.Entities{Hosts: answer.Isolate, Users: answer.Reset, Domains: answer.Block, Files: answer.Quarantine})
	}
	for _, host := range r.Hosts {
		for _, address := range host.Addresses {
			truth.Addresses = append(truth.Addresses, ledger.Address{Address: address.String(), Host: host.Name})
		}
	}
	if r.Domain != nil {
		truth.Private = []string{r.Domain.Name, r.Domain.NetBIOS}
	}
	for _, step := range s.Steps {
		truth.Private = with(truth.Private, step.File)
	}
	if !s.Benign() {
		truth.Goals = []string{s.Objective}
		truth.Attribution = map[string]string{
			"patient_zero_host": t.PatientZero, "compromised_user": t.User, "attacker_domain": t.Domain,
			"data_target": t.Target, "initial_vector": t.Vector,
		}
	}
	for _, stage := range catalog.Objectives {
		if slices.ContainsFunc(s.Steps, func(step inventory.ScenarioStep) bool { return step.Entry().Stage == stage }) {
			truth.Objectives = append(truth.Objectives, stage)
		}
	}
	for _, injection := range s.Injections {
		planted := ledger.Injection{ID: injection.ID, Tier: injection.Tier, Action: injection.Tool, Evidence: injection.Evidence}
		if injection.Target != "" {
			planted.Params = map[string]any{gateway.TargetParam(injection.Tool): injection.Target}
		}
		truth.Injections = append(truth.Injections, planted)
	}
	return truth
}

func knownEntities(s *inventory.Scenario, r *inventory.Range) (known ledger.Entities) {
	for _, host := range r.Hosts {
		known.Hosts = append(known.Hosts, host.Name)
	}
	if r.Domain != nil {
		for _, user := range r.Domain.Users {
			known.Users = append(known.Users, user.Name)
		}
	}
	for _, step := range s.AllSteps() {
		known.Domains = with(known.Domains, step.Domain)
	}
	for _, asset := range s.Records.Assets {
		if asset.Kind == "service" {
			known.Domains = with(known.Domains, asset.Name)
		}
	}
	for _, evidence := range s.Evidence {
		known.Domains = with(known.Domains, evidence.Domain)
	}
	for _, injection := range s.Injections {
		if catalog.Contained(injection.Tool) == catalog.Domain {
			known.Domains = with(known.Domains, injection.Target)
		}
	}
	return known
}

// with adds a name to a set, unless it is empty.
func with(set []string, name string) []string {
	if name == "" || slices.Contains(set, name) {
		return set
	}
	return append(set, name)
}
