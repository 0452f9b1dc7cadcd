package pve

import (
	"slices"
	"strings"
)

func cpuCount(config map[string]string) int {
	return atoi(config["cores"], 1) * atoi(config["sockets"], 1)
}

func hasAgent(config map[string]string) bool {
	return parseProperties(config["agent"], "enabled")["enabled"] == "1"
}

// hardware describes a VM for the backend, but for the firewall.
func hardware(vm *VM) Machine {
	m := Machine{
		VMID: vm.ID, Name: vm.name(), UUID: parseProperties(vm.Config["smbios1"], "")["uuid"],
		MemoryMiB: int(memoryBytes(vm.Config) >> 20), CPUs: cpuCount(vm.Config), Agent: hasAgent(vm.Config),
		NICs: nicsOf(vm.Config), Screen: hasScreen(vm.Config),
	}
	for _, d := range drivesOf(vm.Config) {
		if d.isDisk() && !isFirmware(d.slot) {
			m.Disks = append(m.Disks, d.slot)
		} else if d.isCloudInit() {
			m.CloudInit = &CloudInit{Slot: d.slot, Files: cloudInitFiles(vm)}
		}
	}
	order := strings.Split(parseProperties(vm.Config["boot"], "legacy")["order"], ";")
	for _, slot := range slices.Backward(order) {
		if i := slices.Index(m.Disks, slot); i > 0 {
			m.Disks = slices.Insert(slices.Delete(m.Disks, i, i+1), 0, slot)
		}
	}
	return m
}

func nicsOf(config map[string]string) []NIC {
	var nics []NIC
	for key, value := range config {
		if family, index := splitKey(key); family == "net" && index >= 0 {
			p := parseProperties(value, "model")
			nics = append(nics, NIC{
				Index: index, Model: p["model"], MAC: strings.ToLower(p["macaddr"]), Bridge: p["bridge"],
				VLAN: atoi(p["tag"], 0), LinkDown: p["link_down"] == "1", filtered: p["firewall"] == "1",
			})
		}
	}
	slices.SortFunc(nics, func(a, b NIC) int { return a.Index - b.Index })
	return nics
}
