package pve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

func (c *call) vmStatus() (any, error) {
	status := c.describeVM(c.vm)
	status["qmpstatus"], status["ha"] = status["status"], object{"managed": 0}
	if hasAgent(c.vm.Config) {
		status["agent"] = 1
	}
	return status, nil
}

func (c *call) start() (any, error) { return c.spawnChange("qmstart", c.boot) }

func (c *call) stop() (any, error) {
	if c.vm == nil {
		return c.spawn("qmstop", c.VMID, func(t *task) error {
			return fmt.Errorf("unable to find configuration file for VM %d on node '%s'", c.VMID, t.node)
		})
	}
	return c.spawnChange("qmstop", c.withCleanup(c.powerOff))
}

func (c *call) shutdown() (any, error) {
	return c.spawnChange("qmshutdown", c.withCleanup(c.askToPowerOff))
}

// cleanupWait is how long the cleanup waits for a VM's QEMU to end.
const cleanupWait = 30 * time.Second

// withCleanup follows a change that ends a VM's QEMU with the node's cleanup,
// which takes a new QEMU for the old one and waits for it inside the lock file.
func (c *Cluster) withCleanup(change func(*VM) error) func(*VM) error {
	return func(vm *VM) error {
		ran := c.backend.Running(vm.ID)
		if err := change(vm); err != nil || !ran || c.config.CleanupDelay == 0 || c.release < withCleanupWaits {
			return err
		}
		c.after(c.config.CleanupDelay, func() {
			_ = c.withLock("", vmLockFile(vm.ID), func() {}, func() error { // A cleanup that times out tells nobody.
				if c.backend.Running(vm.ID) {
					await(c, time.After(c.scaled(cleanupWait)))
				}
				return nil
			})
		})
		return nil
	}
}

func (c *call) reboot() (any, error) {
	if !c.backend.Running(c.VMID) {
		return nil, fmt.Errorf("VM %d not running", c.VMID)
	}
	return c.spawnChange("qmreboot", func(vm *VM) error {
		if err := c.askToPowerOff(vm); err != nil {
			return err
		}
		return c.boot(vm)
	})
}

// resume has nothing to wake, as no operation here leaves a VM paused.
func (c *call) resume() (any, error) {
	if !c.backend.Running(c.VMID) {
		return nil, fmt.Errorf("VM %d not running", c.VMID)
	}
	return c.spawnChange("qmresume", func(*VM) error { return nil })
}

func (c *Cluster) boot(vm *VM) error {
	if vm.template() {
		return errors.New("you can't start a vm if it's a template")
	}
	if c.backend.Running(vm.ID) {
		return fmt.Errorf("VM %d already running", vm.ID)
	}
	vm.applyPending()
	vm.since = time.Now()
	return c.plug(vm, func(m Machine) error {
		if err := c.backend.Start(c.ctx, m); err != nil {
			return fmt.Errorf("start failed: %w", err)
		}
		return nil
	})
}

func (c *Cluster) powerOff(vm *VM) error {
	if err := c.unlocked(func() error { return c.backend.Stop(vm.ID) }); err != nil {
		return err
	}
	vm.applyPending()
	return nil
}

func (c *call) askToPowerOff(vm *VM) error {
	ctx, cancel := context.WithTimeout(c.ctx, time.Duration(cmp.Or(c.number("timeout", 0), 60))*time.Second)
	defer cancel()
	if c.unlocked(func() error { return c.backend.Shutdown(ctx, vm.ID) }) != nil && !c.flag("forceStop") {
		return errors.New("VM quit/powerdown failed - got timeout")
	}
	return c.powerOff(vm)
}
