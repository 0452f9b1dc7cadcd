package pve_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
	"labctl.invalid/labctl.git/internal/testutil/simclock"
)

// simulate runs a test on a simulated clock.
func simulate(t *testing.T, options nodetest.Options, test func(*testing.T, api)) {
	t.Helper()
	simclock.Test(t, func(t *testing.T) { test(t, start(t, options)) })
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func TestSilentAgentsStarveANodesWorkers(t *testing.T) {
	config := pve.Config{Nodes: []pve.Node{{Name: "pve1"}, {Name: "pve2"}}}
	simulate(t, nodetest.Options{Config: config, AgentDelay: time.Hour}, func(t *testing.T, a api) {
		for id := 100; id < 141; id++ {
			a.running(id)
		}
		var pings sync.WaitGroup
		var timedOut atomic.Int32
		for id := 100; id < 140; id++ {
			pings.Go(func() {
				if _, err := a.Send(fmt.Sprintf("POST %d/agent/ping", id), nil); strings.Contains(err.Error(), "596") {
					timedOut.Add(1)
				}
			})
		}
		synctest.Wait()
		equal(t, "a read that needs no worker", timed(func() { a.Object("140/config") }), 0)
		equal(t, "another node's worker", timed(func() { a.Object("/nodes/pve2/storage/local/status") }), 0)
		equal(t, "a write", timed(func() { a.Refused("PUT 140/config", object{"name": "late"}, "596") }), 30*time.Second)
		pings.Wait()
		// Three end every 3 s. Those that end at the limit itself may go either way.
		equal(t, "10 to 13 pings timed out", timedOut.Load() >= 10 && timedOut.Load() <= 13, true)
		time.Sleep(time.Minute)
		equal(t, "the write ran all the same", a.VM(140).Config["name"], "late")
	})
}

func TestAnAgentAnswersOnceItsGuestHasBooted(t *testing.T) {
	simulate(t, nodetest.Options{Config: pve.Config{Speedup: 3}, AgentDelay: time.Second}, func(t *testing.T, a api) {
		a.running(100)
		equal(t, "the ping's wait", timed(func() { a.Refused("POST 100/agent/ping", nil, "agent is not running") }), time.Second)
		a.Do("POST 100/agent/ping", nil)
	})
}

func TestTheCleanupKeepsARestartedVMsLock(t *testing.T) {
	const lockTimeout = "can't lock file '/var/lock/qemu-server/lock-100.conf' - got timeout"
	for release, keeps := range map[string]bool{"9.1": false, "9.2": true} {
		simulate(t, nodetest.Options{Config: pve.Config{Release: release, CleanupDelay: time.Second}}, func(t *testing.T, a api) {
			a.running(100)
			a.Do("POST 100/snapshot", object{"snapname": "base", "vmstate": 1})
			a.Do("POST 100/snapshot/base/rollback", nil)
			time.Sleep(2 * time.Second)
			if keeps {
				a.Refused("PUT 100/config", object{"net0": nic + "99"}, lockTimeout)
				a.Refused("PUT 100/config", object{"net0": nic + "99"}, lockTimeout)
			}
			a.Do("PUT 100/config", object{"net0": nic + "99"})

			a.Do("POST 100/status/stop", nil)
			time.Sleep(2 * time.Second)
			a.Do("POST 100/snapshot/base/rollback", nil)
			time.Sleep(2 * time.Second)
			equal(t, "a write after a stop and a pause", timed(func() { a.Do("PUT 100/config", object{"net0": nic + "99"}) }), 0)
		})
	}
}

func (a api) filtered(vmid, slot int) (filtered bool) {
	a.Guest(vmid, func(g *nodetest.Guest) { filtered = g.NICs[slot].Firewall != nil })
	return filtered
}

func TestFirewallSettingsWaitForTheCycle(t *testing.T) {
	for _, off := range []bool{false, true} {
		simulate(t, nodetest.Options{Config: pve.Config{FirewallOff: off}}, func(t *testing.T, a api) {
			time.Sleep(3 * time.Second)
			a.Do("PUT 9000/config", object{"net1": "virtio,bridge=vmbr1,firewall=1"})
			a.running(100)
			a.Do("PUT 100/firewall/options", object{"enable": 1})
			a.Do("PUT 9000/firewall/options", object{"enable": 1})
			a.running(101)
			time.Sleep(6 * time.Second)
			equal(t, "filtered before the cycle", a.filtered(100, 1) || a.filtered(101, 1), false)
			time.Sleep(2 * time.Second)
			equal(t, "an edited VM is filtered", a.filtered(100, 1), !off)
			equal(t, "a clone is filtered", a.filtered(101, 1), !off)
			equal(t, "a NIC without firewall=1 is filtered", a.filtered(100, 0), false)
		})
	}
}

func TestARollbackEndsBeforeTheStartThatItWasAskedFor(t *testing.T) {
	simulate(t, nodetest.Options{}, func(t *testing.T, a api) {
		a.running(100)
		a.Do("POST 100/snapshot", object{"snapname": "cold"})
		equal(t, "exit", a.Exit(a.Do("POST 100/snapshot/cold/rollback", object{"start": 1})), "OK")
		equal(t, "running when the rollback has ended", a.VM(100).Running, false)
		time.Sleep(2 * time.Second)
		equal(t, "running later", a.VM(100).Running, true)
		equal[any](t, "the last task", a.Do("GET /nodes/pve1/tasks", nil).([]any)[0].(object)["type"], "qmstart")
	})
}

func TestResourcesShowTheNodesLastReport(t *testing.T) {
	simulate(t, nodetest.Options{}, func(t *testing.T, a api) {
		listed := func() string {
			all := a.Do("GET /cluster/resources", nil).([]any)
			vm := all[0].(object)
			return fmt.Sprintf("%v %v, tags %v, %v MiB", vm["name"], vm["status"], vm["tags"], all[2].(object)["mem"].(float64)/(1<<20))
		}
		a.running(100)
		a.Do("PUT 100/config", object{"name": "new", "tags": "live"})
		equal(t, "at first", listed(), "<nil> unknown, tags live, 0 MiB")
		time.Sleep(11 * time.Second)
		a.Do("POST 100/status/stop", nil)
		equal(t, "just after a stop", listed(), "new running, tags live, 512 MiB")
		time.Sleep(10 * time.Second)
		equal(t, "after the next report", listed(), "new stopped, tags live, 0 MiB")
	})
}

func TestAnUnreapedTaskIsListedAsRunningUntilTheNextReport(t *testing.T) {
	simulate(t, nodetest.Options{}, func(t *testing.T, a api) {
		listed := func(query string) int { return len(a.Do("GET /nodes/pve1/tasks?"+query, nil).([]any)) }
		a.SetHook(func(pve.Request) pve.Fault { return pve.Fault{Unreaped: true} })
		equal(t, "its own status", a.Exit(a.Do("POST 9000/clone", object{"newid": 100})), "OK")
		equal(t, "running and ended", fmt.Sprint(listed("source=active"), listed("")), "1 0")
		time.Sleep(10 * time.Second)
		equal(t, "later", fmt.Sprint(listed("source=active"), listed("")), "0 1")
		equal(t, "with a limit of 0", listed("limit=0"), 0)
	})
}
