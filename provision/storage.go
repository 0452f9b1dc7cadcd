package provision

import (
	"fmt"

	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

// ability is what a storage can do.
type ability struct {
	snapshots, linkedClones bool
	// qcow2Only is set if disks of other formats cannot be snapshotted.
	qcow2Only bool
	// latestOnly is set if only the newest snapshot can be rolled back to.
	latestOnly bool
}

// abilities lacks the types that labctl knows nothing about.
var abilities = map[string]ability{
	"dir":         {snapshots: true, linkedClones: true, qcow2Only: true},
	"nfs":         {snapshots: true, linkedClones: true, qcow2Only: true},
	"cifs":        {snapshots: true, linkedClones: true, qcow2Only: true},
	"lvmthin":     {snapshots: true, linkedClones: true},
	"rbd":         {snapshots: true, linkedClones: true},
	"zfspool":     {snapshots: true, linkedClones: true, latestOnly: true},
	"lvm":         {},
	"iscsi":       {},
	"iscsidirect": {},
}

// ability gives a storage of an unknown type the benefit of the doubt.
func (c *cluster) ability(node, name string) ability {
	storage, _ := c.storage(node, name)
	can, known := abilities[storage.PluginType]
	if !known {
		can.snapshots, can.linkedClones = true, true
	}
	if c.chained[name] {
		can.snapshots, can.qcow2Only, can.latestOnly = true, true, true
	}
	return can
}

// keepsFiles reports whether a storage's disks are files, whose format labctl has to choose.
func (c *cluster) keepsFiles(node, name string) bool {
	storage, _ := c.storage(node, name)
	return abilities[storage.PluginType].qcow2Only
}

// disksOf returns the disks that a slot's VM has or would get.
func (r *Range) disksOf(c *cluster, s *slot) []pve.Disk {
	site := r.site()
	if s.vm != nil {
		return s.vm.config.Disks()
	} else if s.source == nil {
		return []pve.Disk{{Key: "scsi0", Storage: site.Storage, QCOW2: true}}
	}
	disks, full := s.source.config.Disks(), site.Clone == inventory.CloneFull
	for i := range disks {
		disk := &disks[i]
		if full {
			disk.Storage = site.Storage
		}
		// On file storage a linked clone is qcow2, and labctl asks that of a full one.
		// A TPM's state is never linked, and could only be raw before 9.1.
		if c.keepsFiles(s.node, disk.Storage) && (disk.Key != pve.TPMState || full && !c.release.Before(9, 1)) {
			disk.QCOW2 = true
		}
	}
	return disks
}

// snapshotProblem says why a disk would stop its VM's snapshots, or returns "".
func (c *cluster) snapshotProblem(node string, disk pve.Disk) string {
	storage, _ := c.storage(node, disk.Storage)
	switch can := c.ability(node, disk.Storage); {
	case !can.snapshots:
		return fmt.Sprintf("%s (%s) cannot take snapshots", disk.Storage, storage.PluginType)
	case disk.Key == pve.TPMState && c.chained[disk.Storage]:
		return fmt.Sprintf("%s keeps snapshots as volume chains, so those of a running VM's %s cannot be replaced", disk.Storage, disk.Key)
	case can.qcow2Only && !disk.QCOW2:
		return fmt.Sprintf("%s is raw, and %s (%s) takes snapshots of qcow2 disks only", disk.Key, disk.Storage, storage.PluginType)
	}
	return ""
}

// blockStorage names one of a node's storages that takes snapshots of any disk.
func (c *cluster) blockStorage(node string) (name string, found bool) {
	for _, res := range c.resources {
		if can := abilities[res.PluginType]; res.Node == node && res.Holds("images") && can.snapshots && !can.qcow2Only {
			return res.Storage, true
		}
	}
	return "", false
}

// canSnapshot fails, before an old snapshot is deleted, if a disk would refuse the new one.
func (c *cluster) canSnapshot(vms []*vm) error {
	return each(vms, func(v *vm) error {
		for _, disk := range v.config.Disks() {
			if problem := c.snapshotProblem(v.Node, disk); problem != "" {
				return obstacle{"storage", problem, c.moveAdvice(v, disk)}
			}
		}
		return nil
	})
}

// moveAdvice says how to make one of a VM's or a template's disks fit for snapshots.
func (c *cluster) moveAdvice(v *vm, disk pve.Disk) string {
	move := fmt.Sprintf("Run on %s: qm disk move %d %s", v.Node, v.ID, disk.Key)
	converted := pve.Disk{Key: disk.Key, Storage: disk.Storage, QCOW2: true}
	if c.snapshotProblem(v.Node, converted) == "" && (disk.Key != pve.TPMState || !c.release.Before(9, 1)) {
		return fmt.Sprintf("%s %s --format qcow2 --delete 1", move, disk.Storage)
	}
	if storage, found := c.blockStorage(v.Node); found {
		return fmt.Sprintf("%s %s --delete 1", move, storage)
	}
	return fmt.Sprintf("The disk needs LVM-thin, ZFS or Ceph RBD. %s STORAGE --delete 1", move)
}

// newer returns the snapshots that were taken after the named one.
func newer(all map[string]pve.Snapshot, name string) []string {
	var names []string
	for _, other := range sortedKeys(all) {
		// Times have whole seconds only, so descent decides between equal ones.
		later := all[other].SnapTime > all[name].SnapTime
		for at, steps := other, len(all); !later && at != "" && steps > 0; at, steps = all[at].Parent, steps-1 {
			later = all[at].Parent == name
		}
		if later {
			names = append(names, other)
		}
	}
	return names
}

// canRollBack fails, before any VM is touched, if a storage would refuse.
// Newer snapshots are the user's to delete.
func (c *cluster) canRollBack(vms []*vm, name string) error {
	for _, v := range vms {
		later := newer(v.snapshots, name)
		for _, disk := range v.config.Disks() {
			if len(later) > 0 && c.ability(v.Node, disk.Storage).latestOnly {
				return fmt.Errorf("the storage %s rolls back only to the newest snapshot, and %s has %s after %s. Remove each with: labctl snapshot --delete %s",
					disk.Storage, v, list(later), name, later[0])
			}
		}
	}
	return nil
}
