package pve

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

func (c *call) createVM() (any, error) {
	vmid := c.number("vmid", 0)
	changes, err := c.changes()
	if err = cmp.Or(err, c.needAllocate(vmid), c.needToCreate(changes)); err != nil {
		return nil, err
	}
	if other := c.state.VMs[vmid]; other != nil {
		return nil, fmt.Errorf("unable to create VM %d - VM %[1]d already exists on node '%s'", vmid, other.Node)
	}
	return c.spawn("qmcreate", vmid, func(t *task) error {
		vm := c.reserve(vmid, t.node, "create")
		if err := c.build(t, vm, func() error { return c.fillNewVM(t, vm, changes) }); err != nil {
			return fmt.Errorf("unable to create VM %d - %w", vmid, err)
		}
		if c.flag("start") {
			return c.boot(vm)
		}
		return nil
	})
}

// needToCreate checks a new VM's values. Its drives need nothing but their storage.
func (c *call) needToCreate(changes map[string]string) error {
	err := c.needKeys(changes)
	if c.flag("start") {
		err = cmp.Or(c.needOnVM("VM.PowerMgmt"), err)
	}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		err = cmp.Or(err, c.needDevice("set", name, changes[name]))
	}
	return err
}

// fillNewVM gives a reserved VM its disks and its configuration.
func (c *call) fillNewVM(t *task, vm *VM, config map[string]string) error {
	if err := t.takeTime(); err != nil {
		return err
	}
	c.pinMachine(config)
	config["meta"] = fmt.Sprintf("creation-qemu=%s.0,ctime=%d", c.release.qemu(), t.start.Unix())
	config["smbios1"], config["vmgenid"] = cmp.Or(config["smbios1"], "uuid="+newUUID()), cmp.Or(config["vmgenid"], newUUID())
	config["boot"] = cmp.Or(config["boot"], defaultBoot(config))
	for _, name := range slices.Sorted(maps.Keys(config)) {
		if err := c.stage(vm, name, config[name]); err != nil {
			return err
		}
	}
	if tags, given := config["tags"]; given && c.release >= withCreateTags {
		if err := c.needTags("", tags); err != nil {
			return err
		}
	}
	vm.applyPending()
	return nil
}

// defaultBoot tries the first disk, the first CD and the first NIC.
func defaultBoot(config map[string]string) string {
	var order []string
	for _, kind := range []func(drive) bool{drive.isDisk, func(d drive) bool { return !d.isDisk() }} {
		if d, found := firstDrive(config, kind); found {
			order = append(order, d.slot)
		}
	}
	if nics := nicsOf(config); len(nics) > 0 {
		order = append(order, fmt.Sprint("net", nics[0].Index))
	}
	return bootOrder(order)
}

func bootOrder(devices []string) string {
	if len(devices) == 0 {
		return ""
	}
	return "order=" + strings.Join(devices, ";")
}
