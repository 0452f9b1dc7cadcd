package pve

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

func (vm *VM) snapshot(name string) (*Snapshot, error) {
	for i := range vm.Snapshots {
		if vm.Snapshots[i].Name == name {
			return &vm.Snapshots[i], nil
		}
	}
	return nil, fmt.Errorf("snapshot '%s' does not exist", name)
}

// hasFeature reports whether all of a VM's disks, its EFI disk and TPM state among them, allow "snapshot", "clone" or "copy".
func (c *Cluster) hasFeature(vm *VM, feature string) bool {
	return !slices.ContainsFunc(disksOf(vm.Config), func(d drive) bool {
		s, err := c.storage(d.storage, vm.Node, "")
		switch {
		case err != nil:
			return true
		case feature == "snapshot":
			return d.isBase() || (s.holdsFiles() || s.Type == LVM) && d.format() != "qcow2"
		}
		return feature == "clone" && !c.canLink(vm, d)
	})
}

func (c *call) feature() (any, error) {
	nodes := []string{}
	for _, node := range c.config.Nodes {
		if node.Name == c.vm.Node || c.onSharedStorage(c.vm) {
			nodes = append(nodes, node.Name)
		}
	}
	return object{"hasFeature": bit(c.hasFeature(c.vm, c.get("feature"))), "nodes": nodes}, nil
}

func (c *call) listSnapshots() (any, error) {
	var list []object
	for _, s := range c.vm.Snapshots {
		entry := object{"name": s.Name, "description": s.Description, "snaptime": s.Time, "vmstate": bit(s.RAM)}
		addPresent(entry, s.Config, "parent")
		list = append(list, entry)
	}
	current := object{"name": "current", "description": "You are here!", "digest": c.vm.digest(), "running": bit(c.backend.Running(c.VMID))}
	addPresent(current, c.vm.Config, "parent")
	return append(list, current), nil
}

// spawnLocked starts a task in two parts, as Proxmox's snapshot tasks are:
// check runs under the VM's lock file, and work under a config lock alone. So
// other writers are refused at once, with "VM is locked".
func (c *call) spawnLocked(kind, lock string, check, work func(*VM) error) (any, error) {
	return c.spawn(kind, c.VMID, func(t *task) error {
		var vm *VM
		if err := c.withVM(t.detach, func(found *VM) error { vm = found; return check(vm) }); err != nil {
			return err
		}
		vm.Config["lock"] = lock
		err := t.takeTime()
		if err == nil {
			err = work(vm)
		}
		if !t.killed(err) {
			delete(vm.Config, "lock")
		}
		return err
	})
}

func (c *call) takeSnapshot() (any, error) {
	name := c.get("snapname")
	if name == "current" || name == "pending" {
		return nil, fmt.Errorf("unable to use snapshot name '%s' (reserved name)", name)
	}
	return c.spawnLocked("qmsnapshot", "snapshot", c.checkSnapshot, func(vm *VM) error {
		s := Snapshot{Name: name, Description: c.get("description"), Time: time.Now().Unix(), RAM: c.savesRAM(), Config: cloneMap(vm.Config)}
		delete(s.Config, "lock")
		delete(s.Config, "description")
		m := hardware(vm)
		if err := c.unlocked(func() error { return c.backend.Snapshot(c.ctx, m, name, s.RAM) }); err != nil {
			return err
		}
		vm.Snapshots, vm.Config["parent"] = append(vm.Snapshots, s), name
		return nil
	})
}

func (c *call) savesRAM() bool { return c.flag("vmstate") && c.backend.Running(c.VMID) }

func (c *call) checkSnapshot(vm *VM) error {
	if vm.template() {
		return errors.New("you can't take a snapshot if it's a template")
	}
	if _, err := vm.snapshot(c.get("snapname")); err == nil {
		return fmt.Errorf("snapshot name '%s' already used", c.get("snapname"))
	}
	if !c.hasFeature(vm, "snapshot") {
		return errors.New("snapshot feature is not available")
	}
	if err := c.checkLiveTPM(vm, "create"); err != nil {
		return err
	}
	if disks := disksOf(vm.Config); c.savesRAM() && len(disks) > 0 {
		s, err := c.storage(disks[0].storage, vm.Node, "")
		return cmp.Or(err, c.checkRoom(s, vm.Node, stateBytes(vm.Config)))
	}
	return nil
}

