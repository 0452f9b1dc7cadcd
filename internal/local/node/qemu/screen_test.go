package qemu

import (
	"encoding/binary"
	"errors"
	"io"
	"testing"

	"labctl.invalid/labctl.git/internal/base/rfb"
	"labctl.invalid/labctl.git/internal/local/node/pve"
)

// The memory is saved without a display, as by a node that has none to give.
func TestAScreenWantsItsPasswordAndLoadsOlderMemory(t *testing.T) {
	b, ctx := newBackend(t), t.Context()
	m := pve.Machine{VMID: 100, MemoryMiB: 16, CPUs: 1, Disks: []string{"scsi0"}}
	if err := errors.Join(b.CreateDisk(ctx, pve.Disk{VMID: 100, Slot: "scsi0"}, 1<<20), b.Start(ctx, m), b.Snapshot(ctx, m, "old", true)); err != nil {
		t.Fatal(err)
	}
	if _, err := b.Screen(ctx, 100, "password"); err == nil {
		t.Error("a VM without a display has a screen")
	}
	m.Screen = true
	if err := b.Rollback(ctx, m, "old", true); err != nil {
		t.Fatal(err)
	}
	for given, want := range map[string]error{"a&B%9+/`": nil, "password": rfb.ErrPassword} {
		screen, err := b.Screen(ctx, 100, "a&B%9+/`")
		if err != nil {
			t.Fatal(err)
		}
		defer screen.Close()
		if err := rfb.LogOn(screen, given); !errors.Is(err, want) {
			t.Fatalf("with %q: got %v, want %v", given, err, want)
		}
		size := make([]byte, 4)
		_, _ = screen.Write([]byte{1}) // ClientInit
		if _, err := io.ReadFull(screen, size); want == nil && (err != nil || binary.BigEndian.Uint16(size) < 640) {
			t.Errorf("the screen's size is %v: %v", size, err)
		}
	}
}
