package pve

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	keptTasks = 5000 // older ones that have ended are forgotten
	// statusWait lets a poll catch the end of a short task, so that it needs no second one.
	statusWait = 250 * time.Millisecond
)

// errKilled ends a task whose worker died, and which so clears nothing up.
var errKilled = errors.New("unexpected status")

// task is a worker of Proxmox's.
type task struct {
	cluster              *Cluster
	upid, node, kind, id string
	token                string
	pid                  uint32
	start, end           time.Time
	exit                 string // empty while it runs
	fault                Fault
	done                 chan struct{}
	detach               func() // lets the request that started it return
}

// spawn starts work as a task about a VM, or about none if vmid is 0, and
// returns its UPID. Work runs with the cluster's mutex held.
func (c *call) spawn(kind string, vmid int, work func(*task) error) (any, error) {
	if c.ctx.Err() != nil {
		return nil, errShuttingDown
	}
	c.serial++
	c.spawned = true
	detached := make(chan struct{})
	t := &task{
		cluster: c.Cluster, node: c.get("node"), kind: kind, token: c.token, pid: c.serial, start: time.Now(), fault: c.fault,
		done: make(chan struct{}), detach: sync.OnceFunc(func() { close(detached) }),
	}
	if vmid != 0 {
		t.id = strconv.Itoa(vmid)
	}
	t.upid = fmt.Sprintf("UPID:%s:%08X:%08X:%08X:%s:%s:%s:", t.node, t.pid, t.pid, t.start.Unix(), kind, t.id, c.token)
	c.remember(t)
	c.working.Add(1)
	// The task takes over the held mutex, so it sees what its request has checked.
	go t.run(work)
	if c.config.Instant {
		<-detached
	}
	c.mu.Lock()
	return t.upid, nil
}

func (c *Cluster) remember(t *task) {
	if len(c.tasks) >= keptTasks && c.tasks[0].exit != "" {
		delete(c.byUPID, c.tasks[0].upid)
		c.tasks = c.tasks[1:]
	}
	c.tasks = append(c.tasks, t)
	c.byUPID[t.upid] = t
}

func (t *task) run(work func(*task) error) {
	c := t.cluster
	defer c.working.Done()
	defer c.mu.Unlock()
	err := work(t)
	switch err = cmp.Or(err, c.save()); {
	case err != nil:
		t.exit = firstLine(err.Error())
	case t.fault.Warnings > 0:
		t.exit = fmt.Sprintf("WARNINGS: %d", t.fault.Warnings)
	default:
		t.exit = "OK"
	}
	t.end = time.Now()
	close(t.done)
	t.detach()
}

// toil passes the task's latency and returns the failure, if any, that is due.
// A task calls it once, when it has its locks and before it changes a guest.
func (t *task) toil() error {
	c, delay := t.cluster, t.fault.Delay
	if c.config.Latency != nil {
		delay += c.config.Latency(t.kind)
	}
	if delay > 0 {
		t.detach()
		await(c, time.After(delay))
	}
	if t.fault.Hold != nil {
		t.detach()
		await(c, t.fault.Hold)
	}
	switch {
	case c.offline[t.node] || c.ctx.Err() != nil:
		return errKilled
	case t.fault.TaskError != "":
		return errors.New(t.fault.TaskError)
	case t.fault.LeaveLock:
		return errKilled
	}
	return nil
}

// killed reports whether the task, failing with err, must leave its mess behind.
func (t *task) killed(err error) bool {
	return err != nil && (t.fault.LeaveLock || errors.Is(err, errKilled))
}

// await waits for a signal or for Close, and lets other requests go on.
func await[T any](c *Cluster, signal <-chan T) {
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-signal:
	case <-c.ctx.Done():
	}
}

// withLock runs work while holding a node's lock file, or the cluster's. It calls
// waiting if it does not get the lock at once.
func (c *Cluster) withLock(node, file string, waiting func(), work func() error) error {
	lock := c.locks[node+file]
	if lock == nil {
		lock = make(chan struct{}, 1)
		c.locks[node+file] = lock
	}
	select {
	case lock <- struct{}{}:
	default:
		waiting()
		if err := c.unlocked(func() error { return c.acquire(lock, file) }); err != nil {
			return err
		}
	}
	defer func() { <-lock }()
	return work()
}

