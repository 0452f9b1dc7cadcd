package pve

import (
	"cmp"
	"maps"
	"strconv"
	"time"
)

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

func (c *call) vmResources() []object {
	list := []object{}
	for _, vm := range c.sortedVMs() {
		if !c.may(vmPath(vm.ID), "VM.Audit") {
			continue
		}
		// Names, states and sizes come from a node's own reports; tags and locks are in the shared files.
		entry := object{"vmid": vm.ID, "status": "unknown"}
		if !c.offline[vm.Node] {
			maps.Copy(entry, c.report.vms[vm.ID])
		}
		addPresent(entry, vm.Config, "tags", "lock")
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

func (c *call) listNodes() (any, error) {
	var list []object
	for _, node := range c.config.Nodes {
		list = append(list, c.describeNode(node))
	}
	return list, nil
}

func (c *call) listVMs() (any, error) {
	list := []object{}
	for _, vm := range c.sortedVMs() {
		if vm.Node == c.get("node") && c.may(vmPath(vm.ID), "VM.Audit") {
			entry := c.describeVM(vm)
			if c.flag("full") {
				entry["qmpstatus"] = entry["status"]
			}
			list = append(list, entry)
		}
	}
	return list, nil
}

func (c *call) describeNode(node Node) object {
	entry := object{"id": "node/" + node.Name, "type": "node", "node": node.Name, "status": "online"}
	if c.offline[node.Name] {
		entry["status"] = "offline"
	} else if c.may("/nodes/"+node.Name, "Sys.Audit") {
		entry["maxmem"], entry["mem"], entry["maxcpu"], entry["uptime"] = node.Memory, c.report.memory[node.Name], node.CPUs, secondsSince(c.started)
	}
	return entry
}

func secondsSince(t time.Time) int { return int(time.Since(t).Seconds()) }
