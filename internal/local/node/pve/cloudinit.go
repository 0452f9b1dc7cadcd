package pve

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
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

func userData(vm *VM) string {
	fqdn := cmp.Or(vm.Config["name"], fmt.Sprintf("VM%d", vm.ID))
	hostname, _, dotted := strings.Cut(fqdn, ".")
	if domains := splitList(vm.Config["searchdomain"]); !dotted && len(domains) > 0 {
		fqdn += "." + domains[0]
	}
	data := object{
		"hostname": hostname, "fqdn": fqdn, "manage_etc_hosts": true,
		"chpasswd": object{"expire": false}, "package_upgrade": vm.Config["ciupgrade"] != "0",
	}
	user := vm.Config["ciuser"]
	if user != "" {
		data["user"] = user
	}
	if user == "root" {
		data["disable_root"] = false
	} else {
		data["users"] = []string{"default"}
	}
	if keys, _ := url.PathUnescape(vm.Config["sshkeys"]); keys != "" {
		data["ssh_authorized_keys"] = strings.FieldsFunc(keys, func(r rune) bool { return r == '\n' || r == '\r' })
	}
	return "#cloud-config\n" + asYAML(data)
}

func networkData(config map[string]string) string {
	entries := []object{}
	for _, nic := range nicsOf(config) {
		if value := config[fmt.Sprint("ipconfig", nic.Index)]; value != "" {
			entries = append(entries, object{
				"type": "physical", "name": fmt.Sprint("eth", nic.Index), "mac_address": nic.MAC,
				"subnets": subnets(parseProperties(value, "")),
			})
		}
	}
	if servers := splitList(config["nameserver"]); len(servers) > 0 {
		entries = append(entries, object{"type": "nameserver", "address": servers, "search": append([]string{}, splitList(config["searchdomain"])...)})
	}
	return asYAML(object{"version": 1, "config": entries})
}

func subnets(ipconfig properties) []object {
	if ipconfig["ip"] == "dhcp" {
		return []object{{"type": "dhcp4"}}
	}
	if _, err := netip.ParsePrefix(ipconfig["ip"]); err != nil {
		return []object{}
	}
	subnet := object{"type": "static", "address": ipconfig["ip"]}
	if gateway := ipconfig["gw"]; gateway != "" {
		subnet["gateway"] = gateway
	}
	return []object{subnet}
}

// asYAML writes JSON, which is YAML with every string quoted.
func asYAML(data object) string {
	text, _ := json.MarshalIndent(data, "", "  ") // Strings, lists and maps cannot fail.
	return string(text) + "\n"
}

func (c *call) dumpCloudInit() (any, error) {
	name, known := map[string]string{"user": "user-data", "network": "network-config", "meta": "meta-data"}[c.get("type")]
	if !known {
		return nil, badParam("type", "value does not have a value in the enumeration 'user, network, meta'")
	}
	return cloudInitFiles(c.vm)[name], nil
}
