package provision

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
)

func slow(task string, d time.Duration) func(string) time.Duration {
	return func(kind string) time.Duration {
		if kind == task {
			return d
		}
		return 0
	}
}

// abandon gives up on an operation after a time, as Ctrl-C does.
func (w *world) abandon(op operation, after time.Duration) {
	w.Helper()
	w.refuses(func(r *Range, ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, after)
		defer cancel()
		return op(r, ctx)
	}, "deadline exceeded")
}

func TestParallelClonesTimeOutOnTheStorageLock(t *testing.T) {
	simulate(t, node.Config{Latency: slow("qmclone", 25*time.Second)}, func(w *world) {
		if n := w.count(clones, func() { w.do(up) }); n <= 3 {
			w.Errorf("%d clones: none met the lock", n)
		}
		w.converged()
	})
}

func TestAnotherCloneTakesTheSameVMID(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		var first sync.Once
		w.faults(func(r node.Request) node.Fault {
			if clones(r) && r.Params.Get("newid") == "9002" {
				first.Do(func() { w.AddVM(node.VM{ID: 9002, Config: map[string]string{"name": "theirs"}}) })
			} else if r.Writes() && r.VMID == 9002 {
				w.Errorf("%s %s writes to the other VM", r.Method, r.Path)
			}
			return node.Fault{}
		})
		w.do(up, verify)
		w.equal("ws01's VMID", w.vm("ws01").ID, 9004)
		w.do(down)
		w.equal("VMs left", len(w.VMs()), 3)
	})
}

func TestWarningsAreNoFailure(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.faults(func(node.Request) node.Fault { return node.Fault{Warnings: 1} })
		w.equal("clones", w.count(clones, func() { w.do(up, revert("")) }), 3)
		w.converged()
	})
}

func TestATaskThatFailsToStartIsSentAgain(t *testing.T) {
	for _, route := range []string{"/clone", "/status/start", "/snapshot", "/rollback"} {
		t.Run(route[1:], func(t *testing.T) {
			simulate(t, node.Config{}, func(w *world) {
				w.once("POST", route, node.Fault{Status: 500, Message: "got no worker upid - start worker failed"})
				w.do(up, revert(""))
				w.converged()
			})
		})
	}
}

func TestDownWaitsForAnAbandonedClone(t *testing.T) {
	simulate(t, node.Config{Latency: slow("qmclone", 20*time.Minute)}, func(w *world) {
		w.abandon(up, time.Minute)
		w.dir = w.TempDir() // not even the state knows of it
		w.do(down)
		w.AwaitTasks()
		w.equal("VMs left", len(w.VMs()), 2)
	})
}

func TestNoVMIDIsReusedDuringItsDeletion(t *testing.T) {
	simulate(t, node.Config{Latency: slow("qmdestroy", 5*time.Second)}, func(w *world) {
		w.do(up)
		w.abandon(down, time.Second)
		start := time.Now()
		w.faults(func(r node.Request) node.Fault {
			if clones(r) && time.Since(start) < 4*time.Second {
				w.Errorf("VM %s was cloned while a deletion ran", r.Params.Get("newid"))
			}
			return node.Fault{}
		})
		w.do(up)
		w.AwaitTasks()
		w.converged()
	})
}

func TestNoWriteLandsOnATemplate(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		before := w.VM(templateID)
		w.do(up)
		id := w.vm("ws01").ID
		w.do(func(r *Range, ctx context.Context) error { // an operator keeps a host as a template, mark and all
			v := r.api.VM("pve1", id)
			w.must(v.Power(ctx, "stop", nil))
			w.must(v.DeleteSnapshot(ctx, Baseline))
			return v.Freeze(ctx)
		})
		w.equal("writes to it", w.count(func(r node.Request) bool { return r.Writes() && r.VMID == id }, func() { w.do(up, down) }), 0)
		w.equal("the template", w.VM(templateID), before)
	})
}

