package provision

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

func deleteSnapshot(name string) operation {
	return func(r *Range, ctx context.Context) error { return r.DeleteSnapshot(ctx, name) }
}

func TestRevertUndoesAnEpochInParallel(t *testing.T) {
	simulate(t, node.Config{Latency: func(string) time.Duration { return time.Second }}, func(w *world) {
		w.do(up, isolate("ws01"))
		w.write("eng01", "/leftover")
		time.Sleep(time.Hour)
		r := w.open()
		timing, err := r.Revert(w.Context(), "")
		w.must(err)
		w.must(r.Close())
		if timing.Rollback < time.Second || timing.Total > 1100*time.Millisecond || timing.Mark+timing.Rollback+timing.Resume+timing.Verify != timing.Total {
			w.Errorf("three rollbacks of 1 s took %+v", timing)
		}
		w.converged()
	})
}

func TestAFailedCheckLeavesTheRangeDirty(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up)
		w.guests.broken = map[string]string{"ws01": "trust: no logon"}
		w.refuses(revert(""), "dirty", "ws01: trust")
		w.equal("status", w.status().Dirty, "ws01: trust: no logon")
		w.guests.broken = nil
		w.refuses(verify, "until labctl revert passes")
		w.refuses(snapshot(""), "dirty")
		w.equal("plan", w.plan(), []string{"revert"})
		w.do(up)
		w.converged()
	})
}

func TestAFailedCheckIsNotHeldUpByThoseThatHang(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		for _, check := range []operation{revert(""), verify} {
			w.guests.broken = nil
			w.do(up)
			w.guests.broken = map[string]string{"gw": "services: down", "ws01": hangs}
			start := time.Now()
			w.refuses(check, "dirty")
			w.equal("status", w.status().Dirty, "gw: services: down")
			if took := time.Since(start); took > time.Minute {
				w.Errorf("it took %s on the simulated clock", took)
			}
			w.guests.broken = map[string]string{"ws01": hangs}
			w.refuses(revert(""), "ws01: "+hangs)
		}
	})
}

func TestARollbackThatDoesNothingIsCaughtByTheMarker(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up)
		id, files := w.vm("ws01").ID, map[string]string(nil)
		w.faults(func(r node.Request) node.Fault {
			if r.VMID == id && strings.HasSuffix(r.Route, "/rollback") {
				w.Guest(id, func(g *nodetest.Guest) { files = maps.Clone(g.Files) })
			} else if r.VMID == id && strings.HasSuffix(r.Route, "/exec") && files != nil {
				w.Guest(id, func(g *nodetest.Guest) { g.Files = files })
			}
			return node.Fault{}
		})
		w.refuses(revert(""), "ws01:", "marker")
	})
}

func TestWhatBreaksWhileOthersRollBackFailsTheRevert(t *testing.T) {
	for want, spoil := range map[string]func(*world, int){
		"gw: settings: memory is 64": func(w *world, id int) { w.SetConfig(id, "memory", "64") },
		"gw: power: the VM is stopped": func(w *world, id int) {
			w.Client().Do(fmt.Sprint("POST ", id, "/status/stop"), nil)
		},
		"this range's mark": func(w *world, id int) {
			w.SetConfig(id, "description", "taken over by a person")
			w.SetConfig(id, "name", "theirs")
		},
	} {
		simulate(t, node.Config{}, func(w *world) {
			w.do(up)
			first, last := w.vm("gw").ID, w.vm("ws01").ID
			w.faults(func(r node.Request) (f node.Fault) {
				if rollbacks(r) && r.VMID == last {
					f.Delay = time.Minute
				}
				return f
			})
			spoilt := make(chan *node.VM, 1)
			time.AfterFunc(30*time.Second, func() { spoil(w, first); spoilt <- w.VM(first) })
			w.refuses(revert(""), "dirty", want)
			w.equal("its config afterwards", w.VM(first).Config, (<-spoilt).Config)
		})
	}
}

func TestTheLastWriteOfARevertLeavesAForeignVMAlone(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up)
		id := w.vm("gw").ID
		w.faults(func(r node.Request) node.Fault {
			if r.Method == "PUT" && r.VMID == id {
				w.SetConfig(id, "description", "taken over by a person")
				w.SetConfig(id, "name", "theirs")
			}
			return node.Fault{}
		})
		w.refuses(revert(""), "dirty", "this range's mark")
		w.equal("its name", w.VM(id).Config["name"], "theirs")
	})
}

