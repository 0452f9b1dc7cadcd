package provision

import (
	"context"
	"crypto/rand"
	"flag"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/inventory"
)

var live = flag.Bool("live", false, "run the conformance test on the cluster of the range file that LABCTL_LIVE_RANGE names")

// liveWorld borrows only the proxmox block of the user's file. The range has a
// name of its own, so it takes over nothing.
func liveWorld(t *testing.T) *world {
	path := os.Getenv("LABCTL_LIVE_RANGE")
	if path == "" {
		t.Fatal("set LABCTL_LIVE_RANGE to the absolute path of a range file with a proxmox block; there is no default")
	}
	site, err := inventory.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	w := &world{TB: t, dir: t.TempDir(), guests: &playedGuests{}}
	w.spec, err = inventory.Parse("range.yaml", []byte(smallRange))
	w.must(err)
	w.spec.Name, w.spec.Proxmox, w.spec.SIEM = "test"+strings.ToLower(rand.Text()[:6]), site.Proxmox, site.SIEM
	return w
}

// TestConformance asks the same of the stand-in and, with -live, of a real
// cluster. It looks only through the API and the guests.
func TestConformance(t *testing.T) {
	var w *world
	if *live {
		w = liveWorld(t)
	} else {
		w = newWorld(t, node.Config{})
		w.SetConfig(templateID, "vga", "std")
		site := w.Proxmox()
		w.spec.Proxmox.URL, w.spec.Proxmox.TLS = site.URL, site.TLS
	}
	ctx := t.Context()
	r, err := Open(w.spec, w.dir, w.guests)
	w.must(err)
	if !*live {
		r.firewallCycle = 0
	}
	t.Cleanup(func() {
		defer r.Close()
		if err := r.Down(context.WithoutCancel(ctx)); err != nil {
			t.Errorf("the range %s is left on the cluster: %v", w.spec.Name, err)
		}
	})
	for _, step := range []struct {
		name string
		run  func(*world, *Range)
	}{
		{"doctor", conformDoctor}, {"up", conformUp}, {"agent", conformAgent}, {"ssh", conformSSH}, {"screen", conformScreen},
		{"isolate", conformIsolation}, {"snapshots", conformSnapshots}, {"resize", conformResize}, {"down", conformDown},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(&world{TB: t, spec: w.spec}, r) }) {
			break
		}
	}
}

func (w *world) machines(r *Range) Machines {
	all, err := r.Machines(w.Context())
	w.must(err)
	return all
}

func conformDoctor(w *world, r *Range) {
	for _, finding := range r.Doctor(w.Context()) {
		if !finding.OK {
			w.Errorf("%s: %s. %s", finding.Check, finding.Detail, finding.Fix)
		}
	}
}

func conformUp(w *world, r *Range) {
	w.must(up(r, w.Context()))
	changes, err := r.Up(w.Context())
	w.must(err)
	w.equal("changes by a second up", changes, []Change{})
	w.must(r.Verify(w.Context()))
}

func conformAgent(w *world, r *Range) {
	result, err := w.machines(r)["ws01"].Agent(w.Context(), Command{Args: dies})
	w.must(err)
	w.equal("status and output of a killed command", []any{result.Status, string(result.Stdout)}, []any{137, "caf\u00e9\xff"})

	const input = "caf\u00e9, 5 \u20ac, \x00\xff"
	result, err = w.machines(r)["ws01"].Agent(w.Context(), Command{Args: []string{"cat"}, Stdin: []byte(input)})
	w.must(err)
	w.equal("input that is not ASCII", string(result.Stdout), input)
	_, err = w.machines(r)["ws01"].Agent(w.Context(), Command{Args: []string{"touch", "/5\u20ac"}})
	w.equal("such an argument is refused", err != nil && strings.Contains(err.Error(), "send it as input"), true)
}

// pings reports whether a host gets an answer within some tries, since a VLAN change bounces the link.
func (w *world) pings(m Machine, address string) bool {
	result, err := m.Run(w.Context(), Command{Args: []string{"ping", "-c", "1", "-w", "10", address}})
	w.must(err)
	return result.Status == 0
}

func conformSSH(w *world, r *Range) {
	if !*live {
		w.Skip("needs guests; pass -live")
	}
	ctx, all := w.Context(), w.machines(r)
	w.must(all["ws01"].Put(ctx, "/root/a folder/it's", 0o600, strings.NewReader("text")))
	w.must(all["ws01"].Reboot(ctx))
	result, err := all["ws01"].Run(ctx, Command{Args: []string{"cat", "/root/a folder/it's"}})
	w.must(err)
	w.equal("the file", string(result.Stdout), "text")
	w.equal("reaches a guest by the management network", w.pings(all["ws01"], all["eng01"].NICs()[0].Address.Addr().String()), false)
}

// conformScreen opens a screen twice, since each viewer replaces the VM's password.
func conformScreen(w *world, r *Range) {
	const clientInit = "\x01"
	for range 2 {
		screen, err := r.Screen(w.Context(), "ws01")
		if err != nil && strings.Contains(err.Error(), "lacks "+screenPrivilege) {
			w.Skip(err)
		}
		w.must(err)
		timeout := time.AfterFunc(time.Minute, func() { screen.Close() })
		if _, err = io.WriteString(screen, clientInit); err == nil {
			_, err = io.ReadFull(screen, make([]byte, 1))
		}
		timeout.Stop()
		screen.Close()
		w.must(err)
	}
}

func conformIsolation(w *world, r *Range) {
	ctx, all := w.Context(), w.machines(r)
	expect := func(want bool) {
		w.Helper()
		isolated, err := r.Isolated(ctx, "ws01")
		w.must(err)
		w.equal("isolated", isolated, want)
		if *live {
			w.equal("reaches eng01", w.pings(all["ws01"], "10.10.20.12"), !want)
		}
	}
	expect(false)
	w.must(r.Isolate(ctx, "ws01"))
	expect(true)
	w.must(r.Release(ctx, "ws01"))
	expect(false)
	w.must(r.Isolate(ctx, "ws01"))
	w.must(r.Isolate(ctx, "eng01"))
	expect(true)
	w.must(revert("")(r, ctx))
	expect(false)
}

func (w *world) holds(r *Range, path string) bool {
	found, err := exists(w.Context(), w.machines(r)["ws01"], path)
	w.must(err)
	return found
}

func conformSnapshots(w *world, r *Range) {
	ctx := w.Context()
	for _, cold := range []bool{false, true} {
		w.must(ask(ctx, w.machines(r)["ws01"], "touch", "/kept"))
		w.must(r.Snapshot(ctx, "two", cold))
		w.must(ask(ctx, w.machines(r)["ws01"], "touch", "/lost"))
		timing, err := r.Revert(ctx, "two")
		w.must(err)
		w.Logf("cold %v: reverted in %s", cold, timing.Total.Round(time.Millisecond))
		w.equal("files", []bool{w.holds(r, "/kept"), w.holds(r, "/lost")}, []bool{true, false})
	}
	w.must(r.DeleteSnapshot(ctx, "two"))
}

func conformResize(w *world, r *Range) {
	w.spec.Hosts[1].Memory += 128
	w.spec.Hosts[1].Disk = 6 << 10
	w.must(up(r, w.Context()))
	w.must(revert("")(r, w.Context()))
	w.equal("the new baseline has a leftover", w.holds(r, "/kept"), false)
}

func conformDown(w *world, r *Range) {
	w.must(r.Down(w.Context()))
	status, err := r.Status(w.Context())
	w.must(err)
	for _, host := range status.Hosts {
		w.equal(host.Name, host.State, "absent")
	}
}
