package pve_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
)

func TestWhatEachStorageCanDo(t *testing.T) {
	for kind, volume := range map[pve.StorageType]string{
		pve.Dir:     "disks:9000/base-9000-disk-0.qcow2/100/vm-100-disk-0.qcow2",
		pve.NFS:     "disks:9000/base-9000-disk-0.qcow2/100/vm-100-disk-0.qcow2",
		pve.ZFS:     "disks:base-9000-disk-0/vm-100-disk-0",
		pve.RBD:     "disks:base-9000-disk-0/vm-100-disk-0",
		pve.LVMThin: "disks:vm-100-disk-0",
	} {
		a := start(t, onStorage(kind))
		a.Do("POST 9000/clone", object{"newid": 100})
		equal(t, string(kind), a.VM(100).Config["scsi0"], volume+",size=4G")
		a.Do("POST 100/snapshot", object{"snapname": "base"})
		if kind != pve.LVMThin {
			a.Refused("DELETE 9000", nil, "is still in use by linked clone")
			a.Do("DELETE 100", nil)
		}
		a.Do("DELETE 9000", nil)
	}
	a := start(t, onStorage(pve.LVM))
	a.Refused("POST 9000/clone", object{"newid": 100}, "Linked clone feature is not supported for 'disks:base-9000-disk-0' (scsi0)")
	a.Do("POST 9000/clone", object{"newid": 100, "full": 1})
	a.Refused("POST 100/snapshot", object{"snapname": "one"}, "snapshot feature is not available")
}

func TestClonesCrossNodesOnSharedStorageOnly(t *testing.T) {
	nodes, local, shared := []pve.Node{{Name: "pve1"}, {Name: "pve2"}}, pve.Storage{Name: "local"}, pve.Storage{Name: "ceph", Type: pve.RBD}
	a := start(t, nodetest.Options{Config: pve.Config{Nodes: nodes, Storages: []pve.Storage{local, shared}}})
	a.Refused("POST 9000/clone", object{"newid": 100, "target": "pve2"}, "can't clone VM to node 'pve2' (VM uses local storage)")
	a.Refused("POST 9000/clone", object{"newid": 100, "storage": "ceph"}, "parameter 'storage' not allowed for linked clones")

	a = start(t, nodetest.Options{Config: pve.Config{Nodes: nodes, Storages: []pve.Storage{shared, local}}})
	a.Refused("POST 9000/clone", object{"newid": 100, "target": "pve2", "full": 1, "storage": "local"}, "can't clone to non-shared storage 'local'")
	a.Do("POST 9000/clone", object{"newid": 100, "target": "pve2"})
	a.Refused("GET 100/config", nil, "does not exist")
	a.Do("POST /nodes/pve2/qemu/100/status/start", nil)
}

func TestAClonesIdentityIsNewAndItsSettingsAreNot(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.Do("PUT 9000/config", object{"net0": nic + "7", "tags": "base"})
	a.Do("POST 9000/firewall/rules", object{"type": "in", "action": "DROP"})
	a.Do("POST 9000/clone", object{"newid": 100})
	vm := a.VM(100)
	equal(t, "the MAC is the template's", vm.Config["net0"] == nic+"7", false)
	equal(t, "the tag is", strings.HasSuffix(vm.Config["net0"], ",tag=7"), true)
	equal(t, "tags", vm.Config["tags"], "base")
	equal(t, "rules", len(vm.Firewall.Rules), 1)
	equal(t, "cloud-init drive", vm.Config["ide2"], "local:100/vm-100-cloudinit.qcow2,media=cdrom,size=4M")
	a.Refused("POST 9000/status/start", nil, "you can't start a vm if it's a template")
}

func (a api) upload(name, content, checksum string) (exit string, err error) {
	var upid string
	fields := map[string]string{"content": "import", "checksum-algorithm": "sha256", "checksum": checksum}
	if err := a.API.UploadReader("/nodes/pve1/storage/local/upload", fields, name, strings.NewReader(content), int64(len(content)), &upid); err != nil {
		return "", err
	}
	return a.Exit(upid), nil
}

func TestAnUploadBecomesATemplate(t *testing.T) {
	a := start(t, nodetest.Options{})
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte("disk")))
	if _, err := a.upload("a.zip", "disk", sum); err == nil || !strings.Contains(err.Error(), "wrong extension") {
		t.Errorf("uploading a zip: got %v", err)
	}
	exit, _ := a.upload("a.qcow2", "damaged", sum)
	equal(t, "a damaged upload fails", strings.HasPrefix(exit, "checksum mismatch"), true)
	create := object{"vmid": 100, "scsi0": "local:0,import-from=local:import/a.qcow2,format=qcow2", "ide2": "local:cloudinit"}
	a.Refused("POST /nodes/pve1/qemu", create, "unable to create VM 100 - volume 'local:import/a.qcow2' does not exist")

	exit, _ = a.upload("a.qcow2", "disk", sum)
	equal(t, "exit", exit, "OK")
	equal(t, "uploads", len(a.Do("GET /nodes/pve1/storage/local/content?content=import", nil).([]any)), 1)
	a.Do("POST /nodes/pve1/qemu", create)
	a.Do("POST 100/template", nil)
	equal(t, "scsi0", a.VM(100).Config["scsi0"], "local:100/base-100-disk-0.qcow2,size=4G")
	a.Do("DELETE /nodes/pve1/storage/local/content/local:import/a.qcow2", nil)
	equal(t, "uploads", len(a.Do("GET /nodes/pve1/storage/local/content?content=import", nil).([]any)), 0)
}

func TestPools(t *testing.T) {
	a := start(t, nodetest.Options{Config: pve.Config{Pools: []string{"lab"}}})
	a.Refused("POST 9000/clone", object{"newid": 100, "pool": "other"}, "pool 'other' does not exist")
	equal[any](t, "pool", a.Do("GET /pools", nil).([]any)[0].(object)["poolid"], "lab")
}
