package inventory

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
)

// The router has a NIC on every network, one for management and perhaps an
// uplink. A VM has 32 on Proxmox, and 23 on the local node.
const (
	maxNetworks      = 30
	maxLocalNetworks = 22
	maxHosts         = 1000
	maxVLAN          = 4094
)

func (l *rangeLoader) networks() {
	if n := len(l.r.Networks); n == 0 || n > maxNetworks {
		l.Problemf("networks", "got %d networks, and the limit is 1 to %d", n, maxNetworks)
		return
	} else if n > maxLocalNetworks && l.r.Proxmox == nil {
		l.Problemf("networks", "got %d networks, and without a proxmox block the limit is %d", n, maxLocalNetworks)
	}
	names, vlans := map[string]string{}, map[string]string{}
	for i := range l.r.Networks {
		n, at := &l.r.Networks[i], fmt.Sprintf("networks[%d]", i)
		l.zoneName(at+".name", &n.Name, rangeNames)
		l.once(names, at+".name", n.Name)
		if l.Has(at + ".vlan") {
			l.between(at+".vlan", n.VLAN, 2, maxVLAN)
			l.once(vlans, at+".vlan", n.VLAN)
		}
		if l.subnet(at+".cidr", n.CIDR, 30) {
			l.apart(at+".cidr", n.CIDR, l.r.Networks[:i])
			if router := n.Gateway(); !n.CIDR.Contains(router.Prev()) || !n.CIDR.Contains(router.Next()) {
				l.Problemf(at+".router", "%s is no address that a host can have in %s", router, n.CIDR)
			}
		}
	}
}

// zoneName checks a name that flows can use.
func (l *rangeLoader) zoneName(at string, name *string, rule nameRule) {
	l.name(at, name, rule)
	if slices.Contains([]string{Outside, "management", "localhost"}, *name) {
		l.Problemf(at, "the name %q is reserved", *name)
	}
}

func (l *rangeLoader) apart(at string, cidr netip.Prefix, networks []Network) {
	for _, other := range networks {
		if cidr.Overlaps(other.CIDR) {
			l.Problemf(at, "%s overlaps the network %s (%s)", cidr, other.Name, other.CIDR)
		}
	}
}

func (l *rangeLoader) hosts() {
	if n := len(l.r.Hosts); n == 0 || n > maxHosts {
		l.Problemf("hosts", "got %d hosts, and the limit is 1 to %d", n, maxHosts)
		return
	}
	names, addresses := map[string]string{}, map[string]string{}
	for i := range l.r.Hosts {
		h, at := &l.r.Hosts[i], fmt.Sprintf("hosts[%d]", i)
		l.zoneName(at+".name", &h.Name, hostNames)
		l.once(names, at+".name", h.Name)
		if l.r.Network(h.Name) != nil {
			l.Problemf(at+".name", "a network is named %q too, so a flow could mean either", h.Name)
		}
		l.hardware(at, h)
		l.roles(at, h)
		l.standing(at, h)
		l.plant(at+".plant", h)
		if h.Is(catalog.Routes) {
			l.routerAddresses(at, h)
		} else {
			l.addresses(at, h, addresses)
		}
		l.extras(at, h)
	}
	if n := len(l.r.HostsThat(catalog.Routes)); n != 1 {
		l.Problemf("hosts", "got %d hosts with the role router, want exactly one", n)
	}
}

func (l *rangeLoader) hardware(at string, h *Host) {
	h.OS = cmp.Or(h.OS, Debian12)
	cores, memory := 1, Size(512)
	if h.Is(catalog.Collects) {
		cores, memory, h.Disk = 4, 8192, cmp.Or(h.Disk, 64<<10)
	} else if h.OS.Windows() {
		cores, memory = 2, 4096
	} else if h.OS == Ubuntu2404 {
		memory = 2048
	}
	l.number(at+".cores", &h.Cores, cores, 1, 512)
	if !l.Has(at + ".memory") {
		h.Memory = memory
	} else if h.Memory < 128 {
		l.Problemf(at+".memory", "got %d MiB, want at least 128M; a bare number is in MiB, so write 4G for gigabytes", h.Memory)
	}
	if l.Has(at+".disk") && h.Disk < 1024 {
		l.Problemf(at+".disk", "got %d MiB, want at least 1G; a bare number is in MiB, so write 40G for gigabytes", h.Disk)
	}
	if l.r.Proxmox != nil {
		return
	}
	if h.OS != Debian12 {
		l.Problemf(at+".os", "%s needs a proxmox block; the local node runs %s", h.OS, Debian12)
	}
	if h.Node != "" {
		l.Problemf(at+".node", "pinning a host to a node needs a proxmox block")
	}
}

func (l *rangeLoader) roles(at string, h *Host) {
	at += ".roles"
	for _, role := range catalog.RolesNamed(h.Roles) {
		for _, other := range role.Excludes {
			if h.Has(Role(other)) {
				l.Problemf(at, "a host with the role %s cannot also have the role %s", role.Name, other)
			}
		}
		for _, other := range role.Needs {
			if len(l.r.HostsWith(Role(other))) == 0 {
				l.Problemf(at, "the role %s needs a host with the role %s", role.Name, other)
			}
		}
		if role.Traits&catalog.InDomain != 0 && l.r.Domain == nil {
			l.Problemf(at, "the role %s needs a domain block", role.Name)
		}
		if role.Systems != nil && !slices.Contains(role.Systems, string(h.OS)) {
			l.Problemf(at, "the role %s needs %s, not %s", role.Name, strings.Join(role.Systems, " or "), h.OS)
		}
	}
}

