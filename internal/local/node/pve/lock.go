package pve

import (
	"fmt"
	"time"
)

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

func (vm *VM) checkUnlocked() error {
	if lock := vm.Config["lock"]; lock != "" {
		return fmt.Errorf("VM is locked (%s)", lock)
	}
	return nil
}
