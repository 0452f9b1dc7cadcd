package provision

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/guest/ansible"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

// Change is one thing that Up does.
type Change struct {
	// Action is fabric, remove, create, replace, update, configure, claim,
	// firewall, start, revert, verify or baseline.
	Action string `json:"action"`
	// Host is empty for a change to the whole range.
	Host   string `json:"host,omitempty"`
	Detail string `json:"detail"`
}

// slot is one host's place in a plan.
type slot struct {
	host *inventory.Host
	// vm is nil if one has to be cloned, from source onto node.
	vm     *vm
	source *vm
	node   string
	// mark is what the VM is to carry.
	mark        mark
	fingerprint string
}

func (s *slot) String() string { return s.host.Name }

func (s *slot) claimed() bool {
	return s.vm.mark.Quarantine == s.mark.Quarantine && maps.Equal(s.vm.mark.VLANs, s.mark.VLANs)
}

// plan is the way from what a survey found to what the file declares.
type plan struct {
	cluster *cluster
	slots   []*slot
	doomed  []*vm
	roles   *ansible.Plan
	changes []Change
	// renew is set if the changes call for a new baseline.
	renew bool
}

func (p *plan) add(action, host, format string, args ...any) {
	p.changes = append(p.changes, Change{action, host, fmt.Sprintf(format, args...)})
	p.renew = p.renew || slices.Contains([]string{"remove", "create", "replace", "update", "configure"}, action)
}

// announce says what the plan does to VMs that exist, and why, before any of it is done.
func (p *plan) announce(ctx context.Context) {
	for _, c := range p.changes {
		if verb := announced[c.Action]; verb != "" {
			progress.Printf(ctx, "up will %s: %s", strings.TrimSpace(verb+" "+c.Host), c.Detail)
		}
	}
}

// announced words the actions that discard something of a guest's.
var announced = map[string]string{
	"revert": "revert the range", "remove": "remove", "replace": "rebuild", "update": "change", "configure": "reconfigure",
}

// kept returns the VMs that stay.
func (p *plan) kept() []*vm {
	var vms []*vm
	for _, s := range p.slots {
		if s.vm != nil {
			vms = append(vms, s.vm)
		}
	}
	return vms
}

// Plan returns what Up would do, and changes nothing.
func (r *Range) Plan(ctx context.Context) ([]Change, error) {
	s, err := r.loadState()
	if err != nil {
		return nil, err
	}
	changes, err := r.planFabric(ctx)
	if err != nil {
		return nil, err
	}
	c, err := r.survey(ctx, s, everyVM)
	if err != nil {
		return nil, err
	}
	if err := c.reachable(); err != nil {
		return nil, err
	}
	p, err := r.plan(ctx, s, c)
	if err != nil {
		return nil, err
	}
	return append(changes, p.changes...), nil
}

func (r *Range) plan(ctx context.Context, s *state, c *cluster) (*plan, error) {
	roles, err := ansible.Load(ctx, r.spec, r.dir)
	if err != nil {
		return nil, err
	}
	if err := readSnapshots(ctx, c.ours); err != nil {
		return nil, err
	}
	reasons := map[string]string{}
	p, err := r.allot(ctx, c, func(host *inventory.Host, v *vm) bool {
		reasons[host.Name] = unfit(s, c, host, v)
		return reasons[host.Name] == ""
	})
	if err != nil {
		return nil, err
	}
	p.roles = roles
	for _, v := range p.doomed {
		if reasons[v.mark.Host] == "" || v != c.find(v.mark.Host) {
			p.add("remove", v.mark.Host, "VM %d on %s", v.ID, v.Node)
		}
	}
	for _, sl := range p.slots {
		if sl.fingerprint, err = r.software.Fingerprint(sl.host); err != nil {
			return nil, fmt.Errorf("%s: %w", sl, err)
		}
		clone := fmt.Sprintf("VM %d on %s from %s", sl.mark.VMID, sl.node, sl.mark.Template)
		if reason := reasons[sl.host.Name]; reason != "" {
			p.add("replace", sl.host.Name, "%s, because %s", clone, reason)
		} else if sl.vm == nil {
			p.add("create", sl.host.Name, "%s", clone)
		}
	}
	if err := r.planKept(ctx, s, p); err != nil {
		return nil, err
	}
	r.planBaseline(s, p)
	return p, nil
}