func TestAVLANChangeThatStaysPendingFails(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up)
		w.once("PUT", "/config", node.Fault{StayPending: true})
		w.refuses(isolate("ws01"), "stays pending", "net1 is on VLAN 1001")
		w.equal("isolated", w.status().Hosts[1].Isolated, false)
		w.do(isolate("ws01"))
		w.once("PUT", "/config", node.Fault{StayPending: true})
		w.refuses(release("ws01"), "stays pending")
		w.do(release("ws01"))
		w.converged()
	})
}

func TestASnapshotOfALockedVMFails(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up)
		id := w.vm("ws01").ID
		w.SetLock(id, "backup")
		w.refuses(snapshot("two"), "ws01", "lock: backup")
		w.equal("snapshots", w.status().Snapshots, []string{Baseline})
		time.AfterFunc(10*time.Second, func() { w.SetLock(id, "") })
		w.do(snapshot("two"))
	})
}

func TestALockLeftBehindPrintsTheCommandForRoot(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up)
		id := w.vm("ws01").ID
		w.faults(func(r node.Request) node.Fault {
			if r.VMID == id && strings.HasSuffix(r.Route, "/rollback") {
				return node.Fault{TaskError: "unexpected status", LeaveLock: true}
			}
			return node.Fault{}
		})
		command := fmt.Sprintf("as root on pve1, then try again: qm unlock %d", id)
		w.refuses(revert(""), "unexpected status", command)
		w.faults(nil)
		for _, op := range []operation{revert(""), up, isolate("ws01")} {
			w.refuses(op, "lock: rollback", command)
		}
		w.SetLock(id, "")
		w.do(revert(""))
		w.converged()
	})
}

func TestACloneThatDiesUnmarkedIsReported(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.faults(func(r node.Request) node.Fault {
			if r.Params.Get("newid") == "9002" {
				return node.Fault{TaskError: "unexpected status", LeaveLock: true}
			}
			return node.Fault{}
		})
		w.refuses(up, "ws01: cloning")
		for _, op := range []operation{up, down} {
			w.refuses(op, "ws01: its clone was cut off", "qm unlock 9002 && qm destroy 9002")
		}
	})
}

func TestANodeGoesAwayMidRevert(t *testing.T) {
	config := node.Config{
		Nodes: []node.Node{{Name: "pve1"}, {Name: "pve2"}}, Storages: []node.Storage{{Name: "ceph", Type: node.RBD, Shared: true}},
		Latency: slow("qmrollback", 5*time.Second),
	}
	simulate(t, config, func(w *world) {
		w.spec.Hosts[0].Node, w.spec.Hosts[1].Node, w.spec.Hosts[2].Node = "pve1", "pve2", "pve1"
		w.do(up)
		w.write("ws01", "/leftover")
		time.AfterFunc(time.Second, func() { w.SetOnline("pve2", false) })
		w.refuses(revert(""), "dirty", "ws01: rollback", "595")
		w.equal("state", w.status().Hosts[1].State, "unknown")
		for _, op := range []operation{revert(""), up, down, isolate("ws01")} {
			w.refuses(op, "pve2, which is offline")
		}
		w.do(isolate("eng01"))
		w.SetOnline("pve2", true)
		w.refuses(revert(""), "qm unlock")
		w.SetLock(w.vm("ws01").ID, "")
		w.do(revert(""))
		w.converged()
	})
}

func TestA596AfterTheOperationRan(t *testing.T) {
	simulate(t, node.Config{Latency: func(string) time.Duration { return time.Second }}, func(w *world) {
		var seen sync.Map
		w.faults(func(r node.Request) node.Fault {
			if _, repeat := seen.LoadOrStore(fmt.Sprint(r.Method, r.Path, r.Params.Get("newid")), true); repeat || !r.Writes() || strings.Contains(r.Route, "/agent/") {
				return node.Fault{}
			}
			return node.Fault{Status: 596, After: true}
		})
		w.equal("clones", w.count(clones, func() { w.do(up) }), 3)
		w.do(snapshot("two"), deleteSnapshot("two"), revert(""))
		w.converged()
		w.once("PUT", "/config", node.Fault{Status: 596, After: true})
		w.do(isolate("ws01"), release("ws01"), verify)
		w.once("DELETE", "{vmid}", node.Fault{Status: 596, After: true})
		w.do(down)
		w.equal("VMs left", len(w.VMs()), 2)
	})
}
