package pve

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
)

// keptTasks bounds a node's list of tasks. Older ones that have ended are forgotten.
const keptTasks = 5000

// errKilled ends a task whose worker died, and which so clears nothing up.
var errKilled = errors.New("unexpected status")

// task is a worker of Proxmox's.
type task struct {
	cluster              *Cluster
	upid, node, kind, id string
	token                string
	pid                  uint32
	start                time.Time
	archived             time.Time // when the node's list learns of its end
	exit                 string    // empty while it runs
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
	tasks := c.tasks[t.node]
	if len(tasks) >= keptTasks && tasks[0].exit != "" {
		delete(c.byUPID, tasks[0].upid)
		tasks = tasks[1:]
	}
	c.tasks[t.node] = append(tasks, t)
	c.byUPID[t.upid] = t
}

func (t *task) run(work func(*task) error) {
	c := t.cluster
	defer c.working.Done()
	defer c.mu.Unlock()
	err := work(t)
	switch err = cmp.Or(err, c.save()); {
	case err != nil:
		t.exit = taskError(err)
	case t.fault.Warnings > 0:
		t.exit = fmt.Sprintf("WARNINGS: %d", t.fault.Warnings)
	default:
		t.exit = "OK"
	}
	if t.archived = time.Now(); t.fault.Unreaped {
		t.archived = t.archived.Add(c.untilNext(reportCycle))
	}
	close(t.done)
	t.detach()
}

// taskError returns a failure as a task's exit status has it, with the status that a request would have got.
func taskError(err error) string {
	if refusal, ok := errors.AsType[*apiError](err); ok {
		return firstLine(strings.Replace(err.Error(), refusal.message, fmt.Sprint(refusal.status, " ", refusal.message), 1))
	}
	return firstLine(err.Error())
}

// takeTime passes the task's latency and returns the failure, if any, that is due.
// A task calls it once, when it has its locks and before it changes a guest.
func (t *task) takeTime() error {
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
	defer c.relock()
	select {
	case <-signal:
	case <-c.ctx.Done():
	}
}

// spawnOnVM starts a task that does its work inside withVM.
func (c *call) spawnOnVM(kind string, work func(*task, *VM) error) (any, error) {
	return c.spawn(kind, c.VMID, func(t *task) error {
		return c.withVM(t.detach, func(vm *VM) error { return work(t, vm) })
	})
}

// spawnChange is spawnOnVM for a change that begins after the task's latency.
func (c *call) spawnChange(kind string, change func(*VM) error) (any, error) {
	return c.spawnOnVM(kind, func(t *task, vm *VM) error {
		if err := t.takeTime(); err != nil {
			return err
		}
		return change(vm)
	})
}
