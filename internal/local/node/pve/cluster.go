// Package pve answers the part of the Proxmox VE API that labctl uses, with
// Proxmox's awkward parts kept: tasks, locks, digests, pending changes and
// privileges. It holds the cluster's configuration and leaves disks and guests
// to a [Backend]. It is a stand-in and shares no code with Proxmox.
package pve

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/local/node/firewall"
)

// Config describes a cluster. Only the token and the backend have no default.
type Config struct {
	Version  int       // 8 for 8.4 or, by default, 9 for 9.2
	Release  string    // such as "9.1", in place of Version
	Nodes    []Node    // the first answers the API; the default is one, "pve1"
	Storages []Storage // the default is one directory, "local"
	Pools    []string
	// FirewallOff turns the datacenter's firewall off, and so every VM's.
	FirewallOff bool
	// Firewall holds the datacenter's other firewall settings. They can be read, and filter nothing.
	Firewall firewall.Settings
	// SecurityGroups holds the datacenter's named lists of rules.
	SecurityGroups map[string][]map[string]string
	VNets          []VNet
	Tags           TagPolicy

	TokenID, Secret string
	// ACL holds the token's privileges by path. They propagate, and a deeper
	// entry replaces those above it. Nil grants everything.
	ACL map[string][]string
	// OtherTokens holds the ACLs of more tokens by their IDs. They have the same secret.
	OtherTokens map[string]map[string][]string
	// AuthDelay is how long a wrong token waits for its 401.
	AuthDelay time.Duration

	// Latency says how long a task of a type, such as "qmclone", takes on top
	// of its work. The task holds its locks meanwhile.
	Latency func(taskType string) time.Duration
	// CallTime is how long a call that needs one of a node's workers keeps it, on top of its work.
	CallTime time.Duration
	// LockWait bounds the wait for a VM's or a storage's lock. The default is 10 s.
	LockWait time.Duration
	// CleanupDelay, if set, is how long after a VM's QEMU has ended the node
	// clears up after it. From 9.2, finding the VM running again, it keeps the
	// VM's lock file for 30 s.
	CleanupDelay time.Duration
	// Speedup divides the waits that Proxmox fixes: for the guest agent, a
	// worker, the firewall's and the reports' cycles, a console's viewer and that cleanup.
	Speedup int
	// Instant makes a request wait until its task has ended or begun to wait,
	// so that runs with a quick backend repeat exactly.
	Instant bool

	Backend Backend
	// StateFile, if set, keeps the VMs, pools and uploads across restarts.
	StateFile string
}

// Node is one member of the cluster.
type Node struct {
	Name    string
	Memory  int64    // in bytes; the default is 256 GiB
	CPUs    int      // the default is 16
	Bridges []Bridge // the default is vmbr0 and vmbr1, both VLAN-aware
	// Firewall holds the node's own options and rules. They can be read, and filter nothing.
	Firewall firewall.Settings
}

// Cluster is a running API. Its methods are safe for concurrent use.
type Cluster struct {
	config  Config
	release release
	backend Backend
	workers map[string]chan struct{} // by node; a busy worker is an element
	started time.Time
	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	working sync.WaitGroup

	// mu guards all below. Handlers and tasks hold it except inside unlocked.
	mu      sync.Mutex
	state   state
	saved   []byte
	offline map[string]bool
	locks   map[string]chan struct{}
	tasks   map[string][]*task // by node, oldest first
	report  report
	byUPID  map[string]*task
	serial  uint32 // of the last task
	hook    func(Request) Fault
	ports   map[int]*ports // by VMID

	vncPorts map[int]chan net.Conn // where tasks wait for their viewers
}

// New returns a cluster, with what config.StateFile holds if that exists.
func New(config Config) (*Cluster, error) {
	config.setDefaults()
	release, err := parseRelease(config.Release, config.Version)
	if err != nil {
		return nil, err
	}
	c := &Cluster{
		release: release,
		workers: map[string]chan struct{}{},
		ports:   map[int]*ports{},
		config:  config,
		backend: config.Backend,
		started: time.Now(),
		offline: map[string]bool{},
		locks:   map[string]chan struct{}{},
		tasks:   map[string][]*task{},
		byUPID:  map[string]*task{},

		vncPorts: map[int]chan net.Conn{},
	}
	for _, node := range config.Nodes {
		c.workers[node.Name] = make(chan struct{}, workersPerNode)
	}
	if err := c.load(); err != nil {
		return nil, err
	}
	c.publish()
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

func (c *Config) setDefaults() {
	c.Speedup = cmp.Or(c.Speedup, 1)
	c.LockWait = cmp.Or(c.LockWait, 10*time.Second)
	if c.Nodes = slices.Clone(c.Nodes); len(c.Nodes) == 0 {
		c.Nodes = []Node{{Name: "pve1"}}
	}
	for i := range c.Nodes {
		node := &c.Nodes[i]
		node.Memory, node.CPUs = cmp.Or(node.Memory, 256<<30), cmp.Or(node.CPUs, 16)
		if node.Bridges == nil {
			node.Bridges = []Bridge{{Name: "vmbr0", VLANAware: true, Ports: "eno1"}, {Name: "vmbr1", VLANAware: true, Ports: "eno2"}}
		}
	}
	if c.Storages = slices.Clone(c.Storages); len(c.Storages) == 0 {
		c.Storages = []Storage{{Name: "local"}}
	}
	for i := range c.Storages {
		c.Storages[i].setDefaults()
	}
}

// Close cuts short the tasks that are waiting and returns when all have ended.
func (c *Cluster) Close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.working.Wait()
}

// background starts work that Close waits for, unless Close has begun. The caller holds the mutex, and work does not.
func (c *Cluster) background(work func()) (started bool) {
	if c.ctx.Err() != nil {
		return false
	}
	c.working.Go(work)
	return true
}

// after runs work with the mutex held once a delay has passed, unless Close comes first.
func (c *Cluster) after(delay time.Duration, work func()) {
	c.background(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if await(c, time.After(delay)); c.ctx.Err() == nil {
			work()
		}
	})
}

func (c *Cluster) scaled(wait time.Duration) time.Duration {
	return wait / time.Duration(c.config.Speedup)
}

// untilNext returns how long it is until something is next done that is done once in a cycle.
func (c *Cluster) untilNext(cycle time.Duration) time.Duration {
	return c.scaled(cycle) - time.Since(c.started)%c.scaled(cycle)
}

// unlocked runs slow work while other requests go on. Whatever the caller has
// not locked may have changed when it returns.
func (c *Cluster) unlocked(work func() error) error {
	c.mu.Unlock()
	defer c.relock()
	return work()
}

func (c *Cluster) node(name string) *Node {
	for i := range c.config.Nodes {
		if c.config.Nodes[i].Name == name {
			return &c.config.Nodes[i]
		}
	}
	return nil
}

func (c *Cluster) sortedVMs() []*VM {
	return slices.SortedFunc(maps.Values(c.state.VMs), func(a, b *VM) int { return a.ID - b.ID })
}
