package pve

import (
	"strings"
)

// configKey describes one key of a VM's configuration.
type configKey struct {
	privilege string // after VM.Config.
	format    string
	slots     int  // for keys such as netN, how many there are
	live      bool // a change needs no restart
}

var configKeys = map[string]configKey{
	"name":        {privilege: "Options", format: "dns", live: true},
	"description": {privilege: "Options", live: true},
	"tags":        {privilege: "Options", format: "tags", live: true},
	"onboot":      {privilege: "Options", format: "bool", live: true},
	"protection":  {privilege: "Options", format: "bool", live: true},
	"startup":     {privilege: "Options", live: true},
	"agent":       {privilege: "Options"},
	"bios":        {privilege: "Options"},
	"localtime":   {privilege: "Options", format: "bool"},
	"ostype":      {privilege: "Options"},
	"vmgenid":     {privilege: "Options"},

	"cores":   {privilege: "CPU", format: "int"},
	"sockets": {privilege: "CPU", format: "int"},
	"cpu":     {privilege: "CPU"},
	"numa":    {privilege: "CPU", format: "bool"},
	"memory":  {privilege: "Memory", format: "memory"},
	"balloon": {privilege: "Memory", format: "int"},

	"hotplug": {privilege: "HWType", live: true},
	"kvm":     {privilege: "HWType", format: "bool"},
	"machine": {privilege: "HWType"},
	"scsihw":  {privilege: "HWType"},
	"smbios1": {privilege: "HWType"},
	"tablet":  {privilege: "HWType", format: "bool"},
	"vga":     {privilege: "HWType"},
	"serial":  {privilege: "HWType", slots: 4},

	"boot":           {privilege: "Disk"},
	"vmstatestorage": {privilege: "Disk", live: true},
	"ide":            {privilege: "Disk", slots: 4},
	"sata":           {privilege: "Disk", slots: 6},
	"scsi":           {privilege: "Disk", slots: 31},
	"virtio":         {privilege: "Disk", slots: 16},

	"net": {privilege: "Network", slots: 32},

	// These reach the guest when its cloud-init drive is made again, at the next start.
	"ipconfig":     {privilege: "Cloudinit", slots: 32, live: true},
	"citype":       {privilege: "Cloudinit", live: true},
	"ciupgrade":    {privilege: "Cloudinit", format: "bool", live: true},
	"ciuser":       {privilege: "Cloudinit", live: true},
	"nameserver":   {privilege: "Cloudinit", live: true},
	"searchdomain": {privilege: "Cloudinit", live: true},
	"sshkeys":      {privilege: "Cloudinit", format: "url", live: true},
}

// splitKey splits net3 into net and 3. A key without a slot has the index -1.
func splitKey(name string) (family string, index int) {
	family = strings.TrimRight(name, "0123456789")
	if configKeys[family].slots == 0 {
		return name, -1
	}
	return family, atoi(name[len(family):], -1)
}

func lookupKey(name string) (configKey, bool) {
	family, index := splitKey(name)
	key, known := configKeys[family]
	return key, known && index < key.slots && (index >= 0 || key.slots == 0)
}

func isNIC(name string) bool {
	family, _ := splitKey(name)
	return family == "net"
}

func isDrive(name string) bool {
	family, index := splitKey(name)
	return index >= 0 && configKeys[family].privilege == "Disk"
}

// typed returns a value as replies have it. Memory is a string there.
func typed(name, value string) any {
	if key, _ := lookupKey(name); key.format == "int" || key.format == "bool" || name == "template" {
		return atoi(value, 0)
	}
	return value
}
