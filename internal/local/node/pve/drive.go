package pve

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// drive is the value of a key such as scsi0.
type drive struct {
	slot, storage string
	// name is the volume on the storage. A linked clone's begins with its base's.
	name    string
	options properties
}

func parseDrive(slot, value string) drive {
	d := drive{slot: slot, options: parseProperties(value, "file")}
	d.storage, d.name, _ = strings.Cut(d.options["file"], ":")
	return d
}

// drivesOf returns a configuration's drives that have a volume, by slot.
func drivesOf(config map[string]string) []drive {
	var drives []drive
	for key, value := range config {
		if isDrive(key) && strings.Contains(value, ":") {
			drives = append(drives, parseDrive(key, value))
		}
	}
	slices.SortFunc(drives, func(a, b drive) int { return cmp.Compare(a.slot, b.slot) })
	return drives
}

// disksOf is drivesOf without CD-ROMs, of which the cloud-init drive is one.
func disksOf(config map[string]string) []drive {
	return slices.DeleteFunc(drivesOf(config), func(d drive) bool { return !d.isDisk() })
}

func (d drive) String() string { return d.options.after(d.volume(), "file", "import-from", "format") }

func (d drive) volume() string { return d.storage + ":" + d.name }

func (d drive) size() int64 { return parseSize(d.options["size"]) }

func (d drive) isCloudInit() bool { return strings.Contains(d.name, "cloudinit") }

func (d drive) isDisk() bool { return d.options["media"] != "cdrom" && !d.isCloudInit() }

func (d drive) format() string { return cmp.Or(strings.TrimPrefix(path.Ext(d.name), "."), "raw") }

// base returns the template's volume that a linked clone rests on, or "".
func (d drive) base() string {
	parts := strings.Split(d.name, "/")
	if own := len(parts) / 2; strings.Contains(path.Dir(d.name), "base-") {
		return strings.Join(parts[:own], "/")
	}
	return ""
}

// place gives the drive a new volume of a VM's. Format counts on file storages only.
func (d *drive) place(s Storage, vmid, number int, format string) {
	d.storage, d.name = s.Name, fmt.Sprintf("vm-%d-disk-%d", vmid, number)
	if !d.isDisk() {
		d.name, format = fmt.Sprintf("vm-%d-cloudinit", vmid), "qcow2"
	}
	if s.holdsFiles() {
		d.name = fmt.Sprintf("%d/%s.%s", vmid, d.name, format)
	}
}

// allocate makes the volume that a value such as local:32 or local:cloudinit
// asks for, and returns the value as the configuration keeps it.
func (c *Cluster) allocate(vm *VM, slot, value string) (string, error) {
	d := parseDrive(slot, value)
	gibibytes := atoi(d.name, -1)
	if gibibytes < 0 && d.name != "cloudinit" {
		return value, c.checkVolume(vm, d)
	}
	s, err := c.storage(d.storage, vm.Node, "images")
	if err != nil {
		return "", err
	}
	format := cmp.Or(d.options["format"], "raw")
	if format != "raw" && !s.holdsFiles() {
		return "", fmt.Errorf("unsupported format '%s'", format)
	}
	if d.isCloudInit() {
		d.options["media"] = "cdrom"
	} else {
		size, err := c.fill(vm, s, d, int64(gibibytes)<<30)
		if err != nil {
			return "", err
		}
		d.options["size"] = formatSize(size)
	}
	d.place(s, vm.ID, len(disksOf(vm.Config)), format)
	return d.String(), nil
}

// checkVolume takes an empty drive, an uploaded ISO, or the volume that the slot has already.
func (c *Cluster) checkVolume(vm *VM, d drive) error {
	if d.name == "" || c.findUpload(vm.Node, d.volume()) >= 0 && !d.isDisk() || parseDrive(d.slot, vm.Config[d.slot]).volume() == d.volume() {
		return nil
	}
	return fmt.Errorf("volume '%s' does not exist", d.volume())
}

// fill has the backend make a disk, empty or imported, and returns its size.
func (c *Cluster) fill(vm *VM, s Storage, d drive, size int64) (int64, error) {
	disk, source := Disk{vm.ID, d.slot}, d.options["import-from"]
	if vm.Config[d.slot] != "" {
		return 0, errors.New("the local node cannot replace a disk")
	}
	if source == "" {
		if err := c.checkRoom(s, vm.Node, size); err != nil {
			return 0, err
		}
		return size, c.unlocked(func() error { return c.backend.CreateDisk(c.ctx, disk, size) })
	}
	if size != 0 {
		return 0, badParam(d.slot, "'import-from' requires special syntax - use <storage ID>:0,import-from=<source>")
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

func (c *call) resize() (any, error) {
	return c.spawnOnVM("resize", func(t *task, vm *VM) error {
		slot := c.get("disk")
		d := parseDrive(slot, vm.Config[slot])
		if !isDrive(slot) || d.name == "" || !d.isDisk() {
			return fmt.Errorf("disk '%s' does not exist", slot)
		}
		amount, relative := strings.CutPrefix(c.get("size"), "+")
		size := parseSize(amount) + int64(bit(relative))*d.size()
		if size < d.size() {
			return errors.New("shrinking disks is not supported")
		}
		if err := cmp.Or(c.checkDigest(vm), t.toil()); err != nil || size == d.size() {
			return err
		}
		if err := c.unlocked(func() error { return c.backend.ResizeDisk(c.ctx, Disk{vm.ID, slot}, size) }); err != nil {
			return err
		}
		d.options["size"] = formatSize(size)
		vm.Config[slot] = d.String()
		return nil
	})
}
