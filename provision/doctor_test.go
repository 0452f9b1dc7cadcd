package provision

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/inventory"
)

func failures(findings []Finding) string {
	var lines []string
	for _, f := range findings {
		if !f.OK {
			lines = append(lines, fmt.Sprintf("%s: %s. FIX %s", f.Check, f.Detail, f.Fix))
		}
	}
	return strings.Join(lines, "\n")
}

func (w *world) doctor() (failed string) {
	w.Helper()
	r := w.open()
	defer r.Close()
	w.equal("writes by doctor", w.count(node.Request.Writes, func() { failed = failures(r.Doctor(w.Context())) }), 0)
	return failed
}

// finds fails unless doctor has exactly one failure, which holds the phrases.
func (w *world) finds(phrases ...string) {
	w.Helper()
	got := w.doctor()
	for _, phrase := range phrases {
		if !strings.Contains(got, phrase) || strings.Contains(got, "\n") {
			w.Fatalf("doctor says %q, want one failure with %q", got, phrase)
		}
	}
}

func TestDoctorFindsEachProblem(t *testing.T) {
	bridges := func(b ...node.Bridge) []node.Node { return []node.Node{{Name: "pve1", Bridges: b}} }
	for want, c := range map[string]struct {
		config node.Config
		edit   func(*world)
	}{
		"version: the cluster runs Proxmox VE 7":                         {config: node.Config{Version: 7}},
		"version: the cluster runs Proxmox VE 8.3, and labctl needs 8.4": {config: node.Config{Release: "8.3"}},
		"firewall: the datacenter's firewall is off":                     {config: node.Config{FirewallOff: true}},
		"storage: thick (lvm) cannot take snapshots":                     {config: node.Config{Storages: []node.Storage{{Name: "thick", Type: node.LVM}}}},
		"storage: local does not hold disk images":                       {config: node.Config{Storages: []node.Storage{{Name: "local", Content: []string{"iso"}}}}},
		"bridges: the SDN network lab cannot carry VLANs":                {config: node.Config{VNets: []node.VNet{{Name: "lab", Zone: "labs"}}}, edit: func(w *world) { w.spec.Proxmox.Bridge = "lab" }},
		"room: local on pve1 has":                                        {config: node.Config{Storages: []node.Storage{{Name: "local", Bytes: 6 << 30}}}},
		"room: pve1 has 1024 MiB of memory free":                         {config: node.Config{Nodes: nodes(1)}},
		"bridges: pve1 has no bridge vmbr1":                              {config: node.Config{Nodes: bridges(node.Bridge{Name: "vmbr0", VLANAware: true})}},
		"bridges: vmbr0 on pve1 cannot carry VLANs":                      {config: node.Config{Nodes: bridges(node.Bridge{Name: "vmbr0"}, node.Bridge{Name: "vmbr1"})}},
		"token: https://127.0.0.1:1 refuses":                             {edit: func(w *world) { w.spec.Proxmox.TokenID += "x" }},
		"nodes: pve9 is not among the nodes online":                      {edit: func(w *world) { w.spec.Proxmox.Nodes = []string{"pve1", "pve9"} }},
		"pool: there is no pool labs":                                    {edit: func(w *world) { w.spec.Proxmox.Pool = "labs" }},
		"vmids: no VMID in 9000-9001":                                    {edit: func(w *world) { w.spec.Proxmox.VMIDs.Last = 9001 }},
		"vlans: the network office is pinned":                            {edit: func(w *world) { w.spec.Networks[0].VLAN = 1000 }},
		"templates: the cluster has no template mine":                    {edit: func(w *world) { w.spec.Hosts[0].Template = "mine" }},
		"fabric: exec": {edit: func(w *world) { w.spec.Fabric = &inventory.Fabric{Binary: "/nowhere/tofu"} }},
		"route: guests accept SSH from 127.77.0.1": {edit: func(w *world) { w.spec.Proxmox.Management.Controller = netip.MustParseAddr("127.77.0.1") }},
		"storage: the image cannot be uploaded to x": {edit: func(w *world) {
			w.spec.Hosts[0].Template, w.spec.Proxmox.ImportStorage = TemplateName(inventory.Debian12, "new"), "x"
		}},
		"storage: the image cannot be uploaded to y": {edit: func(w *world) {
			w.do(up)
			w.spec.Hosts[0].Template, w.spec.Proxmox.ImportStorage = TemplateName(inventory.Debian12, "newer"), "y"
		}},
		"vlans: VM 100 (intruder) is on the range's VLAN 1001": {edit: func(w *world) {
			w.do(up)
			w.AddVM(node.VM{ID: 100, Config: map[string]string{"name": "intruder", "net0": "virtio=BC:24:11:00:00:02,bridge=vmbr0,tag=1001"}})
		}},
	} {
		simulate(t, c.config, func(w *world) {
			if c.edit != nil {
				c.edit(w)
			}
			if got := w.doctor(); !strings.HasPrefix(got, want) || strings.Contains(got, "\n") || strings.HasSuffix(got, "FIX ") {
				w.Errorf("got %q, want one failure with a fix: %q", got, want)
			}
		})
	}
}

func TestCertificatesAreVerified(t *testing.T) {
	w := newWorld(t, node.Config{})
	w.spec.Proxmox.URL = w.Proxmox().URL + "/api2/json/"
	for trust, want := range map[inventory.TLS]string{{}: "tls: ", {Fingerprint: strings.Repeat("ab", 32)}: "tls: ", w.Proxmox().TLS: ""} {
		w.spec.Proxmox.TLS = trust
		r, err := Open(w.spec, w.dir, nil)
		w.must(err)
		if got := failures(r.Doctor(t.Context())); !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("trusting %+v: got %q, want %q", trust, got, want)
		}
	}
}
