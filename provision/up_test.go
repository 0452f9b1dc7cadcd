package provision

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"labctl.invalid/labctl.git/internal/base/progress"
	node "labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

func TestUpConvergesOnBothVersions(t *testing.T) {
	for _, version := range []int{8, 9} {
		simulate(t, node.Config{Version: version}, func(w *world) {
			w.equal("writes by plan", w.count(node.Request.Writes, func() {
				w.equal("plan", w.plan(), []string{"create gw", "create ws01", "create eng01", "baseline"})
			}), 0)
			files, _ := os.ReadDir(w.dir)
			w.equal("files made by plan", len(files), 0)
			w.equal("state before up", w.status().Hosts[0].State, "absent")
			w.equal("revert before up", errors.Is(w.try(revert("")), ErrNotUp), true)
			w.do(up)
			w.converged()
			w.equal("writes by a second up", w.count(node.Request.Writes, func() { w.do(up) }), 0)
			w.equal("status", w.status().Hosts[2], HostStatus{
				Name: "eng01", VMID: 9003, Node: "pve1", State: "running",
				Address: netip.MustParseAddr("10.10.20.12"), Management: netip.MustParseAddr("127.77.3.141"),
			})
			w.do(down, down)
			w.equal("VMs left", len(w.VMs()), 2)
		})
	}
}

func TestGuestsAreWiredAndConfined(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.spec.Proxmox.Uplink = &inventory.Uplink{Bridge: "vmbr1", VLAN: 7, Address: netip.MustParsePrefix("192.0.2.2/24"), Gateway: netip.MustParseAddr("192.0.2.1")}
		w.do(up)
		gw, eng := w.vm("gw").Config, w.vm("eng01").Config
		w.equal("VLANs, which skip the foreign VM's", []int{vlanOf(gw["net1"]), vlanOf(gw["net2"]), vlanOf(gw["net3"]), vlanOf(eng["net1"]), vlanOf(eng["net2"])},
			[]int{1001, 1002, 7, 1001, 1002})
		w.equal("addresses", []string{gw["ipconfig1"], gw["ipconfig3"], eng["ipconfig1"], eng["ipconfig2"]},
			[]string{"ip=10.10.20.1/24", "ip=192.0.2.2/24,gw=192.0.2.1", "ip=10.10.20.12/24,gw=10.10.20.1", "ip=10.10.40.12/24"})
		w.equal("NICs behind the firewall", pve.Property(eng["net0"], "firewall")+pve.Property(eng["net1"], "firewall"), "1")
		key, err := url.PathUnescape(eng["sshkeys"])
		w.must(err)
		w.equal("sshkeys", key, w.open().publicKey())
		w.equal("sshkeys has no + or space", strings.ContainsAny(eng["sshkeys"], "+ "), false)
		rules := func() string { return fmt.Sprint(w.vm("ws01").Firewall) }
		for _, word := range []string{"DROP", "ipfilter-net0", "127.77.3.140", "127.0.0.1", "9280"} {
			w.equal("firewall has "+word, strings.Contains(rules(), word), true)
		}

		w.spec.SIEM.Intake = netip.MustParseAddrPort("127.77.0.1:9281")
		w.refuses(verify, "ws01: firewall")
		w.equal("plan", w.plan(), []string{"firewall gw", "firewall ws01", "firewall eng01", "verify"})
		w.do(up)
		w.equal("old and new port", []bool{strings.Contains(rules(), "9280"), strings.Contains(rules(), "9281")}, []bool{false, true})
		w.converged()
	})
}

