package pve_test

import (
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
)

func (a api) vlan(vmid int) (vlan int) {
	a.Guest(vmid, func(g *nodetest.Guest) { vlan = g.NICs[0].VLAN })
	return vlan
}

func TestATagAppliesLiveButANewMACNeedsHotplug(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.running(100)
	a.Do("PUT 100/config", object{"hotplug": "disk"})
	a.Do("PUT 100/config", object{"net0": nic + "20"})
	equal(t, "VLAN", a.vlan(100), 20)

	a.Do("PUT 100/config", object{"net0": "virtio,bridge=vmbr0,tag=99"})
	equal(t, "VLAN", a.vlan(100), 20)
	equal[any](t, "current=1", a.Object("100/config?current=1")["net0"], nic+"20")
	shown := a.Object("100/config")["net0"].(string)
	equal(t, "the default view shows the pending tag", strings.HasSuffix(shown, "tag=99"), true)
	equal(t, "the MAC is kept", shown == nic+"99", false)

	a.Do("POST 100/status/reboot", nil)
	equal(t, "VLAN after a restart", a.vlan(100), 99)
}

func TestARetagCanStayPending(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.running(100)
	a.once("/config", pve.Fault{StayPending: true})
	a.Do("PUT 100/config", object{"net0": nic + "99", "memory": 1024})
	equal(t, "VLAN", a.vlan(100), 10)
	pending := map[any]any{}
	for _, entry := range a.Do("GET 100/pending", nil).([]any) {
		pending[entry.(object)["key"]] = entry.(object)["pending"]
	}
	equal[any](t, "net0", pending["net0"], nic+"99")
	equal[any](t, "memory", pending["memory"], "1024")
	a.Do("PUT 100/config", object{"revert": "net0,memory"})
	equal(t, "pending values", len(a.VM(100).Pending), 0)
}

func TestAFailedHotplugLeavesTheValuePending(t *testing.T) {
	bridges := []pve.Bridge{{Name: "vmbr0", VLANAware: true}, {Name: "plain"}}
	a := start(t, nodetest.Options{Config: pve.Config{Nodes: []pve.Node{{Name: "pve1", Bridges: bridges}}}})
	a.running(100)
	a.Refused("PUT 100/config", object{"net0": "virtio,bridge=plain,tag=5"}, "hotplug problem - no physical interface on bridge 'plain'")
	equal(t, "pending values", len(a.VM(100).Pending), 1)
}

func TestAStaleDigestIsRefused(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.running(100)
	digest := a.Object("100/config")["digest"]
	a.Do("PUT 100/config", object{"tags": "B,a;b", "digest": digest})
	equal(t, "tags", a.VM(100).Config["tags"], "a;b")
	a.Refused("PUT 100/config", object{"tags": "c", "digest": digest}, "checksum mismatch (file change by other user?)")
}

func TestBadValuesAreRefused(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.SkipSchemas()
	a.running(100)
	for want, body := range map[string]object{
		"invalid urlencoded string":      {"sshkeys": "ssh-ed25519+AAAA"},
		"not defined in schema":          {"net32": "virtio"},
		"a maximum value of 4094":        {"net0": nic + "4095"},
		"valid unicast MAC":              {"net0": "virtio=01:00:00:00:00:01"},
		"valid DNS name":                 {"name": "a_b"},
		"invalid characters in tag":      {"tags": "a/b"},
		"type check ('boolean') failed":  {"onboot": "true"},
		"unknown option 'colour'":        {"delete": "colour"},
		"SSH public key validation":      {"sshkeys": "ssh-ed25519%20AAAA"},
		"already attached at 'ide2'":     {"scsi1": "local:cloudinit"},
		"'media=cdrom' is required":      {"ide0": "local:iso/a.iso"},
		"balloon value too large":        {"balloon": 513},
		"unknown option 'shape'":         {"revert": "shape"},
		"required by 'ipconfig0.gw'":     {"ipconfig0": "gw=192.0.2.1"},
		"a valid address: a_b":           {"nameserver": "192.0.2.1 a_b"},
		"invalid hotplug feature":        {"hotplug": "disk,mouse"},
		"no options specified":           {},
		"storage 'none' does not exist":  {"scsi1": "none:1"},
		"volume 'local:x' does not exis": {"scsi1": "local:x"},
	} {
		a.Refused("PUT 100/config", body, want)
	}
}

func TestDisksGrowButDoNotShrink(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.running(100)
	a.Do("PUT 100/resize", object{"disk": "scsi0", "size": "+512M"})
	equal(t, "scsi0", a.VM(100).Config["scsi0"], "local:9000/base-9000-disk-0.qcow2/100/vm-100-disk-0.qcow2,size=4608M")
	a.Refused("PUT 100/resize", object{"disk": "scsi0", "size": "4G"}, "shrinking disks is not supported")
	a.Refused("PUT 100/resize", object{"disk": "ide2", "size": "4G"}, "you can't resize a cdrom")
}

// publicKey is an Ed25519 key of zeros.
const publicKey = "AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"