func TestVerifyNamesTheHostAndTheCheck(t *testing.T) {
	for want, spoil := range map[string]func(*world){
		"ws01: network: the host is isolated": func(w *world) { w.do(isolate("ws01")) },
		"ws01: settings: net1 is on VLAN 9, not 1001": func(w *world) {
			w.set("ws01", "net1", pve.WithProperty(w.vm("ws01").Config["net1"], "tag", "9"))
		},
		"ws01: settings: net5 is": func(w *world) { w.set("ws01", "net5", "virtio,bridge=vmbr0") },
		"ws01: power: the VM is stopped": func(w *world) {
			w.do(func(r *Range, ctx context.Context) error {
				return r.api.VM("pve1", w.vm("ws01").ID).Power(ctx, "stop", nil)
			})
		},
		"ws01: clock": func(w *world) {
			w.Guest(w.vm("ws01").ID, func(g *nodetest.Guest) { g.SetTime(time.Now().Add(-time.Minute)) })
		},
		"ws01: snapshot: the VM runs from baseline, not later": func(w *world) {
			w.do(snapshot("later"), func(r *Range, ctx context.Context) error {
				return r.api.VM("pve1", w.vm("ws01").ID).Rollback(ctx, pve.Snapshot{Name: Baseline, VMState: 1})
			})
		},
	} {
		simulate(t, node.Config{}, func(w *world) {
			w.do(up)
			spoil(w)
			w.refuses(verify, want)
			w.equal("dirty", strings.HasPrefix(w.status().Dirty, want), true)
			w.do(revert(""))
			w.converged()
		})
	}
}

func TestNoSnapshotWithoutAFlush(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		const cause = "writing the guest's caches to disk: its disk hangs"
		w.guests.stuck = "ws01"
		w.refuses(up, cause)
		w.equal("snapshots", len(w.status().Snapshots), 0)
		w.guests.stuck = ""
		w.do(up)
		w.guests.stuck = "ws01"
		w.refuses(snapshot("staged"), cause)
		w.refuses(snapshot(Baseline), cause)
		w.equal("snapshots", w.status().Snapshots, []string{Baseline})
		w.do(revert(Baseline))
	})
}

func TestNamedSnapshots(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up)
		w.write("ws01", "/stage")
		w.do(snapshot("warm"), func(r *Range, ctx context.Context) error { return r.Snapshot(ctx, "cold", true) })
		w.equal("memory in each", []bool{w.vm("gw").Snapshots[1].RAM, w.vm("gw").Snapshots[2].RAM}, []bool{true, false})
		w.equal("snapshots", w.status().Snapshots, []string{Baseline, "cold", "warm"})
		for _, name := range []string{Baseline, "cold", Baseline, "warm"} {
			w.do(revert(name), verify)
			w.equal("the file at "+name, w.has("ws01", "/stage"), name != Baseline)
		}
		w.do(deleteSnapshot("cold"))
		w.refuses(revert("cold"), "there is no snapshot cold")
		w.refuses(deleteSnapshot("cold"), "there is no snapshot cold")
		w.refuses(deleteSnapshot(""), "cannot be deleted")
		for _, name := range []string{"x", "1st", "current", "a/../b", strings.Repeat("a", 41)} {
			w.refuses(snapshot(name), "cannot name a snapshot")
			w.refuses(revert(name), "cannot name a snapshot")
		}
		w.do(isolate("ws01"))
		w.refuses(snapshot("other"), "isolated")

		w.spec.Hosts[1].Memory *= 2
		w.do(up)
		w.refuses(revert("warm"), "another range file")
		w.equal("snapshots", w.status().Snapshots, []string{Baseline})
	})
}

func TestAPartialSnapshotIsNeverOffered(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up)
		w.once("POST", "/snapshot", node.Fault{TaskError: "no space left on device"})
		w.refuses(snapshot("two"), "no space left")
		w.equal("snapshots", w.status().Snapshots, []string{Baseline})
		w.refuses(revert("two"), "partial")
		w.do(snapshot("two"), revert("two"))

		w.once("DELETE", "/snapshot/{snapname}", node.Fault{TaskError: "input/output error"})
		w.refuses(snapshot(""), "input/output error")
		w.refuses(revert(""), "labctl snapshot has not finished the baseline")
		w.do(snapshot(""), revert(""))
	})
}

