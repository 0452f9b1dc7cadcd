package provision

import (
	"testing"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/inventory"
)

const (
	rawEFI   = "local:9999/base-9999-disk-1.raw,size=528K"
	rawTPM   = "local:9999/base-9999-disk-2.raw,size=4M,version=v2.0"
	qcow2TPM = "local:9999/base-9999-disk-2.qcow2,size=4M,version=v2.0"
	thinTPM  = "thin:base-9999-disk-2,size=4M,version=v2.0"
)

func TestEveryDiskIsCheckedForSnapshots(t *testing.T) {
	const linked, full = inventory.CloneLinked, inventory.CloneFull
	for name, c := range map[string]struct {
		release    string
		chains     bool
		mode       inventory.CloneMode
		key, value string
		refusal    []string // none if the range must work
	}{
		"a raw base":         {"9.2", false, linked, "scsi0", "local:9999/base-9999-disk-0.raw,size=4G", nil},
		"raw EFI":            {"8.4", false, linked, "efidisk0", rawEFI, nil},
		"TPM on thin":        {"8.4", false, linked, "tpmstate0", thinTPM, nil},
		"qcow2 TPM":          {"9.2", false, linked, "tpmstate0", qcow2TPM, nil},
		"TPM converted on 9": {"9.2", false, full, "tpmstate0", rawTPM, nil},
		"raw TPM on 9":       {"9.2", false, linked, "tpmstate0", rawTPM, []string{"tpmstate0 is raw", "qm disk move 9999 tpmstate0 local --format qcow2"}},
		"raw TPM on 8":       {"8.4", false, linked, "tpmstate0", rawTPM, []string{"tpmstate0 is raw", "qm disk move 9999 tpmstate0 thin"}},
		"TPM copied on 8":    {"8.4", false, full, "tpmstate0", thinTPM, []string{"tpmstate0 is raw", "Set proxmox.storage"}},
		"TPM in a chain":     {"9.2", true, linked, "tpmstate0", qcow2TPM, []string{"volume chains", "qm disk move 9999 tpmstate0 thin"}},
		"EFI on LVM":         {"9.2", false, linked, "efidisk0", "thick:base-9999-disk-1,size=4M", []string{"thick (lvm) cannot take snapshots", "qm disk move 9999 efidisk0 thin"}},
	} {
		t.Run(name, func(t *testing.T) {
			storages := []node.Storage{{Name: "local", VolumeChains: c.chains}, {Name: "thin", Type: node.LVMThin}, {Name: "thick", Type: node.LVM}}
			simulate(t, node.Config{Release: c.release, Storages: storages}, func(w *world) {
				w.spec.Proxmox.Clone = c.mode
				w.SetConfig(templateID, c.key, c.value)
				if c.refusal == nil {
					w.equal("failures", w.doctor(), "")
					w.do(up, revert(""))
					return
				}
				w.finds(c.refusal...)
				w.equal("writes", w.count(node.Request.Writes, func() { w.refuses(up, c.refusal...) }), 0)
			})
		})
	}
}

func TestADiskAddedByHandDoesNotCostTheBaseline(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up)
		w.SetConfig(9002, "scsi3", "local:9002/vm-9002-disk-3.raw,size=1G")
		w.finds("scsi3 is raw", "qm disk move 9002 scsi3 local --format qcow2")
		w.refuses(snapshot(Baseline), "ws01: scsi3 is raw")
		w.equal("snapshots", w.status().Snapshots, []string{Baseline})
	})
}

func TestAnyDiskMayAllowOnlyTheNewestSnapshot(t *testing.T) {
	for name, storages := range map[string][]node.Storage{
		"chains": {{Name: "local", VolumeChains: true}, {Name: "thin", Type: node.LVMThin}},
		"ZFS":    {{Name: "local"}, {Name: "thin", Type: node.ZFS}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, node.Config{Storages: storages}, func(w *world) {
				w.SetConfig(templateID, "tpmstate0", thinTPM)
				w.do(up, snapshot("later"))
				w.equal("writes", w.count(node.Request.Writes, func() { w.refuses(revert(""), "labctl snapshot --delete later") }), 0)
				w.do(deleteSnapshot("later"), revert(""))
			})
		})
	}
}

func TestLVMWithChainsTakesFullClones(t *testing.T) {
	simulate(t, node.Config{Storages: []node.Storage{{Name: "san", Type: node.LVM, VolumeChains: true}}}, func(w *world) {
		w.SetConfig(templateID, "scsi0", "san:vm-9999-disk-0.qcow2,size=4G")
		w.finds("san cannot make linked clones", "proxmox.clone")
		w.spec.Proxmox.Clone = inventory.CloneFull
		w.equal("failures", w.doctor(), "")
		w.do(up, revert(""))
	})
}

func TestOneLocalDiskKeepsClonesOnTheirNode(t *testing.T) {
	storages := []node.Storage{{Name: "nfs", Type: node.NFS, Shared: true}, {Name: "thin", Type: node.LVMThin}}
	simulate(t, node.Config{Nodes: nodes(8, 64), Storages: storages}, func(w *world) {
		w.SetConfig(templateID, "tpmstate0", thinTPM)
		w.do(up)
		w.equal("nodes", w.placement(), []string{"pve1", "pve1", "pve1"})
	})
}
