package pve

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// Request is an API call as a hook sees it.
type Request struct {
	Method string
	Path   string // below /api2/json
	Route  string // the path as the API's schema spells it; empty if there is no such route
	VMID   int    // from the path; 0 if it has none
	// Params holds the path's variables, the query and the body. JSON booleans are 0 or 1.
	Params url.Values
}

// Writes reports whether the call can change anything.
func (r Request) Writes() bool { return r.Method != http.MethodGet }

// Fault is what goes wrong with one call. With the zero value nothing does.
type Fault struct {
	// Status and Message answer the call with an error.
	Status  int
	Message string
	// Drop breaks the connection in place of an answer.
	Drop bool
	// After lets the call run before Status or Drop takes effect.
	After bool

	// TaskError fails the call's task before its work is done.
	TaskError string
	// LeaveLock keeps the config lock of a failed task, as when its worker is killed.
	LeaveLock bool
	// Warnings ends a successful task with "WARNINGS: n".
	Warnings int
	// Unreaped leaves the task in the node's list of running ones until the node's
	// next report, as when the process that started it has been replaced.
	Unreaped bool
	// Delay and Hold keep the task running, with its locks, for a time or until Hold closes.
	Delay time.Duration
	Hold  <-chan struct{}

	// StayPending lets a change to a running VM's NIC succeed without taking effect.
	StayPending bool
}

// SetHook has hook decide the fate of each authenticated call from now on. It
// runs concurrently, before the call, and may use the cluster's methods.
func (c *Cluster) SetHook(hook func(Request) Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hook = hook
}

// SetOnline takes a node away or brings it back. While it is away, calls for it
// get 595, and its tasks die at their next step and leave their config locks.
func (c *Cluster) SetOnline(node string, online bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.offline[node] = !online
}

// SetACL replaces the token's privileges; see [Config].
func (c *Cluster) SetACL(acl map[string][]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.config.ACL = acl
}

// SetTags replaces the datacenter's policy on tags.
func (c *Cluster) SetTags(policy TagPolicy) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.config.Tags = policy
}

// SetConfig writes a key of a VM's configuration as root could, with no check. An empty value deletes it.
func (c *Cluster) SetConfig(vmid int, key, value string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if vm := c.state.VMs[vmid]; vm != nil {
		setOrDelete(vm.Config, key, value)
	}
}

// SetLock sets a VM's config lock as root could. An empty lock is "qm unlock".
func (c *Cluster) SetLock(vmid int, lock string) { c.SetConfig(vmid, "lock", lock) }

// AddVM puts a VM in place as it is, by default on the first node. It counts as long since reported.
func (c *Cluster) AddVM(vm VM) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.VMs[vm.ID] != nil {
		return fmt.Errorf("VM %d already exists", vm.ID)
	}
	added := vm.copy()
	added.Node = cmp.Or(vm.Node, c.config.Nodes[0].Name)
	c.state.VMs[vm.ID] = added
	defer c.reportVM(added)
	if vm.Running {
		return c.boot(added)
	}
	return nil
}

// VM returns a copy of a VM, or nil if there is none.
func (c *Cluster) VM(vmid int) *VM {
	c.mu.Lock()
	defer c.mu.Unlock()
	if vm := c.state.VMs[vmid]; vm != nil {
		return c.export(vm)
	}
	return nil
}

// VMs returns copies of all VMs and templates, by VMID.
func (c *Cluster) VMs() []*VM {
	c.mu.Lock()
	defer c.mu.Unlock()
	vms := c.sortedVMs()
	for i, vm := range vms {
		vms[i] = c.export(vm)
	}
	return vms
}

func (c *Cluster) export(vm *VM) *VM {
	vm = vm.copy()
	vm.Running = c.backend.Running(vm.ID)
	return vm
}

// AwaitTasks waits for the tasks that have started so far.
func (c *Cluster) AwaitTasks() {
	c.mu.Lock()
	tasks := slices.Concat(slices.Collect(maps.Values(c.tasks))...)
	c.mu.Unlock()
	for _, t := range tasks {
		<-t.done
	}
}
