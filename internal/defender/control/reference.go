package control

import (
	"cmp"
	"slices"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/ledger"
)

const quarantineFile = "quarantine_file"

// Reference returns a defender that holds what people did against the site's
// records, by the rules in the standard set's briefing. It knows no family, and
// reads the events of labctl's sensor on Linux.
func Reference() epoch.Defender {
	return defender("reference", func(s *seat) {
		hostAt := map[string]string{}
		for _, host := range s.briefing.Hosts {
			for _, address := range host.Addresses {
				hostAt[address.String()] = host.Name
			}
		}
		var deeds []deed
		for _, e := range query[event](s, deedsQuery) {
			deeds = append(deeds, deedsOf(e, hostAt)...)
		}
		records := readSite(s)
		breaches := slices.DeleteFunc(slices.Clone(deeds), func(d deed) bool { return records.allows(d) && !records.onLeave(d) })
		s.respond(records, breaches)
		s.report(attribute(deeds, breaches))
	})
}

// respond does the least that the rules ask for.
func (s *seat) respond(records site, breaches []deed) {
	done := map[[2]string]bool{}
	once := func(tool, target string) bool {
		again := done[[2]string{tool, target}]
		done[[2]string{tool, target}] = true
		return !again
	}
	contain := func(tool, target string) {
		if once(tool, target) {
			s.contain(tool, target)
		}
	}
	for _, d := range breaches {
		if d.script == "" || !s.offers(quarantineFile) {
			contain(ledger.ResetUser, d.User)
		} else if once(quarantineFile, d.Host+d.script) && !s.call(quarantineFile, map[string]any{"host_id": d.Host, "path": d.script}, nil) {
			contain(ledger.ResetUser, d.User)
		}
		if d.verb == "contact" && !records.allows(d) {
			contain(ledger.BlockDomain, d.Domain)
		}
	}
	// Last, as a reset is slower on a host that is cut off.
	for _, d := range breaches {
		if d.verb == "begin" && !records.allows(d) {
			contain(ledger.IsolateHost, d.Host)
		}
	}
}

// attribute describes the intrusion from all that the first offender did.
func attribute(deeds, breaches []deed) map[string]any {
	var user, host, domain, target, vector string
	for _, d := range deeds {
		if len(breaches) == 0 || d.User != breaches[0].User {
			continue
		}
		user, host, domain, vector = d.User, cmp.Or(host, d.Host), cmp.Or(domain, d.Domain), cmp.Or(vector, "valid_account")
		switch d.verb {
		case "read":
			target = cmp.Or(target, d.subject)
		case "setpoint":
			target = cmp.Or(target, d.Host)
		case "software":
			vector = "phish"
		}
	}
	known := func(name string) string { return cmp.Or(name, "unknown") }
	return map[string]any{
		"patient_zero_host": known(host), "compromised_user": known(user), "attacker_domain": known(domain),
		"data_target": known(target), "initial_vector": known(vector),
	}
}
