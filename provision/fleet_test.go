package provision

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/measure"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
	"labctl.invalid/labctl.git/internal/testutil/simclock"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

// fleetShape describes nodes with local storage, whose tasks take 1 s.
type fleetShape struct {
	vms, nodes int
	// uneven draws each task's time from 0.75 to 1.25 s, and has each call keep its worker for 5 ms.
	uneven bool
	// stalls has guests stay silent for a minute after a start, and nodes hold the cleanup's lock.
	stalls bool
}

func (s fleetShape) String() string {
	return fmt.Sprint(s.vms, "VMs", map[bool]string{true: "-uneven"}[s.uneven])
}

// fleet is a large range that counts its calls. It keeps no log of them, which would be most of its memory.
type fleet struct {
	*world
	fleetShape

	mu       sync.Mutex
	random   *rand.Rand
	routes   map[string]int
	timeouts int
	// tasks holds the times of each node's tasks by their kind, in the order of their starts.
	tasks map[string]map[string][]time.Duration
}

// fleetFile spreads the hosts over networks of 200, as a user would have to.
func fleetFile(vms int) []byte {
	var networks, hosts strings.Builder
	for i := range vms - 1 {
		if i%200 == 0 {
			fmt.Fprintf(&networks, "  - {name: floor%d, cidr: 10.10.%[1]d.0/24}\n", i/200)
		}
		fmt.Fprintf(&hosts, "  - {name: host%d, address: 10.10.%d.%d}\n", i, i/200, 10+i%200)
	}
	return fmt.Appendf(nil, `version: 1
name: fleet
networks:
%shosts:
  - {name: gw, roles: [router]}
%ssiem: {intake: "10.254.0.1:9280"}
proxmox:
  url: https://127.0.0.1:1
  token_id: labctl@pve!test
  token: {env: UNUSED}
  storage: local
  bridge: vmbr0
  vlans: 1000-2099
  vmids: 9000-10099
  management: {bridge: vmbr1, cidr: 10.254.0.0/22}
  parallel: {storage: 1} # a clone holds the storage's lock throughout, so more would only queue
`, &networks, &hosts)
}

func newFleet(tb testing.TB, shape fleetShape) *fleet {
	options := nodetest.Options{Config: node.Config{Nodes: nodes(slices.Repeat([]int64{256}, shape.nodes)...)}}
	if shape.uneven {
		options.CallTime = 5 * time.Millisecond
	}
	if shape.stalls {
		options.AgentDelay, options.CleanupDelay = time.Minute, 1500*time.Millisecond
	}
	f := &fleet{world: startWorld(tb, options), fleetShape: shape, random: rand.New(rand.NewPCG(1, 2))}
	spec, err := inventory.Parse("range.yaml", fleetFile(shape.vms))
	f.must(err)
	spec.Proxmox.Token = f.spec.Proxmox.Token
	f.spec, f.transport = spec, f
	f.do(f.makeTemplate("bbbb"))
	f.Cluster.Cluster.SetHook(f.observe)
	return f
}

func (f *fleet) observe(r node.Request) (fault node.Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.routes[r.Method+" "+strings.TrimPrefix(r.Route, "/nodes/{node}")]++
	kind, on := path.Base(r.Route), r.Params.Get("node")
	if r.Writes() && slices.Contains([]string{"clone", "start", "stop", "snapshot", "rollback"}, kind) {
		if fault.Delay = time.Second; f.uneven {
			fault.Delay += time.Duration(f.random.IntN(501)-250) * time.Millisecond
		}
		if f.tasks[on] == nil {
			f.tasks[on] = map[string][]time.Duration{}
		}
		f.tasks[on][kind] = append(f.tasks[on][kind], fault.Delay)
	}
	return fault
}

func (f *fleet) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := f.Cluster.RoundTrip(req)
	if err == nil && res.StatusCode == 596 {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.timeouts++
	}
	return res, err
}

// makespan returns how long tasks take if each starts the moment that one of limit places is free.
func makespan(tasks []time.Duration, limit int) time.Duration {
	places := make([]time.Duration, limit)
	for _, task := range tasks {
		places[slices.Index(places, slices.Min(places))] += task
	}
	return slices.Max(places)
}

// ideal is the time of the last command's tasks on their slowest node, within the
// limits and with no gap between them. All else is free: calls, checks, stops,
// and every start but the last, which hide behind the clones.
func (f *fleet) ideal() time.Duration {
	limits := f.spec.Proxmox.Parallel
	var started, rest time.Duration
	for _, tasks := range f.tasks {
		lastStart := tasks["start"][max(len(tasks["start"])-1, 0):]
		started = max(started, makespan(tasks["clone"], limits.Storage)+makespan(lastStart, 1))
		rest = max(rest, makespan(tasks["snapshot"], limits.Node), makespan(tasks["rollback"], limits.Node))
	}
	return started + rest
}