func TestChangesRenewTheBaselineWithoutLeftovers(t *testing.T) {
	for name, c := range map[string]struct {
		edit                      func(*world)
		plan, configured, retired []string
		clones                    int
	}{
		"add":      {func(w *world) { w.addHost("ws02") }, []string{"create ws02"}, []string{"ws02"}, nil, 1},
		"remove":   {func(w *world) { w.spec.Hosts = w.spec.Hosts[:2] }, []string{"remove eng01"}, nil, []string{"eng01"}, 0},
		"resize":   {func(w *world) { w.spec.Hosts[1].Memory, w.spec.Hosts[1].Cores = 2048, 2 }, []string{"update ws01"}, []string{"ws01"}, nil, 0},
		"grow":     {func(w *world) { w.spec.Hosts[1].Disk = 8 << 10 }, []string{"update ws01"}, []string{"ws01"}, nil, 0},
		"drop NIC": {func(w *world) { w.spec.Hosts[2].Addresses = w.spec.Hosts[2].Addresses[:1] }, []string{"update eng01"}, []string{"eng01"}, nil, 0},
		"script":   {func(w *world) { w.spec.Hosts[1].Scripts = []string{"a.sh"} }, []string{"configure ws01"}, []string{"ws01"}, nil, 0},
		"pin VLAN": {func(w *world) { w.spec.Networks[1].VLAN = 77 }, []string{"update gw", "update eng01"}, []string{"gw", "eng01"}, nil, 0},
		"drift":    {func(w *world) { w.set("gw", "net1", "virtio,bridge=vmbr0,tag=5") }, []string{"update gw"}, nil, nil, 0},
		"template": {func(w *world) {
			w.AddTemplate(500, "mine")
			w.spec.Hosts[1].Template = "500"
		}, []string{"replace ws01"}, []string{"ws01"}, []string{"ws01"}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, node.Config{}, func(w *world) {
				w.do(up, isolate("ws01"))
				for _, host := range w.spec.Hosts {
					w.write(host.Name, "/leftover")
				}
				c.edit(w)
				w.equal("plan", w.plan(), slices.Concat([]string{"revert"}, c.plan, []string{"baseline"}))
				w.equal("clones", w.count(clones, func() { w.do(up) }), c.clones)
				w.equal("configured", w.guests.configured, c.configured)
				w.equal("retired", w.guests.retired, c.retired)
				w.do(revert(""))
				w.equal("plan afterwards", w.plan(), []string(nil))
				for _, host := range w.spec.Hosts {
					w.equal(host.Name+" has leftovers", w.has(host.Name, "/leftover"), false)
				}
			})
		})
	}
}

func TestUpSaysWhatItRebuildsBeforeItsFirstWrite(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up)
		w.AddTemplate(500, "newer")
		w.spec.Hosts[1].Template = "newer"
		var said strings.Builder
		var before string
		var first sync.Once
		w.faults(func(r node.Request) (none node.Fault) {
			if r.Writes() {
				first.Do(func() { before = said.String() })
			}
			return none
		})
		w.do(func(r *Range, ctx context.Context) error { return up(r, progress.To(ctx, firstLines{&said})) })
		for _, want := range []string{"up will revert the range", "up will rebuild ws01: ", "because it was cloned from labctl-debian-12-aaaa"} {
			w.equal(fmt.Sprintf("%q has %q", before, want), strings.Contains(before, want), true)
		}
	})
}

func TestUpSaysThatAnEarlierUpDidNotFinish(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.once("POST", "/snapshot", node.Fault{Status: 403, Message: "Permission check failed"})
		w.refuses(up, "403")
		var said strings.Builder
		w.do(func(r *Range, ctx context.Context) error { return up(r, progress.To(ctx, firstLines{&said})) })
		const want = "up will reconfigure ws01: an earlier up did not finish"
		w.equal(fmt.Sprintf("%q has %q", said.String(), want), strings.Contains(said.String(), want), true)
	})
}

// firstLines keeps only what up announces, so that later lines do not race with a reader.
type firstLines struct{ text *strings.Builder }

func (f firstLines) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "up will") {
		f.text.Write(line)
	}
	return len(line), nil
}

func TestUpStartsStoppedGuestsAndKeepsTheirDisks(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up, isolate("eng01"))
		w.write("ws01", "/work")
		w.do(func(r *Range, ctx context.Context) error {
			return r.api.VM("pve1", w.vm("ws01").ID).Power(ctx, "stop", nil)
		})
		w.equal("plan", w.plan(), []string{"start ws01"})
		w.do(up)
		w.equal("running, file kept, still isolated", []bool{w.vm("ws01").Running, w.has("ws01", "/work"), w.status().Hosts[2].Isolated}, []bool{true, true, true})
	})
}

func TestAVMWithoutABaselineIsNotTrusted(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up)
		w.write("ws01", "/leftover")
		w.do(func(r *Range, ctx context.Context) error {
			return r.api.VM("pve1", w.vm("ws01").ID).DeleteSnapshot(ctx, Baseline)
		})
		w.refuses(revert(""), "partial", "ws01")
		w.equal("plan", w.plan(), []string{"revert", "replace ws01", "baseline"})
		w.do(up)
		w.converged()
	})
}

func TestALostStateFolderIsRecovered(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up, isolate("ws01"))
		w.write("ws01", "/leftover")
		w.dir = w.TempDir()
		w.equal("isolated", w.status().Hosts[1].Isolated, true)
		w.refuses(revert(""), "another range file or state folder")
		w.equal("clones", w.count(clones, func() { w.do(up) }), 0)
		w.converged()
		w.dir = w.TempDir()
		w.spec.Hosts = w.spec.Hosts[:1]
		w.do(down)
		w.equal("VMs left", len(w.VMs()), 2)
	})
}

