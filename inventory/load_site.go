package inventory

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	tokenIDs    = regexp.MustCompile(`^[^\s@!=]+(@[^\s@!=]+)+![A-Za-z][\w.-]*$`)
	envNames    = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	proxmoxIDs  = nameRule{regexp.MustCompile(`^[a-z0-9][\w.-]*$`), "a Proxmox name: letters, digits, dots, hyphens and underscores"}
	versions    = nameRule{regexp.MustCompile(`^\d+\.\d+\.\d+$`), "a version of three numbers, such as 4.14.1"}
	volumeNames = nameRule{regexp.MustCompile(`^[\w.-]+:iso/.+$`), "a Proxmox volume, such as local:iso/server.iso"}
)

func (l *rangeLoader) proxmox() {
	p := l.r.Proxmox
	if p == nil {
		return
	}
	if u := l.url("proxmox.url", p.URL); u != nil {
		// An address copied from the browser ends in the web interface's #fragment.
		p.URL = u.Scheme + "://" + u.Host + strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/api2/json")
		if u.Scheme != "https" {
			l.Problemf("proxmox.url", "the token would travel in the clear; use https")
		}
	}
	if !tokenIDs.MatchString(p.TokenID) { // not quoted, as it may hold the secret
		l.Problemf("proxmox.token_id", "want USER@REALM!NAME, such as labctl@pve!range, without the secret")
	}
	l.secret("proxmox.token", &p.Token)
	l.tls("proxmox.tls", &p.TLS)
	p.ImportStorage, p.Clone = cmp.Or(p.ImportStorage, "local"), cmp.Or(p.Clone, CloneLinked)
	l.matches("proxmox.storage", p.Storage, proxmoxIDs)
	l.matches("proxmox.import_storage", p.ImportStorage, proxmoxIDs)
	l.matches("proxmox.bridge", p.Bridge, proxmoxIDs)
	for i, node := range p.Nodes {
		l.matches(fmt.Sprintf("proxmox.nodes[%d]", i), node, proxmoxIDs)
	}
	for i := range l.r.Hosts {
		if h := &l.r.Hosts[i]; h.Node != "" && len(p.Nodes) > 0 {
			l.among(fmt.Sprintf("hosts[%d].node", i), &h.Node, "node in proxmox.nodes named", p.Nodes)
		}
	}
	l.number("proxmox.parallel.node", &p.Parallel.Node, 8, 1, 256)
	l.number("proxmox.parallel.storage", &p.Parallel.Storage, 2, 1, 256)
	l.spans(p)
	l.management(&p.Management)
	if up := p.Uplink; up != nil {
		l.matches("proxmox.uplink.bridge", up.Bridge, proxmoxIDs)
		l.number("proxmox.uplink.vlan", &up.VLAN, 0, 1, maxVLAN)
		l.apart("proxmox.uplink.address", up.Address, l.r.Networks)
		l.within("proxmox.uplink.gateway", up.Gateway, up.Address)
	}
}

func (l *rangeLoader) spans(p *Proxmox) {
	if !l.Has("proxmox.vmids") {
		p.VMIDs = Span{9000, 9999}
	}
	vlans := len(l.r.Hosts)
	for _, n := range l.r.Networks {
		if n.VLAN == 0 || p.VLANs.Contains(n.VLAN) {
			vlans++
		}
	}
	l.span("proxmox.vlans", p.VLANs, Span{2, maxVLAN}, vlans, "one a network, and one a host for its quarantine")
	l.span("proxmox.vmids", p.VMIDs, Span{100, 999_999_999}, len(l.r.Hosts)+1, "one a host, and one for the template")
	if m := p.Management; m.Bridge == p.Bridge && p.VLANs.Contains(m.VLAN) {
		l.Problemf("proxmox.management.vlan", "%d lies in proxmox.vlans (%s), which the range's networks take from", m.VLAN, p.VLANs)
	}
}

func (l *rangeLoader) span(at string, s, allowed Span, needed int, why string) {
	if !allowed.Contains(s.First) || !allowed.Contains(s.Last) {
		l.Problemf(at, "got %s, want numbers within %s", s, allowed)
	} else if size := s.Last - s.First + 1; size < needed {
		l.Problemf(at, "%s holds %d, and the range needs %d: %s", s, size, needed, why)
	}
}

func (l *rangeLoader) management(m *Management) {
	const at = "proxmox.management"
	l.matches(at+".bridge", m.Bridge, proxmoxIDs)
	l.number(at+".vlan", &m.VLAN, 0, 1, maxVLAN)
	if l.subnet(at+".cidr", m.CIDR, 28) {
		l.apart(at+".cidr", m.CIDR, l.r.Networks)
		m.Controller = cmp.Or(m.Controller, m.CIDR.Addr().Next())
		l.within(at+".controller", m.Controller, m.CIDR)
	}
	if jump := m.Jump; jump != nil {
		for key, value := range map[string]string{"address": jump.Address, "user": jump.User, "key_file": jump.KeyFile, "host_key": jump.HostKey} {
			l.filled(at+".jump."+key, value)
		}
		if _, _, err := net.SplitHostPort(jump.Address); err != nil {
			jump.Address = net.JoinHostPort(jump.Address, "22")
		}
		l.absolute(&jump.KeyFile)
	}
}

func (l *rangeLoader) within(at string, addr netip.Addr, cidr netip.Prefix) {
	if cidr.IsValid() && !cidr.Contains(addr) {
		l.Problemf(at, "%s is not in %s", addr, cidr.Masked())
	}
}

