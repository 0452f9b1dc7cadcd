package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"labctl.invalid/labctl.git/provision/internal/pve"
)

// share is what [Share] has set aside. It is zero for a range on its own.
type share struct {
	// first keeps the limits on running tasks for all the ranges.
	first *Range
	// vmids and vlans name the range that each is for.
	vmids, vlans map[int]string
	// nodes has the node for each of this range's hosts.
	nodes map[string]string
}

// Share divides one cluster among ranges that have the same proxmox settings,
// and fails unless it has the VMIDs, VLANs, memory and storage for them all.
// It changes nothing on the cluster. Afterwards Plan and Up keep each range to
// its part, and the limits on running tasks hold for the ranges together.
// No other call on the ranges may run beside it.
func Share(ctx context.Context, ranges ...*Range) error {
	if len(ranges) == 0 {
		return nil
	}
	first := ranges[0]
	s, err := first.loadState()
	if err != nil {
		return err
	}
	whole, err := first.survey(ctx, s, everyVM)
	if err != nil {
		return err
	}
	// left is the cluster with the memory of the ranges so far taken as used.
	left := *whole
	left.resources = slices.Clone(whole.resources)
	total := &exam{Range: first, cluster: whole}
	vmids, vlans := map[int]string{}, map[int]string{}
	for i, r := range ranges {
		r.share = share{first, vmids, vlans, map[string]string{}}
		p, err := r.allot(ctx, r.view(left), keepAll)
		if err != nil {
			return fmt.Errorf("the cluster has room for %d of the %d ranges: %s: %w", i, len(ranges), r.spec.Name, err)
		}
		for _, sl := range p.slots {
			r.share.setAside(sl)
			if sl.vm == nil {
				left.useMemory(sl)
			} else if !whole.runs(sl.vm) {
				left.useMemory(sl)
				whole.useMemory(sl) // the check of room counts only new VMs
			}
		}
		total.slots = append(total.slots, p.slots...)
	}
	return total.holdsAll(len(ranges))
}

// view returns a survey that another range made, as r would have made it.
func (r *Range) view(c cluster) *cluster {
	all := slices.Concat(c.ours, c.others)
	c.ours, c.others = nil, nil
	for _, v := range all {
		if v.mark.Owner == r.owner() && v.mark.Range == r.spec.Name && !v.isTemplate() {
			c.ours = append(c.ours, v)
		} else {
			c.others = append(c.others, v)
		}
	}
	return &c
}

func (s share) setAside(sl *slot) {
	s.vmids[sl.mark.VMID], s.vlans[sl.mark.Quarantine], s.nodes[sl.host.Name] = sl.mark.Range, sl.mark.Range, sl.node
	for _, vlan := range sl.mark.VLANs {
		s.vlans[vlan] = sl.mark.Range
	}
}

func (c *cluster) runs(v *vm) bool {
	return slices.ContainsFunc(c.resources, func(res pve.Resource) bool { return int(res.VMID) == v.ID && res.Status == "running" })
}

func (c *cluster) useMemory(sl *slot) {
	for i, res := range c.resources {
		if res.Type == "node" && res.Node == sl.node {
			c.resources[i].Mem += pve.Number(sl.host.Memory) << 20
		}
	}
}

// holdsAll returns what Doctor's check of room finds.
func (e *exam) holdsAll(ranges int) error {
	e.room()
	var problems []error
	for _, f := range e.findings {
		if !f.OK {
			problems = append(problems, fmt.Errorf("%s. %s", f.Detail, f.Fix))
		}
	}
	if len(problems) > 0 {
		return fmt.Errorf("the cluster cannot hold %d ranges: %w", ranges, errors.Join(problems...))
	}
	return nil
}