// match gives each host its VM, if it has one to keep, and dooms the rest.
func (r *Range) match(c *cluster, keep func(*inventory.Host, *vm) bool) *plan {
	p := &plan{cluster: c}
	for i := range r.spec.Hosts {
		host := &r.spec.Hosts[i]
		sl := &slot{host: host, mark: mark{Version: markVersion, Owner: r.owner(), Range: r.spec.Name, Host: host.Name, OS: host.OS}}
		sl.mark.NoAgent = host.Agent == inventory.AgentNone
		if v := c.find(host.Name); v != nil && keep(host, v) {
			sl.vm, sl.node, sl.mark.VMID, sl.mark.Template = v, v.Node, v.ID, v.mark.Template
		}
		p.slots = append(p.slots, sl)
	}
	kept := p.kept()
	p.doomed = slices.DeleteFunc(slices.Clone(c.ours), func(v *vm) bool { return slices.Contains(kept, v) })
	return p
}

// allot is match, and finds IDs, VLANs and nodes for the hosts that lack them.
func (r *Range) allot(ctx context.Context, c *cluster, keep func(*inventory.Host, *vm) bool) (*plan, error) {
	p := r.match(c, keep)
	if err := r.assignVLANs(c, p.slots); err != nil {
		return nil, err
	}
	if err := r.assignVMIDs(ctx, c, p.slots, p.doomed); err != nil {
		return nil, err
	}
	return p, r.place(c, p.slots)
}

func keepAll(*inventory.Host, *vm) bool { return true }

// unfit says why a VM cannot become the host, or returns "".
func unfit(s *state, c *cluster, host *inventory.Host, v *vm) string {
	template := host.Template
	if _, err := strconv.Atoi(template); err == nil {
		template = ""
		if copies := c.templatesFor(host); len(copies) > 0 {
			template = copies[0].config["name"]
		}
	}
	_, hasBaseline := v.snapshots[Baseline]
	switch {
	case v.mark.OS != host.OS:
		return fmt.Sprintf("it runs %s", v.mark.OS)
	case v.mark.NoAgent != (host.Agent == inventory.AgentNone):
		return "it is to gain or lose its agent"
	case template != "" && template != v.mark.Template:
		return fmt.Sprintf("it was cloned from %s", v.mark.Template)
	case host.Node != "" && host.Node != v.Node:
		return fmt.Sprintf("it is on %s", v.Node)
	case !hasBaseline && s.Sealing == "":
		return "it has no baseline, so it may hold leftovers"
	}
	return ""
}

// planKept lists the changes to the VMs that stay.
func (r *Range) planKept(ctx context.Context, s *state, p *plan) error {
	publicKey, roles := r.publicKey(), p.roles.Wanted()
	perHost := map[*slot]*plan{}
	for _, sl := range p.slots {
		perHost[sl] = &plan{}
	}
	err := each(p.slots, func(sl *slot) error {
		if sl.vm == nil {
			return nil
		}
		own, name := perHost[sl], sl.host.Name
		if found := r.differences(sl.vm.released(), sl.mark, publicKey); len(found) > 0 {
			own.add("update", name, "%s", strings.Join(found, "; "))
		} else if !sl.claimed() {
			own.add("claim", name, "VLAN %d for isolating it", sl.mark.Quarantine)
		}
		if s.Sealing == byUp {
			own.add("configure", name, "an earlier up did not finish")
		} else if s.Software[name] != sl.fingerprint {
			own.add("configure", name, "its roles, files or scripts, or what labctl installs for them, are not the baseline's")
		} else if !slices.Equal(s.Roles[name], roles[name]) {
			own.add("configure", name, "its Ansible roles, their variables or what they wait for are not the baseline's")
		}
		gaps, err := sl.vm.FenceGaps(ctx, r.fence(sl.vm))
		if err != nil {
			return err
		}
		if len(gaps) > 0 {
			own.add("firewall", name, "confine the management NIC")
		}
		power, err := sl.vm.State(ctx)
		if power != pve.Running {
			own.add("start", name, "it is %s", power)
		}
		return err
	})
	for _, sl := range p.slots {
		p.changes, p.renew = append(p.changes, perHost[sl].changes...), p.renew || perHost[sl].renew
	}
	return err
}

func (r *Range) planBaseline(s *state, p *plan) {
	kept := p.kept()
	p.renew = p.renew || s.Sealing != "" || whole(kept, Baseline, r.shape(kept)) != nil
	switch {
	case p.renew && s.Sealing == "" && len(kept) > 0:
		p.changes = slices.Insert(p.changes, 0, Change{Action: "revert", Detail: "to the old baseline first, so that the new one holds no leftovers"})
	case !p.renew && s.NeedsRevert:
		p.add("revert", "", "the range is dirty")
	case !p.renew && s.Dirty != "":
		p.add("verify", "", "the range is dirty")
	}
	if p.renew {
		p.add("baseline", "", "snapshot %d VMs with their memory", len(p.slots))
	}
}
