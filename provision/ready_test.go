package provision

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/local/node/firewall"
	node "labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
)

func (w *world) elapsed(op operation) time.Duration {
	w.Helper()
	start := time.Now()
	w.do(op)
	return time.Since(start)
}

// policy describes the rules that are in force on a guest's management NIC.
func (w *world) policy(vmid int) (policy string) {
	w.Guest(vmid, func(g *nodetest.Guest) { policy = fmt.Sprint(g.NICs[0].Firewall) })
	return policy
}

func TestNothingReliesOnRulesBeforeTheyHold(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		port := "9280"
		w.faults(func(r node.Request) node.Fault {
			command := strings.Join(r.Params["command"], " ")
			if command != "" && !strings.HasPrefix(command, "date -s") && !strings.Contains(w.policy(r.VMID), port) { // setting a clock needs no network
				w.Errorf("VM %d runs %q under the rules %s", r.VMID, command, w.policy(r.VMID))
			}
			return node.Fault{}
		})
		w.do(up)
		if took := w.elapsed(revert("")); took > time.Second {
			w.Errorf("a revert, which changes no rule, took %s", took)
		}

		port, w.spec.SIEM.Intake = "9281", netip.MustParseAddrPort("127.77.0.1:9281")
		w.do(up)
		w.equal("the new port is open when up ends", strings.Contains(w.policy(9002), port), true)

		port, w.spec.SIEM.Intake = "9282", netip.MustParseAddrPort("127.77.0.1:9282")
		w.abandon(up, time.Second)
		w.do(verify)
	})
}

func TestARevertWaitsOutTheCleanupLock(t *testing.T) {
	simulate(t, node.Config{CleanupDelay: 1500 * time.Millisecond, Latency: slow("qmrollback", time.Second)}, func(w *world) {
		for i := range 5 {
			w.addHost(fmt.Sprint("host", i))
		}
		w.do(up)
		w.guests.checkTime = 2 * time.Second
		if took := w.elapsed(revert("")); took < 30*time.Second || took > 35*time.Second {
			w.Errorf("a revert with a lock of 30 s on each VM took %s", took)
		}
		for _, host := range w.spec.Hosts {
			if took := w.elapsed(isolate(host.Name)); took > time.Second {
				w.Errorf("isolating %s took %s", host.Name, took)
			}
		}
	})
}

func stops(r node.Request) bool { return strings.HasSuffix(r.Route, "/stop") }

func TestOnlyARangeThatHasMetTheCleanupLockStopsAhead(t *testing.T) {
	for cleanup, want := range map[time.Duration]string{
		0:                       "[1s 1s 1s 1s]",
		1500 * time.Millisecond: "[32s 5s 5s 5s]",
		3500 * time.Millisecond: "[34s 33s 9s 9s]", // the first pause is too short
	} {
		simulate(t, node.Config{CleanupDelay: cleanup, Latency: slow("qmrollback", time.Second)}, func(w *world) {
			w.do(up)
			w.guests.checkTime = cleanup + 500*time.Millisecond
			var took []time.Duration
			n := w.count(stops, func() {
				for range 4 {
					soil(w)
					took = append(took, w.elapsed(revert("")).Truncate(time.Second))
					w.equal("an isolation's wait", w.elapsed(isolate("ws01")), time.Duration(0))
					w.equal("leftovers", w.has("ws01", "/leftover"), false)
				}
			})
			w.equal("reverts", fmt.Sprint(took), want)
			w.equal("stops", n > 0, cleanup > 0)
		})
	}
}

func TestUpStopsAheadOfItsOwnRollback(t *testing.T) {
	simulate(t, node.Config{CleanupDelay: 1500 * time.Millisecond, Latency: slow("qmrollback", time.Second)}, func(w *world) {
		w.do(up)
		w.guests.checkTime = 2 * time.Second
		w.do(revert("")) // meets the lock
		soil(w)
		w.guests.version = "next"
		if took := w.elapsed(up); took > 10*time.Second {
			w.Errorf("a new baseline took %s, so it waited for the cleanup's lock", took)
		}
		w.equal("leftovers", w.has("ws01", "/leftover"), false)
	})
}

func TestAColdRevertWaitsForTheStart(t *testing.T) {
	simulate(t, node.Config{Latency: slow("qmstart", 5*time.Second)}, func(w *world) {
		w.do(up, func(r *Range, ctx context.Context) error { return r.Snapshot(ctx, "cold", true) }, revert("cold"))
		w.once("POST", "/status/start", node.Fault{TaskError: "cannot allocate memory"})
		w.refuses(revert("cold"), "dirty", "cannot allocate memory")
	})
}

