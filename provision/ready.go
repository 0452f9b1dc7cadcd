package provision

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

// firewallCycle is how long a change to a firewall may take to come into force.
// A node reads the rules every 10 s, and then has to load them. No call tells when it has.
const firewallCycle = 12 * time.Second

// firewallStamp is an empty file that is as old as the last change to a firewall,
// so that a command which follows an interrupted one waits too.
func (r *Range) firewallStamp() string { return filepath.Join(r.dir, "firewall-changed") }

// changeFirewall makes one write to a VM's firewall, and notes the time.
func (r *Range) changeFirewall(ctx context.Context, v *vm, write pve.Write) error {
	err := v.Send(ctx, write) // a write that seems to have failed may have run
	now := time.Now()
	return errors.Join(err, os.WriteFile(r.firewallStamp(), nil, 0o600), os.Chtimes(r.firewallStamp(), now, now))
}

// awaitFirewall returns once labctl's last change to a firewall is in force. As a rule that is at once.
func (r *Range) awaitFirewall(ctx context.Context) error {
	stamp, err := os.Stat(r.firewallStamp())
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	left := r.firewallCycle - max(time.Since(stamp.ModTime()), 0)
	if left <= 0 {
		return nil
	}
	defer progress.Step(ctx, "waiting for the firewall to come into force")()
	return wait.For(ctx, left)
}
