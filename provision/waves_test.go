package provision

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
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

func TestAWaveIsNotHeldUpByItsGuestsBoot(t *testing.T) {
	simulateWith(t, nodetest.Options{Config: node.Config{Latency: secondTasks}, AgentDelay: time.Minute}, func(w *world) {
		w.crowd()
		if took := w.elapsed(up); took > 110*time.Second { // a second boot in a row would take longer
			w.Errorf("10 s of clones, a minute's boot and 5 s of snapshots took %s", took)
		}
		w.converged()
	})
}

func TestManyVMsPowerComesFromTheirNode(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.crowd()
		w.do(up)
		w.Client().Do(fmt.Sprint("POST ", w.vm("ws01").ID, "/status/stop"), nil) // the list of resources still says that it runs
		asksOne := func(r node.Request) bool { return strings.HasSuffix(r.Route, "/status/current") }
		look := func() {
			w.equal("state", w.status().Hosts[1].State, "stopped")
			w.refuses(verify, "ws01: power: the VM is stopped")
		}
		w.equal("VMs asked", w.count(asksOne, look), 0)
		w.faults(func(r node.Request) (f node.Fault) {
			if r.Params.Has("full") {
				f.Status = 400
			}
			return f
		})
		w.equal("VMs asked without the node's list", w.count(asksOne, look), 2*len(w.spec.Hosts))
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