// url parses a server's address. Its problems never quote it, as it may hold a password.
func (l *rangeLoader) url(at, address string) *url.URL {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https"):
		l.Problemf(at, "want an address such as https://server.example:8006")
	case u.User != nil:
		l.Problemf(at, "the address holds an account; range files keep no secrets")
	default:
		return u
	}
	return nil
}

func (l *rangeLoader) secret(at string, s *Secret) {
	l.absolute(&s.File)
	if l.Has(at) && (s.Env == "") == (s.File == "") {
		l.Problemf(at, "want either env: NAME or file: PATH")
	} else if s.Env != "" && !envNames.MatchString(s.Env) {
		l.Problemf(at+".env", "want the name of an environment variable, not its value and with no $")
	}
}

func (l *rangeLoader) tls(at string, t *TLS) {
	l.absolute(&t.CAFile)
	if _, err := t.pinned(); err != nil && t.Fingerprint != "" {
		l.Problemf(at+".fingerprint", "%v", err)
	}
}

func (l *rangeLoader) server(at string, s *Server) {
	if s == nil {
		return
	}
	if u := l.url(at+".url", s.URL); u != nil {
		s.URL = strings.TrimRight(u.String(), "/")
	}
	l.secret(at+".password", &s.Password)
	l.secret(at+".api_key", &s.APIKey)
	l.tls(at+".tls", &s.TLS)
	if (s.User != "") != l.Has(at+".password") {
		l.Problemf(at, "user and password go together")
	} else if s.User != "" && l.Has(at+".api_key") {
		l.Problemf(at, "give a user or an api_key, not both")
	}
}

func (l *rangeLoader) siem() {
	s := &l.r.SIEM
	if l.Has("siem.agent") && s.Agent == "" {
		return // It is misspelt, and the rest depends on it.
	}
	s.Agent = cmp.Or(s.Agent, AgentSensor)
	l.server("siem.search", s.Search)
	l.server("siem.kibana", s.Kibana)
	l.absolute(&s.Installers)
	mappings := s.Mappings
	s.Mappings = make(map[string]string, len(mappings))
	for layout, path := range mappings {
		at := "siem.mappings." + layout
		l.among(at, &layout, "layout", []string{"audit", "defend", "winlog", "wazuh"})
		l.file(at, &path)
		s.Mappings[layout] = path
	}
	if p := l.r.Proxmox; p != nil && !s.Intake.IsValid() {
		s.Intake = netip.AddrPortFrom(p.Management.Controller, 9280)
	} else if p == nil && s.Intake.IsValid() {
		l.Problemf("siem.intake", "the local node has its own intake; this key needs a proxmox block")
	}
	l.vendors(s)
	own := l.siemHost()
	for _, key := range []string{"defend.fleet_server", "defend.output", "wazuh.api", "wazuh.manager"} {
		if block, name, _ := strings.Cut(key, "."); !own && l.Has("siem."+block) && !l.Has("siem."+key) {
			l.Problemf("siem."+key, "the key %q is missing", name)
		}
	}
	for agent, needs := range map[Agent][]string{
		AgentDefend: {"proxmox", "siem.search", "siem.kibana", "siem.defend"},
		AgentWazuh:  {"proxmox", "siem.search", "siem.wazuh"},
	} {
		for _, key := range needs {
			if s.Agent == agent && !l.Has(key) && (!own || !slices.Contains(serverKeys, key)) {
				l.Problemf("siem.agent", "%s needs a %s block", agent, key)
			}
		}
		if block := "siem." + string(agent); s.Agent != agent && l.Has(block) {
			l.Problemf(block, "this block needs siem.agent: %s", agent)
		}
	}
	for i, h := range l.r.Hosts {
		if h.OS.Windows() && h.Agent != AgentNone && s.Agent == AgentSensor && l.r.Proxmox != nil {
			l.Problemf(fmt.Sprintf("hosts[%d].os", i), "labctl's sensor runs on Linux alone; set siem.agent to defend or wazuh, or the host's agent to none")
		}
	}
}

func (l *rangeLoader) vendors(s *SIEM) {
	if d := s.Defend; d != nil {
		d.Mode = cmp.Or(d.Mode, "detect")
		l.matches("siem.defend.version", d.Version, versions)
		l.absolute(&d.CAFile)
	}
	if w := s.Wazuh; w != nil {
		l.matches("siem.wazuh.version", w.Version, versions)
		if !strings.HasPrefix(w.Version, "4.") {
			l.Problemf("siem.wazuh.version", "labctl works with Wazuh 4.x")
		}
		if l.Has("siem.wazuh.api") {
			l.server("siem.wazuh.api", &w.API)
		}
		l.secret("siem.wazuh.enrolment_password", &w.EnrolmentPassword)
	}
}

func (l *rangeLoader) fabric() {
	if f := l.r.Fabric; f != nil && f.Module != Shipped && l.filled("fabric.module", f.Module) {
		l.existing("fabric.module", &f.Module)
	}
}

func (l *rangeLoader) images() {
	systems := map[string]string{}
	for i := range l.r.Images {
		image, at := &l.r.Images[i], fmt.Sprintf("images[%d]", i)
		l.once(systems, at+".os", image.OS)
		l.matches(at+".iso", image.ISO, volumeNames)
		image.Bridge = cmp.Or(image.Bridge, "vmbr0")
		l.absolute(&image.Media)
		l.absolute(&image.Recipe)
		if image.OS.Windows() && (image.VirtIO == "" || image.Media == "") {
			l.Problemf(at, "a Windows image needs virtio_iso and media")
		}
	}
}
