package provision

import (
	"cmp"
	"fmt"
	"slices"

	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

// usableNodes returns the nodes that are online and that the file allows.
func (r *Range) usableNodes(c *cluster) []string {
	allowed := r.site().Nodes
	return slices.DeleteFunc(c.onlineNodes(), func(node string) bool { return len(allowed) > 0 && !slices.Contains(allowed, node) })
}

// freeMemory returns each node's, in MiB.
func (c *cluster) freeMemory() map[string]int {
	free := map[string]int{}
	for _, res := range c.resources {
		if res.Type == "node" {
			free[res.Node] = int((res.MaxMem - res.Mem) >> 20)
		}
	}
	return free
}

// place chooses a node and a template for each slot that lacks a VM. Pinned
// hosts go first, then the largest, each to the node with most memory free,
// unless [Share] has chosen one.
func (r *Range) place(c *cluster, slots []*slot) error {
	free := c.freeMemory()
	for _, v := range c.ours {
		if host := r.spec.Host(v.mark.Host); host != nil && v.config["sshkeys"] == "" { // cloned, but never started
			free[v.Node] -= int(host.Memory)
		}
	}
	fresh := slices.DeleteFunc(slices.Clone(slots), func(s *slot) bool { return s.vm != nil })
	slices.SortStableFunc(fresh, func(a, b *slot) int {
		return cmp.Or(cmp.Compare(b.host.Node, a.host.Node), cmp.Compare(b.host.Memory, a.host.Memory))
	})
	for _, s := range fresh {
		nodes := r.usableNodes(c)
		if s.host.Node != "" {
			if !slices.Contains(c.onlineNodes(), s.host.Node) {
				return fmt.Errorf("%s is pinned to the node %s, but the nodes online are %s", s, s.host.Node, list(c.onlineNodes()))
			}
			nodes = []string{s.host.Node}
		}
		if len(nodes) == 0 {
			return fmt.Errorf("none of proxmox.nodes is online; these are: %s", list(c.onlineNodes()))
		}
		slices.SortStableFunc(nodes, func(a, b string) int { return cmp.Compare(free[b], free[a]) })
		if i := slices.Index(nodes, r.share.nodes[s.host.Name]); i > 0 {
			nodes = slices.Concat(nodes[i:i+1], nodes[:i], nodes[i+1:])
		}
		if err := r.chooseSource(c, s, nodes); err != nil {
			return err
		}
		free[s.node] -= int(s.host.Memory)
	}
	return nil
}

// chooseSource takes the first of the nodes that the host's template can be
// cloned to. If the template does not exist yet, the slot is left without a source.
func (r *Range) chooseSource(c *cluster, s *slot, nodes []string) error {
	copies := c.templatesFor(s.host)
	if len(copies) == 0 {
		s.node, s.mark.Template = nodes[0], cmp.Or(s.host.Template, templatePrefix(s.host.OS))
		return nil
	}
	for _, node := range nodes {
		for _, local := range []bool{true, false} {
			for _, source := range copies {
				if local && source.Node == node || !local && r.clonesAcross(c, source, node) {
					s.node, s.source, s.mark.Template = node, source, source.config["name"]
					return nil
				}
			}
		}
	}
	return fmt.Errorf("%s cannot go on %s: the template %s is on %s, and a clone leaves its node only on shared storage. Put a template of that name on each node, as labctl image build does",
		s, list(nodes), copies[0].config["name"], copies[0].Node)
}

func (r *Range) clonesAcross(c *cluster, source *vm, node string) bool {
	local := func(disk pve.Disk) bool { return !c.shared(node, disk.Storage) }
	return c.shared(node, source.config.BootStorage()) && !slices.ContainsFunc(source.config.Disks(), local) &&
		(r.site().Clone != inventory.CloneFull || c.shared(node, r.site().Storage))
}
