package provision

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"labctl.invalid/labctl.git/provision/internal/pve"
)

// cluster is what a survey found.
type cluster struct {
	resources []pve.Resource
	// ours and others are the VMs that were read, in the order of their IDs.
	ours, others []*vm
	// unreachable holds what seem to be the range's VMs, on nodes that are offline.
	unreachable []*vm
	// release and chained, the storages that keep snapshots as volume chains, are read for writers and Doctor.
	release pve.Release
	chained map[string]bool
}

// A scope picks the VMs that a survey reads besides the likely ones.
type scope func(pve.Resource) bool

// justOurs is the scope of commands that neither make nor remove VMs.
var justOurs scope

func everyVM(pve.Resource) bool { return true }

// maybeTemplate takes in the range's VMIDs, since a new template is listed as a VM for some seconds.
func (r *Range) maybeTemplate(res pve.Resource) bool {
	return res.Template != 0 || r.site().VMIDs.Contains(int(res.VMID))
}

// likely reports whether a VM is worth reading for the range's mark. A new VM
// is listed without its name at first.
func (r *Range) likely(s *state, res pve.Resource) bool {
	return s.VMs[int(res.VMID)] != "" || r.labelled(res) || res.Name == "" && r.site().VMIDs.Contains(int(res.VMID))
}

// labelled reports whether a VM has the range's name or tag, which anyone can give it.
func (r *Range) labelled(res pve.Resource) bool {
	return strings.HasSuffix(res.Name, "."+r.spec.Name) || slices.Contains(pve.Words(res.Tags), r.tag())
}

// survey reads the cluster and changes nothing.
func (r *Range) survey(ctx context.Context, s *state, also scope) (*cluster, error) {
	resources, err := r.api.Resources(ctx)
	if err != nil {
		return nil, err
	}
	return r.read(ctx, s, &cluster{resources: resources}, also)
}