func (c *Cluster) acquire(lock chan struct{}, file string) error {
	select {
	case lock <- struct{}{}:
		return nil
	case <-time.After(c.config.LockWait):
	case <-c.ctx.Done():
	}
	return fmt.Errorf("can't lock file '%s' - got timeout", file)
}

func vmLockFile(vmid int) string { return fmt.Sprintf("/var/lock/qemu-server/lock-%d.conf", vmid) }

// withVM runs work on the call's VM while holding its lock file, unless the VM
// has a config lock or has gone by then.
func (c *call) withVM(waiting func(), work func(*VM) error) error {
	return c.withLock("", vmLockFile(c.VMID), waiting, func() error {
		vm, err := c.findVM()
		if err != nil {
			return err
		}
		if err := vm.checkUnlocked(); err != nil {
			return err
		}
		return work(vm)
	})
}

// spawnOnVM starts a task that does its work inside withVM.
func (c *call) spawnOnVM(kind string, work func(*task, *VM) error) (any, error) {
	return c.spawn(kind, c.VMID, func(t *task) error {
		return c.withVM(t.detach, func(vm *VM) error { return work(t, vm) })
	})
}

func (vm *VM) checkUnlocked() error {
	if lock := vm.Config["lock"]; lock != "" {
		return fmt.Errorf("VM is locked (%s)", lock)
	}
	return nil
}

func (t *task) describe() object {
	return object{"upid": t.upid, "node": t.node, "pid": t.pid, "pstart": t.pid, "starttime": t.start.Unix(), "type": t.kind, "id": t.id}
}

func (c *call) findTask() (*task, error) {
	if t := c.byUPID[c.get("upid")]; t != nil && t.node == c.get("node") {
		if t.token != c.token {
			return t, c.need("/nodes/"+t.node, "Sys.Audit")
		}
		return t, nil
	}
	return nil, badParam("upid", "no such task")
}

func (c *call) taskStatus() (any, error) {
	t, err := c.findTask()
	if err != nil {
		return nil, err
	}
	if t.exit == "" && !c.config.Instant {
		c.freeWorker() // Proxmox would have answered by now.
		c.mu.Unlock()
		select {
		case <-t.done:
		case <-time.After(statusWait):
		}
		c.mu.Lock()
	}
	status := t.describe()
	status["user"], status["tokenid"], _ = strings.Cut(t.token, "!")
	if status["status"] = "running"; t.exit != "" {
		status["status"], status["exitstatus"] = "stopped", t.exit
	}
	return status, nil
}

func (t *task) failed() bool {
	return t.exit != "" && t.exit != "OK" && !strings.HasPrefix(t.exit, "WARNINGS")
}

// nodeTasks lists, newest first, the tasks that have ended unless source says otherwise.
func (c *call) nodeTasks() (any, error) {
	source := cmp.Or(c.get("source"), "archive")
	list := c.listTasks(func(t *task) bool {
		return t.node == c.get("node") && (t.token == c.token || c.may("/nodes/"+t.node, "Sys.Audit")) &&
			(source == "all" || (source == "active") == (t.exit == "")) &&
			cmp.Or(c.get("vmid"), t.id) == t.id &&
			cmp.Or(c.get("typefilter"), t.kind) == t.kind &&
			t.start.Unix() >= int64(c.number("since", 0)) &&
			(t.failed() || !c.flag("errors"))
	})
	for _, entry := range list {
		if entry["status"] == nil {
			entry["status"] = "RUNNING"
		}
	}
	list = list[min(c.number("start", 0), len(list)):]
	return list[:min(cmp.Or(c.number("limit", 50), len(list)), len(list))], nil
}

func (c *Cluster) listTasks(keep func(*task) bool) []object {
	list := []object{}
	for _, t := range slices.Backward(c.tasks) {
		if !keep(t) {
			continue
		}
		entry := t.describe()
		if entry["user"] = t.token; t.exit != "" {
			entry["status"], entry["endtime"] = t.exit, t.end.Unix()
		}
		list = append(list, entry)
	}
	return list
}
