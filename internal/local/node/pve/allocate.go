package pve

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// checkDrives refuses drives whose parts contradict each other.
func checkDrives(changes map[string]string) error {
	for _, d := range drivesOf(changes) {
		if d.options["import-from"] != "" && d.name != "0" {
			return badParam(d.slot, "'import-from' requires special syntax - use <storage ID>:0,import-from=<source>")
		}
		if strings.HasPrefix(d.name, "iso/") && d.isDisk() {
			return badParam(d.slot, "explicit 'media=cdrom' is required for iso images")
		}
	}
	return nil
}

// allocate makes the volume that a value such as local:32 or local:cloudinit
// asks for, and returns the value as the configuration keeps it.
func (c *Cluster) allocate(vm *VM, slot, value string) (string, error) {
	d := parseDrive(slot, value)
	if !d.isNew() && d.name != "cloudinit" {
		return c.attach(vm, d)
	}
	s, err := c.storage(d.storage, vm.Node, "images")
	if err != nil {
		return "", err
	}
	format, source := d.options["format"], d.options["import-from"]
	if source == "" && format != "" && s.imageFormat(format) != format {
		return "", fmt.Errorf("unsupported format '%s'", format)
	}
	if d.isCloudInit() {
		for _, other := range append(drivesOf(vm.Config), drivesOf(vm.Pending)...) {
			if other.isCloudInit() && other.slot != slot {
				return "", fmt.Errorf("%s - cloud-init drive is already attached at '%s'", slot, other.slot)
			}
		}
		d.options["media"], format = "cdrom", cmp.Or(format, "qcow2")
	} else {
		size, err := c.fill(vm, s, d)
		if err != nil {
			return "", err
		}
		d.options["size"], format = formatSize(size), cmp.Or(format, strings.TrimPrefix(path.Ext(source), "."))
	}
	d.place(s, vm.ID, vm.freeDiskNumber(s), format)
	return d.String(), nil
}

// freeDiskNumber returns the lowest number that none of a VM's volumes on a storage has.
func (vm *VM) freeDiskNumber(s Storage) int {
	values := slices.AppendSeq(slices.Collect(maps.Values(vm.Config)), maps.Values(vm.Pending))
	for number := 0; ; number++ {
		name := fmt.Sprintf("-%d-disk-%d", vm.ID, number)
		if !slices.ContainsFunc(values, func(value string) bool {
			d := parseDrive("", value)
			return d.storage == s.Name && strings.HasSuffix(strings.TrimSuffix(d.name, path.Ext(d.name)), name)
		}) {
			return number
		}
	}
}

// attach takes an empty drive, an uploaded ISO, the volume that the slot has already, or an unused one of the VM's.
func (c *Cluster) attach(vm *VM, d drive) (string, error) {
	if d.name == "" || c.findUpload(vm.Node, d.volume()) >= 0 && !d.isDisk() {
		return d.String(), nil
	}
	if old := parseDrive(d.slot, vm.Config[d.slot]); old.volume() == d.volume() {
		setOrDelete(d.options, "size", old.options["size"])
		return d.String(), nil
	}
	for key, value := range vm.Config {
		if inFamily(key, "unused") && value == d.volume() {
			delete(vm.Config, key)
			return d.String(), nil
		}
	}
	return "", fmt.Errorf("volume '%s' does not exist", d.volume())
}

// newSize returns the size of the empty disk that a drive asks for. Firmware has its own.
func (d drive) newSize() int64 {
	switch {
	case d.slot == "tpmstate0":
		return 4 << 20
	case d.slot == "efidisk0" && d.options["efitype"] == "4m":
		return 528 << 10
	case d.slot == "efidisk0":
		return 128 << 10
	}
	return int64(atoi(d.name, 0)) << 30
}

// fill has the backend make a disk, empty or imported, and returns its size.
func (c *Cluster) fill(vm *VM, s Storage, d drive) (int64, error) {
	disk, source, size := Disk{vm.ID, d.slot}, d.options["import-from"], d.newSize()
	if vm.Config[d.slot] != "" {
		return 0, errors.New("the local node cannot replace a disk")
	}
	if source == "" {
		if err := c.checkRoom(s, vm.Node, size); err != nil {
			return 0, err
		}
		return size, c.unlocked(func() error { return c.backend.CreateDisk(c.ctx, disk, size) })
	}
	i := c.findUpload(vm.Node, source)
	if i < 0 {
		return 0, fmt.Errorf("volume '%s' does not exist", source)
	}
	file := c.state.Uploads[i].file()
	err := c.unlocked(func() (err error) {
		size, err = c.backend.ImportDisk(c.ctx, disk, file)
		return err
	})
	return size, err
}
