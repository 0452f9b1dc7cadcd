package pve

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strings"
)

// cloudInitFiles returns the files of a VM's NoCloud drive. The instance ID is a
// digest of the others, so a guest repeats its first-boot set-up when they change.
func cloudInitFiles(vm *VM) map[string]string {
	user, network := userData(vm), networkData(vm.Config)
	return map[string]string{
		"user-data":      user,
		"network-config": network,
		"meta-data":      "instance-id: " + digest(user+network) + "\n",
	}
}

// userData and networkData give Proxmox's text line for line, because labctl's
// Debian image reads that layout and no other YAML.
func userData(vm *VM) string {
	fqdn := cmp.Or(vm.Config["name"], fmt.Sprintf("VM%d", vm.ID))
	hostname, _, dotted := strings.Cut(fqdn, ".")
	if search := vm.Config["searchdomain"]; !dotted && search != "" {
		fqdn += "." + search
	}
	lines := []string{"#cloud-config", "hostname: " + hostname, "manage_etc_hosts: true", "fqdn: " + fqdn}
	user := vm.Config["ciuser"]
	if user != "" {
		lines = append(lines, "user: "+user)
	}
	if user == "root" {
		lines = append(lines, "disable_root: False")
	}
	if keys, _ := url.PathUnescape(vm.Config["sshkeys"]); keys != "" {
		lines = append(lines, "ssh_authorized_keys:")
		for key := range strings.SplitSeq(keys, "\n") {
			if strings.TrimSpace(key) != "" {
				lines = append(lines, "  - "+key)
			}
		}
	}
	lines = append(lines, "chpasswd:", "  expire: False")
	if user != "root" {
		lines = append(lines, "users:", "  - default")
	}
	if vm.Config["ciupgrade"] != "0" {
		lines = append(lines, "package_upgrade: true")
	}
	return strings.Join(lines, "\n") + "\n"
}

func networkData(config map[string]string) string {
	var text strings.Builder
	text.WriteString("version: 1\nconfig:\n")
	for _, nic := range nicsOf(config) {
		if value := config[fmt.Sprint("ipconfig", nic.Index)]; value != "" {
			fmt.Fprintf(&text, "    - type: physical\n      name: eth%d\n      mac_address: '%s'\n      subnets:\n%s",
				nic.Index, strings.ToLower(nic.MAC), subnet(parseProperties(value, "")))
		}
	}
	text.WriteString("    - type: nameserver\n")
	for _, list := range [][2]string{{"address", "nameserver"}, {"search", "searchdomain"}} {
		if items := splitList(config[list[1]]); len(items) > 0 {
			fmt.Fprintf(&text, "      %s:\n      - '%s'\n", list[0], strings.Join(items, "'\n      - '"))
		}
	}
	return text.String()
}

func subnet(ipconfig properties) string {
	if ipconfig["ip"] == "dhcp" {
		return "      - type: dhcp4\n"
	}
	address, network, err := net.ParseCIDR(ipconfig["ip"])
	if err != nil {
		return ""
	}
	text := fmt.Sprintf("      - type: static\n        address: '%s'\n        netmask: '%s'\n", address, net.IP(network.Mask))
	if gateway := ipconfig["gw"]; gateway != "" {
		text += fmt.Sprintf("        gateway: '%s'\n", gateway)
	}
	return text
}

func (c *call) dumpCloudInit() (any, error) {
	name := map[string]string{"user": "user-data", "network": "network-config", "meta": "meta-data"}[c.get("type")]
	return cloudInitFiles(c.vm)[name], nil
}
