package provision

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
	"labctl.invalid/labctl.git/internal/testutil/simclock"
	"labctl.invalid/labctl.git/inventory"
)

const (
	templateID = 9999
	// foreignID is the first that labctl would like to take.
	foreignID = 9000
)

const smallRange = `
version: 1
name: small
networks:
  - {name: office, cidr: 10.10.20.0/24}
  - {name: plant, cidr: 10.10.40.0/24}
hosts:
  - {name: gw, roles: [router]}
  - {name: ws01, address: 10.10.20.11}
  - {name: eng01, address: [10.10.20.12, 10.10.40.12]}
`

// world is a range on a cluster without guests, which also holds a template and
// somebody else's VM. A write to either fails the test.
type world struct {
	testing.TB
	*nodetest.Cluster
	spec      *inventory.Range
	dir       string
	guests    *playedGuests
	transport http.RoundTripper

	firewallCycle time.Duration
}

// simulate runs a test on a simulated clock, so that tasks and retries take no real time.
func simulate(t *testing.T, config node.Config, test func(*world)) {
	t.Helper()
	simulateWith(t, nodetest.Options{Config: config}, test)
}

func simulateWith(t *testing.T, options nodetest.Options, test func(*world)) {
	t.Helper()
	simclock.Test(t, func(t *testing.T) {
		w := startWorld(t, options)
		w.firewallCycle = firewallCycle
		test(w)
	})
}

// newWorld is for tests on the real clock, which do not wait for the firewall.
func newWorld(tb testing.TB, config node.Config) *world {
	return startWorld(tb, nodetest.Options{Config: config})
}

func startWorld(tb testing.TB, options nodetest.Options) *world {
	spec, err := inventory.Parse("range.yaml", []byte(smallRange))
	if err != nil {
		tb.Fatal(err)
	}
	options.Exec = play
	cluster := nodetest.Start(tb, options)
	w := &world{TB: tb, Cluster: cluster, spec: spec, dir: memoryDir(tb), guests: &playedGuests{}, transport: cluster}
	token := filepath.Join(memoryDir(tb), "token")
	w.must(os.WriteFile(token, []byte(nodetest.Secret), 0o600))
	spec.SIEM.Intake = netip.MustParseAddrPort("127.77.0.1:9280")
	spec.Proxmox = &inventory.Proxmox{
		URL: "https://127.0.0.1:1", TokenID: nodetest.TokenID, Token: inventory.Secret{File: token},
		Storage: "local", ImportStorage: "local", Clone: inventory.CloneLinked, Bridge: "vmbr0",
		VLANs: inventory.Span{First: 1000, Last: 1499}, VMIDs: inventory.Span{First: 9000, Last: 9999},
		Management: inventory.Management{Bridge: "vmbr1", CIDR: netip.MustParsePrefix("127.77.0.0/22"), Controller: netip.MustParseAddr("127.0.0.1")},
		Parallel:   inventory.Parallel{Node: 8, Storage: 2},
	}
	if len(options.Storages) > 0 {
		spec.Proxmox.Storage = options.Storages[0].Name
	}
	w.AddTemplate(templateID, TemplateName(inventory.Debian12, "aaaa"))
	w.AddVM(node.VM{ID: foreignID, Config: map[string]string{
		"name": "ws01.small", "tags": "labctl;labctl-small", "net0": "virtio=BC:24:11:00:00:01,bridge=vmbr0,tag=1000",
	}})
	w.faults(nil)
	return w
}

// memoryDir is TempDir on a file system in memory, if there is one. The state file
// is flushed at each change, and waiting for a disk would be most of a test's time.
func memoryDir(tb testing.TB) string {
	dir, err := os.MkdirTemp("/dev/shm", "labctl-test-")
	if err != nil {
		return tb.TempDir()
	}
	tb.Cleanup(func() { _ = os.RemoveAll(dir) }) // a folder left behind fails nothing
	return dir
}

// faults replaces the cluster's faults.
func (w *world) faults(hook func(node.Request) node.Fault) {
	w.SetHook(func(r node.Request) node.Fault {
		if r.Writes() && (r.VMID == foreignID || r.VMID == templateID && !strings.HasSuffix(r.Route, "/clone")) {
			w.Errorf("%s %s writes to a VM that is not the range's", r.Method, r.Path)
		}
		if hook == nil {
			return node.Fault{}
		}
		return hook(r)
	})
}

// once gives the first matching request a fault.
func (w *world) once(method, routeEnd string, fault node.Fault) {
	var first sync.Once
	w.faults(func(r node.Request) (f node.Fault) {
		if r.Method == method && strings.HasSuffix(r.Route, routeEnd) {
			first.Do(func() { f = fault })
		}
		return f
	})
}

// An operation is one labctl command.
type operation func(*Range, context.Context) error

