package provision

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

func (w *world) sample(name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	w.must(err)
	return string(data)
}

func TestStateFormat(t *testing.T) {
	w := newWorld(t, node.Config{})
	path, sample := filepath.Join(w.dir, "provision.json"), w.sample("state-v1.json")
	w.must(os.WriteFile(path, []byte(sample), 0o600))
	s, err := w.open().loadState()
	w.must(err)
	w.equal("state", []any{s.VMs[9002], s.Software["gw"], s.NeedsRevert, s.Fabric["pool"]}, []any{"ws01", "one", true, "labctl-small"})
	for content, want := range map[string]string{`{"version": 2, "vms": []}`: "upgrade labctl", sample[:40]: "delete the file"} {
		w.must(os.WriteFile(path, []byte(content), 0o600))
		if _, err := Open(w.spec, w.dir, nil); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
	}
}

func TestMarkFormat(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		sample := w.sample("mark-v1.txt")
		w.AddVM(node.VM{ID: 9002, Config: map[string]string{"name": "ws01.small", "description": sample, "net1": "virtio=02:00:00:23:2A:01,bridge=vmbr0,tag=1004"}})
		w.equal("isolated", w.status().Hosts[1].Isolated, true)
		w.set("ws01", "description", strings.Replace(sample, `"version":1`, `"version":2`, 1))
		w.refuses(down, "VM 9002", "upgrade labctl")
	})
}

func TestStateThatCannotBeWrittenStopsARevert(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up)
		w.faults(func(node.Request) node.Fault { // once the state has been read, a folder takes its place
			path := filepath.Join(w.dir, "provision.json")
			_ = os.Remove(path)
			_ = os.MkdirAll(filepath.Join(path, "in the way"), 0o700)
			return node.Fault{}
		})
		w.equal("writes", w.count(node.Request.Writes, func() { w.refuses(revert(""), "writing", "provision.json") }), 0)
	})
}

func TestSSHConfigAndAnsibleInventory(t *testing.T) {
	w := newWorld(t, node.Config{})
	w.dir = filepath.Join(w.dir, "100% state")
	w.do(up)
	key := w.open().publicKey()
	for _, vm := range w.VMs() {
		w.Guest(vm.ID, func(g *nodetest.Guest) { g.Files["/etc/ssh/ssh_host_ed25519_key.pub"] = key })
	}
	w.spec.Proxmox.Management.Jump = &inventory.Jump{Address: "127.0.0.1:2222", User: "jump", KeyFile: "/keys/jump", HostKey: key}
	var parsed struct {
		All struct {
			Hosts    map[string]map[string]any
			Children map[string]struct{ Hosts map[string]any }
		}
	}
	w.do(func(r *Range, ctx context.Context) error {
		data, err := r.AnsibleInventory(ctx)
		w.must(err)
		return yaml.Unmarshal(data, &parsed)
	})
	w.equal("routers", sortedKeys(parsed.All.Children["router"].Hosts), []string{"gw"})
	w.equal("linux hosts", len(parsed.All.Children["linux"].Hosts), 3)
	w.equal("addresses", parsed.All.Hosts["eng01"]["range_addresses"], []any{"10.10.20.12", "10.10.40.12"})
	known, _ := os.ReadFile(filepath.Join(w.dir, "known_hosts"))
	w.equal("ws01's key is known", strings.Contains(string(known), "ws01.small "+key), true)

	t.Run("OpenSSH reads it", func(t *testing.T) {
		// -G prints the settings and connects to nothing.
		out, err := exec.CommandContext(t.Context(), testenv.Tool(t, "ssh"), "-G", "-F", filepath.Join(w.dir, "ssh_config"), "ws01").CombinedOutput()
		for _, line := range []string{"hostname 127.77.3.140", "user root", "proxyjump jump-host.labctl-small", "hostkeyalias ws01.small", "100% state/known_hosts"} {
			if err != nil || !strings.Contains(string(out), line) {
				t.Fatalf("want %q; got %v:\n%s", line, err, out)
			}
		}
	})
}
