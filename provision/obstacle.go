package provision

import (
	"cmp"
	"errors"
	"fmt"

	"labctl.invalid/labctl.git/inventory"
)

// An obstacle is something on the cluster that would stop a host halfway through
// Up. Doctor reports it under its check, and Up returns it before it changes anything.
type obstacle struct{ check, problem, fix string }

func (o obstacle) Error() string { return o.problem + ". " + o.fix }

// buildable fails if a slot lacks its template or meets an obstacle.
func (r *Range) buildable(c *cluster, slots []*slot) error {
	return each(slots, func(s *slot) error {
		err := s.clonable()
		for _, o := range r.obstacles(c, s) {
			err = errors.Join(err, o)
		}
		return err
	})
}

func (r *Range) obstacles(c *cluster, s *slot) []obstacle {
	found := r.diskObstacles(c, s)
	if v := cmp.Or(s.vm, s.source); v != nil && shunsGenerationID(s.host) && hasGenerationID(v.config) {
		found = append(found, obstacle{"templates",
			fmt.Sprintf("VM %d (%s) has a generation ID, so each revert would make a Windows controller drop its RID pool and SYSVOL", v.ID, v.config["name"]),
			fmt.Sprintf("Only root can turn it off. Run on %s: qm set %d --vmgenid 0", v.Node, v.ID)})
	}
	return found
}

func (r *Range) diskObstacles(c *cluster, s *slot) (found []obstacle) {
	linked := s.vm == nil && r.site().Clone != inventory.CloneFull
	for _, disk := range r.disksOf(c, s) {
		problem := c.snapshotProblem(s.node, disk)
		switch {
		case problem == "" && linked && !c.ability(s.node, disk.Storage).linkedClones:
			found = append(found, obstacle{"storage", disk.Storage + " cannot make linked clones", "Set proxmox.clone to full."})
		case problem == "":
		case s.vm != nil:
			found = append(found, obstacle{"storage", problem, c.moveAdvice(s.vm, disk)})
		case linked && s.source != nil: // a linked clone stays with its template
			found = append(found, obstacle{"storage", problem, c.moveAdvice(s.source, disk)})
		default:
			found = append(found, obstacle{"storage", problem, "Set proxmox.storage to one of LVM-thin, ZFS or Ceph RBD."})
		}
	}
	return found
}
