package pve

import (
	"errors"
	"fmt"
	"maps"
	"slices"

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
			if c.vm.Firewall = settings; !c.backend.Running(c.VMID) {
				return nil
			}
			return c.connect(c.vm)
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

// describeSettings returns values as replies have them, with switches as numbers.
func (c *call) describeSettings(values map[string]string) object {
	result := object{"digest": digest(c.vm.Firewall)}
	for name, value := range values {
		if result[name] = value; slices.Contains([]string{"enable", "dhcp", "ndp", "radv", "macfilter", "ipfilter"}, name) {
			result[name] = atoi(value, 0)
		}
	}
	return result
}

func (c *call) firewallOptions() (any, error) { return c.describeSettings(c.vm.Firewall.Options), nil }

func (c *call) setFirewallOptions(s *firewall.Settings) error {
	c.assign(s.Options)
	return nil
}

func (c *call) listRules() (any, error) {
	list := []object{}
	for pos, rule := range c.vm.Firewall.Rules {
		list = append(list, c.describeSettings(rule))
		list[pos]["pos"] = pos
	}
	return list, nil
}

// addRule puts the rule first, and leaves it disabled unless told otherwise.
func (c *call) addRule(s *firewall.Settings) error {
	rule := map[string]string{"enable": "0"}
	c.assign(rule)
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

func (c *call) listIPSets() (any, error) {
	list := []object{}
	for _, name := range slices.Sorted(maps.Keys(c.vm.Firewall.IPSets)) {
		list = append(list, c.describeSettings(map[string]string{"name": name}))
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

func (c *call) readIPSet() (any, error) {
	set, err := c.ipSet(&c.vm.Firewall)
	list := []object{}
	for _, cidr := range set {
		list = append(list, c.describeSettings(map[string]string{"cidr": cidr}))
	}
	return list, err
}

func (c *call) addToIPSet(s *firewall.Settings) error {
	set, err := c.ipSet(s)
	if err != nil {
		return err
	}
	if slices.Contains(set, c.get("cidr")) {
		return badParam("cidr", "address '%s' already exists", c.get("cidr"))
	}
	s.IPSets[c.get("name")] = append(set, c.get("cidr"))
	return nil
}

func (c *call) removeFromIPSet(s *firewall.Settings) error {
	set, err := c.ipSet(s)
	if err == nil {
		s.IPSets[c.get("name")] = slices.DeleteFunc(set, func(cidr string) bool { return cidr == c.get("cidr") })
	}
	return err
}
