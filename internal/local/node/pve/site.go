package pve

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

func (c *call) version() (any, error) {
	release := "9.1"
	if c.config.Version < 9 {
		release = strconv.Itoa(c.config.Version) + ".4"
	}
	return object{"version": release + ".0", "release": release, "repoid": "00000000"}, nil
}

func (c *call) resources() (any, error) {
	list, kind := []object{}, c.get("type")
	if cmp.Or(kind, "vm") == "vm" {
		list = c.vmResources()
	}
	for _, node := range c.config.Nodes {
		if cmp.Or(kind, "node") == "node" {
			list = append(list, c.describeNode(node))
		}
		for _, s := range c.config.Storages {
			if cmp.Or(kind, "storage") == "storage" && s.on(node.Name) && c.may("/storage/"+s.Name, "Datastore.Audit") {
				list = append(list, c.storageResource(s, node.Name))
			}
		}
	}
	return list, nil
}

func (c *Cluster) vmResources() []object {
	list := []object{}
	for _, vm := range c.sortedVMs() {
		if !c.may(vmPath(vm.ID), "VM.Audit") {
			continue
		}
		entry := c.describeVM(vm)
		entry["maxcpu"], entry["template"] = entry["cpus"], bit(vm.template())
		delete(entry, "cpus")
		if c.offline[vm.Node] {
			// Names and sizes come from a node's own reports; tags and locks are in the shared files.
			entry = object{"vmid": vm.ID, "status": "unknown"}
			addPresent(entry, vm.Config, "tags", "lock")
		}
		entry["id"], entry["type"], entry["node"] = "qemu/"+strconv.Itoa(vm.ID), "qemu", vm.Node
		if vm.Pool != "" {
			entry["pool"] = vm.Pool
		}
		list = append(list, entry)
	}
	return list
}

func addPresent(entry object, values map[string]string, keys ...string) {
	for _, key := range keys {
		if values[key] != "" {
			entry[key] = values[key]
		}
	}
}

func (c *call) nextID() (any, error) {
	id := c.number("vmid", 100)
	if c.Params.Has("vmid") && c.state.VMs[id] != nil {
		return nil, badParam("vmid", "VM %d already exists", id)
	}
	for c.state.VMs[id] != nil {
		id++
	}
	return strconv.Itoa(id), nil
}

func (c *call) clusterFirewall() (any, error) {
	options := object{"digest": digest(nil)}
	if !c.config.FirewallOff {
		options["enable"] = 1
	}
	return options, nil
}

func (c *Cluster) describeNode(node Node) object {
	entry := object{"id": "node/" + node.Name, "type": "node", "node": node.Name, "status": "online"}
	if c.offline[node.Name] {
		entry["status"] = "offline"
	} else if c.may("/nodes/"+node.Name, "Sys.Audit") {
		entry["maxmem"], entry["mem"], entry["maxcpu"], entry["uptime"] = node.Memory, c.usedMemory(node.Name), node.CPUs, secondsSince(c.started)
	}
	return entry
}

func secondsSince(t time.Time) int { return int(time.Since(t).Seconds()) }

func (c *Cluster) usedMemory(node string) (used int64) {
	for _, vm := range c.state.VMs {
		if vm.Node == node && c.backend.Running(vm.ID) {
			used += memoryBytes(vm.Config)
		}
	}
	return used
}

func (c *call) listBridges() (any, error) {
	list := []object{}
	switch c.get("type") {
	case "", "bridge", "any_bridge", "any_local_bridge":
	default:
		return list, nil
	}
	for _, bridge := range c.node(c.get("node")).Bridges {
		if !c.mayUseBridge(bridge.Name) {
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
	return list, nil
}

// mayUseBridge reports whether the token has rights on a bridge or on any of its VLANs.
func (c *Cluster) mayUseBridge(bridge string) bool {
	own := "/sdn/zones/localnetwork/" + bridge
	for aclPath := range c.config.ACL {
		if strings.HasPrefix(aclPath, own+"/") {
			return true
		}
	}
	return c.may(own, "SDN.Audit", "SDN.Use")
}

// checkPort says why a NIC cannot be plugged in on a node.
func (n *Node) checkPort(nic NIC) error {
	for _, bridge := range n.Bridges {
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
