package provision

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/measure"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

func nodes(gibibytes ...int64) []node.Node {
	var all []node.Node
	for i, size := range gibibytes {
		all = append(all, node.Node{Name: fmt.Sprint("pve", i+1), Memory: size << 30,
			Bridges: []node.Bridge{{Name: "vmbr0", VLANAware: true, Ports: "eno1"}, {Name: "vmbr1", Ports: "eno2"}}})
	}
	return all
}

func (w *world) makeTemplate(digest string) operation {
	image := filepath.Join(w.TempDir(), "disk.qcow2")
	w.must(os.WriteFile(image, []byte("QFI\xfb"), 0o600))
	return func(r *Range, ctx context.Context) error {
		return r.MakeTemplate(ctx, inventory.Debian12, digest, image)
	}
}

func (w *world) templates() (found []Template) {
	w.do(func(r *Range, ctx context.Context) (err error) { found, err = r.Templates(ctx); return err })
	return found
}

func (w *world) placement() []string {
	var placed []string
	for _, host := range w.status().Hosts {
		placed = append(placed, host.Node)
	}
	return placed
}

func TestPlacementOnSharedStorage(t *testing.T) {
	for _, mode := range []inventory.CloneMode{inventory.CloneLinked, inventory.CloneFull} {
		simulate(t, node.Config{Nodes: nodes(4, 8, 6, 64), Storages: []node.Storage{{Name: "nfs", Type: node.NFS, Shared: true}}}, func(w *world) {
			w.spec.Proxmox.Clone, w.spec.Proxmox.Nodes = mode, []string{"pve1", "pve2", "pve3"}
			w.spec.Hosts[0].Node, w.spec.Hosts[2].Memory = "pve1", 4<<10
			w.do(up, revert(""))
			w.equal("nodes", w.placement(), []string{"pve1", "pve3", "pve2"})
			w.equal("linked", strings.Contains(w.vm("ws01").Config["scsi0"], "base-"), mode == inventory.CloneLinked)
			w.spec.Hosts[0].Node = "pve2"
			w.equal("plan", w.plan(), []string{"revert", "replace gw", "baseline"})
		})
	}
}

func TestLocalStorageNeedsATemplateOnEachNode(t *testing.T) {
	config := node.Config{Nodes: nodes(8, 9), Storages: []node.Storage{{Name: "thin", Type: node.LVMThin}, {Name: "local"}}}
	simulate(t, config, func(w *world) {
		w.spec.Hosts[0].Node = "pve2"
		w.refuses(up, "gw cannot go on pve2", "shared storage")
		w.do(w.makeTemplate("bbbb"))
		name := TemplateName(inventory.Debian12, "bbbb")
		w.equal("templates", w.templates()[:2], []Template{{name, 9997, "pve2", inventory.Debian12}, {name, 9998, "pve1", inventory.Debian12}})
		w.equal("writes by a second build", w.count(node.Request.Writes, func() { w.do(w.makeTemplate("bbbb")) }), 0)
		w.do(up)
		w.equal("nodes", w.placement(), []string{"pve2", "pve2", "pve1"})
		w.equal("cloned from the newest", readMark(9001, w.vm("gw").Config).Template, name)

		time.Sleep(time.Minute)
		w.do(w.makeTemplate("cccc"))
		w.equal("plan once there is a newer one", w.plan(), []string(nil))
	})
}

func TestMakeTemplateKilledAtEveryCall(t *testing.T) {
	for points, more := everyKillPoint(), true; more; {
		simulate(t, node.Config{Latency: quickTasks}, func(w *world) {
			more = w.killAtNext(points, w.makeTemplate("bbbb"))
			w.do(w.makeTemplate("bbbb"))
			w.equal("templates and VMs", []int{len(w.templates()), len(w.VMs())}, []int{2, 3})
		})
	}
}

func TestTasksStayWithinTheirLimits(t *testing.T) {
	var mu sync.Mutex
	running, peak := map[string]int{}, map[string]int{}
	latency := func(task string) time.Duration {
		mu.Lock()
		defer mu.Unlock()
		running[task]++
		peak[task] = max(peak[task], running[task])
		time.AfterFunc(time.Second-time.Millisecond, func() { mu.Lock(); defer mu.Unlock(); running[task]-- })
		return time.Second
	}
	simulate(t, node.Config{Latency: latency}, func(w *world) {
		w.spec.Proxmox.Parallel = inventory.Parallel{Node: 3, Storage: 1}
		for i := range 4 {
			w.addHost(fmt.Sprint("host", i))
		}
		w.do(up, revert(""), down)
	})
	for task, want := range map[string]int{"qmclone": 1, "qmdestroy": 1, "qmstart": 3, "qmsnapshot": 3, "qmrollback": 3} {
		if peak[task] != want {
			t.Errorf("%d of %s ran at once, want %d", peak[task], task, want)
		}
	}
}

