package pve_test

import (
	"fmt"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
)

func onStorage(kind pve.StorageType) nodetest.Options {
	return nodetest.Options{Config: pve.Config{Storages: []pve.Storage{{Name: "disks", Type: kind}}}}
}

func TestRollbackRestoresAllButTheDescription(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.running(100)
	a.Guest(100, func(g *nodetest.Guest) { g.SetTime(time.Now().Add(-time.Hour)) })
	a.Do("POST 100/snapshot", object{"snapname": "base", "vmstate": 1})
	before := a.VM(100).Config
	a.Do("PUT 100/config", object{"net0": nic + "99", "tags": "isolated", "description": "mine"})
	a.Guest(100, func(g *nodetest.Guest) { g.Files["/marker"] = "x"; g.SetTime(time.Now()) })

	a.Do("POST 100/snapshot/base/rollback", nil)
	vm := a.VM(100)
	equal(t, "net0", vm.Config["net0"], nic+"10")
	equal(t, "tags", vm.Config["tags"], "")
	equal(t, "description", vm.Config["description"], "mine")
	equal(t, "running", vm.Running, true)
	equal(t, "vmgenid is new", vm.Config["vmgenid"] != before["vmgenid"], true)
	a.Guest(100, func(g *nodetest.Guest) {
		equal(t, "files", len(g.Files), 0)
		equal(t, "VLAN", g.NICs[0].VLAN, 10)
		equal(t, "the clock is stale", time.Since(g.Now()) > 59*time.Minute, true)
	})
}

func TestAGenerationIDThatIsOffStaysOff(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.SetConfig(9000, "vmgenid", "0")
	a.running(100)
	a.Do("POST 100/snapshot", object{"snapname": "base"})
	a.Do("POST 100/snapshot/base/rollback", nil)
	equal(t, "vmgenid", a.VM(100).Config["vmgenid"], "0")
}

func TestColdRollbackStaysStopped(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.running(100)
	a.Do("POST 100/snapshot", object{"snapname": "cold"})
	a.Do("POST 100/snapshot/cold/rollback", nil)
	equal(t, "running", a.VM(100).Running, false)
	a.Do("POST 100/snapshot", object{"snapname": "stopped", "vmstate": 1})
	equal(t, "RAM of a stopped VM", a.VM(100).Snapshots[1].RAM, false)
}

func TestSnapshotRefusals(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.running(100)
	a.Do("POST 100/snapshot", object{"snapname": "one"})
	a.Refused("POST 100/snapshot", object{"snapname": "one"}, "task: snapshot name 'one' already used")
	a.Refused("POST 100/snapshot", object{"snapname": "current"}, "reserved name")
	a.Refused("POST 100/snapshot", object{"snapname": "1st"}, "invalid configuration ID")
	a.Refused("POST 100/snapshot/two/rollback", nil, "task: snapshot 'two' does not exist")
	a.Refused("POST 9000/snapshot", object{"snapname": "one"}, "task: you can't take a snapshot if it's a template")
	a.SetLock(100, "backup")
	a.Refused("POST 100/snapshot", object{"snapname": "two"}, "task: VM is locked (backup)")

	a.Do("POST 9000/clone", object{"newid": 101, "full": 1, "format": "raw"})
	a.Refused("POST 101/snapshot", object{"snapname": "one"}, "snapshot feature is not available")
}

func TestZFSRollsBackToTheLatestOnly(t *testing.T) {
	a := start(t, onStorage(pve.ZFS))
	a.running(100)
	a.Do("POST 100/snapshot", object{"snapname": "one"})
	a.Do("POST 100/snapshot", object{"snapname": "two"})
	a.Refused("POST 100/snapshot/one/rollback", nil, "can't rollback, 'one' is not most recent snapshot on 'disks:base-9000-disk-0/vm-100-disk-0'")
	a.Do("DELETE 100/snapshot/two", nil)
	equal(t, "parent", a.VM(100).Config["parent"], "one")
	a.Do("POST 100/snapshot/one/rollback", nil)
}