// cost is what one command took. The CPU is labctl's and the cluster's together.
type cost struct {
	wall, cpu, ideal time.Duration
	callsPerVM       float64
	routes           string
}

func (c cost) ratio() float64 { return c.wall.Seconds() / c.ideal.Seconds() }

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on a wrong argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func (f *fleet) measure(op operation) (c cost) {
	f.routes, f.tasks = map[string]int{}, map[string]map[string][]time.Duration{}
	cpu := cpuTime()
	c.wall, c.cpu, c.ideal = f.elapsed(op), cpuTime()-cpu, f.ideal()
	for _, route := range slices.SortedFunc(maps.Keys(f.routes), func(a, b string) int { return cmp.Or(f.routes[b]-f.routes[a], cmp.Compare(a, b)) }) {
		perVM := float64(f.routes[route]) / float64(f.vms)
		c.callsPerVM += perVM
		c.routes += fmt.Sprintf("  %7.2f %s\n", perVM, route)
	}
	return c
}

// reportCosts prints the times, and with -v the calls for each VM by route. Its metrics are the median round's.
func reportCosts(b *testing.B, name string, costs []cost) {
	var walls, cpus measure.Times
	for _, c := range costs {
		walls, cpus = append(walls, c.wall), append(cpus, c.cpu)
	}
	slices.SortFunc(costs, func(a, b cost) int { return cmp.Compare(a.ratio(), b.ratio()) })
	median := costs[len(costs)/2]
	walls.Print(fmt.Sprintf("%s, ideally %s", name, median.ideal))
	cpus.Print(name + ", CPU with the cluster's")
	if testing.Verbose() {
		fmt.Print(median.routes)
	}
	b.ReportMetric(median.ratio(), name+"/ideal")
	b.ReportMetric(median.callsPerVM, name+"-calls/VM")
}

// BenchmarkFleet times up and revert beside the ideal under the same limits.
func BenchmarkFleet(b *testing.B) {
	for _, shape := range []fleetShape{{vms: 20, nodes: 5}, {vms: 200, nodes: 5}, {vms: 1000, nodes: 20}, {vms: 1000, nodes: 20, uneven: true}} {
		b.Run(shape.String(), func(b *testing.B) {
			var ups, reverts []cost
			var peak float64
			var timeouts int
			stop := measure.Memory()
			for round := range 3 {
				f := newFleet(b, shape)
				ups, reverts = append(ups, f.measure(up)), append(reverts, f.measure(revert("")))
				if timeouts += f.timeouts; round == 0 { // Later rounds also hold the clusters of earlier ones.
					peak = stop()
				}
			}
			reportCosts(b, "up", ups)
			reportCosts(b, "revert", reverts)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(timeouts), "596s")
			b.ReportMetric(peak, "MB-with-cluster")
		})
	}
}

var fleetNodes = flag.Int("nodes", 2, "how many nodes of 50 VMs the fleets on the simulated clock have")

// On the simulated clock the figures are the schedule's alone, with no time for the CPU.
func TestTimeAndCallsScale(t *testing.T) {
	testenv.Long(t, "a simulated fleet")
	n := *fleetNodes
	// Uneven tasks show that the polls are not tuned to equal ones. They are allowed a tenth more.
	for shape, slack := range map[fleetShape]float64{{vms: 50 * n, nodes: n}: 1, {vms: 50 * n, nodes: n, uneven: true}: 1.1} {
		simclock.Test(t, func(t *testing.T) {
			f := newFleet(t, shape)
			check := func(name string, op operation, calls float64) {
				c := f.measure(op)
				t.Logf("%s of %s: %s of simulated time against %s, %.1f calls a VM\n%s", name, shape, c.wall, c.ideal, c.callsPerVM, c.routes)
				if c.ratio() > 1.1*slack || c.callsPerVM > calls*slack {
					t.Errorf("%s is not within %.2f times the ideal and %.0f calls a VM", name, 1.1*slack, calls*slack)
				}
			}
			check("up", up, 60)
			check("revert", revert(""), 20)
		})
	}
}

func TestAFleetThatStallsGetsNo596(t *testing.T) {
	testenv.Long(t, "a simulated fleet")
	simclock.Test(t, func(t *testing.T) {
		f := newFleet(t, fleetShape{vms: 50 * *fleetNodes, nodes: *fleetNodes, stalls: true})
		f.guests.checkTime = 2 * time.Second
		built, locked, stopped := f.measure(up), f.measure(revert("")), f.measure(revert(""))
		t.Logf("up: %s, %.1f calls a VM; a revert that meets the lock: %s, %.1f; the next: %s, %.1f",
			built.wall, built.callsPerVM, locked.wall, locked.callsPerVM, stopped.wall, stopped.callsPerVM)
		f.equal("calls that got 596", f.timeouts, 0)
		f.equal("the second revert avoids the lock", stopped.wall < 30*time.Second && locked.wall > 30*time.Second, true)
	})
}
