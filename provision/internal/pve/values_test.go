package pve

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"
)

func TestRepliesAreReadLoosely(t *testing.T) {
	var reply struct {
		Config     Config
		A, B, C, D Number
	}
	err := json.Unmarshal([]byte(`{"config":{"cores":"2","memory":16777216,"template":true,"x":null},"a":"7","b":true,"c":1.5e3,"d":null}`), &reply)
	want := Config{"cores": "2", "memory": "16777216", "template": "1"}
	if err != nil || !reflect.DeepEqual(reply.Config, want) || [4]Number{reply.A, reply.B, reply.C, reply.D} != [4]Number{7, 1, 1500, 0} {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestBootDisk(t *testing.T) {
	for _, c := range []struct {
		config       Config
		key, storage string
		size         int
	}{
		{Config{"boot": "order=ide2;virtio1;net0", "ide2": "none,media=cdrom", "scsi0": "a:x,size=1T", "virtio1": "b:y,size=3584M"}, "virtio1", "b", 3584},
		{Config{"boot": "cdn", "ide2": "a:vm-1-cloudinit,media=cdrom", "sata0": "file=c:z,size=2.5G"}, "sata0", "c", 2560},
		{Config{"scsi0": "d:z,size=4294967296"}, "scsi0", "d", 4096},
		{Config{}, "", "", 0},
	} {
		if key, size := c.config.BootDisk(); key != c.key || size != c.size || c.config.BootStorage() != c.storage {
			t.Errorf("%v: got %s on %s with %dM", c.config, key, c.config.BootStorage(), size)
		}
	}
}

func TestErrorsAreToldApart(t *testing.T) {
	for text, want := range map[string][4]bool{ // transient, gone, taken, off
		"can't lock file '/var/lock/qemu-server/lock-1.conf' - got timeout": {true},
		"VM is locked (rollback)": {true},
		"Configuration file 'nodes/a/qemu-server/1.conf' does not exist": {false, true},
		"storage 'x' does not exist":                                     {},
		"unable to create VM 1: config file already exists":              {false, false, true},
		"disk image '/var/lib/vz/images/1/x.qcow2' already exists":       {},
		"VM 1 is not running":                                            {false, false, false, true},
		"QEMU guest agent is not running":                                {},
	} {
		err := errors.New(text)
		if got := [4]bool{transient(err), Gone(err), Taken(err), Off(err)}; got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}