func TestTheInstanceIDFollowsTheCloudInitData(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.running(100)
	dump := func(kind string) string { return a.Do("GET 100/cloudinit/dump?type="+kind, nil).(string) }
	a.Do("PUT 100/config", object{"ipconfig0": "ip=10.0.0.5/24,gw=10.0.0.1", "sshkeys": "ssh-ed25519%20" + publicKey + "%20a%2Bb%0A", "ciupgrade": 0})
	for kind, wants := range map[string][]string{
		"user":    {"hostname: ws01\n", "fqdn: ws01.demo\n", "ssh_authorized_keys:\n  - ssh-ed25519 " + publicKey + " a+b\nchpasswd:"},
		"network": {"mac_address: 'bc:24:11:00:00:01'\n", "address: '10.0.0.5'\n        netmask: '255.255.255.0'\n        gateway: '10.0.0.1'\n"},
	} {
		for _, want := range wants {
			equal(t, kind+" has "+want, strings.Contains(dump(kind), want), true)
		}
	}
	before := dump("meta")
	a.Do("PUT 100/config", object{"net0": nic + "20"})
	equal(t, "same ID after a retag", dump("meta") == before, true)
	a.Do("PUT 100/config", object{"net0": "virtio,bridge=vmbr0"})
	equal(t, "same ID after a new MAC", dump("meta") == before, false)
}

func TestFirewallRulesAndSets(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.running(100)
	a.Do("POST 100/firewall/rules", object{"type": "in", "action": "ACCEPT", "enable": 1})
	a.Do("POST 100/firewall/rules", object{"type": "out", "action": "DROP", "pos": 1})
	first := a.Do("GET 100/firewall/rules", nil).([]any)[0].(object)
	equal[any](t, "the new rule is first", first["type"], "out")
	equal[any](t, "and disabled", first["enable"], 0.0)
	a.Refused("POST 100/firewall/rules", object{"type": "in", "action": "ACCEPT", "dport": "22"}, "'dport' requires this property")
	a.Do("PUT 100/firewall/options", object{"enable": 1})
	a.Refused("DELETE 100/firewall/rules/0?digest="+first["digest"].(string), nil, "modified configuration")
	a.Do("DELETE 100/firewall/rules/0", nil)
	equal(t, "the rule that is left", a.VM(100).Firewall.Rules[0]["type"], "in")

	a.Do("POST 100/firewall/ipset", object{"name": "ipfilter-net0"})
	a.Do("POST 100/firewall/ipset/ipfilter-net0", object{"cidr": "10.0.0.0/24"})
	a.Refused("POST 100/firewall/ipset/ipfilter-net0", object{"cidr": "10.0.0.0/24"}, "already exists")
	a.Refused("POST 100/firewall/ipset/ipfilter-net0", object{"cidr": "0.0.0.0/0"}, "a zero prefix is not allowed")
	a.Refused("POST 100/firewall/rules", object{"type": "in", "action": "DROP", "iface": "eth0"}, "does not match the regex pattern")
	a.Do("DELETE 100/firewall/ipset/ipfilter-net0/10.0.0.0%2F24", nil)
	equal(t, "entries", len(a.Do("GET 100/firewall/ipset/ipfilter-net0", nil).([]any)), 0)
	equal(t, "sets", len(a.Do("GET 100/firewall/ipset", nil).([]any)), 1)
}

func TestANewWindowsVMGetsAPinnedMachineAndABootOrder(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.Do("POST /nodes/pve1/qemu", object{
		"vmid": 100, "ostype": "win11", "machine": "q35", "efidisk0": "local:1", "scsi0": "local:32", "net0": "virtio,bridge=vmbr0",
	})
	equal(t, "machine", a.VM(100).Config["machine"], "pc-q35-10.1")
	equal(t, "boot", a.VM(100).Config["boot"], "order=scsi0;net0")
}

func TestWhatReadsBackIsNotAlwaysWhatWasWritten(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.Do("POST 9000/clone", object{"newid": 100, "full": 1, "description": "one\n"})
	equal(t, "a clone's description", a.VM(100).Config["description"], "one")
	a.Do("PUT 100/config", object{"boot": "order=scsi0;ide2"})
	a.Do("PUT 100/config", object{"delete": "scsi0", "description": "two \n"})
	for key, want := range map[string]string{"description": "two", "boot": "order=ide2", "unused0": "local:100/vm-100-disk-0.qcow2"} {
		equal(t, key, a.VM(100).Config[key], want)
	}
	a.Do("POST 100/firewall/ipset", object{"name": "one"})
	a.Do("POST 100/firewall/ipset/one", object{"cidr": "192.0.2.1/32"})
	equal(t, "an IP set", a.read("100/firewall/ipset/one"), `[{"cidr":"192.0.2.1"}]`)
}

func TestAMissingVMIsNotAlwaysAFailedRequest(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.Refused("POST 100/status/start", nil, "task: Configuration file 'nodes/pve1/qemu-server/100.conf' does not exist")
	a.Refused("POST 100/status/stop", nil, "task: unable to find configuration file for VM 100 on node 'pve1'")
	equal(t, "rules", a.read("100/firewall/rules"), "[]")
}
