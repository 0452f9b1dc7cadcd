package pve_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/local/node/firewall"
	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
)

// read returns a path's data as JSON, without digests.
func (a api) read(path string) string {
	return regexp.MustCompile(`"digest":"\w+",|,"digest":"\w+"`).ReplaceAllString(string(must(json.Marshal(a.Do("GET "+path, nil)))), "")
}

func TestWhatEachReleaseRefuses(t *testing.T) {
	for release, want := range map[string]string{"8.3": "upload tpm", "8.4": "tpm", "9.0": "tpm", "9.1": "", "9.2": "tags"} {
		a := start(t, nodetest.Options{Config: pve.Config{Release: release, Pools: []string{"lab"}}})
		a.SkipSchemas()
		equal[any](t, "release", a.Object("/version")["release"], release)
		var refused []string
		if _, err := a.upload("a.qcow2", "", ""); err != nil {
			refused = append(refused, "upload")
		}
		if _, err := a.Try("PUT 9000/config", object{"tpmstate0": "local:1,format=qcow2"}); err != nil {
			refused = append(refused, "tpm")
		}
		a.SetACL(map[string][]string{"/pool/lab": {"VM.Allocate", "VM.Config.Options"}})
		if _, err := a.Try("POST /nodes/pve1/qemu", object{"vmid": 100, "pool": "lab", "tags": "a"}); err != nil {
			refused = append(refused, "tags")
		}
		equal(t, release+" refuses", strings.Join(refused, " "), want)
	}
}

func TestTheTagPolicyCanBeReadAndIsKept(t *testing.T) {
	a := start(t, nodetest.Options{Config: pve.Config{Tags: pve.TagPolicy{Allow: "list", List: []string{"lab"}}}})
	a.Do("PUT 9000/config", object{"tags": "admins"})
	a.SetACL(map[string][]string{"/": {"Sys.Audit", "VM.Audit", "VM.Allocate", "VM.Config.Options"}})
	equal(t, "options", a.read("/cluster/options"), `{"allowed-tags":["lab"],"user-tag-access":{"user-allow":"list","user-allow-list":["lab"]}}`)
	a.Do("PUT 9000/config", object{"tags": "admins;lab"})
	a.Refused("POST /nodes/pve1/qemu", object{"vmid": 100, "tags": "admins"}, "task: unable to create VM 100 - 403 Permission check failed (/, Sys.Modify")

	a.SetTags(pve.TagPolicy{Registered: []string{"admins"}})
	a.Do("PUT 9000/config", object{"tags": "admins;new"})
	a.Refused("PUT 9000/config", object{"delete": "tags", "name": "other"}, "Sys.Modify for modifying tag 'admins'")
	equal(t, "what the refused write left pending", a.VM(9000).Pending["name"], "other")
}

func TestAVNetIsUsedUnderItsZoneWhichTheNodeDoesNotList(t *testing.T) {
	a := start(t, nodetest.Options{Config: pve.Config{VNets: []pve.VNet{{Name: "range", Zone: "lab", VLANAware: true}, {Name: "flat", Zone: "lab"}}}})
	a.running(100)
	a.Refused("PUT 100/config", object{"net1": "virtio,bridge=flat,tag=5"}, "vm vlans are not allowed on vnet flat")
	a.SetConfig(9000, "net0", "virtio=BC:24:11:00:00:02,bridge=range,tag=5")
	grant := func(path string, privileges ...string) {
		a.SetACL(map[string][]string{"/": {"VM.Clone", "VM.Allocate", "Datastore.AllocateSpace"}, path: privileges})
	}

	grant("/sdn/zones/localnetwork/range", "SDN.Use")
	a.Refused("POST 9000/clone", object{"newid": 101}, "Permission check failed (/sdn/zones/lab/range/5, SDN.Use)")
	grant("/sdn/zones/lab/range", "SDN.Use")
	a.Do("POST 9000/clone", object{"newid": 101})
	equal(t, "bridges", a.read("/nodes/pve1/network?type=any_bridge"), `[{"active":"1","comments":null,"iface":"range","ipam":0,"type":"vnet","vlanaware":1}]`)
	equal(t, "vnets with SDN.Use", a.read("/cluster/sdn/vnets"), `[]`)
	grant("/sdn/zones/lab/range", "SDN.Audit")
	equal(t, "vnets with SDN.Audit", a.read("/cluster/sdn/vnets"), `[{"type":"vnet","vlanaware":1,"vnet":"range","zone":"lab"}]`)
}

func TestTheNodesAndTheDatacentersFirewallsCanBeRead(t *testing.T) {
	intake := []map[string]string{{"type": "in", "action": "ACCEPT", "enable": "1", "proto": "tcp", "dport": "9280"}}
	a := start(t, nodetest.Options{Config: pve.Config{
		Nodes:          []pve.Node{{Name: "pve1", Firewall: firewall.Settings{Options: map[string]string{"enable": "0"}, Rules: intake}}},
		Firewall:       firewall.Settings{Options: map[string]string{"policy_in": "REJECT"}, IPSets: map[string][]string{"management": {"192.0.2.0/24"}}},
		SecurityGroups: map[string][]map[string]string{"lab": intake},
	}})
	const rules = `[{"action":"ACCEPT","dport":"9280","enable":1,"pos":0,"proto":"tcp","type":"in"}]`
	for path, want := range map[string]string{
		"/nodes/pve1/firewall/options":       `{"enable":0}`,
		"/nodes/pve1/firewall/rules":         rules,
		"/cluster/firewall/options":          `{"enable":1,"policy_in":"REJECT"}`,
		"/cluster/firewall/rules":            `[]`,
		"/cluster/firewall/groups/lab":       rules,
		"/cluster/firewall/ipset/management": `[{"cidr":"192.0.2.0/24"}]`,
	} {
		a.SetACL(map[string][]string{"/": {"Sys.Audit"}})
		equal(t, path, a.read(path), want)
		a.SetACL(map[string][]string{})
		a.Refused("GET "+path, nil, "Sys.Audit")
	}
}
