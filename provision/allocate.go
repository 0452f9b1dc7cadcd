package provision

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strconv"

	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

// vlanPool hands out the VLANs that nothing else on the cluster uses or claims.
type vlanPool struct {
	span inventory.Span
	// users names who has each VLAN, on whichever bridge, since bridges may share a trunk.
	users map[int]string
	// offset is where the search starts. It moves after a clash, so that two
	// ranges which are built at once do not pick the same VLANs again.
	offset int
}

func vlanOf(nic string) int {
	tag, _ := strconv.Atoi(pve.Property(nic, "tag"))
	return tag
}

func (r *Range) vlanPool(c *cluster) *vlanPool {
	site := r.site()
	p := &vlanPool{span: site.VLANs, users: map[int]string{site.Management.VLAN: "the management network"}}
	if site.Uplink != nil {
		p.users[site.Uplink.VLAN] = "the uplink"
	}
	for vlan, name := range r.share.vlans {
		if name != r.spec.Name {
			p.users[vlan] = "the range " + name
		}
	}
	for _, v := range c.others {
		user := fmt.Sprintf("VM %d (%s)", v.ID, v.config["name"])
		p.users[v.mark.Quarantine] = user
		for _, vlan := range v.mark.VLANs {
			p.users[vlan] = user
		}
		for _, key := range v.config.NICs() {
			p.users[vlanOf(v.config[key])] = user
		}
	}
	delete(p.users, 0)
	return p
}

func (p *vlanPool) size() int { return p.span.Last - p.span.First + 1 }

// keep takes a VLAN that the range has claimed before, unless it must give way.
func (p *vlanPool) keep(vlan int, inUse bool, user string) bool {
	if vlan == 0 || !inUse && !p.span.Contains(vlan) {
		return false
	}
	if p.users[vlan] != "" && !inUse {
		p.offset = rand.N(p.size())
		return false
	}
	p.users[vlan] = user
	return true
}

func (p *vlanPool) take(user string) (int, error) {
	for i := range p.size() {
		if vlan := p.span.First + (p.offset+i)%p.size(); p.users[vlan] == "" {
			p.users[vlan] = user
			return vlan, nil
		}
	}
	return 0, fmt.Errorf("no VLAN in %s is free for %s: a range takes one a network and one a host, so widen proxmox.vlans", p.span, user)
}

// usesVLAN reports whether one of the VM's range NICs is on the VLAN.
func (v *vm) usesVLAN(vlan int) bool {
	for _, key := range v.rangeNICs() {
		if vlanOf(v.config[key]) == vlan {
			return true
		}
	}
	return false
}

// networkVLANs returns the VLAN of each network whose VLAN is pinned or already claimed.
func (r *Range) networkVLANs(pool *vlanPool, ours []*vm) (map[string]int, error) {
	vlans := map[string]int{}
	for _, network := range r.spec.Networks {
		if network.VLAN == 0 {
			continue
		}
		inUse := false
		for _, v := range ours {
			inUse = inUse || v.mark.VLANs[network.Name] == network.VLAN && v.usesVLAN(network.VLAN)
		}
		if user := pool.users[network.VLAN]; user != "" && !inUse {
			return nil, fmt.Errorf("the network %s is pinned to VLAN %d, which %s has: pin another, or none", network.Name, network.VLAN, user)
		}
		vlans[network.Name], pool.users[network.VLAN] = network.VLAN, "this range"
	}
	for _, inUse := range []bool{true, false} {
		for _, network := range r.spec.Networks {
			for _, v := range ours {
				vlan := v.mark.VLANs[network.Name]
				if vlans[network.Name] == 0 && v.usesVLAN(vlan) == inUse && pool.users[vlan] != "this range" && pool.keep(vlan, inUse, "this range") {
					vlans[network.Name] = vlan
				}
			}
		}
	}
	return vlans, nil
}

// assignVLANs fills in every slot's claims, keeping those that it can.
func (r *Range) assignVLANs(c *cluster, slots []*slot) error {
	pool := r.vlanPool(c)
	vlans, err := r.networkVLANs(pool, c.ours)
	if err != nil {
		return err
	}
	for _, s := range slots {
		if s.vm != nil && pool.keep(s.vm.mark.Quarantine, s.vm.usesVLAN(s.vm.mark.Quarantine), s.host.Name) {
			s.mark.Quarantine = s.vm.mark.Quarantine
		}
	}
	for _, network := range r.spec.Networks {
		if vlans[network.Name] == 0 {
			if vlans[network.Name], err = pool.take("the network " + network.Name); err != nil {
				return err
			}
		}
	}
	for _, s := range slots {
		s.mark.VLANs = map[string]int{}
		for _, address := range s.host.Addresses {
			name := r.spec.NetworkOf(address).Name
			s.mark.VLANs[name] = vlans[name]
		}
		if s.mark.Quarantine == 0 {
			if s.mark.Quarantine, err = pool.take("isolating " + s.host.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// takenAddresses returns the management addresses that no new guest may have.
func (r *Range) takenAddresses(c *cluster, slots []*slot) map[netip.Addr]bool {
	taken := map[netip.Addr]bool{r.site().Management.Controller: true}
	for _, server := range r.spec.SIEM.Endpoints() {
		taken[server.Addr()] = true
	}
	for vmid, name := range r.share.vmids {
		if name != r.spec.Name {
			taken[r.managementAddress(vmid).Addr()] = true
		}
	}
	for _, v := range c.others {
		if address, err := netip.ParsePrefix(pve.Property(v.config["ipconfig0"], "ip")); err == nil {
			taken[address.Addr()] = true
		} else if v.mark.Host != "" {
			taken[r.managementAddress(v.ID).Addr()] = true
		}
	}
	for _, s := range slots {
		if s.vm != nil {
			taken[r.managementAddress(s.vm.ID).Addr()] = true
		}
	}
	return taken
}

func (c *cluster) usedVMIDs() map[int]bool {
	used := map[int]bool{}
	for _, res := range c.resources {
		used[int(res.VMID)] = true
	}
	return used
}

// assignVMIDs gives each slot that lacks a VM the lowest ID that is free, along
// with its management address. The IDs of the doomed VMs count as free.
func (r *Range) assignVMIDs(ctx context.Context, c *cluster, slots []*slot, doomed []*vm) error {
	span, used, taken := r.site().VMIDs, c.usedVMIDs(), r.takenAddresses(c, slots)
	leaving := map[int]bool{}
	for _, v := range doomed {
		leaving[v.ID] = true
	}
	next := span.First
	for _, s := range slots {
		for ; s.mark.VMID == 0; next++ {
			if next > span.Last {
				return fmt.Errorf("no VMID in %s is free for %s with its management address: widen proxmox.vmids or proxmox.management.cidr", span, s.host.Name)
			}
			address := r.managementAddress(next).Addr()
			free := leaving[next] && !taken[address]
			if !used[next] && !taken[address] {
				var err error
				if free, err = r.api.Free(ctx, next); err != nil {
					return fmt.Errorf("asking whether VMID %d is free: %w", next, err)
				}
			}
			if free {
				s.mark.VMID, taken[address] = next, true
			}
		}
	}
	return nil
}
