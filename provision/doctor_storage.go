package provision

import (
	"fmt"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

// importedDisk is the size in MiB that a disk is taken to have before its template exists.
const importedDisk = 4 << 10

// bootStorage returns the storage that would hold a new VM's boot disk.
func (e *exam) bootStorage(s *slot) string {
	if s.source != nil && e.site().Clone != inventory.CloneFull {
		return s.source.config.BootStorage() // a linked clone stays with its template
	}
	return e.site().Storage
}

func (e *exam) storage() {
	site := e.site()
	for _, s := range e.slots {
		if s.node == "" {
			continue
		}
		for _, disk := range e.disksOf(e.cluster, s) {
			if storage, found := e.cluster.storage(s.node, disk.Storage); !found {
				e.fail("storage", "Check proxmox.storage against pvesm status, and give the token Datastore.Audit on it.", "%s has no storage %s that the token can see", s.node, disk.Storage)
			} else if !storage.Holds("images") {
				e.fail("storage", "Choose another proxmox.storage, or run: "+addContent(storage, "images"), "%s does not hold disk images", disk.Storage)
			}
		}
		if uploads, found := e.cluster.storage(s.node, site.ImportStorage); e.needsUpload(s) && !uploads.Holds("import") {
			fix := "Set proxmox.import_storage to a directory or NFS storage on which the token has Datastore.Audit."
			if found && e.cluster.keepsFiles(s.node, site.ImportStorage) {
				fix = "Choose another proxmox.import_storage, or run: " + addContent(uploads, "import")
			}
			e.fail("storage", fix, "the image cannot be uploaded to %s on %s", site.ImportStorage, s.node)
		}
	}
	e.otherwise("storage", "%s can clone, and every disk can be snapshotted", site.Storage)
}

// needsUpload reports whether a slot's template has yet to be made from a disk image.
// A host that has a VM needs one too if its template is to be another, as after an upgrade.
func (e *exam) needsUpload(s *slot) bool {
	replaced := s.vm != nil && s.host.Template != "" && s.host.Template != s.vm.mark.Template
	return (s.vm == nil || replaced) && e.cluster.templatesFor(s.host) == nil && e.imageFor(s) == nil
}

// addContent returns the command that adds a content type. It names the present ones, or they would go.
func addContent(storage pve.Resource, content string) string {
	return fmt.Sprintf("pvesm set %s --content %s", storage.Storage, strings.Join(append(pve.Words(storage.Content), content), ","))
}

// footprint returns the MiB that a new VM takes at once: a snapshot's room for
// its memory, and its disk unless that is shared with the template.
func (e *exam) footprint(s *slot) int {
	const stateOverhead, linkedGrowth = 500, 1 << 10
	disk := linkedGrowth
	if e.site().Clone == inventory.CloneFull {
		if disk = importedDisk; s.source != nil {
			_, disk = s.source.config.BootDisk()
		}
		disk = max(disk, int(s.host.Disk))
	}
	return 2*int(s.host.Memory) + stateOverhead + disk
}

func (e *exam) room() {
	space, free, memory := map[string]int{}, map[string]int{}, map[string]int{}
	for _, s := range slices.DeleteFunc(slices.Clone(e.slots), func(s *slot) bool { return s.vm != nil || s.node == "" }) {
		memory[s.node] += int(s.host.Memory)
		if storage, _ := e.cluster.storage(s.node, e.bootStorage(s)); storage.MaxDisk > 0 {
			key := e.cluster.storageKey(s.node, storage.Storage)
			space[key] += e.footprint(s)
			free[key] = int((storage.MaxDisk - storage.Disk) >> 20)
		}
	}
	for _, key := range sortedKeys(space) {
		if space[key] > free[key] {
			e.fail("room", "Free some space, or give the hosts less memory.", "%s has %d MiB free, and disks and saved memory need %d", key, free[key], space[key])
		}
	}
	for _, res := range e.cluster.resources {
		if spare := int((res.MaxMem - res.Mem) >> 20); res.Type == "node" && res.MaxMem > 0 && memory[res.Node] > spare {
			e.fail("room", "Stop other VMs, add nodes, or give the hosts less memory.", "%s has %d MiB of memory free, and the VMs need %d", res.Node, spare, memory[res.Node])
		}
	}
	e.otherwise("room", "there is room for the disks, the memory and a snapshot of it")
}
