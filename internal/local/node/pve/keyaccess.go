package pve

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// needKeys checks what Proxmox checks of new config values before it looks at the VM.
func (c *call) needKeys(changes map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		err, value := c.needClass(name), changes[name]
		switch {
		case err != nil || value == "":
		case isNIC(name):
			err = c.needBridge(value)
		case isDrive(name) || inFamily(name, "unused"):
			err = c.needStorage(parseDrive(name, value))
		case name == "vmstatestorage":
			err = c.need("/storage/"+value, "Datastore.AllocateSpace")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *call) needClass(name string) error {
	switch key, _ := lookupKey(name); {
	case key.class == rootOnly:
		return fmt.Errorf("only root can set '%s' config", name)
	case key.class == byValue:
		return nil
	case key.class == powerMgmt:
		return c.needOnVM("VM.PowerMgmt")
	case key.class == cloudInit:
		return c.needOnVM("VM.Config.Cloudinit", "VM.Config.Network")
	case name == "startup": // it changes how the node itself starts
		return cmp.Or(c.needOnVM("VM.Config.Options"), c.need("/", "Sys.Modify"))
	default:
		return c.needOnVM("VM.Config." + string(key.class))
	}
}

// needStorage checks that the token may use what a drive is made from.
func (c *call) needStorage(d drive) error {
	switch file := d.options["file"]; {
	case file == "none" || d.name == "cloudinit":
		return nil
	case file == "cdrom":
		return c.need("/", "Sys.Console")
	case !d.isNew():
		return c.needVolume(file)
	}
	if err := c.need("/storage/"+d.storage, "Datastore.AllocateSpace"); err != nil {
		return err
	}
	if err := c.checkHoldsImages(d.storage, c.get("node")); err != nil {
		return err
	}
	if source := d.options["import-from"]; source != "" {
		return c.needVolume(source)
	}
	return nil
}

// needVolume checks that the token may use a volume that exists already.
func (c *call) needVolume(volume string) error {
	storage, name, managed := strings.Cut(volume, ":")
	switch owner := ownerOf(name); {
	case !managed:
		return errors.New("Only root can pass arbitrary filesystem paths." + perlPlace) //nolint:staticcheck // Proxmox's wording
	case owner == c.get("vmid") || c.may("/storage/"+storage, "Datastore.Allocate"):
		return nil
	case owner == "":
		return c.need("/storage/"+storage, "Datastore.AllocateSpace", "Datastore.Audit")
	default:
		return cmp.Or(c.need("/storage/"+storage, "Datastore.Audit"), c.need("/vms/"+owner, "VM.Config.Disk"))
	}
}

// needChange checks what depends on a VM's present value. An empty new one deletes the key.
func (c *call) needChange(name, old, value string) error {
	switch {
	case name == "tags":
		return c.needTags(old, value)
	case isNIC(name):
		return c.needBridge(old)
	case inFamily(name, "unused") && value == "":
		return c.needOnVM("VM.Config.Disk")
	case isDrive(name):
		return cmp.Or(c.needDrive(name, old), c.needDrive(name, value))
	case value == "":
		return c.needDevice("delete", name, old)
	}
	return cmp.Or(c.needDevice("modify", name, old), c.needDevice("modify", name, value))
}

func (c *call) needDrive(slot, value string) error {
	switch d := parseDrive(slot, value); {
	case value == "":
		return nil
	case d.isCloudInit():
		return cmp.Or(c.needOnVM("VM.Config.Cloudinit"), c.needOnVM("VM.Config.CDROM"))
	case d.isDisk():
		return c.needOnVM("VM.Config.Disk")
	}
	return c.needOnVM("VM.Config.CDROM")
}

// needDevice checks a value that may hand a part of the node to the guest. Verb is for the refusal.
func (c *call) needDevice(verb, name, value string) error {
	switch {
	case value == "":
		return nil
	case inFamily(name, "serial") && value != "socket":
		return fmt.Errorf("only root can %s '%s' config for real devices", verb, name)
	case inFamily(name, "serial", "usb", "hostpci"):
		return cmp.Or(c.needMapping(name, value), c.needOnVM("VM.Config.HWType"))
	case inFamily(name, "virtiofs"):
		return cmp.Or(c.needOnVM("VM.Config.Disk"), c.needMapping(name, value))
	}
	return c.needMapping(name, value)
}

// needMapping is the part of needDevice that also holds for cloning a VM with the device.
func (c *call) needMapping(name, value string) error {
	switch p := parseProperties(value, "host"); {
	case name == "rng0" && parseProperties(value, "source")["source"] == "/dev/hwrng":
		return c.need("/mapping/hwrng", "Mapping.Use")
	case inFamily(name, "virtiofs"):
		return c.need("/mapping/dir/"+parseProperties(value, "dirid")["dirid"], "Mapping.Use")
	case inFamily(name, "usb") && p["host"] == "":
		return c.need("/mapping/usb/"+p["mapping"], "Mapping.Use")
	case inFamily(name, "usb") && !strings.EqualFold(p["host"], "spice"):
		return fmt.Errorf("only root can set '%s' config for real devices", name)
	case inFamily(name, "hostpci") && p["host"] == "":
		return c.need("/mapping/pci/"+p["mapping"], "Mapping.Use")
	case inFamily(name, "hostpci"):
		return fmt.Errorf("only root can set '%s' config for non-mapped devices", name)
	}
	return nil
}
