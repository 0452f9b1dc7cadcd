package pve

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// cloning is a checked request to clone a VM.
type cloning struct {
	source *VM // a copy
	vmid   int
	node   string
	linked bool
	onto   map[string]Storage // by slot
}

// links reports whether a drive's copy rests on the original. TPM state never does.
func (plan *cloning) links(d drive) bool { return plan.linked && d.isDisk() && d.slot != "tpmstate0" }

func (c *Cluster) canLink(vm *VM, d drive) bool {
	s, err := c.storage(d.storage, vm.Node, "")
	return err == nil && vm.template() && s.Type != LVM
}

func (c *call) planClone() (*cloning, error) {
	plan := &cloning{
		source: c.vm.copy(), vmid: c.number("newid", 0), node: cmp.Or(c.get("target"), c.vm.Node),
		linked: c.number("full", bit(!c.vm.template())) == 0, onto: map[string]Storage{},
	}
	if err := cmp.Or(c.needAllocate(plan.vmid), c.vm.checkUnlocked()); err != nil {
		return nil, err
	}
	if c.Params.Has("storage") {
		if err := c.checkHoldsImages(c.get("storage"), c.vm.Node); err != nil {
			return nil, err
		}
	}
	if c.node(plan.node) == nil {
		return nil, fmt.Errorf("no such cluster node '%s'", plan.node)
	}
	for _, name := range []string{"storage", "format"} {
		if plan.linked && c.Params.Has(name) {
			return nil, fmt.Errorf("parameter '%s' not allowed for linked clones", name)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(c.vm.Config)) {
		err := c.needMapping(key, c.vm.Config[key])
		if isNIC(key) {
			err = c.needBridge(c.vm.Config[key])
		}
		if err != nil {
			return nil, err
		}
	}
	if !plan.linked && c.vm.Config["tpmstate0"] != "" && c.backend.Running(c.VMID) {
		return nil, errors.New("cannot clone TPM state while VM is running")
	}
	for _, d := range drivesOf(c.vm.Config) {
		var err error
		if plan.onto[d.slot], err = c.cloneTarget(plan, d); err != nil {
			return nil, err
		}
	}
	if c.state.VMs[plan.vmid] != nil {
		return nil, fmt.Errorf("unable to create VM %d: config file already exists", plan.vmid)
	}
	return plan, nil
}

// cloneTarget returns the storage that a drive's copy goes to.
func (c *call) cloneTarget(plan *cloning, d drive) (Storage, error) {
	from, err := c.storage(d.storage, c.vm.Node, "")
	if err != nil {
		return from, err
	}
	to, err := c.storage(cmp.Or(c.get("storage"), d.storage), plan.node, "")
	switch moves := plan.node != c.vm.Node; {
	case err != nil:
		return to, err
	case moves && !from.Shared:
		return to, fmt.Errorf("can't clone VM to node '%s' (VM uses local storage)", plan.node)
	case moves && !to.Shared:
		return to, fmt.Errorf("can't clone to non-shared storage '%s'", to.Name)
	case !d.isDisk():
		return to, nil
	case plan.links(d) && !c.canLink(c.vm, d):
		return to, fmt.Errorf("Linked clone feature is not supported for '%s' (%s)", d.volume(), d.slot) //nolint:staticcheck // Proxmox's wording
	}
	return to, c.need("/storage/"+to.Name, "Datastore.AllocateSpace")
}

// cloneVM starts a task that is named after the source. Until it ends, the new
// VM has a lock and nothing else: no name, description or pool.
func (c *call) cloneVM() (any, error) {
	plan, err := c.planClone()
	if err != nil {
		return nil, err
	}
	return c.spawn("qmclone", c.VMID, func(t *task) error {
		vm := c.reserve(plan.vmid, t.node, "clone")
		if err := c.build(t, vm, func() error { return c.copyVM(t, plan, vm) }); err != nil {
			return fmt.Errorf("clone failed: %w", err)
		}
		return nil
	})
}

func (c *call) copyVM(t *task, plan *cloning, vm *VM) error {
	config, disks := plan.source.Config, disksOf(plan.source.Config)
	var err error
	if len(disks) == 0 {
		err = t.takeTime()
	} else {
		err = t.withStorageLock(plan.onto[disks[0].slot], t.takeTime)
	}
	if err != nil {
		return err
	}
	for _, d := range drivesOf(config) {
		number := slices.IndexFunc(disks, func(disk drive) bool { return disk.slot == d.slot })
		if config[d.slot], err = c.copyDrive(plan, d, number); err != nil {
			return err
		}
	}
	for key, value := range config {
		if isNIC(key) {
			nic := parseProperties(value, "model")
			nic["macaddr"] = newMAC()
			config[key] = nic.nic()
		} else if inFamily(key, "unused") {
			delete(config, key)
		}
	}
	delete(config, "template")
	delete(config, "parent")
	config["name"] = cmp.Or(c.get("name"), "Copy-of-VM-"+cmp.Or(config["name"], t.id))
	setOrDelete(config, "description", cmp.Or(trimDescription(c.get("description")), config["description"]))
	smbios := parseProperties(config["smbios1"], "")
	config["smbios1"] = smbios.after("uuid="+newUUID(), "uuid")
	renewGeneration(config)
	vm.Config, vm.Node = config, plan.node
	c.setFirewall(vm, plan.source.Firewall)
	return nil
}

// copyDrive returns the new VM's value for a drive, which is its disk of that number if it is one.
func (c *call) copyDrive(plan *cloning, d drive, number int) (string, error) {
	to, base, linked := plan.onto[d.slot], d.name, plan.links(d)
	format := cmp.Or(c.get("format"), d.format())
	if d.slot == "tpmstate0" && c.release < withTPMFormats {
		format = "raw"
	}
	if d.isCloudInit() {
		d.place(to, plan.vmid, number, format)
		d.options["size"] = "4M"
	}
	if !d.isDisk() {
		return d.String(), nil
	}
	if err := c.checkRoom(to, plan.node, int64(bit(!linked))*d.size()); err != nil {
		return "", err
	}
	if linked {
		d.place(to, plan.vmid, number, "qcow2")
		if to.Type != LVMThin { // a thin snapshot does not depend on its origin
			d.name = base + "/" + d.name
		}
	} else {
		d.place(to, plan.vmid, number, format)
	}
	return d.String(), c.unlocked(func() error {
		return c.backend.CloneDisk(c.ctx, Disk{plan.vmid, d.slot}, Disk{plan.source.ID, d.slot}, linked)
	})
}
