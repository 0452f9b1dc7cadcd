package pve

import (
	"context"
	"fmt"
	"net/http"
)

// VM addresses one virtual machine. Its methods return once their task has ended.
type VM struct {
	client *Client
	Node   string
	ID     int
}

// VM returns the VM with that ID on a node. It sends nothing.
func (c *Client) VM(node string, id int) VM { return VM{c, node, id} }

func (v VM) path(rest string) string { return nodePath(v.Node, "/qemu/%d%s", v.ID, rest) }

// Config returns the settings in force, not those that are pending.
func (v VM) Config(ctx context.Context) (Config, error) {
	var config Config
	err := v.client.get(ctx, v.path("/config"), Params{"current": 1}, &config)
	return config, err
}

// Set changes settings, unless the config has changed since it was read as seen.
func (v VM) Set(ctx context.Context, seen Config, params Params) error {
	params["digest"] = seen["digest"]
	return v.client.send(ctx, http.MethodPut, v.path("/config"), params, nil)
}

// AwaitUnlocked returns once the VM's lock file is free, or fails after the 10 s
// that Proxmox waits for it. It finds out by writing the name back unchanged.
func (v VM) AwaitUnlocked(ctx context.Context, seen Config) error {
	return v.client.workersOf(v.Node).run(ctx, slow, func() error { return v.Set(ctx, seen, Params{"name": seen["name"]}) })
}

// Grow enlarges a disk to a size in MiB.
func (v VM) Grow(ctx context.Context, seen Config, disk string, size int) error {
	return v.client.run(ctx, http.MethodPut, v.path("/resize"), Params{"disk": disk, "size": fmt.Sprintf("%dM", size), "digest": seen["digest"]})
}

// The states that State returns most often. QEMU has others.
const (
	Running = "running"
	Stopped = "stopped"
	Paused  = "paused"
)

type vmStatus struct {
	VMID              Number
	Status, QMPStatus string
}

func (s vmStatus) state() string {
	if s.Status == Running && s.QMPStatus != "" {
		return s.QMPStatus
	}
	return s.Status
}

// State returns whether the VM runs.
func (v VM) State(ctx context.Context) (string, error) {
	var status vmStatus
	err := v.client.get(ctx, v.path("/status/current"), nil, &status)
	return status.state(), err
}

// States is [VM.State] for all of a node's VMs, by ID. Unlike those of
// [Client.Resources] they are current, since the node asks each QEMU.
func (c *Client) States(ctx context.Context, node string) (map[int]string, error) {
	var list []vmStatus
	if err := c.get(ctx, nodePath(node, "/qemu"), Params{"full": 1}, &list); err != nil {
		return nil, err
	}
	states := make(map[int]string, len(list))
	for _, status := range list {
		states[int(status.VMID)] = status.state()
	}
	return states, nil
}

// Power starts, resumes, stops or shuts down the VM.
func (v VM) Power(ctx context.Context, action string, params Params) error {
	return v.client.run(ctx, http.MethodPost, v.path("/status/"+action), params)
}

// Create makes the VM.
func (v VM) Create(ctx context.Context, params Params) error {
	params["vmid"] = v.ID
	return v.client.run(ctx, http.MethodPost, nodePath(v.Node, "/qemu"), params)
}

// Clone copies the VM.
func (v VM) Clone(ctx context.Context, params Params) error {
	return v.client.run(ctx, http.MethodPost, v.path("/clone"), params)
}

// Freeze turns the VM into a template.
func (v VM) Freeze(ctx context.Context) error {
	return v.client.run(ctx, http.MethodPost, v.path("/template"), nil)
}

// Destroy removes a stopped VM with its disks and snapshots.
func (v VM) Destroy(ctx context.Context) error {
	return v.client.run(ctx, http.MethodDelete, v.path(""), Params{"purge": 1})
}

// Drain waits for the tasks that are changing the VM.
func (v VM) Drain(ctx context.Context) error {
	return v.client.Drain(ctx, v.Node, func(t Task) bool { return t.Changes(v.ID) })
}

// Snapshot is one saved state of one VM.
type Snapshot struct {
	Name, Description, Parent string
	SnapTime, VMState         Number
	// SnapState is set while the snapshot is being taken or deleted.
	SnapState string
	// Running is only in the entry that stands for the present.
	Running Number
}

// Snapshots returns the VM's snapshots by name, and whether its QEMU runs, paused or not.
func (v VM) Snapshots(ctx context.Context) (_ map[string]Snapshot, running bool, _ error) {
	var list []Snapshot
	if err := v.client.get(ctx, v.path("/snapshot"), nil, &list); err != nil {
		return nil, false, err
	}
	byName := make(map[string]Snapshot, len(list))
	for _, s := range list {
		byName[s.Name] = s
	}
	running = byName["current"].Running != 0
	delete(byName, "current")
	return byName, running, nil
}

// TakeSnapshot saves the disks and, if asked, the memory.
func (v VM) TakeSnapshot(ctx context.Context, name, description string, memory bool) error {
	return v.client.run(ctx, http.MethodPost, v.path("/snapshot"), Params{"snapname": name, "description": description, "vmstate": Bit(memory)})
}

// DeleteSnapshot removes a snapshot.
func (v VM) DeleteSnapshot(ctx context.Context, name string) error {
	return v.client.run(ctx, http.MethodDelete, v.path("/snapshot/"+name), nil)
}

// Rollback returns the VM to a snapshot and leaves it running. It does not use
// the parameter start, whose task outlives the rollback's and fails unseen.
func (v VM) Rollback(ctx context.Context, to Snapshot) error {
	err := v.client.run(ctx, http.MethodPost, v.path("/snapshot/"+to.Name+"/rollback"), nil)
	if err != nil || to.VMState != 0 {
		return err
	}
	return v.Power(ctx, "start", nil)
}
