package provision

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"labctl.invalid/labctl.git/provision/internal/pve"
)

// rangeNICs returns the keys of every NIC but the management one.
func (v *vm) rangeNICs() []string {
	return slices.DeleteFunc(v.config.NICs(), func(key string) bool { return key == managementNIC })
}

func (v *vm) quarantined(key string) bool {
	return vlanOf(v.config[key]) == v.mark.Quarantine && pve.Property(v.config[key], "trunks") == ""
}

func (v *vm) isolated() bool {
	nics := v.rangeNICs()
	return len(nics) > 0 && !slices.ContainsFunc(nics, func(key string) bool { return !v.quarantined(key) })
}

// released returns the VM's config as it would be after Release.
func (v *vm) released() pve.Config {
	config := maps.Clone(v.config)
	for key, before := range v.mark.Before {
		if v.quarantined(key) { // otherwise a rollback has ended the isolation
			config[key] = before
		}
	}
	return config
}

// Isolate moves all of a host's NICs but the management one to a VLAN of that
// host's alone, and returns once Proxmox reports them there. It may be repeated.
func (r *Range) Isolate(ctx context.Context, host string) error {
	err := r.rewire(ctx, host, func(v *vm) (pve.Config, map[string]string) {
		want, before, released := pve.Config{}, map[string]string{}, v.released()
		for _, key := range v.rangeNICs() {
			nic := pve.WithProperty(pve.WithProperty(v.config[key], "trunks", ""), "bridge", r.site().Bridge)
			want[key], before[key] = pve.WithProperty(nic, "tag", strconv.Itoa(v.mark.Quarantine)), released[key]
		}
		return want, before
	})
	if err != nil {
		return fmt.Errorf("isolating %s: %w", host, err)
	}
	return nil
}

// Release puts back the NICs that Isolate moved, exactly as they were. It may be repeated.
func (r *Range) Release(ctx context.Context, host string) error {
	if err := r.rewire(ctx, host, asReleased); err != nil {
		return fmt.Errorf("releasing %s: %w", host, err)
	}
	return nil
}

// wiring returns the NICs that a VM is to have, and the record of what they were before isolation.
type wiring func(*vm) (want pve.Config, before map[string]string)

func asReleased(v *vm) (pve.Config, map[string]string) {
	want, released := pve.Config{}, v.released()
	for _, key := range v.rangeNICs() {
		want[key] = released[key]
	}
	// The record stays, since the write may yet turn out to be pending.
	return want, v.mark.Before
}

// Isolated asks Proxmox whether the host is isolated.
func (r *Range) Isolated(ctx context.Context, host string) (bool, error) {
	v, err := r.locate(ctx, host)
	return err == nil && v.isolated(), err
}

func (r *Range) rewire(ctx context.Context, host string, decide wiring) error {
	r.busy.RLock()
	defer r.busy.RUnlock()
	if err := r.becomeWriter(ctx); err != nil {
		return err
	}
	v, err := r.locate(ctx, host)
	if err != nil {
		return err
	}
	if v.config["sshkeys"] == "" || len(v.rangeNICs()) == 0 {
		return fmt.Errorf("it is on no range network: %w", ErrNotUp)
	}
	return r.setNICs(ctx, v, decide)
}

// setNICs writes the NICs together with their record, and reads them back.
func (r *Range) setNICs(ctx context.Context, v *vm, decide wiring) error {
	return r.limited(ctx, "host "+v.mark.Host, 1, func() error {
		return v.change(ctx, func() error {
			want, before := decide(v)
			params := pve.Params{}
			for key, nic := range want {
				if !pve.SameProperties(v.config[key], nic) {
					params[key] = nic
				}
			}
			if len(params) == 0 {
				return nil
			}
			v.mark.Before = before
			params["description"] = v.mark.String()
			if err := v.Set(ctx, v.config, params); err != nil {
				return err
			}
			return v.confirm(ctx, want)
		})
	})
}

func (v *vm) confirm(ctx context.Context, want pve.Config) error {
	if err := v.reread(ctx); err != nil {
		return err
	}
	for _, key := range want.NICs() {
		if !pve.SameProperties(v.config[key], want[key]) {
			return fmt.Errorf("the change was accepted but stays pending: %s; see the Hardware tab of VM %d", describe(key, v.config, want), v.ID)
		}
	}
	return nil
}

// locate reads a host's VM, in one request if it is where it was last seen.
func (r *Range) locate(ctx context.Context, name string) (*vm, error) {
	host, err := r.host(name)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	m := r.machines[host.Name]
	r.mu.Unlock()
	if m != nil {
		v := &vm{VM: *m.vm.Load(), mark: mark{Owner: r.owner(), Range: r.spec.Name, Host: host.Name}}
		if err := v.reread(ctx); err == nil {
			return v, nil
		} else if !pve.Gone(err) && !pve.Forbidden(err) && !errors.Is(err, errForeign) {
			return nil, err
		}
	}
	c, err := r.lookFor(ctx, host.Name)
	if err != nil {
		return nil, err
	}
	if v := c.find(host.Name); v != nil {
		_, _ = r.machine(v) // remembers the place; isolation needs no SSH key
		return v, nil
	}
	if v := findHost(c.unreachable, host.Name); v != nil {
		return nil, fmt.Errorf("VM %d is on the node %s, which is offline", v.ID, v.Node)
	}
	return nil, fmt.Errorf("there is no VM for %s: %w", host.Name, ErrNotUp)
}

// lookFor surveys the range without the VMs that are known to be other hosts',
// so that trouble with one of those cannot hold up an isolation.
func (r *Range) lookFor(ctx context.Context, host string) (*cluster, error) {
	s, err := r.loadState()
	if err != nil {
		return nil, err
	}
	resources, err := r.api.Resources(ctx)
	if err != nil {
		return nil, err
	}
	resources = slices.DeleteFunc(resources, func(res pve.Resource) bool {
		known := s.VMs[int(res.VMID)]
		return known != host && res.Name == r.vmName(known)
	})
	return r.read(ctx, s, &cluster{resources: resources}, justOurs)
}
