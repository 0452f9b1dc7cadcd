package provision

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"strconv"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision/internal/fabric"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

// outputs are those of a module's that take the place of settings in the range file.
var outputs = map[string]func(site *inventory.Proxmox, value string) error{
	"pool":              func(site *inventory.Proxmox, value string) error { site.Pool = value; return nil },
	"bridge":            func(site *inventory.Proxmox, value string) error { site.Bridge = value; return nil },
	"management_bridge": func(site *inventory.Proxmox, value string) error { site.Management.Bridge = value; return nil },
	"management_vlan": func(site *inventory.Proxmox, value string) (err error) {
		site.Management.VLAN, err = strconv.Atoi(value)
		return err
	},
	"vlans": func(site *inventory.Proxmox, value string) error { return site.VLANs.UnmarshalText([]byte(value)) },
}

func (r *Range) useOutputs(values map[string]string) error {
	site := *r.spec.Proxmox
	for name, use := range outputs {
		if value := values[name]; value != "" && r.spec.Fabric != nil {
			if err := use(&site, value); err != nil {
				return fmt.Errorf("the fabric's output %s is %q: %w", name, value, err)
			}
		}
	}
	r.effective.Store(&site)
	return nil
}

func (r *Range) module() fabric.Module {
	site := r.spec.Proxmox
	secret, _ := site.Token.Read() // Open has read it
	m := fabric.Module{Fabric: *r.spec.Fabric, Dir: filepath.Join(r.dir, "fabric"), Env: map[string]string{
		"PROXMOX_VE_ENDPOINT":  pve.Origin(site.URL) + "/",
		"PROXMOX_VE_API_TOKEN": site.TokenID + "=" + secret,
	}}
	if site.TLS.CAFile != "" {
		m.Env["SSL_CERT_FILE"] = site.TLS.CAFile
	}
	m.Vars = map[string]any{"labctl_range": r.spec.Name, "labctl_bridge": site.Bridge}
	maps.Copy(m.Vars, r.spec.Fabric.Vars)
	return m
}

func fabricChanges(details []string) []Change {
	changes := []Change{}
	for _, detail := range details {
		changes = append(changes, Change{Action: "fabric", Detail: detail})
	}
	return changes
}

func (r *Range) planFabric(ctx context.Context) ([]Change, error) {
	if r.spec.Fabric == nil {
		return []Change{}, nil
	}
	details, err := r.module().Plan(ctx)
	if err != nil {
		return nil, fmt.Errorf("planning the fabric: %w", err)
	}
	return fabricChanges(details), nil
}

func (r *Range) applyFabric(ctx context.Context, s *state) ([]Change, error) {
	if r.spec.Fabric == nil {
		return []Change{}, nil
	}
	defer progress.Step(ctx, "applying the fabric")()
	details, all, err := r.module().Apply(ctx)
	if err != nil {
		return nil, fmt.Errorf("applying the fabric: %w", err)
	}
	s.Fabric = map[string]string{}
	for name := range outputs {
		if all[name] == nil {
			continue
		}
		var text string
		var number json.Number
		if json.Unmarshal(all[name], &text) != nil && json.Unmarshal(all[name], &number) != nil {
			return nil, fmt.Errorf("the fabric's output %s must be a string or a number", name)
		}
		s.Fabric[name] = text + number.String()
	}
	if err := r.useOutputs(s.Fabric); err != nil {
		return nil, err
	}
	return fabricChanges(details), s.save()
}

func (r *Range) destroyFabric(ctx context.Context) error {
	if r.spec.Fabric == nil {
		return nil
	}
	defer progress.Step(ctx, "destroying the fabric")()
	if err := r.module().Destroy(ctx); err != nil {
		return fmt.Errorf("destroying the fabric: %w", err)
	}
	return nil
}