func TestSilentGuestsStarveNoOtherCall(t *testing.T) {
	simulateWith(t, nodetest.Options{AgentDelay: time.Minute}, func(w *world) {
		for len(w.spec.Hosts) < 41 {
			w.addHost(fmt.Sprint("host", len(w.spec.Hosts)))
		}
		// slowest returns the longest that a call takes, which is made each second while work goes on.
		slowest := func(call func() error, work func()) (longest time.Duration) {
			done := make(chan struct{})
			go func() { defer close(done); work() }()
			for {
				select {
				case <-done:
					return longest
				case <-time.After(time.Second):
					start := time.Now()
					w.must(call())
					longest = max(longest, time.Since(start))
				}
			}
		}
		r, ctx := w.open(), w.Context()
		defer r.Close()
		power := func() error { _, err := r.api.VM("pve1", foreignID).State(ctx); return err }
		start := time.Now()
		w.equal("another client's wait while all boot", slowest(power, func() { w.equal("up", up(r, ctx), nil) }), time.Duration(0))
		if took := time.Since(start); took > 70*time.Second {
			w.Errorf("guests that boot in a minute were up after %s", took)
		}

		time.Sleep(time.Minute)
		all := w.machines(r)
		for _, host := range w.spec.Hosts[1:] {
			w.Guest(w.vm(host.Name).ID, func(g *nodetest.Guest) { g.AgentDown = true })
		}
		askSilent := func() {
			ctx, cancel := context.WithTimeout(ctx, 70*time.Second)
			defer cancel()
			var wg sync.WaitGroup
			for _, host := range w.spec.Hosts[1:] {
				wg.Go(func() { _ = ask(ctx, all[host.Name], "sync") })
			}
			wg.Wait()
		}
		w.equal("another client's wait when forty hang", slowest(power, askSilent), time.Duration(0))
		time.Sleep(time.Minute)
		w.equal("a healthy guest's wait", slowest(func() error { return ask(ctx, all["gw"], "sync") }, askSilent), time.Duration(0))
	})
}

func TestACommandOutlastsASilentAgent(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up)
		w.once("GET", "/exec-status", node.Fault{Status: 500, Message: "QEMU guest agent is not running"})
		r := w.open()
		defer r.Close()
		w.must(ask(w.Context(), w.machines(r)["ws01"], "sync"))
	})
}

func TestDoctorReadsTheFirewallOfANodeThatTakesTheEvents(t *testing.T) {
	// rules turns "key=value key=value" into enabled rules, which accept what comes in unless they say otherwise.
	rules := func(lines ...string) (all []map[string]string) {
		for _, line := range lines {
			rule := map[string]string{"enable": "1", "type": "in", "action": "ACCEPT"}
			for pair := range strings.FieldsSeq(line) {
				key, value, _ := strings.Cut(pair, "=")
				rule[key] = value
			}
			all = append(all, rule)
		}
		return all
	}
	type settings = firewall.Settings
	for name, c := range map[string]struct {
		own, cluster settings
		accepts      bool
	}{
		"no rules":         {},
		"doctor's rule":    {own: settings{Rules: rules("iface=vmbr1 proto=tcp source=127.77.0.0/22 dport=9280")}, accepts: true},
		"turned off":       {own: settings{Options: map[string]string{"enable": "0"}}, accepts: true},
		"open policy":      {cluster: settings{Options: map[string]string{"policy_in": "ACCEPT"}}, accepts: true},
		"a span of ports":  {cluster: settings{Rules: rules("proto=tcp dport=22,9000:9300 source=127.0.0.0/8 dest=127.77.0.1")}, accepts: true},
		"a group":          {own: settings{Rules: rules("type=group action=labs")}, accepts: true},
		"an IP set":        {own: settings{Rules: rules("source=+dc/labs")}, accepts: true},
		"a drop before it": {own: settings{Rules: rules("action=DROP source=127.77.3.140")}, cluster: settings{Rules: rules("")}},
		"near misses": {own: settings{Rules: rules("enable=0", "type=out", "iface=vmbr0", "proto=udp dport=9280", "proto=tcp dport=9281",
			"macro=SSH", "source=127.77.0.0/24", "dest=127.77.0.2")}},
	} {
		t.Run(name, func(t *testing.T) {
			bridges := []node.Bridge{{Name: "vmbr0", VLANAware: true}, {Name: "vmbr1", CIDR: "127.77.0.1/22"}}
			simulate(t, node.Config{
				Nodes: []node.Node{{Name: "pve1", Bridges: bridges, Firewall: c.own}}, Firewall: c.cluster,
				SecurityGroups: map[string][]map[string]string{"labs": rules("proto=tcp dport=9280")},
			}, func(w *world) {
				if c.accepts {
					w.equal("failures", w.doctor(), "")
					return
				}
				w.finds("the firewall of pve1 drops the events that guests send to 127.77.0.1:9280",
					"pvesh create /nodes/pve1/firewall/rules --type in --action ACCEPT --enable 1 --iface vmbr1 --proto tcp --source 127.77.0.0/22 --dport 9280")
			})
		})
	}
}