func TestRAMStateNeedsRoom(t *testing.T) {
	a := start(t, nodetest.Options{Config: pve.Config{Storages: []pve.Storage{{Name: "disks", Bytes: 6 << 30}}}})
	a.running(100)
	a.Do("POST 100/snapshot", object{"snapname": "one", "vmstate": 1})
	a.Refused("POST 100/snapshot", object{"snapname": "two", "vmstate": 1}, "No space left")
	equal[any](t, "used", a.Object("/nodes/pve1/storage/disks/status")["used"], float64((4096+2*512+500)<<20))
}

func BenchmarkRollback200(b *testing.B) {
	a := start(b, nodetest.Options{})
	for id := 100; id < 300; id++ {
		a.running(id)
		a.Do(fmt.Sprintf("POST %d/snapshot", id), object{"snapname": "base", "vmstate": 1})
	}
	for b.Loop() {
		for id := 100; id < 300; id++ {
			a.Do(fmt.Sprintf("POST %d/snapshot/base/rollback", id), nil)
		}
	}
}

func TestAClonesFirmwareDecidesOnSnapshots(t *testing.T) {
	for release, fullCloneCan := range map[string]float64{"8.4": 0, "9.2": 1} {
		a := start(t, nodetest.Options{Config: pve.Config{Release: release}})
		a.SetConfig(9000, "efidisk0", "local:9000/base-9000-disk-1.raw,size=528K")
		a.Do("POST 9000/clone", object{"newid": 100})
		a.Do("POST 100/snapshot", object{"snapname": "linked"})

		a.SetConfig(9000, "tpmstate0", "local:9000/base-9000-disk-2.raw,size=4M,version=v2.0")
		a.Do("POST 9000/clone", object{"newid": 101})
		equal(t, "TPM state", a.VM(101).Config["tpmstate0"], "local:101/vm-101-disk-2.raw,size=4M,version=v2.0")
		a.Refused("POST 101/snapshot", object{"snapname": "linked"}, "task: snapshot feature is not available")
		a.Do("POST 9000/clone", object{"newid": 102, "full": 1, "format": "qcow2"})
		equal[any](t, release+" can snapshot a qcow2 copy", a.Object("102/feature?feature=snapshot")["hasFeature"], fullCloneCan)
	}
}

func TestVolumeChainsRollBackToTheLatestOnly(t *testing.T) {
	for kind, volume := range map[pve.StorageType]string{pve.Dir: "100/vm-100-disk-0.qcow2", pve.LVM: "vm-100-disk-0.qcow2"} {
		a := start(t, nodetest.Options{Config: pve.Config{Storages: []pve.Storage{{Name: "disks", Type: kind, VolumeChains: true}}}})
		equal[any](t, "the setting", a.Do("GET /storage", nil).([]any)[0].(object)["snapshot-as-volume-chain"], 1.0)
		a.Do("POST 9000/clone", object{"newid": 100, "full": 1})
		a.Do("POST 100/snapshot", object{"snapname": "one"})
		a.Do("POST 100/snapshot", object{"snapname": "two"})
		a.Refused("POST 100/snapshot/one/rollback", nil, "can't rollback, 'one' is not most recent snapshot on '"+volume+"'")
		a.Do("POST 100/snapshot/two/rollback", nil)
	}
}

func TestARunningVMsTPMStateOnVolumeChains(t *testing.T) {
	withTPM := func(release string) api {
		a := start(t, nodetest.Options{Config: pve.Config{Release: release, Storages: []pve.Storage{{Name: "disks", VolumeChains: true}}}})
		a.SetConfig(9000, "tpmstate0", "disks:9000/base-9000-disk-1.qcow2,size=4M")
		a.running(100)
		return a
	}
	withTPM("9.1").Refused("POST 100/snapshot", object{"snapname": "one"}, "not yet supported while the VM is running")
	a := withTPM("9.2")
	a.Do("POST 100/snapshot", object{"snapname": "one"})
	a.Do("POST 100/snapshot", object{"snapname": "two"})
	a.Refused("DELETE 100/snapshot/two", nil, "cannot be removed while the VM is running")
	a.Do("DELETE 100/snapshot/one", nil)
}
