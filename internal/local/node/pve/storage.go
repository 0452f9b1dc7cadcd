package pve

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// StorageType is one of Proxmox's storage plugins.
type StorageType string

// The storage types. NFS and RBD are always shared.
const (
	Dir     StorageType = "dir"
	NFS     StorageType = "nfs"
	LVMThin StorageType = "lvmthin"
	ZFS     StorageType = "zfspool"
	LVM     StorageType = "lvm"
	RBD     StorageType = "rbd"
)

// Storage is a place for disks. Unless it is shared, each node has its own.
type Storage struct {
	Name    string
	Type    StorageType // the default is Dir
	Shared  bool
	Nodes   []string // the default is all
	Content []string // the default is images, and on file storages iso and import too
	Bytes   int64    // the default is 16 TiB
	// VolumeChains is PVE 9's snapshot-as-volume-chain, for file storages and LVM.
	VolumeChains bool
	// Space, if set, measures the room in place of Bytes and the disks' sizes.
	Space func() (total, free int64)
}

func (s *Storage) setDefaults() {
	s.Type, s.Bytes = cmp.Or(s.Type, Dir), cmp.Or(s.Bytes, 16<<40)
	s.Shared = s.Shared || s.Type == NFS || s.Type == RBD
	if s.Content == nil && s.holdsFiles() {
		s.Content = []string{"images", "import", "iso"}
	} else if s.Content == nil {
		s.Content = []string{"images"}
	}
}

func (s Storage) holdsFiles() bool { return s.Type == Dir || s.Type == NFS }

// imageFormat returns the wanted format if the storage has it, and otherwise its default.
func (s Storage) imageFormat(wanted string) string {
	chained := s.Type == LVM && s.VolumeChains
	switch {
	case wanted == "raw", wanted == "qcow2" && chained, (wanted == "qcow2" || wanted == "vmdk") && s.holdsFiles():
		return wanted
	case chained:
		return "qcow2"
	}
	return "raw"
}

func (s Storage) on(node string) bool { return s.Nodes == nil || slices.Contains(s.Nodes, node) }

// sees reports whether a node sees what another node has put on the storage.
func (s Storage) sees(node, other string) bool { return s.Shared || node == other }

// storage finds a storage that a node has and, if content is set, that takes such content.
func (c *Cluster) storage(name, node, content string) (Storage, error) {
	i := slices.IndexFunc(c.config.Storages, func(s Storage) bool { return s.Name == name })
	if i < 0 {
		return Storage{}, fmt.Errorf("storage '%s' does not exist", name)
	}
	s := c.config.Storages[i]
	if !s.on(node) {
		return s, fmt.Errorf("storage '%s' is not available on node '%s'", name, node)
	}
	if content != "" && !slices.Contains(s.Content, content) {
		return s, fmt.Errorf("storage '%s' does not support content-type '%s'", name, content)
	}
	return s, nil
}

// checkHoldsImages refuses a storage that takes no disks.
func (c *Cluster) checkHoldsImages(name, node string) error {
	s, err := c.storage(name, node, "")
	if err == nil && !slices.Contains(s.Content, "images") {
		return badParam("storage", "storage '%s' does not support vm images", name)
	}
	return err
}

// onSharedStorage reports whether every node sees all of a VM's volumes, its CDs included.
func (c *Cluster) onSharedStorage(vm *VM) bool {
	return !slices.ContainsFunc(drivesOf(vm.Config), func(d drive) bool {
		s, _ := c.storage(d.storage, vm.Node, "")
		return !s.Shared
	})
}

// withStorageLock runs work inside the lock that allocation on a storage takes.
func (t *task) withStorageLock(s Storage, work func() error) error {
	file := "/var/lock/pve-manager/pve-storage-" + s.Name
	if s.Shared {
		return t.cluster.withLock("", file, t.detach, work)
	}
	return t.cluster.withLock(t.node, file, t.detach, work)
}