// checkLiveTPM refuses to "create" or "delete" a snapshot where a running VM's TPM state is in a volume chain.
func (c *call) checkLiveTPM(vm *VM, operation string) error {
	d := parseDrive("tpmstate0", vm.Config["tpmstate0"])
	switch s, _ := c.storage(d.storage, vm.Node, ""); {
	case !s.VolumeChains || d.format() != "qcow2" || !c.backend.Running(vm.ID):
		return nil
	case c.release < withLiveTPMChains:
		//nolint:revive,staticcheck // Proxmox's wording
		return fmt.Errorf("snapshot %s of TPM state '%s' on storage with 'snapshot-as-volume-chain' is not yet supported while the VM is running.", operation, d.volume())
	case operation == "delete" && vm.Config["parent"] == c.get("snapname"):
		//nolint:revive,staticcheck // Proxmox's wording
		return fmt.Errorf("top-most snapshot of TPM state '%s' on storage with 'snapshot-as-volume-chain' cannot be removed while the VM is running.", d.volume())
	}
	return nil
}

func (c *call) deleteSnapshot() (any, error) {
	name := c.get("snapname")
	var parent string
	check := func(vm *VM) error {
		s, err := vm.snapshot(name)
		if err != nil {
			return err
		}
		parent = s.Config["parent"]
		return c.checkLiveTPM(vm, "delete")
	}
	return c.spawnLocked("qmdelsnapshot", "snapshot-delete", check, func(vm *VM) error {
		m := hardware(vm)
		if err := c.unlocked(func() error { return c.backend.DeleteSnapshot(c.ctx, m, name) }); err != nil && !c.flag("force") {
			return err
		}
		vm.Snapshots = slices.DeleteFunc(vm.Snapshots, func(s Snapshot) bool { return s.Name == name })
		adopt := func(config map[string]string) {
			if config["parent"] == name {
				setOrDelete(config, "parent", parent)
			}
		}
		adopt(vm.Config)
		for _, s := range vm.Snapshots {
			adopt(s.Config)
		}
		return nil
	})
}

func (c *call) rollback() (any, error) {
	if err := c.need(vmPath(c.VMID), "VM.PowerMgmt"); err != nil && c.flag("start") {
		return nil, err
	}
	return c.spawnLocked("qmrollback", "rollback", c.checkRollback, c.withCleanup(c.restore))
}

func (c *call) checkRollback(vm *VM) error {
	if vm.template() {
		return errors.New("you can't rollback if vm is a template")
	}
	name := c.get("snapname")
	if _, err := vm.snapshot(name); err != nil {
		return err
	}
	if vm.Snapshots[len(vm.Snapshots)-1].Name == name {
		return nil
	}
	for _, d := range disksOf(vm.Config) {
		if s, _ := c.storage(d.storage, vm.Node, ""); s.Type == ZFS {
			return fmt.Errorf("can't rollback, '%s' is not most recent snapshot on '%s'", name, d.volume())
		} else if s.VolumeChains {
			return fmt.Errorf("can't rollback, '%s' is not most recent snapshot on '%s'", name, d.name)
		}
	}
	return nil
}

// restore brings back the whole configuration but the description. The
// firewall's settings are in a file of their own, and stay as they are.
func (c *call) restore(vm *VM) error {
	s, err := vm.snapshot(c.get("snapname"))
	if err != nil {
		return err
	}
	restored, name, ram := *vm, s.Name, s.RAM
	restored.Config = cloneMap(s.Config)
	restored.Config["parent"], restored.Config["lock"] = name, "rollback"
	setOrDelete(restored.Config, "description", vm.Config["description"])
	renewGeneration(restored.Config)
	if err := c.plug(&restored, func(m Machine) error { return c.backend.Rollback(c.ctx, m, name, ram) }); err != nil {
		return err
	}
	vm.Config, vm.since = restored.Config, time.Now()
	clear(vm.Pending)
	if !ram && c.flag("start") {
		c.startLater()
	}
	return nil
}

// startDelay is how long the task that a rollback forks takes to start the VM.
const startDelay = time.Second

// startLater starts the VM in a task of its own. The rollback ends without
// waiting for it, and does not report its failure.
func (c *call) startLater() {
	forked := &call{Cluster: c.Cluster, Request: c.Request, token: c.token}
	c.after(c.scaled(startDelay), func() { _, _ = forked.start() })
}
