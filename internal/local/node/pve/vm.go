package pve

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

func (c *Cluster) describeVM(vm *VM) object {
	entry := object{
		"vmid": vm.ID, "name": vm.name(), "status": "stopped", "uptime": 0,
		"maxmem": memoryBytes(vm.Config), "mem": 0, "cpus": cpuCount(vm.Config), "maxdisk": 0,
	}
	addPresent(entry, vm.Config, "tags", "lock")
	if d, found := firstDrive(vm.Config, drive.isDisk); found {
		entry["maxdisk"] = d.size()
	}
	if vm.template() {
		entry["template"] = 1
	}
	if c.backend.Running(vm.ID) {
		entry["status"], entry["uptime"], entry["mem"] = "running", secondsSince(vm.since), entry["maxmem"]
	}
	return entry
}

func (vm *VM) name() string { return cmp.Or(vm.Config["name"], fmt.Sprintf("VM %d", vm.ID)) }

// reserve takes a VMID with a configuration that holds nothing but a lock.
func (c *Cluster) reserve(vmid int, node, lock string) *VM {
	vm := (&VM{ID: vmid, Node: node, Config: map[string]string{"lock": lock}}).copy()
	c.state.VMs[vmid] = vm
	return vm
}

// build runs the work that makes a reserved VM. If that fails the VM is
// removed, unless the worker was killed.
func (c *call) build(t *task, vm *VM, work func() error) error {
	err := c.withLock("", vmLockFile(vm.ID), t.detach, func() error {
		if err := c.save(); err != nil {
			return err
		}
		return work()
	})
	if err == nil {
		delete(vm.Config, "lock")
		vm.Pool = c.get("pool")
	} else if !t.killed(err) {
		err = errors.Join(err, c.remove(vm))
	}
	return err
}

// renewGeneration replaces a VM's vmgenid, unless it has none or 0 has turned it off.
func renewGeneration(config map[string]string) {
	if cmp.Or(config["vmgenid"], "0") != "0" {
		config["vmgenid"] = newUUID()
	}
}

func (c *Cluster) remove(vm *VM) error {
	if err := c.unlocked(func() error { return c.backend.Destroy(vm.ID) }); err != nil {
		return err
	}
	delete(c.state.VMs, vm.ID)
	delete(c.ports, vm.ID)
	return nil
}

func (c *call) makeTemplate() (any, error) {
	check := func(vm *VM) error {
		switch {
		case len(vm.Snapshots) > 0:
			return errors.New("unable to create template, because VM contains snapshots")
		case vm.template():
			return errors.New("you can't convert a template to a template")
		case c.backend.Running(vm.ID):
			return errors.New("you can't convert a VM to template if VM is running")
		}
		return vm.checkUnlocked()
	}
	if err := check(c.vm); err != nil {
		return nil, err
	}
	return c.spawnOnVM("qmtemplate", func(t *task, vm *VM) error {
		if err := cmp.Or(check(vm), t.takeTime()); err != nil {
			return err
		}
		vm.Config["template"] = "1"
		for _, d := range disksOf(vm.Config) {
			if s, _ := c.storage(d.storage, vm.Node, ""); s.Type != LVM {
				d.name = strings.Replace(d.name, "vm-", "base-", 1)
				vm.Config[d.slot] = d.String()
			}
		}
		return nil
	})
}

func (c *call) destroyVM() (any, error) {
	check := func(vm *VM) error {
		if vm.Config["protection"] == "1" {
			return fmt.Errorf("can't remove VM %d - protection mode enabled", vm.ID)
		}
		if c.backend.Running(vm.ID) {
			return fmt.Errorf("VM %d is running - destroy failed", vm.ID)
		}
		return nil
	}
	if err := check(c.vm); err != nil {
		return nil, err
	}
	return c.spawnOnVM("qmdestroy", func(t *task, vm *VM) error {
		if err := cmp.Or(check(vm), c.checkNotBase(vm)); err != nil {
			return err
		}
		if err := t.takeTime(); err != nil {
			return err
		}
		vm.Config["lock"] = "destroyed"
		_ = c.save() // On a full disk, removing the VM is what makes room.
		if err := c.remove(vm); err != nil {
			delete(vm.Config, "lock")
			return err
		}
		return nil
	})
}

// checkNotBase refuses a template that linked clones rest on, or that is being cloned.
func (c *Cluster) checkNotBase(vm *VM) error {
	for _, t := range c.tasks[vm.Node] {
		if t.exit == "" && t.kind == "qmclone" && atoi(t.id, 0) == vm.ID {
			return fmt.Errorf("can't lock file '%s' - got timeout", vmLockFile(vm.ID))
		}
	}
	if !vm.template() {
		return nil
	}
	for _, own := range disksOf(vm.Config) {
		for other := range maps.Values(c.state.VMs) {
			if slices.ContainsFunc(disksOf(other.Config), func(d drive) bool { return d.storage == own.storage && d.base() == own.name }) {
				return fmt.Errorf("base volume '%s' is still in use by linked cloned", own.volume())
			}
		}
	}
	return nil
}
