package provision

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

// nodePrograms stands in for the programs of a node. Those that would change
// something print their arguments, one call a line.
const nodePrograms = `set -eu
pveversion() { echo "pve-manager/$VERSION.4.1/0123abcd (running kernel: 6.8.12-9-pve)"; }
pvesh() { printf -- '---\ncontent: iso,snippets,backup\npath: /var/lib/vz\n'; }
pveum() { printf '%s|' "$@"; echo; }
pvesm() { echo "$@"; }
`

// asRoot runs commands in a shell that has nothing but nodePrograms, and returns what they print.
func asRoot(tb testing.TB, version int, commands string) string {
	tb.Helper()
	shell := exec.CommandContext(tb.Context(), "sh", "-c", nodePrograms+commands)
	shell.Env = append(os.Environ(), fmt.Sprint("VERSION=", version))
	out, err := shell.CombinedOutput()
	if err != nil {
		tb.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

// guideBlock returns the block of commands in the hardware guide that holds a phrase.
func guideBlock(t *testing.T, phrase string) string {
	t.Helper()
	guide, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "hardware.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(guide), -1) {
		if strings.Contains(block[1], phrase) {
			return block[1]
		}
	}
	t.Fatalf("the guide has no commands with %q", phrase)
	return ""
}

// granted returns acl with what the commands grant.
func granted(tb testing.TB, version int, acl map[string][]string, commands string) map[string][]string {
	tb.Helper()
	roles, after := map[string][]string{}, map[string][]string{}
	maps.Copy(after, acl)
	for line := range strings.Lines(asRoot(tb, version, commands)) {
		if args := strings.Split(line, "|"); args[0] == "role" {
			roles[args[2]] = strings.Fields(args[4])
		} else if args[0] == "acl" {
			after[args[2]] = slices.Concat(after[args[2]], roles[args[4]])
		}
	}
	return after
}

func guideACL(t *testing.T, version int) map[string][]string {
	return granted(t, version, nil, guideBlock(t, "pveum user add"))
}

// guideSite is the site that the guide sets up, with a range whose template is still to be made.
func guideSite(t *testing.T, config node.Config, test func(*world)) {
	t.Helper()
	config.Pools, config.Storages = []string{"labctl"}, []node.Storage{{Name: "local-lvm", Type: node.LVMThin}, {Name: "local"}}
	simulate(t, config, func(w *world) {
		w.spec.Proxmox.Pool, w.spec.Hosts[0].Disk = "labctl", 8<<10
		for i := range w.spec.Hosts {
			w.spec.Hosts[i].Template = TemplateName(inventory.Debian12, "new")
		}
		test(w)
	})
}

// lifeCycle returns the first failure of a range from its template to its end.
func (w *world) lifeCycle() error {
	// One host has a template of the user's, which lacks a cloud-init drive.
	own := w.VM(templateID)
	own.ID, own.Pool, w.spec.Hosts[2].Template = 400, "labctl", "400"
	delete(own.Config, "ide2")
	w.AddVM(*own)
	for _, op := range []operation{w.makeTemplate("new"), up, snapshot("two"), isolate("ws01"), release("ws01"), revert(""), deleteSnapshot("two"), down} {
		if err := w.try(op); err != nil {
			return err
		}
	}
	return nil
}

// obey runs the grants that doctor prints, and fails unless doctor is then content.
func (w *world) obey(acl map[string][]string) {
	w.Helper()
	commands := regexp.MustCompile(`pveum role add .*`).FindAllString(w.doctor(), -1)
	w.SetACL(granted(w, 0, acl, strings.Join(commands, "\n")))
	w.equal(fmt.Sprint("failures after ", commands), w.doctor(), "")
}

func TestTheGuideKeepsAStoragesContent(t *testing.T) {
	if got, want := asRoot(t, 9, guideBlock(t, "pvesm set")), "set local --content iso,snippets,backup,import\n"; got != want {
		t.Errorf("the guide runs pvesm %q, want %q", got, want)
	}
	simulate(t, node.Config{Storages: []node.Storage{{Name: "local", Content: []string{"images", "snippets"}}}}, func(w *world) {
		w.spec.Hosts[0].Template = TemplateName(inventory.Debian12, "new")
		w.finds("cannot be uploaded", "pvesm set local --content images,snippets,import")
	})
}

func TestTheGuidesGrantsAreEnough(t *testing.T) {
	for _, version := range []int{8, 9} {
		guideSite(t, node.Config{Version: version, ACL: guideACL(t, version), Tags: node.TagPolicy{Allow: "none"}}, func(w *world) {
			w.equal("failures", w.doctor(), "")
			w.must(w.lifeCycle())

			w.AddTemplate(500, TemplateName(inventory.Windows2022, "aaaa"))
			template := w.VM(500)
			template.ID, template.Pool, template.Config["vmgenid"], template.Config["net0"] = 501, "labctl", "0", "virtio=BC:24:11:00:00:05,bridge=vmbr0"
			w.AddVM(*template)
			dc := &w.spec.Hosts[1]
			dc.OS, dc.Roles, dc.Template = inventory.Windows2022, []inventory.Role{inventory.RoleDC}, "501"
			w.do(up, revert(""))
			w.equal("failures once up", w.doctor(), "")
			w.once("DELETE", "{vmid}", node.Fault{Status: 596, After: true})
			w.do(down)
			w.equal("VMs left", len(w.VMs()), 6)
		})
	}
}

func TestEachOfTheGuidesGrantsIsNeeded(t *testing.T) {
	// What goes wrong without these is no refusal, but a check that labctl cannot make.
	blind := map[string]bool{
		"Sys.Audit on /": true, "VM.Audit on /": true, "Pool.Audit on /pool/labctl": true,
	}
	for _, version := range []int{8, 9} {
		whole := guideACL(t, version)
		for path, privileges := range whole {
			for i, privilege := range privileges {
				acl, grant := maps.Clone(whole), privilege+" on "+path
				acl[path] = slices.Delete(slices.Clone(privileges), i, i+1)
				t.Run(fmt.Sprint(version, " ", grant), func(t *testing.T) {
					guideSite(t, node.Config{Version: version, ACL: acl}, func(w *world) {
						if got := w.doctor(); !strings.Contains(got, "the token lacks "+grant) {
							w.Errorf("doctor says %q", got)
						}
						w.obey(acl)
						w.SetACL(acl)
						if err := w.lifeCycle(); err == nil && !blind[grant] {
							w.Error("a range does without it")
						}
					})
				})
			}
		}
	}
}

func TestTheGuidesGrantsForPackerAreThoseThatDoctorWants(t *testing.T) {
	acl := guideACL(t, 9)
	guideSite(t, node.Config{ACL: acl}, func(w *world) {
		w.spec.Hosts[1].OS, w.spec.Hosts[1].Template = inventory.Windows11, ""
		w.spec.Images = []inventory.Image{{OS: inventory.Windows11, ISO: "local:iso/windows.iso", Bridge: "vmbr0"}}
		for _, want := range []string{"lacks VM.Console on /pool/labctl", "lacks Datastore.Allocate on /storage/local"} {
			w.equal("doctor says "+want, strings.Contains(w.doctor(), want), true)
		}
		w.SetACL(granted(w, 9, acl, guideBlock(t, "VM.Console")))
		w.finds("the cluster has no template labctl-windows-11")
	})
}

func TestATemplatesNICsNeedAGrant(t *testing.T) {
	acl := guideACL(t, 9)
	bridges := []node.Bridge{{Name: "vmbr0", VLANAware: true}, {Name: "vmbr1"}, {Name: "vmbr7", VLANAware: true}}
	for nic, path := range map[string]string{
		"bridge=vmbr7":              "/sdn/zones/localnetwork/vmbr7.",
		"bridge=vmbr7,tag=5":        "/sdn/zones/localnetwork/vmbr7/5.",
		"bridge=vmbr7,trunks=3-4;9": "/sdn/zones/localnetwork/vmbr7/3, /sdn/zones/localnetwork/vmbr7/4, /sdn/zones/localnetwork/vmbr7/9.",
	} {
		guideSite(t, node.Config{ACL: acl, Nodes: []node.Node{{Name: "pve1", Bridges: bridges}}}, func(w *world) {
			w.do(w.makeTemplate("new"))
			w.SetConfig(9998, "net0", "virtio=BC:24:11:00:00:05,"+nic)
			w.finds("lacks SDN.Use on " + path)
			w.refuses(up, "SDN.Use")
			w.obey(acl)
			w.do(up)
		})
	}
}

func TestGrantsOnAnSDNNetworkGoUnderItsZone(t *testing.T) {
	for name, c := range map[string]struct {
		path       string
		privileges []string
		lacks      string
	}{
		"on the network": {"/sdn/zones/labs/lab", []string{"SDN.Use"}, ""},
		"on the zone":    {"/sdn/zones/labs", []string{"SDN.Use"}, ""},
		"on one VLAN":    {"/sdn/zones/labs/lab/1001", []string{"SDN.Use"}, "lacks SDN.Use on /sdn/zones/labs/lab/1002"},
		"only to look":   {"/sdn", []string{"SDN.Audit"}, "lacks SDN.Use on /sdn/zones/labs/lab/1001"},
	} {
		t.Run(name, func(t *testing.T) {
			acl := guideACL(t, 9)
			acl[c.path] = c.privileges
			guideSite(t, node.Config{ACL: acl, VNets: []node.VNet{{Name: "lab", Zone: "labs", VLANAware: true}}}, func(w *world) {
				w.spec.Proxmox.Bridge = "lab"
				if c.lacks != "" {
					w.finds(c.lacks, "pveum acl modify /sdn/zones/labs/lab ")
					w.obey(acl)
				}
				w.equal("failures", w.doctor(), "")
				w.do(w.makeTemplate("new"), up, isolate("ws01"))
			})
		})
	}
}
