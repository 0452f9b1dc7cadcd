package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

// maxRounds bounds how often a range gives way to others that are being built.
const maxRounds = 25

// populate returns a VM for every host, with claims that no other range makes.
//
// Proxmox reserves neither VMIDs nor VLANs. So each round writes its claims and
// the next one reads everyone's, and no NIC is connected until such a reading has
// found its VLAN unclaimed. Of two ranges that race, at least one sees the other.
//
// It notes in started the IDs of the new VMs that it has started already.
func (r *Range) populate(ctx context.Context, s *state, started *sync.Map) ([]*vm, error) {
	for range maxRounds {
		c, err := r.surveyIdle(ctx, s, everyVM)
		if err != nil {
			return nil, err
		}
		p, err := r.allot(ctx, c, keepAll)
		if err != nil {
			return nil, err
		}
		settled := len(p.open()) == 0
		if err := r.claimAll(ctx, s, p, started); err != nil {
			return nil, err
		}
		if settled {
			return p.kept(), r.destroyAll(ctx, c, p.doomed)
		}
	}
	return nil, errors.New("others keep taking the VMIDs or VLANs that labctl picks; give this range spans of its own, or try again")
}

// open returns the slots that lack their VM, or whose VM lacks its claims.
func (p *plan) open() []*slot {
	return slices.DeleteFunc(slices.Clone(p.slots), func(sl *slot) bool { return sl.vm != nil && sl.claimed() })
}

// claimAll records where the VMs are to be, and writes the open slots' claims.
func (r *Range) claimAll(ctx context.Context, s *state, p *plan, started *sync.Map) error {
	s.VMs = map[int]string{}
	for _, sl := range p.slots {
		s.VMs[sl.mark.VMID] = sl.host.Name
	}
	open := p.open()
	if err := s.save(); err != nil || len(open) == 0 {
		return err
	}
	defer progress.Step(ctx, "preparing %d VMs", len(open))()
	lost := make(chan int, len(open))
	waves := r.startInWaves(ctx, s, open, started)
	err := each(open, func(sl *slot) error {
		defer progress.Phase(progress.Host(ctx, sl.host.Name), "cloning")()
		if v := sl.vm; v != nil {
			return v.change(ctx, func() error {
				sl.mark.Before = v.mark.Before
				return v.Set(ctx, v.config, pve.Params{"description": sl.mark.String()})
			})
		}
		err := r.clone(ctx, p.cluster, sl)
		if pve.Taken(err) {
			lost <- sl.mark.VMID
			return nil
		} else if err == nil {
			waves.cloned <- sl.mark.VMID
		}
		return err
	})
	waves.finish()
	for len(lost) > 0 {
		delete(s.VMs, <-lost)
	}
	return err
}

// clonable fails if the slot needs a template that is not there.
func (s *slot) clonable() error {
	if s.vm == nil && s.source == nil {
		return fmt.Errorf("the cluster has no template %s that the token can see; labctl image build makes labctl's own", s.mark.Template)
	}
	return nil
}

// clone makes the slot's VM, marked from its first moment. It never clones
// onto an ID that is in use: whose VM that is, the next survey says.
func (r *Range) clone(ctx context.Context, c *cluster, s *slot) error {
	if err := s.clonable(); err != nil {
		return err
	}
	params, storage := r.cloneParams(c, s)
	again := false
	err := r.onStorage(ctx, c, s.source.Node, storage, func() error {
		return pve.Retry(ctx, func() error {
			if again {
				if err := s.source.Drain(ctx); err != nil {
					return err
				}
				if free, err := r.api.Free(ctx, s.mark.VMID); !free {
					return err
				}
			}
			again = true
			return s.source.Clone(ctx, params)
		})
	})
	if err != nil {
		return fmt.Errorf("cloning template %d to VM %d: %w", s.source.ID, s.mark.VMID, err)
	}
	return nil
}

func (r *Range) cloneParams(c *cluster, s *slot) (_ pve.Params, storage string) {
	site := r.site()
	full := site.Clone == inventory.CloneFull
	params := pve.Params{"newid": s.mark.VMID, "name": r.vmName(s.host.Name), "description": s.mark.String(), "full": pve.Bit(full)}
	if site.Pool != "" {
		params["pool"] = site.Pool
	}
	if s.node != s.source.Node {
		params["target"] = s.node
	}
	if !full {
		return params, s.source.config.BootStorage()
	}
	params["storage"] = site.Storage
	if c.keepsFiles(s.node, site.Storage) {
		params["format"] = "qcow2"
	}
	return params, site.Storage
}
