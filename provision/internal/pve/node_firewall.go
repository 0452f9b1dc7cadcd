package pve

import (
	"context"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// FirewallOn reports whether the cluster's firewall is enabled, without which no VM's or node's is.
func (c *Client) FirewallOn(ctx context.Context) (bool, error) {
	var options struct{ Enable Number }
	err := c.get(ctx, "/cluster/firewall/options", nil, &options)
	return options.Enable != 0, err
}

// Flow is TCP from a subnet to one of a node's own addresses.
type Flow struct {
	From      netip.Prefix
	To        netip.AddrPort
	Interface string
}

// NodeAccepts reports whether a node's firewall lets a flow in while the cluster's
// is on. The node's rules come first, then the cluster's, then the cluster's policy.
func (c *Client) NodeAccepts(ctx context.Context, node string, f Flow) (bool, error) {
	var options Config
	if err := c.get(ctx, nodePath(node, "/firewall/options"), nil, &options); unrouted(err) || options["enable"] == "0" {
		return true, nil
	} else if err != nil {
		return false, err
	}
	for _, path := range []string{nodePath(node, "/firewall/rules"), "/cluster/firewall/rules"} {
		if action, err := c.firstAction(ctx, path, f); action != "" || err != nil {
			return action == "ACCEPT", err
		}
	}
	err := c.get(ctx, "/cluster/firewall/options", nil, &options)
	return options["policy_in"] == "ACCEPT", err
}

// firstAction returns the action of the first of the rules at path that matches the flow, or "".
func (c *Client) firstAction(ctx context.Context, path string, f Flow) (string, error) {
	var rules []Config
	if err := c.get(ctx, path, nil, &rules); err != nil {
		return "", err
	}
	for _, rule := range rules {
		switch {
		case rule["enable"] != "1" || rule["iface"] != "" && rule["iface"] != f.Interface:
		case rule["type"] == "group":
			if action, err := c.firstAction(ctx, "/cluster/firewall/groups/"+rule["action"], f); action != "" || err != nil {
				return action, err
			}
		case rule["type"] == "in" && f.matches(rule):
			return rule["action"], nil
		}
	}
	return "", nil
}

// matches takes a macro for some other service's, and an alias or IP set to be in the flow's favour.
func (f Flow) matches(rule Config) bool {
	holds := func(want netip.Prefix) func(string) bool {
		return func(item string) bool {
			if address, err := netip.ParseAddr(item); err == nil {
				item = netip.PrefixFrom(address, address.BitLen()).String()
			}
			subnet, err := netip.ParsePrefix(item)
			if rule["action"] != "ACCEPT" { // to drop one guest's events is bad enough
				return subnet.Overlaps(want)
			}
			return err != nil || subnet.Overlaps(want) && subnet.Bits() <= want.Bits()
		}
	}
	return rule["macro"] == "" && rule["sport"] == "" && slices.Contains([]string{"", "tcp", "6"}, rule["proto"]) &&
		blankOrAny(rule["dport"], f.inPorts) && blankOrAny(rule["source"], holds(f.From)) &&
		blankOrAny(rule["dest"], holds(netip.PrefixFrom(f.To.Addr(), f.To.Addr().BitLen())))
}

func blankOrAny(list string, match func(string) bool) bool {
	return list == "" || slices.ContainsFunc(Words(list), match)
}

// inPorts reports whether the flow goes to a port such as 22, or into a span such as 80:85.
func (f Flow) inPorts(ports string) bool {
	ends := strings.Split(ports, ":")
	first, _ := strconv.Atoi(ends[0])
	last, _ := strconv.Atoi(ends[len(ends)-1])
	return first <= int(f.To.Port()) && int(f.To.Port()) <= last
}
