package inventory

import (
	"fmt"
	"net/netip"
	"slices"

	"labctl.invalid/labctl.git/internal/catalog"
)

// fixedAddresses is how many addresses at the start of the management network no guest gets by its VMID.
const fixedAddresses = 9

// serverKeys name a SIEM that the user runs.
var serverKeys = []string{
	"siem.search", "siem.kibana", "siem.defend.fleet_server", "siem.defend.output", "siem.defend.ca_file",
	"siem.wazuh.api", "siem.wazuh.manager", "siem.wazuh.enrolment_password",
}

// siemHost checks the host with the role siem, and fills in where its servers are. It reports whether there is one.
func (l *rangeLoader) siemHost() bool {
	s, site := &l.r.SIEM, l.r.Proxmox
	i := slices.IndexFunc(l.r.Hosts, func(h Host) bool { return h.Is(catalog.Collects) })
	if i < 0 {
		if l.Has("siem.address") {
			l.Problemf("siem.address", "this key needs a host with the role siem")
		}
		return false
	}
	host, at := &l.r.Hosts[i], fmt.Sprintf("hosts[%d]", i)
	for _, key := range serverKeys {
		if l.Has(key) {
			l.Problemf(key, "labctl sets this itself for %s, which has the role siem; remove the key", host.Name)
		}
	}
	switch {
	case len(l.r.HostsThat(catalog.Collects)) > 1:
		l.Problemf(at+".roles", "only one host can have the role siem")
	case s.Agent == AgentSensor || site == nil:
		l.Problemf(at+".roles", "the role siem needs a proxmox block, and siem.agent defend or wazuh")
	case site.Management.Jump != nil:
		l.Problemf(at+".roles", "the role siem needs a controller on the management network, and not behind a jump host")
	case len(l.r.SetupInternet) == 0:
		l.Problemf(at+".roles", "the role siem fetches the vendor's packages, so it needs setup_internet")
	default:
		l.siemAddress(site.Management)
		l.secluded(at, host)
	}
	server := func(port uint16, user string) *Server {
		return &Server{URL: "https://" + netip.AddrPortFrom(s.Address, port).String(), User: user}
	}
	if s.Defend != nil {
		s.Search, s.Kibana = server(9200, "elastic"), server(5601, "elastic")
		s.Defend.FleetServer, s.Defend.Output = netip.AddrPortFrom(s.Address, 8220), netip.AddrPortFrom(s.Address, 9200)
	}
	if s.Wazuh != nil {
		s.Search, s.Wazuh.API, s.Wazuh.Manager = server(9200, "labctl"), *server(55000, "labctl"), s.Address
	}
	return true
}

func (l *rangeLoader) siemAddress(management Management) {
	var free []netip.Addr
	for address, n := management.CIDR.Addr().Next(), 0; n < fixedAddresses; address, n = address.Next(), n+1 {
		if address != management.Controller {
			free = append(free, address)
		}
	}
	if s := &l.r.SIEM; !s.Address.IsValid() && len(free) > 0 {
		s.Address = free[0]
	} else if management.CIDR.IsValid() && !slices.Contains(free, s.Address) {
		l.Problemf("siem.address", "got %s, want one of the management network's first %d that is not the controller's", s.Address, fixedAddresses)
	}
}

// secluded checks that no guest can reach a host but over the management network, where its firewall decides.
func (l *rangeLoader) secluded(at string, host *Host) {
	for _, address := range host.Addresses {
		network := l.r.NetworkOf(address)
		if network == nil {
			continue
		}
		for _, other := range l.r.Hosts {
			if other.Name != host.Name && !other.Is(catalog.Routes) && slices.ContainsFunc(other.Addresses, network.CIDR.Contains) {
				l.Problemf(at+".address", "%s could reach the SIEM on %s; give %s a network of its own", other.Name, network.Name, host.Name)
				break
			}
		}
		for i, flow := range l.r.Flows {
			if flow.To == host.Name || flow.To == network.Name {
				l.Problemf(fmt.Sprintf("flows[%d].to", i), "no flow may lead to the SIEM; agents reach it over the management network")
			}
		}
	}
}
