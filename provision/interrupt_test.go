package provision

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
)

// killPoints steps through the API calls of an operation that is run again and again.
//
// It stops at each write, and at each read that follows a change to the state file
// or a pause, in which tasks go on. A kill at any other read would leave the same
// behind as the kill before it, so it stops at those once for each call stack.
type killPoints struct {
	// stride, if above 1, takes a sample of the first kind and none of the second.
	stride int
	// changes counts the points of the first kind that are done, and kills all.
	changes, kills int
	stacks         map[[48]uintptr]bool
}

func everyKillPoint() *killPoints { return &killPoints{stride: 1, stacks: map[[48]uintptr]bool{}} }

// due reports whether to kill at the present call, which has that many changes behind it.
func (p *killPoints) due(changes int) bool {
	var stack [48]uintptr
	runtime.Callers(0, stack[:])
	if changes > p.changes {
		p.changes += p.stride
	} else if p.stride > 1 || p.stacks[stack] {
		return false
	}
	p.stacks[stack] = true
	p.kills++
	return true
}

// killer plays kill -9 at one API call: the call arrives, its answer and all
// later calls are lost, and the state file stays as it was at that moment.
type killer struct {
	w      *world
	points *killPoints
	kill   context.CancelFunc

	mu      sync.Mutex
	killed  bool
	changes int
	// state and now are as the last call found them.
	state []byte
	now   time.Time
}

var errKilled = errors.New("killed")

func (k *killer) stateFile() string { return filepath.Join(k.w.dir, "provision.json") }

// judge says whether a call arrives, and whether it is the last to.
func (k *killer) judge(req *http.Request) (arrives, last bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.killed {
		return false, false
	}
	state, _ := os.ReadFile(k.stateFile())
	if req.Method != http.MethodGet || !bytes.Equal(state, k.state) || time.Now().After(k.now) {
		k.changes++
	}
	k.state, k.now, k.killed = state, time.Now(), k.points.due(k.changes)
	return true, k.killed
}

func (k *killer) RoundTrip(req *http.Request) (*http.Response, error) {
	arrives, last := k.judge(req)
	if arrives && !last {
		return k.w.RoundTrip(req)
	}
	if last {
		defer k.kill()
		if res, err := k.w.RoundTrip(req); err == nil {
			res.Body.Close()
		}
	}
	return nil, errKilled
}

// killAtNext runs an operation up to the next point, and reports whether there was one.
func (w *world) killAtNext(points *killPoints, op operation) bool {
	ctx, cancel := context.WithCancel(w.Context())
	defer cancel()
	k := &killer{w: w, points: points, kill: cancel}
	r, err := open(w.spec, w.dir, w.guests, k)
	w.must(err)
	err = op(r, ctx)
	w.must(r.Close())
	if !k.killed {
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
	{"up in waves", func(w *world) { w.do(down); w.spec.Proxmox.Parallel.Node = 1 }, up, func(w *world) {
		w.spec.Proxmox.Parallel.Node = 8
		w.converged()
	}},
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
	{"revert that stops ahead", func(w *world) {
		soil(w)
		w.do(func(r *Range, ctx context.Context) error {
			return r.exclusively(ctx, func(s *state) error { s.StopSeconds = shortestStop; return s.save() })
		})
	}, revert(""), (*world).converged},
	{"isolate", func(*world) {}, isolate("gw"), func(w *world) {
		w.equal("isolated", w.status().Hosts[0].Isolated, true)
		w.do(release("gw"))
		w.converged()
	}},
	{"release", func(w *world) { w.do(isolate("gw")) }, release("gw"), (*world).converged},
	{"down", func(*world) {}, down, func(w *world) {
		w.AwaitTasks()
		w.equal("VMs left", len(w.VMs()), 2)
		w.do(up)
	}},
}

// quickTasks outlast the call that starts them, so a killed command leaves some running.
func quickTasks(string) time.Duration { return 10 * time.Millisecond }

func rollbacks(r node.Request) bool { return strings.HasSuffix(r.Route, "/rollback") }

// collectRarely saves a third of a drill's time, whose heap is small and nearly all garbage.
func collectRarely(t *testing.T) {
	usual := debug.SetGCPercent(800)
	t.Cleanup(func() { debug.SetGCPercent(usual) })
}

func TestKilledAtEveryCall(t *testing.T) {
	collectRarely(t)
	// A drill ends as it began, so the next can use its world, until the log of requests grows long.
	const killsPerWorld = 16
	for _, d := range drills {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			points := everyKillPoint()
			if testing.Short() {
				points.stride = 4
			}
			defer func() { t.Logf("killed %d times", points.kills) }()
			for more := true; more; {
				simulate(t, node.Config{Latency: quickTasks}, func(w *world) {
					w.do(up)
					for i := 0; more && i < killsPerWorld; i++ {
						d.before(w)
						if n := w.count(rollbacks, func() { more = w.killAtNext(points, d.op) }); more && n > 0 {
							w.equal("clean, though half reverted", w.status().Dirty == "", false)
						}
						w.do(d.op)
						d.after(w)
					}
				})
			}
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
	collectRarely(t)
	const runsPerSeed = 10
	seeds := 100
	if testing.Short() {
		seeds = 8
	}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			simulate(t, node.Config{Version: 8 + int(seed%2), Latency: quickTasks}, func(w *world) {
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
