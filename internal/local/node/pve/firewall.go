package pve

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/local/node/firewall"
)

// editFirewall makes a handler of an edit to a copy of a VM's firewall settings.
// They are in a file of their own, so a config lock does not stand in the way.
func editFirewall(edit func(*call, *firewall.Settings) error) func(*call) (any, error) {
	return func(c *call) (any, error) {
		return nil, c.withLock("", fmt.Sprintf("/etc/pve/firewall/%d.fw", c.VMID), func() {}, func() error {
			if want := c.get("digest"); want != "" && want != digest(c.vm.Firewall) {
				return errors.New("detected modified configuration - file changed by other user? Try again.") //nolint:revive,staticcheck // Proxmox's wording
			}
			settings := c.vm.Firewall.Clone()
			if err := edit(c, &settings); err != nil {
				return err
			}
			if err := settings.Check(); err != nil {
				return badParam("rule", "%v", err)
			}
			c.setFirewall(c.vm, settings)
			return nil
		})
	}
}

// assign copies the call's parameters into values, but for those that only steer it.
func (c *call) assign(values map[string]string) {
	for name := range c.Params {
		if !slices.Contains([]string{"node", "vmid", "pos", "digest", "delete"}, name) {
			setOrDelete(values, name, c.get(name))
		}
	}
	for _, name := range splitList(c.get("delete")) {
		delete(values, name)
	}
}

// firewallFile finds the settings that a route is about.
type firewallFile func(*call) firewall.Settings

// vmFirewall is empty for a VM that does not exist.
func vmFirewall(c *call) firewall.Settings {
	if c.vm == nil {
		return firewall.Settings{}
	}
	return c.vm.Firewall
}

func nodeFirewall(c *call) firewall.Settings { return c.node(c.get("node")).Firewall }

func datacenterFirewall(c *call) firewall.Settings {
	settings := c.config.Firewall.Clone()
	if settings.Options["enable"] = "1"; c.config.FirewallOff {
		delete(settings.Options, "enable")
	}
	return settings
}

func (c *call) readSecurityGroup() (any, error) {
	rules, exists := c.config.SecurityGroups[c.get("group")]
	if !exists {
		return nil, fmt.Errorf("no such security group '%s'", c.get("group"))
	}
	return c.listRules(firewall.Settings{Rules: rules})
}

// readFirewall makes a handler of a view of a firewall's settings.
func readFirewall(file firewallFile, view func(*call, firewall.Settings) (any, error)) func(*call) (any, error) {
	return func(c *call) (any, error) { return view(c, file(c)) }
}

// describeSettings returns some of s's values as replies have them, with switches as numbers.
func describeSettings(s firewall.Settings, values map[string]string) object {
	result := object{"digest": digest(s)}
	for name, value := range values {
		if result[name] = value; slices.Contains([]string{"enable", "dhcp", "ndp", "radv", "macfilter", "ipfilter"}, name) {
			result[name] = atoi(value, 0)
		}
	}
	return result
}

func (c *call) firewallOptions(s firewall.Settings) (any, error) {
	return describeSettings(s, s.Options), nil
}

func (c *call) setFirewallOptions(s *firewall.Settings) error {
	c.assign(s.Options)
	return nil
}

func (c *call) listRules(s firewall.Settings) (any, error) {
	list := []object{}
	for pos, rule := range s.Rules {
		entry := describeSettings(s, rule)
		if entry["pos"] = pos; rule["proto"] == "icmp" || startsWithIPv4(rule["source"]) || startsWithIPv4(rule["dest"]) {
			entry["ipversion"] = 4
		}
		list = append(list, entry)
	}
	return list, nil
}

var startsWithIPv4 = matcher(`(\d+\.){3}\d+.*`)

// addRule puts the rule first, and leaves it disabled unless told otherwise.
func (c *call) addRule(s *firewall.Settings) error {
	rule := map[string]string{"enable": "0"}
	c.assign(rule)
	if rule["iface"] != "" && !isNIC(rule["iface"]) {
		return badParam("iface", `value does not match the regex pattern 'net\d+'`)
	}
	for _, port := range []string{"dport", "sport"} {
		if rule[port] != "" && rule["proto"] == "" {
			return badParam("proto", "missing property - '%s' requires this property", port)
		}
	}
	for _, end := range []string{"source", "dest"} {
		name, isSet := strings.CutPrefix(strings.Replace(rule[end], "+guest/", "+", 1), "+")
		if _, exists := s.IPSets[name]; isSet && !exists {
			return badParam(end, "no such ipset '%s'", name)
		}
	}
	s.Rules = slices.Insert(s.Rules, 0, rule)
	return nil
}

func (c *call) deleteRule(s *firewall.Settings) error {
	pos := c.number("pos", -1)
	if pos < 0 || pos >= len(s.Rules) {
		return fmt.Errorf("no rule at position %s", c.get("pos"))
	}
	s.Rules = slices.Delete(s.Rules, pos, pos+1)
	return nil
}

func (c *call) listIPSets(s firewall.Settings) (any, error) {
	list := []object{}
	for _, name := range slices.Sorted(maps.Keys(s.IPSets)) {
		list = append(list, describeSettings(s, map[string]string{"name": name}))
	}
	return list, nil
}

func (c *call) createIPSet(s *firewall.Settings) error {
	if _, err := c.ipSet(s); err == nil {
		return badParam("name", "IPSet '%s' already exists", c.get("name"))
	}
	s.IPSets[c.get("name")] = []string{}
	return nil
}

func (c *call) ipSet(s *firewall.Settings) ([]string, error) {
	if set, exists := s.IPSets[c.get("name")]; exists {
		return set, nil
	}
	return nil, fmt.Errorf("no such IPSet '%s'", c.get("name"))
}

func (c *call) readIPSet(s firewall.Settings) (any, error) {
	set, err := c.ipSet(&s)
	list := []object{}
	for _, cidr := range set {
		list = append(list, describeSettings(s, map[string]string{"cidr": cidr}))
	}
	return list, err
}

func (c *call) addToIPSet(s *firewall.Settings) error {
	set, err := c.ipSet(s)
	if err != nil {
		return err
	}
	cidr := strings.TrimSuffix(c.get("cidr"), "/32")
	if slices.Contains(set, cidr) {
		return badParam("cidr", "address '%s' already exists", cidr)
	}
	if strings.HasSuffix(cidr, "/0") {
		return badParam("cidr", "a zero prefix is not allowed in ipset entries")
	}
	s.IPSets[c.get("name")] = append(set, cidr)
	return nil
}

func (c *call) removeFromIPSet(s *firewall.Settings) error {
	set, err := c.ipSet(s)
	if err == nil {
		s.IPSets[c.get("name")] = slices.DeleteFunc(set, func(cidr string) bool { return cidr == c.get("cidr") })
	}
	return err
}
