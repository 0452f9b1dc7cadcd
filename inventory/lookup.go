package inventory

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
)

// Host finds a host by its name in any letter case, short or qualified by one of
// the range's domains. It returns nil if there is none.
func (r *Range) Host(name string) *Host {
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	if short, domain, qualified := strings.Cut(name, "."); qualified && slices.ContainsFunc(r.domains(), func(d *Domain) bool { return d.Name == domain }) {
		name = short
	}
	for i := range r.Hosts {
		if r.Hosts[i].Name == name {
			return &r.Hosts[i]
		}
	}
	return nil
}

func (r *Range) domains() []*Domain {
	if r.Domain == nil {
		return nil
	}
	all := []*Domain{r.Domain}
	for i := range r.OtherDomains {
		all = append(all, &r.OtherDomains[i])
	}
	return all
}

// In returns the range with one of its other domains in the place of the
// first, for reading. For any other name, "" too, it returns r.
func (r *Range) In(domain string) *Range {
	i := slices.IndexFunc(r.OtherDomains, func(d Domain) bool { return d.Name == domain })
	if i < 0 || r.Domain == nil || domain == r.Domain.Name {
		return r
	}
	view := *r
	view.Hosts, view.Domain, view.OtherDomains = slices.Clone(r.Hosts), &r.OtherDomains[i], slices.Clone(r.OtherDomains)
	view.OtherDomains[i] = *r.Domain
	for j := range view.Hosts {
		if h := &view.Hosts[j]; h.Domain == domain {
			h.Domain = ""
		} else if h.Is(catalog.InDomain) {
			h.Domain = r.Domain.Name
		}
	}
	return &view
}

// Resolve returns the name under which tools and scores know a host, a user or
// a DNS name, in any letter case. A host may be given by its qualified name or
// an address, and a user as DOMAIN\name or name@domain. The result is "" for a
// host or user that the range lacks, and for text that is no DNS name.
func (r *Range) Resolve(kind *catalog.Target, name string) string {
	name = strings.ToLower(strings.TrimSpace(name))
	switch kind {
	case catalog.Host:
		address, _ := netip.ParseAddr(name)
		named := r.Host(name)
		if hosts := r.hostsWhere(func(h *Host) bool { return h == named || slices.Contains(h.Addresses, address) }); len(hosts) > 0 {
			return hosts[0].Name
		}
	case catalog.User:
		if d := r.Domain; d != nil {
			name = strings.TrimSuffix(strings.TrimPrefix(name, strings.ToLower(d.NetBIOS)+`\`), "@"+d.Name)
			if slices.ContainsFunc(d.Users, func(u User) bool { return u.Name == name }) {
				return name
			}
		}
	case catalog.Domain:
		if name = strings.TrimSuffix(name, "."); len(name) <= 253 && dnsName.MatchString(name) {
			return name
		}
	}
	return ""
}

var dnsName = regexp.MustCompile(`^([a-z0-9_][a-z0-9_-]{0,62}\.)+[a-z][a-z0-9-]{0,62}$`)

// HostsWith returns the hosts that have the role, in the file's order.
func (r *Range) HostsWith(role Role) []*Host {
	return r.hostsWhere(func(h *Host) bool { return h.Has(role) })
}

// HostsThat returns the hosts that have any of the catalog's traits, in the file's order.
func (r *Range) HostsThat(traits catalog.Trait) []*Host {
	return r.hostsWhere(func(h *Host) bool { return h.Is(traits) })
}

func (r *Range) hostsWhere(fits func(*Host) bool) []*Host {
	var hosts []*Host
	for i := range r.Hosts {
		if fits(&r.Hosts[i]) {
			hosts = append(hosts, &r.Hosts[i])
		}
	}
	return hosts
}

// Network finds a network by name, or returns nil.
func (r *Range) Network(name string) *Network {
	for i := range r.Networks {
		if r.Networks[i].Name == name {
			return &r.Networks[i]
		}
	}
	return nil
}

// NetworkOf returns the network that holds addr, or nil.
func (r *Range) NetworkOf(addr netip.Addr) *Network {
	for i := range r.Networks {
		if r.Networks[i].CIDR.Contains(addr) {
			return &r.Networks[i]
		}
	}
	return nil
}
