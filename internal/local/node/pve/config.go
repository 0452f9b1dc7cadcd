package pve

import (
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// digest is that of the configuration's file, which also holds the snapshots.
func (vm *VM) digest() string {
	sum := sha1.New()
	for _, section := range []map[string]string{vm.Config, vm.Pending} {
		for _, key := range slices.Sorted(maps.Keys(section)) {
			sum.Write([]byte(key + "\x00" + section[key] + "\x00"))
		}
		fmt.Fprintln(sum, len(vm.Snapshots))
	}
	return hex.EncodeToString(sum.Sum(nil))
}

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
