// Package firewall enforces a Proxmox VM's firewall settings on Ethernet frames.
// It filters IPv4 and ARP, and lets nothing else through a filtered NIC.
package firewall

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Settings is a VM's firewall file, with the API's names and values.
type Settings struct {
	Options map[string]string   `json:"options,omitempty"`
	Rules   []map[string]string `json:"rules,omitempty"`
	IPSets  map[string][]string `json:"ipsets,omitempty"`
}

// Clone returns a deep copy whose maps can be written to.
func (s Settings) Clone() Settings {
	twin := Settings{Options: map[string]string{}, IPSets: map[string][]string{}}
	maps.Copy(twin.Options, s.Options)
	for _, rule := range s.Rules {
		twin.Rules = append(twin.Rules, maps.Clone(rule))
	}
	for name, set := range s.IPSets {
		twin.IPSets[name] = slices.Clone(set)
	}
	return twin
}

// Check returns the first thing in s that could not be enforced.
func (s Settings) Check() error {
	for _, fields := range s.Rules {
		if _, err := s.parseRule(fields); err != nil {
			return err
		}
	}
	for name := range s.IPSets {
		if _, err := s.parseAddresses("+" + name); err != nil {
			return err
		}
	}
	return nil
}

// Policy is the settings for one NIC. It never changes.
type Policy struct {
	mac     net.HardwareAddr // nil lets the guest send from any
	sources addresses        // what the guest may send from
	dhcp    bool
	in, out chain
}

// chain decides on new connections in one direction.
type chain struct {
	rules  []rule
	accept bool // when no rule matches
}

type rule struct {
	accept       bool
	protocol     byte // 0 is any
	source, dest addresses
	sport, dport ports
}

// addresses and ports match everything when they are nil.
type (
	addresses []netip.Prefix
	ports     [][2]uint16
)

// Compile returns the policy for netN, or nil if the firewall is not enabled.
func Compile(s Settings, n int, mac string) (*Policy, error) {
	if s.Options["enable"] != "1" {
		return nil, nil
	}
	p := &Policy{
		dhcp: s.Options["dhcp"] != "0",
		in:   chain{accept: s.Options["policy_in"] == "ACCEPT"},
		out:  chain{accept: cmp.Or(s.Options["policy_out"], "ACCEPT") == "ACCEPT"},
	}
	iface := "net" + strconv.Itoa(n)
	var err error
	if s.Options["macfilter"] != "0" {
		if p.mac, err = net.ParseMAC(mac); err != nil {
			return nil, err
		}
	}
	// The option ipfilter stands for an empty set where a NIC has none.
	if _, exists := s.IPSets["ipfilter-"+iface]; exists || s.Options["ipfilter"] == "1" {
		if p.sources, err = parsePrefixes(s.IPSets["ipfilter-"+iface]); err != nil {
			return nil, err
		}
	}
	for _, fields := range s.Rules {
		r, err := s.parseRule(fields)
		switch {
		case err != nil:
			return nil, err
		case cmp.Or(fields["enable"], "0") == "0" || cmp.Or(fields["iface"], iface) != iface:
		case fields["type"] == "in":
			p.in.rules = append(p.in.rules, r)
		default:
			p.out.rules = append(p.out.rules, r)
		}
	}
	return p, nil
}

var protocols = map[string]byte{"": 0, "icmp": protocolICMP, "tcp": protocolTCP, "udp": protocolUDP}

func (s Settings) parseRule(fields map[string]string) (rule, error) {
	protocol, known := protocols[fields["proto"]]
	r := rule{accept: fields["action"] == "ACCEPT", protocol: protocol}
	switch {
	case fields["type"] != "in" && fields["type"] != "out":
		return r, fmt.Errorf("unknown rule type '%s'", fields["type"])
	case !slices.Contains([]string{"ACCEPT", "DROP", "REJECT"}, fields["action"]):
		return r, fmt.Errorf("unknown action '%s'", fields["action"])
	case !known || fields["macro"] != "" || fields["icmp-type"] != "":
		return r, fmt.Errorf("the local node has no macros or ICMP types, and no protocols but tcp, udp and icmp")
	case fields["sport"]+fields["dport"] != "" && protocol != protocolTCP && protocol != protocolUDP:
		return r, fmt.Errorf("protocol '%s' does not support ports", fields["proto"])
	}
	var errs [4]error
	r.source, errs[0] = s.parseAddresses(fields["source"])
	r.dest, errs[1] = s.parseAddresses(fields["dest"])
	r.sport, errs[2] = parsePorts(fields["sport"])
	r.dport, errs[3] = parsePorts(fields["dport"])
	return r, cmp.Or(errs[:]...)
}

// parseAddresses reads a list of addresses and subnets, or +name for an IP set.
func (s Settings) parseAddresses(text string) (addresses, error) {
	if text == "" {
		return nil, nil
	}
	if name, isSet := strings.CutPrefix(text, "+"); isSet {
		return parsePrefixes(s.IPSets[strings.TrimPrefix(name, "guest/")])
	}
	return parsePrefixes(strings.Split(text, ","))
}

func parsePrefixes(items []string) (addresses, error) {
	list := addresses{}
	for _, item := range items {
		prefix, err := netip.ParsePrefix(item)
		if address, plain := netip.ParseAddr(item); plain == nil {
			prefix = netip.PrefixFrom(address, address.BitLen())
		} else if err != nil {
			return nil, fmt.Errorf("invalid IP address '%s'", item)
		}
		list = append(list, prefix)
	}
	return list, nil
}

// parsePorts reads a list such as 22,8000:8080.
func parsePorts(text string) (ports, error) {
	if text == "" {
		return nil, nil
	}
	var list ports
	for item := range strings.SplitSeq(text, ",") {
		from, to, _ := strings.Cut(item, ":")
		first, err1 := strconv.ParseUint(from, 10, 16)
		last, err2 := strconv.ParseUint(cmp.Or(to, from), 10, 16)
		if err1 != nil || err2 != nil || last < first {
			return nil, fmt.Errorf("invalid port '%s'", item)
		}
		list = append(list, [2]uint16{uint16(first), uint16(last)})
	}
	return list, nil
}

func (a addresses) match(address netip.Addr) bool {
	return a == nil || slices.ContainsFunc(a, func(p netip.Prefix) bool { return p.Contains(address) })
}

func (p ports) match(port uint16) bool {
	return p == nil || slices.ContainsFunc(p, func(span [2]uint16) bool { return span[0] <= port && port <= span[1] })
}

func (c chain) allows(f flow) bool {
	for _, r := range c.rules {
		if (r.protocol == 0 || r.protocol == f.protocol) &&
			r.source.match(f.from.Addr()) && r.dest.match(f.to.Addr()) && r.sport.match(f.from.Port()) && r.dport.match(f.to.Port()) {
			return r.accept
		}
	}
	return c.accept
}