func TestZFSRollsBackOnlyToTheLatest(t *testing.T) {
	simulate(t, node.Config{Storages: []node.Storage{{Name: "tank", Type: node.ZFS}}}, func(w *world) {
		w.do(up, snapshot("later"), revert("later"))
		w.equal("writes", w.count(node.Request.Writes, func() {
			w.refuses(revert(""), "only to the newest", "labctl snapshot --delete later")
			w.addHost("ws02")
			w.refuses(up, "labctl snapshot --delete later")
		}), 0)
		w.equal("dirty", w.status().Dirty, "")
		w.do(deleteSnapshot("later"), up, revert(""))
		w.converged()
	})
}

func TestIsolateAndRelease(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up)
		w.set("eng01", "net2", w.vm("eng01").Config["net2"]+",rate=5,trunks=3;4")
		before := w.vm("eng01").Config
		w.do(isolate("ENG01"), isolate("eng01"), isolate("ws01"))
		during := w.vm("eng01").Config
		quarantine := vlanOf(during["net1"])
		w.equal("the second NIC's VLAN", vlanOf(during["net2"]), quarantine)
		w.equal("trunks", pve.Property(during["net2"], "trunks"), "")
		w.equal("management NIC", during["net0"], before["net0"])
		w.equal("MAC", pve.Property(during["net2"], "virtio"), pve.Property(before["net2"], "virtio"))
		for _, other := range []string{w.vm("ws01").Config["net1"], before["net1"], before["net2"]} {
			w.equal("shares the VLAN with "+other, vlanOf(other) == quarantine, false)
		}
		w.equal("plan", w.plan()[1], "update eng01") // for the trunks, and not for the isolation
		w.do(release("eng01"), release("eng01"), release("gw"))
		after := w.vm("eng01").Config
		w.equal("NICs", []string{after["net1"], after["net2"]}, []string{before["net1"], before["net2"]})
		w.refuses(isolate("nope"), `no host "nope"`, "gw, ws01, eng01")
		for _, r := range w.Requests() {
			if r.Method == "PUT" && strings.HasSuffix(r.Route, "/config") && r.Params.Get("digest") == "" {
				w.Errorf("%s was written without a digest", r.Path)
			}
		}
	})
}

func TestReleaseAfterARevertChangesNothing(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up)
		w.set("ws01", "net1", pve.WithProperty(w.vm("ws01").Config["net1"], "tag", "9"))
		w.do(isolate("ws01"), revert(""))
		w.equal("writes", w.count(node.Request.Writes, func() { w.do(release("ws01")) }), 0)
		w.converged()
	})
}

func TestIsolationRereadsAfterAConcurrentEdit(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up)
		w.faults(func(r node.Request) node.Fault {
			if r.Method == "PUT" {
				w.faults(nil)
				w.set("ws01", "net1", w.vm("ws01").Config["net1"]+",rate=5")
			}
			return node.Fault{}
		})
		w.do(isolate("ws01"))
		w.equal("the other edit", pve.Property(w.vm("ws01").Config["net1"], "rate"), "5")
		w.equal("isolated", w.status().Hosts[1].Isolated, true)
	})
}

func TestIsolationNeedsNoOtherHost(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up)
		id := w.vm("ws01").ID
		w.equal("requests for other VMs", w.count(func(r node.Request) bool { return r.VMID != 0 && r.VMID != id && r.VMID != foreignID }, func() { w.do(isolate("ws01")) }), 0)
	})
}

func TestHostsAreIsolatedAtOnce(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up)
		r := w.open()
		defer r.Close()
		var wg sync.WaitGroup
		for _, host := range []string{"ws01", "ws01", "eng01", "gw"} {
			wg.Go(func() {
				err := r.Isolate(w.Context(), host)
				if isolated, _ := r.Isolated(w.Context(), host); err != nil || !isolated {
					w.Errorf("%s: isolated %v, error %v", host, isolated, err)
				}
			})
		}
		wg.Wait()
	})
}

func TestAPersistentHostKeepsItsFilesAndIsReleasedAndStarted(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.spec.Host("ws01").Persistent = true
		w.do(up, snapshot("staged"))
		w.write("ws01", "/kept")
		w.write("eng01", "/leftover")
		w.do(isolate("ws01"), revert(Baseline))
		w.converged()

		w.guests.version = "two"
		w.do(isolate("ws01"), up, func(r *Range, ctx context.Context) error {
			v, err := r.locate(ctx, "ws01")
			return cmp.Or(err, r.halt(ctx, v, "shutdown", nil))
		}, revert(Baseline))
		w.converged()
		w.equal("its file is kept", w.has("ws01", "/kept"), true)

		w.spec.Host("ws01").Agent = inventory.AgentNone
		w.equal("plan", w.plan(), []string{"revert", "replace ws01", "baseline"})
	})
}
