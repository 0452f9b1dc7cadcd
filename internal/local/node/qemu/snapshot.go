package qemu

import (
	"context"
	"errors"
	"fmt"

	"labctl.invalid/labctl.git/internal/local/node/pve"
)

// Snapshot saves a VM inside its qcow2 files. One without RAM of a running VM
// is taken with the guest's file systems frozen, if its agent answers.
func (b *Backend) Snapshot(ctx context.Context, m pve.Machine, name string, ram bool) error {
	// A crash can leave a snapshot in the files that the node's state never listed.
	_ = b.DeleteSnapshot(ctx, m, name)
	p := b.process(m.VMID)
	if p == nil {
		return b.onDisks(ctx, m, "-c", name)
	}
	if ram {
		return p.agent.undisturbed(func() error { return p.human(ctx, "savevm "+name) })
	}
	var actions []object
	for _, slot := range m.Disks {
		actions = append(actions, object{"type": "blockdev-snapshot-internal-sync", "data": object{"device": slot, "name": name}})
	}
	return p.agent.frozen(ctx, func() error { return p.monitor.call(ctx, "transaction", object{"actions": actions}, nil) })
}

// Rollback starts a new QEMU, as Proxmox does. Loading RAM into the running one
// is quicker, but an emulated time stamp counter never runs backwards: the guest
// would wake to a leap in its uptime, and spend seconds on watchdogs and stall reports.
func (b *Backend) Rollback(ctx context.Context, m pve.Machine, name string, ram bool) error {
	if err := b.Stop(m.VMID); err != nil {
		return err
	}
	if ram {
		return b.start(ctx, m, name)
	}
	return b.onDisks(ctx, m, "-a", name)
}

// DeleteSnapshot removes a snapshot from each of a VM's disks.
func (b *Backend) DeleteSnapshot(ctx context.Context, m pve.Machine, name string) error {
	if p := b.process(m.VMID); p != nil {
		return p.human(ctx, "delvm "+name)
	}
	return b.onDisks(ctx, m, "-d", name)
}

// onDisks runs one of qemu-img's snapshot actions on a stopped VM's disks.
func (b *Backend) onDisks(ctx context.Context, m pve.Machine, action, name string) error {
	var errs []error
	for _, slot := range m.Disks {
		_, err := b.image(ctx, m.VMID, "snapshot", action, name, diskFile(slot))
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// human runs a command of QEMU's human monitor, which prints only when it fails.
func (p *process) human(ctx context.Context, line string) error {
	var output string
	if err := p.monitor.call(ctx, "human-monitor-command", object{"command-line": line}, &output); err != nil || output == "" {
		return err
	}
	return fmt.Errorf("%s: %s", line, oneLine(output))
}
