package pve

import (
	"slices"
	"strconv"
	"strings"
)

// class is the privilege that a config key needs: a name after "VM.Config.", or one of these.
type class string

const (
	rootOnly  class = ""          // root@pam, and no token
	byValue   class = "by value"  // see [call.needDevice]
	powerMgmt class = "PowerMgmt" // VM.PowerMgmt
	cloudInit class = "Cloudinit" // or else VM.Config.Network
)

// configKey describes one key of a VM's configuration.
type configKey struct {
	class   class
	format  format
	slots   int  // for keys such as netN, how many there are
	live    bool // a change needs no restart
	numeric bool // replies have it as a number
}

func text(c class, f format) configKey { return configKey{class: c, format: f} }

func numeric(c class, f format) configKey { return configKey{class: c, format: f, numeric: true} }

func slots(n int, c class, f format) configKey { return configKey{class: c, format: f, slots: n} }

func live(key configKey) configKey {
	key.live = true
	return key
}

// configKeys holds every key that PUT config takes.
var configKeys = map[string]configKey{
	"name":             live(text("Options", dnsName)),
	"description":      live(text("Options", upTo(8192))),
	"onboot":           live(numeric("Options", boolean)),
	"protection":       live(numeric("Options", boolean)),
	"startup":          live(text("Options", anything)),
	"migrate_downtime": live(numeric("Options", number(0, unbounded))),
	"migrate_speed":    live(numeric("Options", integer(0, unbounded))),
	"agent":            text("Options", agentFields.format("enabled!")),
	"autostart":        numeric("Options", boolean),
	"bios":             text("Options", oneOf("seabios ovmf")),
	"keyboard":         text("Options", oneOf("de de-ch da en-gb en-us es fi fr fr-be fr-ca fr-ch hu is it ja lt mk nl no pl pt pt-br sv sl tr")),
	"localtime":        numeric("Options", boolean),
	"ostype":           text("Options", oneOf("other wxp w2k w2k3 w2k8 wvista win7 win8 win10 win11 l24 l26 solaris")),
	"reboot":           numeric("Options", boolean),
	"startdate":        text("Options", matching(`now|\d{4}(-\d\d?){2}(T\d\d?(:\d\d?){2})?`)),
	"tdf":              numeric("Options", boolean),
	"template":         numeric("Options", boolean),
	"freeze":           numeric(powerMgmt, boolean),

	"cores":     numeric("CPU", integer(1, unbounded)),
	"sockets":   numeric("CPU", integer(1, unbounded)),
	"smp":       numeric("CPU", integer(1, unbounded)),
	"vcpus":     numeric("CPU", integer(1, unbounded)),
	"cpulimit":  numeric("CPU", number(0, 128)),
	"cpuunits":  numeric("CPU", integer(1, 262144)),
	"cpu":       text("CPU", anything),
	"numa":      numeric("CPU", boolean),
	"numa[n]":   slots(8, "CPU", anything),
	"memory":    text("Memory", fields{"current": integer(16, unbounded)}.format("current!")),
	"balloon":   numeric("Memory", integer(0, unbounded)),
	"shares":    live(numeric("Memory", integer(0, 50000))),
	"allow-ksm": numeric("Memory", since(pve9, boolean)),

	"hotplug":  live(text("HWType", listOf(named(matcher(`[01]|network|disk|cpu|memory|usb|cloudinit`), "invalid hotplug feature 'VALUE'")))),
	"acpi":     numeric("HWType", boolean),
	"kvm":      numeric("HWType", boolean),
	"tablet":   numeric("HWType", boolean),
	"audio0":   text("HWType", anything),
	"machine":  text("HWType", machineFields.format("type")),
	"rng0":     text("HWType", anything),
	"scsihw":   text("HWType", oneOf("lsi lsi53c810 virtio-scsi-pci virtio-scsi-single megasas pvscsi")),
	"smbios1":  text("HWType", upTo(512)),
	"vga":      text("HWType", displayFields.format("type")),
	"watchdog": text("HWType", anything),

	"boot":           text("Disk", fields{"legacy": matching(`[acdn]{1,4}`), "order": anything}.format("legacy")),
	"bootdisk":       text("Disk", matching(`(ide|sata|scsi|virtio)\d+`)),
	"vmstatestorage": live(text("Disk", anything)),
	"net[n]":         slots(32, "Network", nicFields.format("model!")),

	// These reach the guest when its cloud-init drive is made again, at the next start.
	"ipconfig[n]":  live(slots(32, cloudInit, ipconfig)),
	"cicustom":     live(text(cloudInit, anything)),
	"cipassword":   live(text(cloudInit, anything)),
	"citype":       live(text(cloudInit, oneOf("configdrive2 nocloud opennebula"))),
	"ciupgrade":    live(numeric(cloudInit, boolean)),
	"ciuser":       live(text(cloudInit, anything)),
	"nameserver":   live(text(cloudInit, listOf(named(isAddress, "value does not look like a valid address: VALUE")))),
	"searchdomain": live(text(cloudInit, anything)),
	"sshkeys":      live(text(cloudInit, urlEncoded)),

	"tags":        live(text(byValue, listOf(named(matcher(`(?i)[a-z0-9_][a-z0-9_+.-]*`), "invalid characters in tag")))),
	"cdrom":       text(byValue, ideFields.format("file!")),
	"ide[n]":      slots(4, byValue, ideFields.format("file!")),
	"sata[n]":     slots(6, byValue, sataFields.format("file!")),
	"scsi[n]":     slots(31, byValue, scsiFields.format("file!")),
	"virtio[n]":   slots(16, byValue, virtioFields.format("file!")),
	"efidisk0":    text(byValue, efiFields.format("file!")),
	"tpmstate0":   text(byValue, tpmFields.format("file!")),
	"unused[n]":   slots(256, byValue, fields{"file": anything}.format("file!")),
	"serial[n]":   slots(4, byValue, matching(`/dev/.+|socket`)),
	"usb[n]":      slots(14, byValue, fields{"host": anything, "mapping": configID, "usb3": boolean}.format("host")),
	"hostpci[n]":  slots(16, byValue, anything),
	"virtiofs[n]": slots(10, byValue, anything),

	"affinity":           text(rootOnly, anything),
	"amd-sev":            text(rootOnly, anything),
	"arch":               text(rootOnly, oneOf("x86_64 aarch64")),
	"args":               text(rootOnly, anything),
	"hookscript":         text(rootOnly, anything),
	"hugepages":          text(rootOnly, oneOf("any 2 1024")),
	"intel-tdx":          text(rootOnly, since(pve9, anything)),
	"ivshmem":            text(rootOnly, anything),
	"keephugepages":      numeric(rootOnly, boolean),
	"lock":               text(rootOnly, oneOf("backup clone create migrate rollback snapshot snapshot-delete suspending suspended")),
	"parallel[n]":        slots(3, rootOnly, anything),
	"spice_enhancements": text(rootOnly, anything),
	"vmgenid":            text(rootOnly, matching(`(?i)[01]|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}`)),
}