// fleet is five nodes with local storage, whose tasks take 1 s.
func fleet(tb testing.TB, vms int) *world {
	w := newWorld(tb, node.Config{Nodes: nodes(256, 256, 256, 256, 256), Latency: func(string) time.Duration { return time.Second }})
	w.spec.Proxmox.Parallel.Storage = 1 // a clone holds the storage's lock throughout, so more would only queue
	for len(w.spec.Hosts) < vms {
		w.addHost(fmt.Sprint("host", len(w.spec.Hosts)))
	}
	w.do(w.makeTemplate("bbbb"))
	return w
}

// ideals returns the least time for up and for revert within the limits: a
// node's clones with every start but the last hidden behind them, then the snapshots.
func (w *world) ideals() (forUp, forRevert time.Duration) {
	turns := func(limit int) time.Duration {
		return time.Duration((len(w.spec.Hosts)/5+limit-1)/limit) * time.Second
	}
	limits := w.spec.Proxmox.Parallel
	return turns(limits.Storage) + time.Second + turns(limits.Node), turns(limits.Node)
}

func (w *world) measure(op operation) (elapsed time.Duration, calls int) {
	calls = w.count(func(node.Request) bool { return true }, func() {
		start := time.Now()
		w.do(op)
		elapsed = time.Since(start)
	})
	return elapsed, calls
}

// BenchmarkFleet times up and revert beside the ideal under the same limits.
func BenchmarkFleet(b *testing.B) {
	for _, vms := range []int{20, 200} {
		b.Run(fmt.Sprint(vms, "VMs"), func(b *testing.B) {
			var ups, reverts measure.Times
			var idealUp, idealRevert time.Duration
			var upCalls, revertCalls int
			var peak float64
			stop := measure.Memory()
			for round := range 3 {
				w := fleet(b, vms)
				w.SkipSchemas()
				idealUp, idealRevert = w.ideals()
				var upTime, revertTime time.Duration
				upTime, upCalls = w.measure(up)
				revertTime, revertCalls = w.measure(revert(""))
				ups, reverts = append(ups, upTime), append(reverts, revertTime)
				if round == 0 { // Later rounds also hold the clusters of earlier ones.
					peak = stop()
				}
			}
			ups.Print(fmt.Sprintf("up, ideally %s", idealUp))
			reverts.Print(fmt.Sprintf("revert, ideally %s", idealRevert))
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ups.Median()/idealUp.Seconds(), "up/ideal")
			b.ReportMetric(reverts.Median()/idealRevert.Seconds(), "revert/ideal")
			b.ReportMetric(float64(upCalls)/float64(vms), "up-calls/VM")
			b.ReportMetric(float64(revertCalls)/float64(vms), "revert-calls/VM")
			b.ReportMetric(peak, "MB-with-cluster")
		})
	}
}

func TestTimeAndCallsScale(t *testing.T) {
	testenv.Long(t, "200 simulated VMs")
	perVM := map[string][]int{}
	for _, vms := range []int{20, 200} {
		synctest.Test(t, func(t *testing.T) {
			w := fleet(t, vms)
			idealUp, idealRevert := w.ideals()
			check := func(name string, op operation, ideal time.Duration) {
				elapsed, calls := w.measure(op)
				t.Logf("%s of %d VMs: %s of simulated time against %s, %d calls", name, vms, elapsed, ideal, calls)
				if elapsed > ideal*5/4 {
					t.Errorf("%s is not within 1.25 times the ideal", name)
				}
				perVM[name] = append(perVM[name], calls/vms)
			}
			check("up", up, idealUp)
			check("revert", revert(""), idealRevert)
		})
	}
	for name, calls := range perVM {
		if calls[1] > calls[0] {
			t.Errorf("%s makes %d calls a VM for 20, and %d for 200", name, calls[0], calls[1])
		}
	}
}