func (r *Range) read(ctx context.Context, s *state, c *cluster, also scope) (*cluster, error) {
	slices.SortFunc(c.resources, func(a, b pve.Resource) int { return cmp.Or(cmp.Compare(a.VMID, b.VMID), cmp.Compare(a.Node, b.Node)) })
	var vms []*vm
	online := c.onlineNodes()
	for _, res := range c.resources {
		if res.Type != "qemu" || (also == nil || !also(res)) && !r.likely(s, res) {
			continue
		}
		v := &vm{VM: r.api.VM(res.Node, int(res.VMID))}
		if slices.Contains(online, res.Node) {
			vms = append(vms, v)
		} else if host := s.VMs[v.ID]; host != "" || r.labelled(res) {
			v.mark.Host = cmp.Or(host, strings.TrimSuffix(res.Name, "."+r.spec.Name))
			c.unreachable = append(c.unreachable, v)
		}
	}
	err := each(vms, func(v *vm) (err error) {
		if v.config, err = v.Config(ctx); pve.Gone(err) || pve.Forbidden(err) && s.VMs[v.ID] == "" {
			return nil
		}
		v.mark = readMark(v.ID, v.config)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the VMs: %w", err)
	}
	for _, v := range vms {
		switch {
		case v.config == nil:
		case v.mark.Owner != r.owner() || v.mark.Range != r.spec.Name || v.isTemplate():
			c.others = append(c.others, v)
		case v.mark.Version > markVersion:
			return nil, fmt.Errorf("VM %d was made by a newer labctl (mark version %d): upgrade labctl", v.ID, v.mark.Version)
		default:
			c.ours = append(c.ours, v)
		}
	}
	return c, nil
}

// surveyIdle is survey for a writer. It first waits for the tasks that an
// interrupted command left running, and fails if part of the range is out of reach.
func (r *Range) surveyIdle(ctx context.Context, s *state, also scope) (*cluster, error) {
	resources, err := r.api.Resources(ctx)
	if err != nil {
		return nil, err
	}
	c := &cluster{resources: resources}
	waited, err := r.drain(ctx, s, c, also != nil)
	if err != nil {
		return nil, err
	}
	if waited {
		c, err = r.survey(ctx, s, also)
	} else {
		c, err = r.read(ctx, s, c, also)
	}
	if err != nil {
		return nil, err
	}
	for _, v := range c.others {
		if s.VMs[v.ID] != "" && v.mark.Owner == "" && v.config["lock"] == "clone" {
			return nil, fmt.Errorf("%s: its clone was cut off: %w", s.VMs[v.ID], &stuckError{v.VM, "clone"})
		}
	}
	if err := c.reachable(); err != nil {
		return nil, err
	}
	return c, r.readAbilities(ctx, c)
}

// readAbilities adds what the list of resources does not tell about snapshots.
func (r *Range) readAbilities(ctx context.Context, c *cluster) (err error) {
	if c.release, err = r.api.Release(ctx); err != nil {
		return fmt.Errorf("reading the version: %w", err)
	}
	if !c.release.Before(9, 0) {
		c.chained, err = r.api.ChainedStorages(ctx)
	}
	return err
}

func (c *cluster) reachable() error {
	return each(c.unreachable, func(v *vm) error {
		return fmt.Errorf("VM %d is on the node %s, which is offline; try again when it is back", v.ID, v.Node)
	})
}

type nodeName string

func (n nodeName) String() string { return "node " + string(n) }

// drain waits for the tasks on the range's VMs and, if allocating is set, for
// those that take or free a VMID. A clone's task does not say which it takes.
func (r *Range) drain(ctx context.Context, s *state, c *cluster, allocating bool) (waited bool, _ error) {
	likely := map[int]bool{}
	for _, res := range c.resources {
		likely[int(res.VMID)] = res.Type == "qemu" && r.likely(s, res)
	}
	var found atomic.Bool
	concernsUs := func(t pve.Task) bool {
		vmid, _ := strconv.Atoi(t.ID)
		ours := t.Changes(vmid) && likely[vmid]
		switch t.Type {
		case "qmclone":
			ours = ours || allocating && strings.Contains(t.UPID, ":"+r.owner())
		case "qmcreate", "qmtemplate", "qmdestroy":
			ours = ours || allocating && r.site().VMIDs.Contains(vmid)
		}
		if ours {
			found.Store(true)
		}
		return ours
	}
	var nodes []nodeName
	for _, node := range c.onlineNodes() {
		nodes = append(nodes, nodeName(node))
	}
	err := each(nodes, func(node nodeName) error { return r.api.Drain(ctx, string(node), concernsUs) })
	return found.Load(), err
}

func (c *cluster) onlineNodes() []string {
	var names []string
	for _, res := range c.resources {
		if res.Type == "node" && res.Status == "online" {
			names = append(names, res.Node)
		}
	}
	return names
}

// storage returns a node's view of a storage.
func (c *cluster) storage(node, name string) (pve.Resource, bool) {
	for _, res := range c.resources {
		if res.Type == "storage" && res.Node == node && res.Storage == name {
			return res, true
		}
	}
	return pve.Resource{}, false
}

func (c *cluster) shared(node, name string) bool {
	storage, _ := c.storage(node, name)
	return storage.Shared != 0
}

// storageKey is the same for two nodes only if they share the storage.
func (c *cluster) storageKey(node, name string) string {
	if c.shared(node, name) {
		return name
	}
	return name + " on " + node
}

// find returns the range's VM for a host, or nil.
func (c *cluster) find(host string) *vm { return findHost(c.ours, host) }

func findHost(vms []*vm, host string) *vm {
	for _, v := range vms {
		if v.mark.Host == host {
			return v
		}
	}
	return nil
}

// members returns a VM for every host, in the file's order.
func (r *Range) members(c *cluster) ([]*vm, error) {
	var vms []*vm
	var missing []string
	for _, host := range r.spec.Hosts {
		if v := c.find(host.Name); v != nil {
			vms = append(vms, v)
		} else {
			missing = append(missing, host.Name)
		}
	}
	if len(missing) > 0 {
		return nil, cmp.Or(c.reachable(), fmt.Errorf("there is no VM for %s: %w", list(missing), ErrNotUp))
	}
	return vms, nil
}