func up(r *Range, ctx context.Context) error { _, err := r.Up(ctx); return err } //nolint:revive // the shape of a method expression

var down, verify operation = (*Range).Down, (*Range).Verify

func revert(name string) operation {
	return func(r *Range, ctx context.Context) error { _, err := r.Revert(ctx, name); return err }
}

func snapshot(name string) operation {
	return func(r *Range, ctx context.Context) error { return r.Snapshot(ctx, name, false) }
}

func isolate(host string) operation {
	return func(r *Range, ctx context.Context) error { return r.Isolate(ctx, host) }
}

func release(host string) operation {
	return func(r *Range, ctx context.Context) error { return r.Release(ctx, host) }
}

func (w *world) open() *Range {
	r, err := open(w.spec, w.dir, w.guests, w.transport)
	w.must(err)
	r.firewallCycle = w.firewallCycle
	return r
}

// try runs an operation as a process of its own would.
func (w *world) try(op operation) error {
	r := w.open()
	defer r.Close()
	return op(r, w.Context())
}

func (w *world) do(ops ...operation) {
	w.Helper()
	for _, op := range ops {
		w.must(w.try(op))
	}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) refuses(op operation, phrases ...string) {
	w.Helper()
	err := w.try(op)
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			w.Fatalf("got the error %v, want one with %q", err, phrase)
		}
	}
}

func (w *world) equal(what string, got, want any) {
	w.Helper()
	if !reflect.DeepEqual(got, want) {
		w.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (w *world) status() (status Status) {
	w.Helper()
	w.do(func(r *Range, ctx context.Context) (err error) { status, err = r.Status(ctx); return err })
	return status
}

// plan returns each change as "action host".
func (w *world) plan() []string {
	w.Helper()
	var lines []string
	w.do(func(r *Range, ctx context.Context) error {
		changes, err := r.Plan(ctx)
		for _, change := range changes {
			lines = append(lines, strings.TrimSpace(change.Action+" "+change.Host))
		}
		return err
	})
	return lines
}

// vm returns a host's VM as the cluster holds it.
func (w *world) vm(host string) *node.VM {
	w.Helper()
	for _, vm := range w.VMs() {
		if vm.ID != foreignID && vm.Config["name"] == host+"."+w.spec.Name {
			return vm
		}
	}
	w.Fatalf("the cluster has no VM for %s", host)
	return nil
}

// set changes a VM's config behind labctl's back.
func (w *world) set(host, key, value string) {
	w.Helper()
	vm := w.vm(host)
	w.do(func(r *Range, ctx context.Context) error {
		handle := r.api.VM(vm.Node, vm.ID)
		seen, err := handle.Config(ctx)
		return cmp.Or(err, handle.Set(ctx, seen, map[string]any{key: value}))
	})
}

func (w *world) write(host, path string) {
	w.Guest(w.vm(host).ID, func(g *nodetest.Guest) { g.Files[path] = "x" })
}

func (w *world) has(host, path string) (found bool) {
	w.Guest(w.vm(host).ID, func(g *nodetest.Guest) { _, found = g.Files[path] })
	return found
}

// count returns how many of the requests that do sends match.
func (w *world) count(match func(node.Request) bool, do func()) int {
	before := len(w.Requests())
	do()
	return len(slices.DeleteFunc(w.Requests()[before:], func(r node.Request) bool { return !match(r) }))
}

func clones(r node.Request) bool { return strings.HasSuffix(r.Route, "/clone") }

// converged fails unless the cluster holds exactly the range, clean and verified.
func (w *world) converged() {
	w.Helper()
	w.equal("VMs, with the template and the foreign one", len(w.VMs()), len(w.spec.Hosts)+2)
	w.equal("plan", w.plan(), []string(nil))
	w.do(verify)
	for _, host := range w.spec.Hosts {
		w.equal(host.Name+" is set up", w.has(host.Name, "/etc/"+w.guests.version+host.Name), true)
		w.equal(host.Name+" has leftovers", w.has(host.Name, "/leftover"), false)
	}
}

// twin returns another range on the same cluster.
func (w *world) twin(name string) *world {
	twin, spec, site := *w, *w.spec, *w.spec.Proxmox
	spec.Name, spec.Proxmox = name, &site
	twin.spec, twin.dir, twin.guests = &spec, w.TempDir(), &playedGuests{}
	return &twin
}

func (w *world) addHost(name string) {
	address := netip.AddrFrom4([4]byte{10, 10, 20, byte(20 + len(w.spec.Hosts))})
	w.spec.Hosts = append(slices.Clone(w.spec.Hosts), inventory.Host{Name: name, Addresses: []netip.Addr{address}, OS: inventory.Debian12, Cores: 1, Memory: 512})
}