func TestOnlyTheMarkProvesOwnership(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up)
		copied := w.vm("gw")
		copied.ID, copied.Running, copied.Snapshots = 9500, false, nil
		colleague := readMark(w.vm("gw").ID, copied.Config)
		colleague.Owner, colleague.VMID = "other@pve", 9501
		w.AddVM(*copied)
		w.AddVM(node.VM{ID: 9501, Config: map[string]string{"name": "gw.small", "description": colleague.String()}})

		r := w.open()
		w.must(r.Isolate(w.Context(), "ws01"))
		w.set("ws01", "description", "taken over by a person")
		w.equal("writes", w.count(node.Request.Writes, func() { w.equal("release fails", r.Release(w.Context(), "ws01") != nil, true) }), 0)
		w.must(r.Close())
		w.do(down)
		var left []int
		for _, vm := range w.VMs() {
			left = append(left, vm.ID)
		}
		w.equal("VMs left", left, []int{foreignID, 9002, 9500, 9501, templateID})
	})
}

func TestEveryWriteFollowsALookAtTheMark(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up, snapshot("two"), isolate("ws01"), release("ws01"), revert(""), down)
		looked := map[int]bool{}
		for _, r := range w.Requests() {
			if !r.Writes() {
				looked[r.VMID] = looked[r.VMID] || strings.HasSuffix(r.Route, "/config")
			} else if r.Params.Has("digest") { // Proxmox refuses it unless the config, with its mark, is as it was read
				looked[r.VMID] = false
			} else if !clones(r) && !strings.HasSuffix(r.Route, "/ping") {
				w.equal(r.Method+" "+r.Path+" follows a look", looked[r.VMID], true)
				looked[r.VMID] = false
			}
		}
	})
}

func TestCopiesBuiltAtOnceShareNothing(t *testing.T) {
	t.Run("small", func(t *testing.T) { buildCopiesAtOnce(t, func(*world) {}) })
	t.Run("in waves", func(t *testing.T) { buildCopiesAtOnce(t, (*world).crowd) })
}

func buildCopiesAtOnce(t *testing.T, shape func(*world)) {
	simulate(t, node.Config{Latency: secondTasks}, func(w *world) {
		shape(w)
		copies := []*world{w, w.twin("second"), w.twin("third"), w.twin("fourth")}
		var wg sync.WaitGroup
		for _, c := range copies {
			wg.Go(func() {
				if err := c.try(up); err != nil {
					w.Error(err)
				}
			})
		}
		wg.Wait()
		users := map[string]string{"VLAN 1000": "the foreign VM"}
		for _, c := range copies {
			for _, host := range c.spec.Hosts {
				config := c.vm(host.Name).Config
				c.do(isolate(host.Name))
				for what, user := range map[string]string{
					fmt.Sprint("VLAN ", vlanOf(config["net1"])):                 c.spec.Name,
					fmt.Sprint("VLAN ", vlanOf(c.vm(host.Name).Config["net1"])): config["name"],
					config["ipconfig0"]: config["name"],
				} {
					if users[what] != "" && users[what] != user {
						w.Errorf("%s and %s share %s", users[what], user, what)
					}
					users[what] = user
				}
			}
		}
		copies[1].do(down)
		w.equal("VMs left", len(w.VMs()), 2+3*len(w.spec.Hosts))
	})
}

func TestOneWriterButManyReaders(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		writer := w.open()
		w.must(up(writer, w.Context()))
		for _, op := range []operation{up, down, verify, revert(""), snapshot(""), isolate("ws01")} {
			w.refuses(op, fmt.Sprintf("another labctl (process %d)", os.Getpid()))
		}
		w.equal("state", w.status().Hosts[0].State, "running")
		w.equal("plan", w.plan(), []string(nil))
		w.must(writer.Close())
		w.do(revert(""))
	})
}

func TestUpRefusesBeforeItCreatesAnything(t *testing.T) {
	for want, edit := range map[string]func(*inventory.Range){
		"no VLAN in 1000-1003 is free":           func(r *inventory.Range) { r.Proxmox.VLANs.Last = 1003 },
		"no VMID in 9000-9002 is free":           func(r *inventory.Range) { r.Proxmox.VMIDs.Last = 9002 },
		"VLAN 1000, which VM 9000":               func(r *inventory.Range) { r.Networks[0].VLAN = 1000 },
		"ws01: the cluster has no template mine": func(r *inventory.Range) { r.Hosts[1].Template = "mine" },
		"pinned to the node pve7":                func(r *inventory.Range) { r.Hosts[1].Node = "pve7" },
	} {
		simulate(t, node.Config{}, func(w *world) {
			edit(w.spec)
			w.equal("writes", w.count(node.Request.Writes, func() { w.refuses(up, want) }), 0)
		})
	}
}
