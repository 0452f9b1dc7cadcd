package pve

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/internal/local/node/firewall"
)

const stateVersion = 1

// state is all that outlives a restart.
type state struct {
	Version int               `json:"version"`
	VMs     map[int]*VM       `json:"vms"`
	Pools   map[string]string `json:"pools"` // comments by ID
	Uploads []upload          `json:"uploads"`
}

// VM is a virtual machine or a template.
type VM struct {
	ID   int    `json:"vmid"`
	Node string `json:"node"`
	Pool string `json:"pool,omitempty"`
	// Config holds the values in force, lock and template among them.
	Config map[string]string `json:"config"`
	// Pending holds values that wait for the next start. An empty one deletes its key.
	Pending   map[string]string `json:"pending,omitempty"`
	Snapshots []Snapshot        `json:"snapshots,omitempty"` // oldest first
	Firewall  firewall.Settings `json:"firewall"`
	// Running is filled in by [Cluster.VM] and read by [Cluster.AddVM].
	Running bool `json:"-"`

	since time.Time // when it last started
}

// Snapshot is a saved state of a VM.
type Snapshot struct {
	Name        string            `json:"name"`
	Description string            `json:"description,omitempty"`
	Time        int64             `json:"time"`
	RAM         bool              `json:"ram"`
	Config      map[string]string `json:"config"`
}

func (vm *VM) template() bool { return vm.Config["template"] == "1" }

func (vm *VM) copy() *VM {
	twin := *vm
	twin.Config, twin.Pending = cloneMap(vm.Config), cloneMap(vm.Pending)
	twin.Firewall = vm.Firewall.Clone()
	twin.Snapshots = slices.Clone(vm.Snapshots)
	for i := range twin.Snapshots {
		twin.Snapshots[i].Config = cloneMap(twin.Snapshots[i].Config)
	}
	return &twin
}

// cloneMap is maps.Clone with a result that can always be written to.
func cloneMap(m map[string]string) map[string]string {
	if m == nil {
		return map[string]string{}
	}
	return maps.Clone(m)
}

func (c *Cluster) load() error {
	c.state = state{Version: stateVersion, VMs: map[int]*VM{}, Pools: map[string]string{}}
	for _, pool := range c.config.Pools {
		c.state.Pools[pool] = ""
	}
	path := c.config.StateFile
	if path == "" {
		return nil
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading the local node's state: %w", err)
	}
	err = json.Unmarshal(data, &c.state)
	if c.state.Version > stateVersion {
		return fmt.Errorf("%s has version %d and this labctl reads up to %d: upgrade labctl", path, c.state.Version, stateVersion)
	}
	if err == nil && (c.state.VMs == nil || c.state.Pools == nil || slices.Contains(slices.Collect(maps.Values(c.state.VMs)), nil)) {
		err = errors.New("a part of it is null")
	}
	if err != nil {
		return fmt.Errorf("%s is damaged: %w; remove its folder to start again without VMs", path, err)
	}
	c.saved = data
	return c.clearCrash()
}

// clearCrash clears up after tasks that a crash cut off. On Proxmox that is left to
// root, but the local node has no shell to log on to.
func (c *Cluster) clearCrash() error {
	for id, stored := range c.state.VMs {
		vm := stored.copy()
		if lock := vm.Config["lock"]; lock == "clone" || lock == "create" || lock == "destroyed" {
			if err := c.backend.Destroy(id); err != nil {
				return fmt.Errorf("removing the unfinished VM %d: %w", id, err)
			}
			delete(c.state.VMs, id)
			continue
		}
		delete(vm.Config, "lock")
		c.state.VMs[id] = vm
	}
	return nil
}

// save writes the state if it has changed.
func (c *Cluster) save() error {
	if c.config.StateFile == "" {
		return nil
	}
	data, err := json.MarshalIndent(c.state, "", " ")
	if err != nil || bytes.Equal(data, c.saved) {
		return err
	}
	if err := atomicfile.Write(c.config.StateFile, data, 0o600); err != nil {
		return err
	}
	c.saved = data
	return nil
}
