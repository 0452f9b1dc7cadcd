package pve

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// changes returns the call's new values in their stored form. An empty one deletes its key.
func (c *call) changes() (map[string]string, error) {
	changes := map[string]string{}
	for _, key := range splitList(c.get("delete")) {
		if _, known := lookupKey(key); !known {
			return nil, badParam("delete", "unknown option '%s'", key)
		} else if c.Params.Has(key) {
			return nil, badParam("delete", "you can't use '-%s' and -delete %[1]s' at the same time", key)
		}
		changes[key] = ""
	}
	for _, key := range splitList(c.get("revert")) {
		if _, known := lookupKey(key); !known {
			return nil, badParam("revert", "unknown option '%s'", key)
		}
	}
	for key := range c.Params {
		if _, known := lookupKey(key); !known {
			continue
		}
		switch changes[key] = c.get(key); {
		case isNIC(key):
			changes[key] = normalizeNIC(changes[key])
		case key == "description":
			changes[key] = trimDescription(changes[key])
		case key == "cipassword": // as replies have it; no guest here is given one
			changes[key] = "**********"
		}
	}
	if value, given := changes["cdrom"]; given {
		if delete(changes, "cdrom"); value != "" {
			value += ",media=cdrom"
		}
		changes["ide2"] = value
	}
	return changes, cmp.Or(checkSSHKeys(changes["sshkeys"]), checkDrives(changes))
}

func checkSSHKeys(encoded string) error {
	keys, _ := url.PathUnescape(encoded)
	for line := range strings.Lines(keys) {
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err != nil && strings.TrimSpace(line) != "" {
			return errors.New("SSH public key validation error")
		}
	}
	return nil
}

// checkedChanges is changes after the checks that come before the VM's lock file.
func (c *call) checkedChanges() (map[string]string, error) {
	changes, err := c.changes()
	if err != nil {
		return nil, err
	}
	if len(changes) == 0 && c.get("revert") == "" {
		return nil, errors.New("no options specified")
	}
	return changes, cmp.Or(c.needKeys(changes), c.checkDigest(c.vm), c.vm.checkUnlocked())
}

func (c *call) putConfig() (any, error) {
	changes, err := c.checkedChanges()
	if err != nil {
		return nil, err
	}
	return nil, c.withVM(func() {}, func(vm *VM) error { return c.update(vm, changes) })
}

// postConfig is putConfig in a task.
func (c *call) postConfig() (any, error) {
	changes, err := c.checkedChanges()
	if err != nil {
		return nil, err
	}
	return c.spawnChange("qmconfig", func(vm *VM) error { return c.update(vm, changes) })
}

// update makes the changes pending one by one, then applies those that it can.
// So a refusal half-way leaves the earlier ones pending, even on a stopped VM.
func (c *call) update(vm *VM, changes map[string]string) error {
	if err := c.checkDigest(vm); err != nil {
		return err
	}
	for _, key := range splitList(c.get("revert")) {
		delete(vm.Pending, key)
	}
	wanted := cloneMap(vm.Config)
	maps.Copy(wanted, vm.Pending)
	maps.Copy(wanted, changes)
	if changes["ostype"] != "" && vm.Pending["machine"] == "" && !c.Params.Has("machine") && c.pinMachine(wanted) {
		changes["machine"] = wanted["machine"]
	}
	order := splitList(parseProperties(wanted["boot"], "legacy")["order"])
	if kept := slices.DeleteFunc(slices.Clone(order), func(device string) bool { return wanted[device] == "" }); len(kept) < len(order) && !c.Params.Has("boot") {
		changes["boot"], wanted["boot"] = bootOrder(kept), bootOrder(kept)
	}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if err := cmp.Or(c.needChange(name, vm.Config[name], changes[name]), checkValue(name, wanted)); err != nil {
			return err
		}
		if err := c.stage(vm, name, changes[name]); err != nil {
			return err
		}
	}
	if !c.backend.Running(vm.ID) {
		vm.applyPending()
		return nil
	}
	for name, value := range vm.Pending {
		if key, _ := lookupKey(name); key.live || value == vm.Config[name] {
			setOrDelete(vm.Config, name, value)
			delete(vm.Pending, name)
		}
	}
	return c.hotplugNICs(vm)
}

// checkValue checks a key against the rest of the configuration that a change would give.
func checkValue(name string, config map[string]string) error {
	switch name {
	case "boot":
		for _, device := range splitList(parseProperties(config[name], "legacy")["order"]) {
			if config[device] == "" {
				return fmt.Errorf("invalid bootorder: device '%s' does not exist'", device)
			}
		}
	case "balloon", "memory":
		if int64(atoi(config["balloon"], 0)) > memoryBytes(config)>>20 {
			return errors.New("balloon value too large (must be smaller than assigned memory)")
		}
	}
	return nil
}

// pinMachine fixes the machine type's version for Windows, and reports whether it had to.
func (c *Cluster) pinMachine(config map[string]string) bool {
	machine := parseProperties(config["machine"], "type")
	chipset := map[string]string{"": "i440fx", "pc": "i440fx", "q35": "q35"}[machine["type"]]
	if chipset == "" || !strings.HasPrefix(config["ostype"], "w") {
		return false
	}
	config["machine"] = machine.after("pc-"+chipset+"-"+c.release.qemu(), "type")
	return true
}

// stage makes one value pending, with the volume that it asks for.
func (c *Cluster) stage(vm *VM, name, value string) (err error) {
	if name == "tags" {
		value = normalizeTags(value)
	} else if isDrive(name) && value != "" {
		if value, err = c.allocate(vm, name, value); err != nil {
			return err
		}
	}
	vm.Pending[name] = value
	return nil
}

func (vm *VM) applyPending() {
	for key, value := range vm.Pending {
		if old := parseDrive(key, vm.Config[key]); value == "" && isDrive(key) && old.name != "" && old.isDisk() {
			vm.keepUnused(old)
		}
		setOrDelete(vm.Config, key, value)
	}
	clear(vm.Pending)
}

// keepUnused lists a detached disk, which stays on its storage.
func (vm *VM) keepUnused(d drive) {
	slot := 0
	for vm.Config[fmt.Sprint("unused", slot)] != "" {
		slot++
	}
	vm.Config[fmt.Sprint("unused", slot)] = d.volume()
}

// hotplugNICs applies a running VM's pending netN values where Proxmox would.
func (c *call) hotplugNICs(vm *VM) error {
	hotplug := cmp.Or(vm.Config["hotplug"], "1")
	canReplug := hotplug == "1" || strings.Contains(hotplug, "network")
	for _, key := range slices.Sorted(maps.Keys(vm.Pending)) {
		value := vm.Pending[key]
		if !isNIC(key) || c.fault.StayPending || needsReplug(vm.Config[key], value) && !canReplug {
			continue
		}
		changed := *vm
		changed.Config = cloneMap(vm.Config)
		setOrDelete(changed.Config, key, value)
		if err := c.connect(&changed); err != nil {
			return badParam(key, "hotplug problem - %v", err)
		}
		setOrDelete(vm.Config, key, value)
		delete(vm.Pending, key)
	}
	return nil
}

func needsReplug(before, after string) bool {
	a, b := parseProperties(before, "model"), parseProperties(after, "model")
	return slices.ContainsFunc([]string{"model", "macaddr", "queues", "mtu"}, func(key string) bool { return a[key] != b[key] })
}
