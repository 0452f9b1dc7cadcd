package provision

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
)

// copies opens the world's range and n-1 twins of it, as one command would.
func (w *world) copies(n int) (worlds []*world, ranges []*Range) {
	for i := range n {
		twin := w
		if i > 0 {
			twin = w.twin(fmt.Sprint("small-copy", i+1))
		}
		r := twin.open()
		w.Cleanup(func() { r.Close() })
		worlds, ranges = append(worlds, twin), append(ranges, r)
	}
	return worlds, ranges
}

func TestTwentyCopiesAreBuiltAtOnceAsTheyWerePlanned(t *testing.T) {
	// 60 VMs of 512 MiB fill the three nodes almost to the brim.
	config := node.Config{Nodes: nodes(8, 16, 8), Storages: []node.Storage{{Name: "nfs", Type: node.NFS, Shared: true}}}
	simulate(t, config, func(w *world) {
		worlds, ranges := w.copies(20)
		w.must(Share(w.Context(), ranges...))
		planned := make([][]Change, len(ranges))
		for i, r := range ranges {
			var err error
			planned[i], err = r.Plan(w.Context())
			w.must(err)
		}
		w.equal("writes before up", w.count(node.Request.Writes, func() { w.must(Share(w.Context(), ranges...)) }), 0)
		w.equal("clones, with none lost to a race", w.count(clones, func() {
			var ups sync.WaitGroup
			for _, r := range ranges {
				ups.Go(func() {
					if err := up(r, w.Context()); err != nil {
						w.Error(err)
					}
				})
			}
			ups.Wait()
		}), 60)

		vlans, perNode := map[int]string{}, map[string]int64{}
		for i, twin := range worlds {
			for j, host := range twin.spec.Hosts {
				vm := twin.vm(host.Name)
				if built := fmt.Sprintf("VM %d on %s ", vm.ID, vm.Node); !strings.HasPrefix(planned[i][j].Detail, built) {
					t.Errorf("%s.%s is %s, but the plan was %+v", host.Name, twin.spec.Name, built, planned[i][j])
				}
				perNode[vm.Node] += 512 << 20
				for _, vlan := range []int{vlanOf(vm.Config["net1"]), vlanOf(vm.Config["net2"]), readMark(vm.ID, vm.Config).Quarantine} {
					if user := vlans[vlan]; vlan != 0 && user != "" && user != twin.spec.Name {
						t.Errorf("%s and %s share VLAN %d", user, twin.spec.Name, vlan)
					}
					vlans[vlan] = twin.spec.Name
				}
			}
		}
		delete(vlans, 0)
		w.equal("VLANs", len(vlans), 20*5)
		for _, n := range config.Nodes {
			if perNode[n.Name] > n.Memory {
				t.Errorf("%s has %d MiB of VMs", n.Name, perNode[n.Name]>>20)
			}
		}
		w.must(Share(w.Context(), ranges...)) // what runs is not counted twice
		w.equal("the last copy's plan", worlds[19].plan(), []string(nil))
	})
}

func TestCopiesThatDoNotAllFitAreRefused(t *testing.T) {
	for want, narrow := range map[string]func(*world){
		"room for 2 of the 3 ranges: small-copy3: no VLAN":        func(w *world) { w.spec.Proxmox.VLANs.Last = 1012 },
		"room for 1 of the 3 ranges: small-copy2: no VMID":        func(w *world) { w.spec.Proxmox.VMIDs.Last = 9005 },
		"pve1 has 8192 MiB of memory free, and the VMs need 9216": func(w *world) { w.spec.Hosts[0].Memory = 2048 },
	} {
		simulate(t, node.Config{Nodes: nodes(8)}, func(w *world) {
			narrow(w)
			_, ranges := w.copies(3)
			if err := Share(w.Context(), ranges...); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}
