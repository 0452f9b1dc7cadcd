package provision

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"labctl.invalid/labctl.git/provision/internal/guestssh"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

// shutdownSeconds is how long a guest has to shut down before it is cut off.
const shutdownSeconds = 180

// equip gives a VM that has just been read its declared settings and disk size, and reports whether
// that took a change. Changes are made with the VM off, so none stays pending.
func (r *Range) equip(ctx context.Context, v *vm, publicKey string) (changed bool, _ error) {
	if len(r.differences(v.config, v.mark, publicKey)) == 0 {
		return false, nil
	}
	defer v.phase(ctx, "setting its hardware")()
	if err := r.halt(ctx, v, "shutdown", pve.Params{"timeout": shutdownSeconds, "forceStop": 1}); err != nil {
		return true, err
	}
	err := v.change(ctx, func() error { return v.Set(ctx, v.config, r.corrections(v, publicKey)) })
	if err != nil {
		return true, fmt.Errorf("configuring VM %d: %w", v.ID, err)
	}
	if err := r.grow(ctx, v); err != nil {
		return true, fmt.Errorf("growing the disk: %w", err)
	}
	if err := v.reread(ctx); err != nil {
		return true, err
	}
	if left := r.differences(v.config, v.mark, publicKey); len(left) > 0 {
		return true, fmt.Errorf("VM %d took its settings, but %s", v.ID, strings.Join(left, "; "))
	}
	return true, nil
}

func (r *Range) corrections(v *vm, publicKey string) pve.Params {
	want := r.settings(v.mark, publicKey)
	params := pve.Params{"name": want["name"]}
	var extra []string
	for _, key := range drift(v.config, want) {
		if want[key] == "" {
			extra = append(extra, key, strings.Replace(key, "net", "ipconfig", 1))
		} else if n, err := strconv.Atoi(want[key]); err == nil && (key == "cores" || key == "ciupgrade") { // the schema types the rest as strings
			params[key] = n
		} else {
			params[key] = want[key]
		}
	}
	if len(extra) > 0 {
		params["delete"] = strings.Join(extra, ",")
	}
	if !v.config.HasCloudInit() {
		for _, drive := range []string{"ide2", "ide0", "ide3", "ide1"} {
			if v.config[drive] == "" || strings.HasPrefix(v.config[drive], "none,") {
				params[drive] = r.site().Storage + ":cloudinit"
				break
			}
		}
	}
	return params
}

func (r *Range) grow(ctx context.Context, v *vm) error {
	want := int(r.spec.Host(v.mark.Host).Disk)
	if _, size := v.config.BootDisk(); size >= want {
		return nil
	}
	return r.task(ctx, v, func() error {
		if disk, size := v.config.BootDisk(); size < want {
			return v.Grow(ctx, v.config, disk, want)
		}
		return nil
	})
}

// confine makes the VM's firewall let nothing over the management network but
// the controller's SSH and the guest's telemetry.
func (r *Range) confine(ctx context.Context, v *vm) error {
	fence := r.fence(v)
	err := v.change(ctx, func() error {
		gaps, err := v.FenceGaps(ctx, fence)
		if err != nil || len(gaps) == 0 {
			return err
		}
		for i, write := range gaps {
			if i > 0 { // change has looked for the first
				if err := v.writable(ctx); err != nil {
					return err
				}
			}
			if err := r.changeFirewall(ctx, v, write); err != nil {
				return err
			}
		}
		return r.checkFence(ctx, v)
	})
	if err != nil {
		return fmt.Errorf("setting the firewall: %w", err)
	}
	return nil
}

func (r *Range) checkFence(ctx context.Context, v *vm) error {
	gaps, err := v.FenceGaps(ctx, r.fence(v))
	if len(gaps) > 0 {
		return errors.New("firewall: the management NIC's rules are not labctl's")
	}
	return err
}

// halt leaves the VM stopped, by the action "stop" or "shutdown".
func (r *Range) halt(ctx context.Context, v *vm, action string, params pve.Params) error {
	if power, err := v.State(ctx); err == nil && power == pve.Stopped {
		return nil
	}
	r.disconnect(v)
	err := r.task(ctx, v, func() error {
		if power, err := v.State(ctx); err != nil || power == pve.Stopped {
			return err
		}
		return v.Power(ctx, action, params)
	})
	if err != nil {
		return fmt.Errorf("stopping VM %d: %w", v.ID, err)
	}
	return nil
}

// boot leaves the VM running, with its agent answering and its clock set.
func (r *Range) boot(ctx context.Context, v *vm) error {
	if err := r.powerOn(ctx, v); err != nil {
		return err
	}
	return r.awaitBoot(ctx, v)
}

func (r *Range) powerOn(ctx context.Context, v *vm) error {
	defer v.phase(ctx, "starting")()
	m, err := r.machine(v)
	if err != nil {
		return err
	}
	err = r.task(ctx, v, func() error {
		power, err := v.State(ctx)
		if power != pve.Running || v.config["parent"] == "" { // an interrupted Up may have just started it
			m.Booting()
		}
		switch {
		case err != nil || power == pve.Running:
			return err
		case power == pve.Stopped:
			return v.Power(ctx, "start", nil)
		default:
			return v.Power(ctx, "resume", nil)
		}
	})
	if err != nil {
		return fmt.Errorf("starting VM %d: %w", v.ID, err)
	}
	return nil
}

func (r *Range) awaitBoot(ctx context.Context, v *vm) error {
	defer v.phase(ctx, "booting")()
	if err := v.AwaitAgent(ctx, guestssh.BootTimeout); err != nil {
		return fmt.Errorf("starting VM %d: %w", v.ID, err)
	}
	return r.resume(ctx, v)
}
