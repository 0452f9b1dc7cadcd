package pve

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Bridge is a Linux bridge on a node.
type Bridge struct {
	Name      string
	VLANAware bool
	Ports     string // without any, a bridge that is not VLAN-aware refuses tags
	CIDR      string // the node's own address on it, if any
}

// VNet is an SDN network, which every node has as a bridge.
type VNet struct {
	Name, Zone string
	VLANAware  bool // otherwise it refuses tags
}

func (c *Cluster) vnet(name string) *VNet {
	if i := slices.IndexFunc(c.config.VNets, func(v VNet) bool { return v.Name == name }); i >= 0 {
		return &c.config.VNets[i]
	}
	return nil
}

func (c *Cluster) bridgePath(bridge string) string {
	if vnet := c.vnet(bridge); vnet != nil {
		return path.Join("/sdn/zones", vnet.Zone, bridge)
	}
	return path.Join("/sdn/zones/localnetwork", bridge)
}

// needBridge checks that the token may use each VLAN of a netN value, or the whole bridge if it names none.
func (c *call) needBridge(value string) error {
	nic := parseProperties(value, "model")
	if nic["bridge"] == "" {
		return nil
	}
	spans := splitList(nic["tag"] + ";" + nic["trunks"])
	if len(spans) == 0 {
		return c.need(c.bridgePath(nic["bridge"]), "SDN.Use")
	}
	for _, span := range spans {
		from, to, _ := strings.Cut(span, "-")
		for vlan := atoi(from, 0); vlan <= max(atoi(from, 0), atoi(to, 0)); vlan++ {
			if err := c.need(path.Join(c.bridgePath(nic["bridge"]), strconv.Itoa(vlan)), "SDN.Use"); err != nil {
				return err
			}
		}
	}
	return nil
}

// seesBridge reports whether the token has rights on a bridge or on any of its VLANs.
func (c *call) seesBridge(bridge string) bool {
	own := c.bridgePath(bridge)
	for aclPath := range c.acl() {
		if path.Dir(aclPath) == own && c.may(aclPath, "SDN.Audit", "SDN.Use") {
			return true
		}
	}
	return c.may(own, "SDN.Audit", "SDN.Use")
}

// listBridges lists vnets only when asked to, and never says which zone one is in.
func (c *call) listBridges() (any, error) {
	list, kind := []object{}, cmp.Or(c.get("type"), "bridge")
	for _, bridge := range c.node(c.get("node")).Bridges {
		if !slices.Contains([]string{"bridge", "any_bridge", "any_local_bridge"}, kind) || !c.seesBridge(bridge.Name) {
			continue
		}
		entry := object{"iface": bridge.Name, "type": "bridge", "active": 1, "autostart": 1, "bridge_ports": bridge.Ports}
		if bridge.VLANAware {
			entry["bridge_vlan_aware"], entry["bridge_vids"] = 1, "2-4094"
		}
		if bridge.CIDR != "" {
			entry["cidr"] = bridge.CIDR
		}
		list = append(list, entry)
	}
	for _, vnet := range c.config.VNets {
		if (kind == "any_bridge" || kind == "vnet") && c.seesBridge(vnet.Name) {
			list = append(list, object{"iface": vnet.Name, "type": "vnet", "active": "1", "ipam": 0, "vlanaware": bit(vnet.VLANAware), "comments": nil})
		}
	}
	return list, nil
}

// listVNets leaves out those that the token may use but not audit.
func (c *call) listVNets() (any, error) {
	list := []object{}
	for _, vnet := range c.config.VNets {
		if !c.may(c.bridgePath(vnet.Name), "SDN.Audit", "SDN.Allocate") {
			continue
		}
		entry := object{"vnet": vnet.Name, "type": "vnet", "zone": vnet.Zone, "digest": digest(c.config.VNets)}
		if vnet.VLANAware {
			entry["vlanaware"] = 1
		}
		list = append(list, entry)
	}
	return list, nil
}

// checkPort says why a NIC cannot be plugged in on a node.
func (c *Cluster) checkPort(node *Node, nic NIC) error {
	if vnet := c.vnet(nic.Bridge); vnet != nil && nic.VLAN != 0 && !vnet.VLANAware {
		return fmt.Errorf("vm vlans are not allowed on vnet %s", vnet.Name)
	} else if vnet != nil {
		return nil
	}
	for _, bridge := range node.Bridges {
		if bridge.Name != nic.Bridge {
			continue
		}
		if nic.VLAN != 0 && !bridge.VLANAware && bridge.Ports == "" {
			return fmt.Errorf("no physical interface on bridge '%s'", bridge.Name)
		}
		return nil
	}
	return fmt.Errorf("bridge '%s' does not exist", nic.Bridge)
}