// standing checks what a host is left out of.
func (l *rangeLoader) standing(at string, h *Host) {
	if h.Agent == AgentNone && h.Is(catalog.Routes|catalog.RunsProcess|catalog.ShowsProcess) {
		l.Problemf(at+".agent", "a router, a PLC and an HMI run labctl-guest, and every epoch needs their events")
	}
	if h.Is(catalog.Collects) {
		h.Agent, h.Persistent = AgentNone, true
	} else if h.Persistent && len(h.Roles) > 0 {
		l.Problemf(at+".persistent", "a host with the role %s takes part in epochs, so it must be reverted", h.Roles[0])
	}
}

func (l *rangeLoader) plant(at string, h *Host) {
	switch {
	case h.Plant == "":
	case !h.Is(catalog.RunsProcess):
		l.Problemf(at, "only a host with the role plc runs a plant")
	case strings.ContainsAny(h.Plant, "./"):
		l.file(at, &h.Plant)
	default:
		l.among(at, &h.Plant, "shipped plant", []string{"tank", "boiler"})
	}
}

func (l *rangeLoader) setupInternet() {
	for i := range l.r.SetupInternet {
		site := &l.r.SetupInternet[i]
		if *site = strings.TrimPrefix(strings.ToLower(*site), "*."); *site != AllSites && !dnsName.MatchString(*site) {
			l.Problemf(fmt.Sprintf("setup_internet[%d]", i), "got %.80q, want a site's DNS name, or %s", *site, AllSites)
		}
	}
}

func (l *rangeLoader) routerAddresses(at string, h *Host) {
	if l.Has(at + ".address") {
		l.Problemf(at+".address", "the router has an address on every network, which networks[].router can set; remove this key")
	}
	h.Addresses = nil
	for _, n := range l.r.Networks {
		h.Addresses = append(h.Addresses, n.Gateway())
	}
}

func (l *rangeLoader) addresses(host string, h *Host, taken map[string]string) {
	if len(h.Addresses) == 0 {
		l.Problemf(host+".address", "every host but the router needs an address")
	}
	allRead := !slices.ContainsFunc(l.r.Networks, func(n Network) bool { return !n.CIDR.IsValid() })
	joined := map[*Network]bool{}
	for i, addr := range h.Addresses {
		at, n := fmt.Sprintf("%s.address[%d]", host, i), l.r.NetworkOf(addr)
		switch {
		case n == nil && allRead && len(l.r.Networks) > 0:
			l.Problemf(at, "%s is in none of the range's networks", addr)
		case n == nil:
		case addr == n.Gateway():
			l.Problemf(at, "%s is the router's address on %s", addr, n.Name)
		case addr == n.CIDR.Addr() || !n.CIDR.Contains(addr.Next()):
			l.Problemf(at, "%s is the network or broadcast address of %s", addr, n.Name)
		case joined[n]:
			l.Problemf(at, "the host already has an address on %s", n.Name)
		default:
			l.once(taken, at, addr)
		}
		joined[n] = true
	}
}

var (
	fileModes    = nameRule{regexp.MustCompile(`^0?[0-7]{3}$`), "octal permissions such as 0644"}
	linuxPaths   = nameRule{regexp.MustCompile(`^/.*[^/]$`), "a file's absolute path, such as /etc/motd"}
	windowsPaths = nameRule{regexp.MustCompile(`^[a-z]:[\\/].*[^\\/]$`), `a file's absolute path, such as C:\Tools\notes.txt`}
)

// extras checks the user's own files and scripts.
func (l *rangeLoader) extras(host string, h *Host) {
	paths := linuxPaths
	if h.OS.Windows() {
		paths = windowsPaths
	}
	for i := range h.Files {
		f, at := &h.Files[i], fmt.Sprintf("%s.files[%d]", host, i)
		f.Mode = cmp.Or(f.Mode, "0644")
		l.file(at+".from", &f.From)
		l.matches(at+".to", f.To, paths)
		l.matches(at+".mode", f.Mode, fileModes)
	}
	l.files(host+".scripts", h.Scripts)
}

func (l *rangeLoader) flows() {
	var zones []string
	for _, n := range l.r.Networks {
		zones = append(zones, n.Name)
	}
	for _, h := range l.r.Hosts {
		zones = append(zones, h.Name)
	}
	destinations := append(slices.Clone(zones), Outside)
	for i := range l.r.Flows {
		f, at := &l.r.Flows[i], fmt.Sprintf("flows[%d]", i)
		l.among(at+".from", &f.From, "network or host", zones)
		l.among(at+".to", &f.To, "network or host", destinations)
		if f.To == Outside && (l.r.Proxmox == nil || l.r.Proxmox.Uplink == nil) {
			l.Problemf(at+".to", "a flow to %s needs proxmox.uplink", Outside)
		}
		if l.Has(at+".ports") && len(f.Ports) == 0 {
			l.Problemf(at+".ports", "the list is empty; remove the key to allow every port, or the flow to allow none")
		}
	}
}
