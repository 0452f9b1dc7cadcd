package provision

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
)

// killer plays kill -9 at one API call: the call arrives, its answer and all
// later calls are lost, and the state file stays as it was at that moment.
type killer struct {
	w     *world
	mu    sync.Mutex
	left  int
	kill  context.CancelFunc
	state []byte
}

var errKilled = errors.New("killed")

func (k *killer) stateFile() string { return filepath.Join(k.w.dir, "provision.json") }

func (k *killer) RoundTrip(req *http.Request) (*http.Response, error) {
	k.mu.Lock()
	k.left--
	left := k.left
	if left == 0 {
		k.state, _ = os.ReadFile(k.stateFile())
	}
	k.mu.Unlock()
	if left > 0 {
		return k.w.RoundTrip(req)
	}
	if left == 0 {
		defer k.kill()
		if res, err := k.w.RoundTrip(req); err == nil {
			res.Body.Close()
		}
	}
	return nil, errKilled
}

// killAt reports whether the operation lived to make that call.
func (w *world) killAt(call int, op operation) bool {
	ctx, cancel := context.WithCancel(w.Context())
	defer cancel()
	k := &killer{w: w, left: call, kill: cancel}
	r, err := open(w.spec, w.dir, w.guests, k)
	w.must(err)
	err = op(r, ctx)
	w.must(r.Close())
	if k.left > 0 {
		w.must(err)
		return false
	}
	if w.must(os.RemoveAll(k.stateFile())); k.state != nil {
		w.must(os.WriteFile(k.stateFile(), k.state, 0o600))
	}
	return true
}

// A drill is an operation with what must hold before and after it. Each starts
// and ends with the range converged.
type drill struct {
	name   string
	before func(*world)
	op     operation
	after  func(*world)
}

func soil(w *world) { w.write("ws01", "/leftover") }

var drills = []drill{
	{"up", func(w *world) { w.do(down) }, up, (*world).converged},
	{"up with changes", func(w *world) {
		soil(w)
		old := w.spec.Hosts[2].Name
		w.spec.Hosts = w.spec.Hosts[:2]
		w.addHost(map[bool]string{true: "ws02", false: "ws03"}[old != "ws02"])
		w.spec.Hosts[1].Memory ^= 1024
		w.guests.version = old
	}, up, func(w *world) { w.do(revert("")); w.converged() }},
	{"snapshot", func(*world) {}, snapshot("two"), func(w *world) { w.do(revert("two"), deleteSnapshot("two")); w.converged() }},
	{"new baseline", func(*world) {}, snapshot(""), func(w *world) { soil(w); w.do(revert("")); w.converged() }},
	{"revert", func(w *world) { soil(w); w.do(isolate("ws01")) }, revert(""), (*world).converged},
	{"isolate", func(*world) {}, isolate("gw"), func(w *world) {
		w.equal("isolated", w.status().Hosts[0].Isolated, true)
		w.do(release("gw"))
		w.converged()
	}},
	{"release", func(w *world) { w.do(isolate("gw")) }, release("gw"), (*world).converged},
	{"down", func(*world) {}, down, func(w *world) {
		w.Settle()
		w.equal("VMs left", len(w.VMs()), 2)
		w.do(up)
	}},
}

// brief tasks outlast the call that starts them, so a killed command leaves some running.
func brief(string) time.Duration { return 10 * time.Millisecond }

func TestKilledAtEveryCall(t *testing.T) {
	stride := 1
	if testing.Short() {
		stride = 13
	}
	for _, d := range drills {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			call := 1
			for more := true; more; call += stride {
				simulate(t, node.Config{Latency: brief}, func(w *world) {
					defer func() {
						if w.Failed() {
							w.Logf("killed at call %d", call)
						}
					}()
					w.do(up)
					d.before(w)
					rollbacks := w.count(func(r node.Request) bool { return strings.HasSuffix(r.Route, "/rollback") }, func() { more = w.killAt(call, d.op) })
					if more && rollbacks > 0 {
						w.equal("clean, though half reverted", w.status().Dirty == "", false)
					}
					w.do(d.op)
					d.after(w)
				})
			}
			t.Logf("killed at each of %d calls", call-2)
		})
	}
}

// randomFaults spoils one write in eight and one read in fifty.
func randomFaults(random *rand.Rand) func(node.Request) node.Fault {
	faults := []node.Fault{
		{Status: 595}, {Status: 596}, {Status: 596, After: true}, {Status: 599}, {Drop: true}, {Drop: true, After: true},
		{Status: 500, Message: "can't lock file '/var/lock/qemu-server/lock.conf' - got timeout"},
		{TaskError: "can't lock file '/var/lock/pve-manager/pve-storage-local' - got timeout"},
		{TaskError: "input/output error"}, {TaskError: "unexpected status", LeaveLock: true},
		{Warnings: 1}, {Delay: 3 * time.Second}, {StayPending: true},
	}
	var mu sync.Mutex
	return func(r node.Request) node.Fault {
		mu.Lock()
		defer mu.Unlock()
		if odds := map[bool]int{true: 8, false: 50}[r.Writes()]; random.IntN(odds) > 0 {
			return node.Fault{}
		}
		return faults[random.IntN(len(faults))]
	}
}

var rootCommand = regexp.MustCompile(`qm unlock (\d+)( && qm destroy)?`)

// insist runs op again, and does as root what its errors ask for and nothing else.
func (w *world) insist(op operation) {
	w.Helper()
	for range 4 {
		err := w.try(op)
		if err == nil {
			return
		}
		commands := rootCommand.FindAllStringSubmatch(err.Error(), -1)
		if commands == nil {
			w.Fatal(err)
		}
		for _, command := range commands {
			id, _ := strconv.Atoi(command[1])
			if w.SetLock(id, ""); command[2] != "" {
				w.do(func(r *Range, ctx context.Context) error { return r.api.VM("pve1", id).Destroy(ctx) })
			}
		}
	}
	w.Fatal("the command keeps asking for root")
}

func TestRandomFaults(t *testing.T) {
	const runsPerSeed = 10
	seeds := 100
	if testing.Short() {
		seeds = 8
	}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			simulate(t, node.Config{Version: 8 + int(seed%2), Latency: brief}, func(w *world) {
				random := rand.New(rand.NewPCG(seed, 0))
				foreign := w.VM(foreignID)
				w.do(up)
				for range runsPerSeed {
					d := drills[random.IntN(len(drills))]
					w.Log(d.name)
					d.before(w)
					w.faults(randomFaults(rand.New(rand.NewPCG(seed, random.Uint64()))))
					err := w.try(d.op)
					w.faults(nil)
					if err != nil { // a success is held to the result at once
						w.Log(err)
						w.insist(d.op)
					}
					d.after(w)
				}
				w.equal("the foreign VM", w.VM(foreignID), foreign)
				w.equal("locks left", slices.ContainsFunc(w.VMs(), func(vm *node.VM) bool { return vm.Config["lock"] != "" }), false)
			})
		})
	}
}
