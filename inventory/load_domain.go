package inventory

import (
	"cmp"
	"fmt"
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

func (l *rangeLoader) domain() {
	d := l.r.Domain
	if d == nil {
		return
	}
	d.Name = strings.TrimSuffix(d.Name, ".")
	l.name("domain.name", &d.Name, domainNames)
	label, _, _ := strings.Cut(d.Name, ".")
	if l.Has("domain.netbios") {
		l.matches("domain.netbios", d.NetBIOS, hostNames)
	}
	d.NetBIOS = strings.ToUpper(cmp.Or(d.NetBIOS, label[:min(15, len(label))]))
	if l.r.Host(d.NetBIOS) != nil {
		l.Problemf("domain.netbios", "the NetBIOS name %s is a host's name too; set another", d.NetBIOS)
	}
	controllers := l.r.HostsThat(catalog.ServesDirectory)
	if len(controllers) == 0 {
		l.Problemf("domain", "a domain needs a host with the role dc")
	}
	if slices.ContainsFunc(controllers, func(h *Host) bool { return h.OS.Windows() != controllers[0].OS.Windows() }) {
		l.Problemf("domain", "its controllers must be all Windows or all Samba")
	}
	if l.units(d); max(len(d.OUs), len(d.Groups)) > maxContainers {
		l.Problemf("domain", "the limit is %d OUs and as many groups", maxContainers)
		return
	}
	l.accounts(d)
	l.shares(d, controllers)
}

// units checks the OUs and adds the outer ones that they imply, outer first.
func (l *rangeLoader) units(d *Domain) {
	var all []string
	for i, unit := range d.OUs {
		path := ""
		for part := range strings.SplitSeq(unit, "/") {
			if len(all) > maxContainers {
				break
			}
			l.matches(fmt.Sprintf("domain.ous[%d]", i), part, directoryNames)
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
func (l *rangeLoader) accounts(d *Domain) {
	names := map[string]string{}
	for i, group := range d.Groups {
		at := fmt.Sprintf("domain.groups[%d]", i)
		l.matches(at, group, directoryNames)
		l.once(names, at, group)
	}
	for i := range d.Users {
		u, at := &d.Users[i], fmt.Sprintf("domain.users[%d]", i)
		l.name(at+".name", &u.Name, userNames)
		l.once(names, at+".name", u.Name)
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

func (l *rangeLoader) groups(owner string, groups []string) {
	for i := range groups {
		l.among(fmt.Sprintf("%s.groups[%d]", owner, i), &groups[i], "group", l.r.Domain.Groups)
	}
}

func (l *rangeLoader) shares(d *Domain, controllers []*Host) {
	var servers []string
	for _, h := range slices.Concat(controllers, l.r.HostsThat(catalog.JoinsDomain)) {
		servers = append(servers, h.Name)
	}
	names := map[string]string{}
	for i := range d.Shares {
		s, at := &d.Shares[i], fmt.Sprintf("domain.shares[%d]", i)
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
