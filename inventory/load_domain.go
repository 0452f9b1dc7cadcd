package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
)

// Names in the directory leave out the characters that LDAP, smb.conf or a
// command line would read as syntax.
var (
	domainNames    = nameRule{regexp.MustCompile(`^[a-z]([a-z0-9-]{0,61}[a-z0-9])?(\.[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)+$`), "a DNS name of two or more labels, such as corp.range.test"}
	userNames      = nameRule{regexp.MustCompile(`^[a-z0-9]([a-z0-9._-]{0,18}[a-z0-9_-])?$`), "up to 20 letters, digits, dots, hyphens and underscores"}
	directoryNames = nameRule{regexp.MustCompile(`^[\pL\pN]([\pL\pN ._-]{0,62}[\pL\pN_])?$`), "up to 64 letters, digits, spaces, dots, hyphens and underscores"}
	fullNames      = nameRule{regexp.MustCompile(`^[^\pC]{0,64}$`), "one line of up to 64 characters"}
)

// maxContainers bounds the OUs, and the groups.
const maxContainers = 2000

func (l *rangeLoader) domains() {
	if l.r.Domain == nil && l.Has("other_domains") {
		l.Problemf("other_domains", "the first domain goes under domain")
	}
	var places, names []string
	for i, d := range l.r.domains() {
		places = append(places, fmt.Sprintf("other_domains[%d]", i-1))
		places[0] = "domain"
		d.Name = strings.TrimSuffix(d.Name, ".")
		l.name(places[i]+".name", &d.Name, domainNames)
		names = append(names, d.Name)
	}
	for i := range l.r.Hosts {
		h, at := &l.r.Hosts[i], fmt.Sprintf("hosts[%d].domain", i)
		if !l.Has(at) {
			continue
		}
		if l.among(at, &h.Domain, "domain", names); !catalog.HasTrait(h.Roles, catalog.InDomain) {
			l.Problemf(at, "a host needs the role dc or member to be in a domain")
		}
		if slices.Index(names, h.Domain) < 1 {
			h.Domain = ""
		}
	}
	// Events name a user without the domain, so no two domains share a user's name.
	seen, users := map[string]string{}, map[string]string{}
	for i, d := range l.r.domains() {
		if l.once(seen, places[i]+".name", d.Name); slices.Index(names, d.Name) == i {
			(&domainLoader{rangeLoader{l.Doc, l.r.In(d.Name)}, places[i], users}).domain()
			l.once(seen, places[i]+".netbios", d.NetBIOS)
		}
	}
}

// domainLoader checks the domain of its range, which the file has at a place.
type domainLoader struct {
	rangeLoader
	at    string
	users map[string]string // those of the domains before
}

func (l *domainLoader) domain() {
	d := l.r.Domain
	label, _, _ := strings.Cut(d.Name, ".")
	if l.Has(l.at + ".netbios") {
		l.matches(l.at+".netbios", d.NetBIOS, hostNames)
	}
	d.NetBIOS = strings.ToUpper(cmp.Or(d.NetBIOS, label[:min(15, len(label))]))
	if l.r.Host(d.NetBIOS) != nil {
		l.Problemf(l.at+".netbios", "the NetBIOS name %s is a host's name too; set another", d.NetBIOS)
	}
	controllers := l.r.HostsThat(catalog.ServesDirectory)
	if len(controllers) == 0 {
		l.Problemf(l.at, "a domain needs a host with the role dc")
	}
	if slices.ContainsFunc(controllers, func(h *Host) bool { return h.OS.Windows() != controllers[0].OS.Windows() }) {
		l.Problemf(l.at, "its controllers must be all Windows or all Samba")
	}
	if l.units(d); max(len(d.OUs), len(d.Groups)) > maxContainers {
		l.Problemf(l.at, "the limit is %d OUs and as many groups", maxContainers)
		return
	}
	l.accounts(d)
	l.shares(d, controllers)
}

// units checks the OUs and adds the outer ones that they imply, outer first.
func (l *domainLoader) units(d *Domain) {
	var all []string
	for i, unit := range d.OUs {
		path := ""
		for part := range strings.SplitSeq(unit, "/") {
			if len(all) > maxContainers {
				break
			}
			l.matches(fmt.Sprintf("%s.ous[%d]", l.at, i), part, directoryNames)
			path = strings.TrimPrefix(path+"/"+part, "/")
			if known := slices.IndexFunc(all, func(ou string) bool { return strings.EqualFold(ou, path) }); known >= 0 {
				path = all[known]
			} else {
				all = append(all, path)
			}
		}
	}
	d.OUs = all
}

// accounts checks groups and users, which share one set of names in the directory.
func (l *domainLoader) accounts(d *Domain) {
	names := maps.Clone(l.users)
	for i, group := range d.Groups {
		at := fmt.Sprintf("%s.groups[%d]", l.at, i)
		l.matches(at, group, directoryNames)
		l.once(names, at, group)
	}
	for i := range d.Users {
		u, at := &d.Users[i], fmt.Sprintf("%s.users[%d]", l.at, i)
		l.name(at+".name", &u.Name, userNames)
		l.once(names, at+".name", u.Name)
		l.users[u.Name] = at + ".name"
		if slices.Contains([]string{"administrator", "guest", "krbtgt", "root", "labctl"}, u.Name) {
			l.Problemf(at+".name", "the account %q is built in; choose another name", u.Name)
		}
		l.matches(at+".full_name", u.FullName, fullNames)
		if u.OU != "" {
			l.among(at+".ou", &u.OU, "OU", d.OUs)
		}
		l.groups(at, u.Groups)
	}
}

func (l *domainLoader) groups(owner string, groups []string) {
	for i := range groups {
		l.among(fmt.Sprintf("%s.groups[%d]", owner, i), &groups[i], "group", l.r.Domain.Groups)
	}
}

func (l *domainLoader) shares(d *Domain, controllers []*Host) {
	var servers []string
	for _, h := range slices.Concat(controllers, l.r.HostsThat(catalog.JoinsDomain)) {
		servers = append(servers, h.Name)
	}
	names := map[string]string{}
	for i := range d.Shares {
		s, at := &d.Shares[i], fmt.Sprintf("%s.shares[%d]", l.at, i)
		l.matches(at+".name", s.Name, directoryNames)
		if slices.Contains([]string{"global", "homes", "printers", "sysvol", "netlogon"}, strings.ToLower(s.Name)) {
			l.Problemf(at+".name", "the share name %q is reserved", s.Name)
		}
		if s.Host != "" {
			l.among(at+".host", &s.Host, "dc or member", servers)
		} else if len(servers) > 0 {
			s.Host = servers[0]
		}
		l.once(names, at+".name", s.Host+`\`+s.Name)
		if l.groups(at, s.Groups); l.Has(at+".groups") && len(s.Groups) == 0 {
			l.Problemf(at+".groups", "the list is empty; name a group, or remove the key to let every domain user in")
		}
	}
}
