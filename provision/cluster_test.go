package provision

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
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
		for _, kind := range []string{task, "any kind"} {
			running[kind]++
			peak[kind] = max(peak[kind], running[kind])
			time.AfterFunc(time.Second-time.Millisecond, func() { mu.Lock(); defer mu.Unlock(); running[kind]-- })
		}
		return time.Second
	}
	simulate(t, node.Config{Latency: latency}, func(w *world) {
		w.spec.Proxmox.Parallel = inventory.Parallel{Node: 3, Storage: 1}
		for i := range 4 {
			w.addHost(fmt.Sprint("host", i))
		}
		w.do(up, revert(""), down)
	})
	for task, want := range map[string]int{"qmclone": 1, "qmdestroy": 1, "any kind": 3, "qmsnapshot": 3, "qmrollback": 3} {
		if peak[task] != want {
			t.Errorf("%d of %s ran at once, want %d", peak[task], task, want)
		}
	}
}