// space counts full disks and saved RAM at their whole size, and linked clones as empty.
func (c *Cluster) space(s Storage, node string) (total, free int64) {
	if s.Space != nil {
		return s.Space()
	}
	free = s.Bytes
	for _, vm := range c.state.VMs {
		if !s.sees(node, vm.Node) {
			continue
		}
		for i, d := range disksOf(vm.Config) {
			if d.storage == s.Name && d.base() == "" {
				free -= d.size()
			}
			for _, snapshot := range vm.Snapshots {
				if i == 0 && d.storage == s.Name && snapshot.RAM {
					free -= stateBytes(snapshot.Config)
				}
			}
		}
	}
	return s.Bytes, max(free, 0)
}

// checkRoom refuses an allocation that a storage of a fixed size cannot hold.
func (c *Cluster) checkRoom(s Storage, node string, need int64) error {
	if s.Space != nil || need == 0 {
		return nil
	}
	if _, free := c.space(s, node); need > free {
		return fmt.Errorf("unable to create image on storage '%s': No space left on device", s.Name)
	}
	return nil
}

func (c *Cluster) describeStorage(s Storage, node string) object {
	total, free := c.space(s, node)
	return object{
		"storage": s.Name, "type": s.Type, "content": strings.Join(s.Content, ","), "shared": bit(s.Shared),
		"active": 1, "enabled": 1, "total": total, "avail": free, "used": total - free,
	}
}

func (c *Cluster) storageResource(s Storage, node string) object {
	entry := object{
		"id": "storage/" + node + "/" + s.Name, "type": "storage", "storage": s.Name, "node": node, "status": "unknown",
		"plugintype": s.Type, "content": strings.Join(s.Content, ","), "shared": bit(s.Shared),
	}
	if !c.offline[node] {
		total, free := c.space(s, node)
		entry["status"], entry["maxdisk"], entry["disk"] = "available", total, total-free
	}
	return entry
}

// listStorages gives the storages' settings, which no node's listing has in full.
func (c *call) listStorages() (any, error) {
	list := []object{}
	for _, s := range c.config.Storages {
		if !c.may("/storage/"+s.Name, "Datastore.Audit", "Datastore.AllocateSpace") || cmp.Or(c.get("type"), string(s.Type)) != string(s.Type) {
			continue
		}
		entry := object{"storage": s.Name, "type": s.Type, "content": strings.Join(s.Content, ","), "digest": digest(s.Name)}
		if s.Shared {
			entry["shared"] = 1
		}
		if s.VolumeChains {
			entry["snapshot-as-volume-chain"] = 1
		}
		if s.Nodes != nil {
			entry["nodes"] = strings.Join(s.Nodes, ",")
		}
		list = append(list, entry)
	}
	return list, nil
}

func (c *call) nodeStorages() (any, error) {
	list, wanted := []object{}, splitList(c.get("content"))
	for _, s := range c.config.Storages {
		holds := len(wanted) == 0 || slices.ContainsFunc(wanted, func(content string) bool { return slices.Contains(s.Content, content) })
		if holds && s.on(c.get("node")) && c.may("/storage/"+s.Name, "Datastore.Audit", "Datastore.AllocateSpace") {
			list = append(list, c.describeStorage(s, c.get("node")))
		}
	}
	return list, nil
}

func (c *call) storageStatus() (any, error) {
	s, err := c.storage(c.get("storage"), c.get("node"), "")
	if s.Name == "" {
		return nil, badParam("storage", "No such storage.")
	} else if err != nil {
		return nil, err
	}
	return c.describeStorage(s, c.get("node")), nil
}

func (c *call) listContent() (any, error) {
	node := c.get("node")
	s, err := c.storage(c.get("storage"), node, "")
	if err != nil {
		return nil, err
	}
	list := []object{}
	for _, u := range c.state.Uploads {
		if u.Storage == s.Name && s.sees(node, u.Node) && cmp.Or(c.get("content"), u.Content) == u.Content && !c.Params.Has("vmid") {
			list = append(list, object{"volid": u.volume(), "content": u.Content, "format": u.format(), "size": u.Size, "ctime": u.Time})
		}
	}
	for _, vm := range c.sortedVMs() {
		for _, d := range disksOf(vm.Config) {
			if d.storage == s.Name && s.sees(node, vm.Node) && cmp.Or(c.get("content"), "images") == "images" && c.number("vmid", vm.ID) == vm.ID {
				list = append(list, object{"volid": d.volume(), "content": "images", "format": d.format(), "size": d.size(), "vmid": vm.ID})
			}
		}
	}
	return list, nil
}
