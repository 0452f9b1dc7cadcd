package images

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/guest"
	"labctl.invalid/labctl.git/inventory"
)

// sinkAddress is where every name outside the range leads: the router.
func sinkAddress(spec *inventory.Range) netip.Addr { return spec.Networks[0].Gateway() }

// firewallLayout takes the range's networks, the router's addresses on them,
// the management network, the rule for set-up, the flows' rules and the two log prefixes.
const firewallLayout = `flush ruleset
define range = { %s }
define router = { %s }
define management = %s

table inet labctl {
	chain input {
		type filter hook input priority filter; policy drop;
		ct state established,related accept
		iif lo accept
		ip saddr $management ip daddr $management accept
		ip saddr $range ip daddr $router meta l4proto { tcp, udp } th dport 53 accept
		ip saddr $range ip daddr $router tcp dport 80 accept
		ip saddr $range ip daddr $router icmp type echo-request accept
		ip saddr $range ip daddr $router goto deny
%s	}
	chain forward {
		type filter hook forward priority filter; policy drop;
		ct state established,related accept
		ct state invalid drop
		ip daddr $management goto deny
%s		goto deny
	}
	chain allow {
		limit rate 200/second log prefix "%s " level info
		accept
	}
	chain deny {
		limit rate 200/second log prefix "%s " level info
		drop
	}
`

const masquerade = `	chain uplink {
		type nat hook postrouting priority srcnat;
		ip saddr $range ip daddr != $range masquerade
	}
`

// firewall returns the router's nftables rules.
func firewall(spec *inventory.Range) string {
	var networks, gateways []string
	for _, network := range spec.Networks {
		networks = append(networks, network.CIDR.String())
		gateways = append(gateways, network.Gateway().String())
	}
	var rules strings.Builder
	nat := ""
	for _, flow := range spec.Flows {
		if flow.To == inventory.Outside {
			nat = masquerade
		}
		for _, ports := range portMatches(flow.Ports) {
			fmt.Fprintf(&rules, "\t\tip saddr %s ip daddr %s %sgoto allow\n", addressMatch(spec, flow.From), addressMatch(spec, flow.To), ports)
		}
	}
	setup := ""
	if len(spec.SetupInternet) > 0 { // It matches nothing while the internet is closed.
		setup = "\t\tip saddr $range ip daddr 127.0.0.1 ct status dnat accept\n"
	}
	return fmt.Sprintf(firewallLayout, strings.Join(networks, ", "), strings.Join(gateways, ", "),
		spec.Proxmox.Management.CIDR, setup, rules.String(), guest.FlowAllowed, guest.FlowDenied) + nat + "}"
}

// addressMatch spells one end of a flow for nftables.
func addressMatch(spec *inventory.Range, name string) string {
	if name == inventory.Outside {
		return "!= $range"
	}
	if network := spec.Network(name); network != nil {
		return network.CIDR.String()
	}
	return "{ " + joinAddresses(spec.Host(name).Addresses, ", ") + " }"
}

func joinAddresses(addresses []netip.Addr, separator string) string {
	words := make([]string, len(addresses))
	for i, address := range addresses {
		words[i] = address.String()
	}
	return strings.Join(words, separator)
}

func portMatches(ports []inventory.Port) []string {
	if len(ports) == 0 {
		return []string{""}
	}
	matches := make([]string, len(ports))
	for i, port := range ports {
		matches[i] = fmt.Sprintf("%s dport %s ", port.Protocol, port.Numbers)
		if port.Protocol == "icmp" {
			matches[i] = "ip protocol icmp "
		}
	}
	return matches
}

// dnsConfig returns dnsmasq's settings. It answers for the range's hosts, asks
// the controllers about the domain and gives the sink for every other name, so
// no query ever leaves the range.
func dnsConfig(spec *inventory.Range) string {
	lines := []string{
		"no-resolv", "no-hosts", "no-negcache", "log-queries", "bind-dynamic", "listen-address=127.0.0.1",
		"servers-file=/etc/labctl/blocked-domains",
		"local=/#/", "address=/#/" + sinkAddress(spec).String(),
	}
	for _, network := range spec.Networks {
		lines = append(lines, "listen-address="+network.Gateway().String())
	}
	for _, host := range spec.Hosts {
		names := host.Name
		if spec.Domain != nil {
			names = host.Name + "." + cmp.Or(host.Domain, spec.Domain.Name) + "," + host.Name
		}
		lines = append(lines, fmt.Sprintf("host-record=%s,%s", names, host.Addresses[0]))
		if catalog.HasTrait(host.Roles, catalog.ServesDirectory) {
			lines = append(lines, fmt.Sprintf("server=/%s/%s", cmp.Or(host.Domain, spec.Domain.Name), host.Addresses[0]))
		}
	}
	return strings.Join(lines, "\n")
}
