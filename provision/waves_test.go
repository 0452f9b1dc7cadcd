package provision

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/inventory"
)

func secondTasks(string) time.Duration { return time.Second }

// crowd makes the range too large for its node to start at once.
func (w *world) crowd() {
	w.spec.Proxmox.Parallel = inventory.Parallel{Node: 2, Storage: 1}
	for len(w.spec.Hosts) < 10 {
		w.addHost(fmt.Sprint("host", len(w.spec.Hosts)))
	}
}

// earlyStarts runs up, and returns how many VMs it started before its last clone.
func (w *world) earlyStarts() (early int) {
	before, starts := len(w.Requests()), 0
	w.do(up)
	for _, r := range w.Requests()[before:] {
		if clones(r) {
			early = starts
		} else if strings.HasSuffix(r.Route, "/start") {
			starts++
		}
	}
	return early
}

func TestAWaveStartsOnlyWhatIsConfined(t *testing.T) {
	simulate(t, node.Config{Latency: secondTasks}, func(w *world) {
		w.crowd()
		w.faults(func(r node.Request) node.Fault {
			if strings.HasSuffix(r.Route, "/start") && w.VM(r.VMID).Firewall.Options["enable"] != "1" {
				w.Errorf("VM %d starts without its firewall", r.VMID)
			}
			return node.Fault{}
		})
		w.equal("some start before the last clone", w.earlyStarts() > 0, true)
		w.converged()
	})
}

func TestAWaveConnectsNothingToAVLANThatAnotherTookMeanwhile(t *testing.T) {
	simulate(t, node.Config{Latency: secondTasks}, func(w *world) {
		w.crowd()
		var first sync.Once
		w.faults(func(r node.Request) node.Fault {
			if clones(r) {
				first.Do(func() {
					w.AddVM(node.VM{ID: 500, Config: map[string]string{"net0": "virtio=BC:24:11:00:00:02,bridge=vmbr0,tag=1001"}})
				})
			} else if vlanOf(r.Params.Get("net1")) == 1001 {
				w.Errorf("VM %d is put on the other's VLAN", r.VMID)
			}
			return node.Fault{}
		})
		w.equal("early starts", w.earlyStarts(), 0)
		w.do(verify)
	})
}

func TestWhatAWaveFailsAtIsDoneLater(t *testing.T) {
	for _, route := range []string{"/firewall/rules", "/status/start"} {
		simulate(t, node.Config{Latency: secondTasks}, func(w *world) {
			w.crowd()
			w.once("POST", route, node.Fault{Status: 500, Message: "input/output error"})
			w.do(up)
			w.converged()
		})
	}
}
