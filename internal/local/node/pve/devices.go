package pve

import (
	"fmt"
	"strings"
)

const nicModelList = `e1000 e1000-82540em e1000-82544gc e1000-82545em e1000e i82551 i82557b i82559er
	ne2k_isa ne2k_pci pcnet rtl8139 virtio vmxnet3`

// The parts of the config values that describe a device.
var (
	agentFields = fields{
		"enabled": boolean, "fstrim_cloned_disks": boolean, "type": oneOf("virtio isa"),
		"freeze-fs-on-backup": boolean, "freeze-fs": since(pve9, boolean), "guest-fsfreeze": since(pve9, boolean),
	}
	machineFields = fields{
		"type":   matching(`pc|q35|virt|(pc|pc-i440fx|pc-q35|virt)-\d+(\.\d+)+(\+pve\d+)?(\.pxe)?`),
		"viommu": oneOf("intel virtio"), "enable-s3": boolean, "enable-s4": boolean, "aw-bits": since(pve9, number(32, 64)),
	}
	displayFields = fields{
		"type":   oneOf("cirrus qxl qxl2 qxl3 qxl4 none serial0 serial1 serial2 serial3 std virtio virtio-gl vmware"),
		"memory": integer(4, 512), "clipboard": oneOf("vnc"),
	}
	nicFields = fields{
		"model": oneOf(nicModelList), "macaddr": named(isUnicastMAC, "value does not look like a valid unicast MAC address"),
		"bridge": named(matcher(`[\w.-]+`), "invalid bridge id 'VALUE'"), "tag": integer(1, 4094),
		"trunks": matching(`\d{1,4}(-\d{1,4})?(;\d{1,4}(-\d{1,4})?)*`), "firewall": boolean, "link_down": boolean,
		"mtu": integer(1, 65520), "queues": integer(0, 64), "rate": number(0, unbounded),
	}
	ipconfigFields = fields{
		"ip": named(isIPv4Config, "value does not look like a valid ipv4 network configuration"),
		"gw": named(isIPv4, "value does not look like a valid IPv4 address"), "ip6": anything, "gw6": anything,
	}

	volumeFields = fields{"file": anything, "import-from": anything, "size": formats["size"]}
	imageFormat  = oneOf("raw qcow qed qcow2 vmdk cloop")
	efiFields    = volumeFields.with(fields{
		"format": imageFormat, "efitype": oneOf("2m 4m"), "pre-enrolled-keys": boolean, "ms-cert": oneOf("2011 2023 2023w 2023k"),
	})
	tpmFields = volumeFields.with(fields{"format": since(withTPMFormats, oneOf("raw qcow2 vmdk")), "version": oneOf("v1.2 v2.0")})

	driveFields = volumeFields.with(throttleFields()).with(fields{
		"format": imageFormat, "media": oneOf("cdrom disk"), "aio": oneOf("native threads io_uring"),
		"cache": oneOf("none writethrough writeback unsafe directsync"), "discard": oneOf("ignore on"),
		"rerror": oneOf("ignore report stop"), "werror": oneOf("enospc ignore report stop"), "serial": urlEncoded,
		"backup": boolean, "detect_zeroes": boolean, "replicate": boolean, "shared": boolean, "snapshot": boolean,
	})
	virtioFields = driveFields.with(fields{"iothread": boolean, "ro": boolean})
	sataFields   = driveFields.with(fields{"ssd": boolean, "wwn": matching(`0x[\da-fA-F]{16}`)})
	ideFields    = sataFields.with(fields{"model": urlEncoded})
	scsiFields   = sataFields.with(virtioFields).with(fields{
		"queues": integer(2, unbounded), "scsiblock": boolean, "product": upTo(16), "vendor": upTo(8),
	})
)

func ipconfig(p param) string {
	if given := parseProperties(p.value, ""); given["gw"] != "" && given["ip"] == "" {
		return fmt.Sprintf("invalid format - format error\n%s.ip: missing property required by '%[1]s.gw'\n", p.name)
	}
	return ipconfigFields.format("")(p)
}

// throttleFields returns a drive's limits on speed, such as iops_rd_max.
func throttleFields() fields {
	all := fields{}
	for _, direction := range []string{"", "_rd", "_wr"} {
		for name := range strings.FieldsSeq("bps* bps*_max_length mbps* mbps*_max iops* iops*_max iops*_max_length") {
			all[strings.Replace(name, "*", direction, 1)] = number(0, unbounded)
		}
	}
	return all
}
