package pve

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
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

// firstDrive returns the first drive of a kind that the guest sees.
func firstDrive(config map[string]string, kind func(drive) bool) (drive, bool) {
	for _, d := range drivesOf(config) {
		if kind(d) && !isFirmware(d.slot) {
			return d, true
		}
	}
	return drive{}, false
}

func (d drive) String() string {
	if d.name == "" { // none, or the node's own CD drive
		return d.options.after(d.storage, "file")
	}
	return d.options.after(d.volume(), "file", "import-from", "format")
}

func (d drive) volume() string { return d.storage + ":" + d.name }

func (d drive) size() int64 { return parseSize(d.options["size"]) }

func (d drive) isCloudInit() bool { return strings.Contains(d.name, "cloudinit") }

func (d drive) isDisk() bool { return d.options["media"] != "cdrom" && !d.isCloudInit() }

func (d drive) format() string { return cmp.Or(strings.TrimPrefix(path.Ext(d.name), "."), "raw") }

// isNew reports whether the value asks for a disk of some GiB, as local:32 does.
func (d drive) isNew() bool { return d.isDisk() && atoi(d.name, -1) >= 0 }

func (d drive) isBase() bool { return strings.HasPrefix(path.Base(d.name), "base-") }

var ownVolume = regexp.MustCompile(`(?:^|/)(?:vm|base)-(\d+)-[^/]+$`)

// ownerOf returns the VMID in a volume's name, or "" for an upload.
func ownerOf(name string) string {
	if match := ownVolume.FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return ""
}

// base returns the template's volume that a linked clone rests on, or "".
func (d drive) base() string {
	parts := strings.Split(d.name, "/")
	if own := len(parts) / 2; strings.Contains(path.Dir(d.name), "base-") {
		return strings.Join(parts[:own], "/")
	}
	return ""
}

// place gives the drive a new volume of a VM's, in a format that the storage has.
func (d *drive) place(s Storage, vmid, number int, format string) {
	cloudInit := d.isCloudInit()
	d.storage, d.name = s.Name, fmt.Sprintf("vm-%d-disk-%d", vmid, number)
	if cloudInit {
		d.name = fmt.Sprintf("vm-%d-cloudinit", vmid)
	}
	if format = s.imageFormat(format); s.holdsFiles() {
		d.name = fmt.Sprintf("%d/%s.%s", vmid, d.name, format)
	} else if format != "raw" {
		d.name += "." + format
	}
}

func (c *call) resize() (any, error) {
	return c.spawnOnVM("resize", func(t *task, vm *VM) error {
		slot := c.get("disk")
		d := parseDrive(slot, vm.Config[slot])
		if !isDrive(slot) || vm.Config[slot] == "" {
			return fmt.Errorf("disk '%s' does not exist", slot)
		} else if !d.isDisk() {
			return errors.New("you can't resize a cdrom")
		}
		amount, relative := strings.CutPrefix(c.get("size"), "+")
		size := parseSize(amount) + int64(bit(relative))*d.size()
		if size < d.size() {
			return errors.New("shrinking disks is not supported")
		}
		if err := cmp.Or(c.checkDigest(vm), t.takeTime()); err != nil || size == d.size() {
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