// splitKey splits net3 into net and 3. A key without a slot has the index -1.
func splitKey(name string) (family string, index int) {
	family = strings.TrimRight(name, "0123456789")
	if family == name || configKeys[family+"[n]"].slots == 0 {
		return name, -1
	}
	return family, atoi(name[len(family):], -1)
}

func lookupKey(name string) (configKey, bool) {
	family, index := splitKey(name)
	if index >= 0 {
		family += "[n]"
	}
	key, known := configKeys[family]
	return key, known && index < key.slots && (index >= 0 || key.slots == 0)
}

func inFamily(name string, families ...string) bool {
	family, index := splitKey(name)
	return index >= 0 && slices.Contains(families, family)
}

func isNIC(name string) bool { return inFamily(name, "net") }

func isDrive(name string) bool {
	return isFirmware(name) || inFamily(name, "ide", "sata", "scsi", "virtio")
}

// isFirmware reports whether a key is a drive that the guest does not see as a disk.
func isFirmware(name string) bool { return name == "efidisk0" || name == "tpmstate0" }

// typed returns a value as replies have it. Memory is a string there.
func typed(name, value string) any {
	if key, _ := lookupKey(name); key.numeric {
		if n, err := strconv.ParseFloat(value, 64); err == nil {
			return n
		}
	}
	return value
}
