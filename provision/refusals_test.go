package provision

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/inventory"
)

func sends(key string) func(node.Request) bool {
	return func(r node.Request) bool { return r.Params.Has(key) }
}

func TestNoTagIsEverWritten(t *testing.T) {
	simulate(t, node.Config{Tags: node.TagPolicy{Allow: "none"}}, func(w *world) {
		w.equal("requests with tags", w.count(sends("tags"), func() { w.do(w.makeTemplate("bbbb"), up, revert("")) }), 0)
		w.SetConfig(w.vm("ws01").ID, "tags", "the-operators")
		w.equal("plan", w.plan(), []string(nil))
		w.dir = w.TempDir()
		w.do(down)
		w.equal("VMs left", len(w.VMs()), 3)
	})
}

func TestAControllerInheritsItsGenerationID(t *testing.T) {
	const generated = "c2d0a1f4-52a7-4f0e-8a35-6a4c1d0e9b77"
	for _, vmgenid := range []string{"0", "", generated} {
		simulate(t, node.Config{}, func(w *world) {
			w.AddTemplate(500, TemplateName(inventory.Windows2022, "aaaa"))
			w.SetConfig(500, "vmgenid", vmgenid)
			w.spec.Hosts[1].OS = inventory.Windows2022
			w.equal("failures without a controller", w.doctor(), "")
			w.spec.Hosts[1].Roles = []inventory.Role{inventory.RoleDC}
			if vmgenid == generated {
				const command = "Run on pve1: qm set 500 --vmgenid 0"
				w.finds("templates: VM 500", command)
				w.equal("writes", w.count(node.Request.Writes, func() { w.refuses(up, "ws01", command) }), 0)
				w.SetConfig(500, "vmgenid", "0")
			}
			w.equal("failures", w.doctor(), "")
			w.equal("requests with vmgenid", w.count(sends("vmgenid"), func() { w.do(up, revert("")) }), 0)
			config := w.vm("ws01").Config
			w.equal("generation ID and user", []any{hasGenerationID(config), config["ciuser"]}, []any{false, "Administrator"})
		})
	}
}

// The digests are those that the first release put in its snapshots' descriptions.
func TestOldBaselinesKeepTheirShape(t *testing.T) {
	w := newWorld(t, node.Config{})
	w.spec.Hosts[1].OS, w.spec.Hosts[1].Roles = inventory.Windows2022, []inventory.Role{inventory.RoleDC}
	var shapes []string
	for i, host := range w.spec.Hosts {
		v := &vm{mark: mark{Host: host.Name, VMID: 9001 + i, VLANs: map[string]int{"office": 1001, "plant": 1002}}}
		v.ID = v.mark.VMID
		shapes = append(shapes, w.open().shape([]*vm{v}))
	}
	w.equal("shapes", fmt.Sprint(shapes), "[88e57eab61eedc35 5ea7f5801f077e6f cfe8ccf004ee229d]")
}

func TestANodeThatAnOlderLabctlStartedStillServes(t *testing.T) {
	bridges := []node.Bridge{{Name: "vmbr0", VLANAware: true}, {Name: "vmbr1", CIDR: "127.77.0.1/22"}}
	simulate(t, node.Config{Release: "9.1", Nodes: []node.Node{{Name: "pve1", Bridges: bridges}}}, func(w *world) {
		w.faults(func(r node.Request) (f node.Fault) {
			if r.Route == "/storage" || r.Route == "/nodes/{node}/firewall/options" {
				f.Status = http.StatusNotImplemented
			}
			return f
		})
		w.equal("failures", w.doctor(), "")
		w.do(up, revert(""))
	})
}

// lagging lists templates as plain VMs, as Proxmox does until a node next reports.
type lagging struct{ http.RoundTripper }

func (l lagging) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := l.RoundTripper.RoundTrip(req)
	if err != nil || !strings.HasSuffix(req.URL.Path, "/resources") {
		return res, err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	res.Body = io.NopCloser(strings.NewReader(strings.ReplaceAll(string(body), `"template":1`, `"template":0`)))
	return res, err
}

func TestANewTemplateIsListedAtOnce(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.transport = lagging{w.transport}
		w.do(w.makeTemplate("bbbb"))
		w.equal("templates", len(w.templates()), 2)
	})
}
