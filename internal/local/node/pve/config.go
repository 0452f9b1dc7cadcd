package pve

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
)

func (vm *VM) digest() string { return digest([]any{vm.Config, vm.Pending, len(vm.Snapshots)}) }

func (c *call) checkDigest(vm *VM) error {
	if want := c.get("digest"); want != "" && want != vm.digest() {
		return errors.New("checksum mismatch (file change by other user?)")
	}
	return nil
}

func typedConfig(config map[string]string) object {
	result := make(object, len(config)+1)
	for key, value := range config {
		if value != "" {
			result[key] = typed(key, value)
		}
	}
	return result
}

// readConfig shows pending values as if they were in force, unless current is set.
func (c *call) readConfig() (any, error) {
	config := cloneMap(c.vm.Config)
	if name := c.get("snapshot"); name != "" {
		snapshot, err := c.vm.snapshot(name)
		if err != nil {
			return nil, err
		}
		config = snapshot.Config
	} else if !c.flag("current") {
		maps.Copy(config, c.vm.Pending)
	}
	result := typedConfig(config)
	result["digest"] = c.vm.digest()
	return result, nil
}

func (c *call) readPending() (any, error) {
	all := cloneMap(c.vm.Config)
	maps.Copy(all, c.vm.Pending)
	list := []object{{"key": "digest", "value": c.vm.digest()}}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		entry := object{"key": key}
		if value, ok := c.vm.Config[key]; ok {
			entry["value"] = typed(key, value)
		}
		if value, ok := c.vm.Pending[key]; ok && value == "" {
			entry["delete"] = 1
		} else if ok {
			entry["pending"] = typed(key, value)
		}
		list = append(list, entry)
	}
	return list, nil
}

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
	for key := range c.Params {
		if _, known := lookupKey(key); !known {
			continue
		}
		var err error
		switch changes[key] = c.get(key); {
		case key == "tags":
			changes[key] = normalizeTags(changes[key])
		case isNIC(key):
			changes[key], err = normalizeNIC(key, changes[key])
		}
		if err != nil {
			return nil, err
		}
	}
	return changes, nil
}

// authorizeChanges checks the privileges that the changes to a configuration need.
func (c *call) authorizeChanges(aclPath string, old, changes map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		key, _ := lookupKey(name)
		err := c.need(aclPath, "VM.Config."+key.privilege)
		if isNIC(name) {
			err = cmp.Or(err, c.needBridge(old[name]), c.needBridge(changes[name]))
		} else if d := parseDrive(name, changes[name]); isDrive(name) && d.name != "" {
			if !d.isDisk() {
				err = c.need(aclPath, "VM.Config.CDROM")
			}
			err = cmp.Or(err, c.need("/storage/"+d.storage, "Datastore.AllocateSpace"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *call) putConfig() (any, error) {
	changes, err := c.changes()
	if err != nil {
		return nil, err
	}
	if len(changes) == 0 && c.get("revert") == "" {
		return nil, errors.New("no options specified")
	}
	if err := c.authorizeChanges(vmPath(c.VMID), c.vm.Config, changes); err != nil {
		return nil, err
	}
	return nil, c.withVM(func() {}, func(vm *VM) error { return c.update(vm, changes) })
}

// update makes the changes pending, then applies those that it can.
func (c *call) update(vm *VM, changes map[string]string) error {
	if err := c.checkDigest(vm); err != nil {
		return err
	}
	for _, key := range splitList(c.get("revert")) {
		delete(vm.Pending, key)
	}
	running := c.backend.Running(vm.ID)
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		value, err := changes[name], error(nil)
		if isDrive(name) && value != "" {
			if value, err = c.allocate(vm, name, value); err != nil {
				return err
			}
		}
		if key, _ := lookupKey(name); key.live || !running || value == vm.Config[name] {
			setOrDelete(vm.Config, name, value)
			delete(vm.Pending, name)
		} else {
			vm.Pending[name] = value
		}
	}
	if !running {
		vm.applyPending()
		return nil
	}
	return c.hotplugNICs(vm)
}

func (vm *VM) applyPending() {
	for key, value := range vm.Pending {
		setOrDelete(vm.Config, key, value)
	}
	clear(vm.Pending)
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
