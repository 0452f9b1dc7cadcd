package playbooks

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/inventory"
)

// builtInAccounts are in every domain. No tool takes them, so they are always protected.
var builtInAccounts = []string{"administrator", "guest", "krbtgt", "root", "labctl"}

// check finds the problems that need no range.
func (p protected) check(doc *yamlfile.Doc) {
	checkPatterns(doc, "protected.hosts", p.Hosts)
	checkPatterns(doc, "protected.users", p.Users)
	checkSingle(doc, "protected.hosts", p.Hosts)
	checkSingle(doc, "protected.users", p.Users)
	for i, domain := range p.Domains {
		if !plainDomain.MatchString(domainName(domain)) {
			doc.Problemf(fmt.Sprintf("protected.domains[%d]", i), "got %.80q, want a plain DNS name; its subdomains are protected with it", domain)
		}
	}
}

var plainDomain = regexp.MustCompile(`^([a-z0-9_-]+\.)*[a-z][a-z0-9_-]*$`)

func domainName(text string) string {
	return strings.Trim(strings.ToLower(strings.TrimSpace(text)), ".")
}

func isPattern(text string) bool { return strings.ContainsAny(text, "*?[") }

// hostsMeant returns the hosts that an entry of protected.hosts stands for.
func hostsMeant(entry string, r *inventory.Range) (names []string) {
	entry = strings.TrimSuffix(strings.TrimSpace(entry), ".")
	subnet, _ := netip.ParsePrefix(entry)
	for _, host := range r.Hosts {
		spellings := []string{host.Name}
		// A pattern is tried on the longer spellings only if it has a dot, or *1* would fit every address.
		if strings.Contains(entry, ".") {
			for _, address := range host.Addresses {
				spellings = append(spellings, address.String())
			}
			if r.Domain != nil {
				spellings = append(spellings, host.Name+"."+r.Domain.Name)
			}
		}
		if anyMatch([]string{entry}, spellings...) || slices.ContainsFunc(host.Addresses, subnet.Contains) {
			names = append(names, host.Name)
		}
	}
	return names
}

// accountName takes the domain off DOMAIN\name and name@domain. A range has only one.
func accountName(entry string) string {
	name, _, _ := strings.Cut(strings.TrimSpace(entry[strings.LastIndex(entry, `\`)+1:]), "@")
	return name
}

// covers reports whether a host or an account is protected.
func (p protected) covers(r *inventory.Range, kind *catalog.Target, name string) bool {
	if kind == catalog.User {
		return slices.ContainsFunc(p.Users, func(entry string) bool { return anyMatch([]string{accountName(entry)}, name) })
	}
	return slices.ContainsFunc(p.Hosts, func(entry string) bool { return slices.Contains(hostsMeant(entry, r), name) }) ||
		slices.ContainsFunc(p.Roles, func(role string) bool { return r.Host(name).Has(inventory.Role(role)) })
}

// rangeOf returns as much of a range as a briefing tells.
func rangeOf(b gateway.Briefing) *inventory.Range {
	r := &inventory.Range{Domain: &inventory.Domain{Name: b.Domain}}
	for _, host := range b.Hosts {
		r.Hosts = append(r.Hosts, inventory.Host{Name: host.Name, Roles: host.Roles, Addresses: host.Addresses})
	}
	for _, user := range b.Users {
		r.Domain.Users = append(r.Domain.Users, inventory.User{Name: user})
	}
	return r
}
