package ludus

import (
	"net/netip"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/inventory"
)

const (
	maxPort  = 65535
	maxRules = 500
)

// end is one side of a rule.
type end struct {
	vlan   int // 0 for all
	octets inventory.Span
}

func (e end) holds(v *vm) bool {
	return (e.vlan == 0 || e.vlan == v.vlan) && e.octets.Contains(v.octet)
}

type rule struct {
	from, to end
	protocol string
	ports    []inventory.Span
	accept   bool
}

// readNetwork makes the networks and the flows, and reports whether Ludus would let set-up use the internet.
func (im *importer) readNetwork(s *section) (online bool) {
	actions := []string{"ACCEPT", "REJECT", "DROP"}
	accepts := func(v value) bool { return v.node == nil || v.oneOf(actions...) == "ACCEPT" }
	everywhere := end{octets: inventory.Span{First: 0, Last: 255}}
	rules := []rule{{everywhere, everywhere, "all", []inventory.Span{{First: 1, Last: maxPort}}, accepts(s.take("inter_vlan_default"))}}
	listed := s.take("rules").list()
	if len(listed) > maxRules {
		s.problem("got %d rules, and the limit is %d", len(listed), maxRules)
		return false
	}
	for _, entry := range listed {
		s := entry.section()
		s.take("name")
		from, inside := readEnd(s, "src")
		to, within := readEnd(s, "dst")
		r := rule{from, to, strings.ToLower(s.take("protocol").required().text()), readPorts(s.take("ports")), accepts(s.take("action").required())}
		switch {
		case !inside || !within:
			s.note("left out: the range has no VPN, and no internet during an epoch")
		case !slices.Contains([]string{"all", "tcp", "udp", "icmp"}, r.protocol):
			s.note("left out: a flow is for tcp, udp, icmp or everything")
		case !slices.ContainsFunc(im.vms, from.holds) || !slices.ContainsFunc(im.vms, to.holds):
			s.note("left out: one of its ends holds no VM")
		default:
			rules = append(rules, r)
		}
	}
	byVLAN := map[int][]*vm{}
	var vlans []int
	for _, v := range im.vms {
		if byVLAN[v.vlan] = append(byVLAN[v.vlan], v); len(byVLAN[v.vlan]) == 1 {
			vlans = append(vlans, v.vlan)
		}
	}
	slices.Sort(vlans)
	for _, from := range vlans {
		im.out.Networks = append(im.out.Networks, network{networkName(from), netip.PrefixFrom(address(from, 0), 24), address(from, routerOctet)})
		for _, to := range vlans {
			if from != to {
				im.out.Flows = append(im.out.Flows, flowsBetween(byVLAN[from], byVLAN[to], rules)...)
			}
		}
	}
	return accepts(s.take("external_default"))
}

func readEnd(s *section, side string) (e end, inRange bool) {
	e.octets = inventory.Span{First: 0, Last: 255}
	if octets := s.take("ip_last_octet_" + side); octets.node != nil && e.octets.UnmarshalText([]byte(octets.text())) != nil {
		octets.problem("want a number, or two such as 10-20")
	}
	switch vlan := s.take("vlan_" + side).required(); strings.ToLower(vlan.text()) {
	case "public", "wireguard":
		return e, false
	case "all":
	default:
		e.vlan = vlan.number(2, 255)
	}
	return e, true
}

func readPorts(v value) (ports []inventory.Span) {
	if v.node == nil || strings.EqualFold(v.text(), "all") {
		return []inventory.Span{{First: 1, Last: maxPort}}
	}
	for part := range strings.SplitSeq(v.text(), ",") {
		var span inventory.Span
		if span.UnmarshalText([]byte(strings.Replace(part, ":", "-", 1))) != nil || span.Last > maxPort {
			v.problem("got %.40q, want a port, a run such as 1000:2000, or all", part)
		}
		ports = append(ports, inventory.Span{First: max(span.First, 1), Last: max(span.Last, 1)})
	}
	return ports
}

// allowed returns what one VM may open to another: ports with spaces between them, "all", or "".
// Ludus puts each rule at the top of its chain, so the last that matches decides.
func allowed(from, to *vm, rules []rule) string {
	rules = slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return !r.from.holds(from) || !r.to.holds(to) })
	accepts := func(protocol string, port int) (accept bool) {
		for _, r := range rules {
			numbered := r.protocol == "tcp" || r.protocol == "udp"
			if r.protocol == "all" || r.protocol == protocol && (!numbered || slices.ContainsFunc(r.ports, func(s inventory.Span) bool { return s.Contains(port) })) {
				accept = r.accept
			}
		}
		return accept
	}
	edges := []int{1, maxPort + 1}
	for _, r := range rules {
		for _, span := range r.ports {
			edges = append(edges, span.First, span.Last+1)
		}
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	var open []string
	for _, protocol := range []string{"tcp", "udp"} {
		first := 0
		for _, edge := range edges {
			if on := edge <= maxPort && accepts(protocol, edge); on && first == 0 {
				first = edge
			} else if !on && first != 0 {
				open, first = append(open, inventory.Port{Protocol: protocol, Numbers: inventory.Span{First: first, Last: edge - 1}}.String()), 0
			}
		}
	}
	if accepts("icmp", 0) {
		open = append(open, "icmp")
	}
	if text := strings.Join(open, " "); text != "tcp/1-65535 udp/1-65535 icmp" || !accepts("other", 0) {
		return text
	}
	return "all"
}

// flowsBetween names a whole network wherever all of its VMs are treated alike.
func flowsBetween(from, to []*vm, rules []rule) (flows []flow) {
	rows := make([][]string, len(from))
	for i, source := range from {
		for _, target := range to {
			rows[i] = append(rows[i], allowed(source, target, rules))
		}
	}
	add := func(source, target, ports string) {
		if ports != "" {
			flows = append(flows, flow{source, target, strings.Fields(strings.TrimPrefix(ports, "all"))})
		}
	}
	addRow := func(source string, row []string) {
		if len(slices.Compact(slices.Clone(row))) == 1 {
			add(source, networkName(to[0].vlan), row[0])
			return
		}
		for j, target := range to {
			add(source, target.Name, row[j])
		}
	}
	if len(slices.CompactFunc(slices.Clone(rows), slices.Equal)) == 1 {
		addRow(networkName(from[0].vlan), rows[0])
		return flows
	}
	for i, source := range from {
		addRow(source.Name, rows[i])
	}
	return flows
}
