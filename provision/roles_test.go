package provision

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

func TestUpRunsOnlyTheAnsibleRolesThatTheGuestsLack(t *testing.T) {
	testenv.Long(t, "Ansible")
	testenv.Tool(t, "ansible-playbook")
	t.Setenv("ANSIBLE_GATHERING", "explicit") // The roles' tasks reach no guest.
	w, dir := newWorld(t, node.Config{}), t.TempDir()
	w.spec.Path = filepath.Join(dir, "range.yaml")
	role := func(name, task string) {
		w.must(os.MkdirAll(filepath.Join(dir, "roles", name, "tasks"), 0o700))
		w.must(os.WriteFile(filepath.Join(dir, "roles", name, "tasks", "main.yml"), []byte("- "+task), 0o600))
	}
	const note = `debug: {msg: "{{ lookup('pipe', 'echo ' ~ role_name ~ ' >>' ~ role_path ~ '/../../ran') }}"}`
	ran := func() string {
		text, _ := os.ReadFile(filepath.Join(dir, "ran"))
		_ = os.Remove(filepath.Join(dir, "ran"))
		return strings.Join(strings.Fields(string(text)), " ")
	}
	w.spec.Host("ws01").Ansible = []inventory.AnsibleRole{{Role: "first"}, {Role: "second"}}
	role("first", note)
	role("second", "no_such_module: {}")
	w.refuses(up, "no_such_module")
	w.equal("VMs after a role that cannot be read", len(w.VMs()), 2)

	key := w.open().publicKey()
	w.faults(func(r node.Request) node.Fault {
		if strings.HasSuffix(r.Route, "/file-read") {
			w.Guest(r.VMID, func(g *nodetest.Guest) { g.Files["/etc/ssh/ssh_host_ed25519_key.pub"] = key })
		}
		return node.Fault{}
	})
	role("second", "fail: {}")
	w.refuses(up, "ws01: the Ansible role second")
	w.equal("ran", ran(), "first")
	role("second", note)
	w.do(up)
	w.equal("ran on resuming", []any{ran(), len(w.guests.configured)}, []any{"second", 0})
	w.converged()

	w.spec.Host("ws01").Ansible[1].Vars = "size: 2\n"
	w.equal("plan", w.plan(), []string{"revert", "configure ws01", "baseline"})
	w.do(up)
	w.equal("ran for a new variable", []any{ran(), len(w.guests.configured)}, []any{"second", 0})

	w.guests.version = "two"
	w.do(up)
	w.equal("ran after labctl's own set-up", ran(), "first second")
}

func TestTheOwnSIEMTakesAgentsOnTheirPortsAlone(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		address := netip.MustParseAddr("127.77.0.2")
		w.spec.SIEM.Address, w.spec.SIEM.Wazuh = address, &inventory.Wazuh{Manager: address}
		w.spec.Host("ws01").Roles, w.spec.Host("ws01").Persistent = []inventory.Role{inventory.RoleSIEM}, true
		w.do(up, revert(Baseline))
		w.converged()
		var rules []string
		for _, rule := range w.vm("ws01").Firewall.Rules {
			rules = append(rules, rule["type"]+" "+rule["source"]+" "+rule["dport"])
		}
		slices.Sort(rules)
		w.equal("its rules", rules, []string{
			"in 127.0.0.1 22", "in 127.0.0.1 443", "in 127.0.0.1 55000", "in 127.0.0.1 5601", "in 127.0.0.1 9200", "in 127.77.0.0/22 1514", "in 127.77.0.0/22 1515",
		})
		w.equal("its address", w.vm("ws01").Config["ipconfig0"], "ip=127.77.0.2/22")
	})
}
