package qemu

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/local/node/vnet"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

func newBackend(t *testing.T) *Backend {
	testenv.Tool(t, emulator)
	b, err := New(filepath.Join(t.TempDir(), "a,b:c"), &vnet.Switch{}, TCG, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

func TestAnUploadThatBreaksOffLeavesNothing(t *testing.T) {
	b := &Backend{dir: t.TempDir()}
	broken := errors.New("broken")
	if err := b.Upload("a.raw", io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken))); !errors.Is(err, broken) {
		t.Errorf("got %v, want %v", err, broken)
	}
	if left, _ := os.ReadDir(b.uploadPath("")); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestAnImageThatNamesAnotherFileIsNotImported(t *testing.T) {
	b := newBackend(t)
	base, overlay := pve.Disk{VMID: 100, Slot: "scsi0"}, pve.Disk{VMID: 101, Slot: "scsi0"}
	if err := errors.Join(b.CreateDisk(t.Context(), base, 1<<20), b.CloneDisk(t.Context(), overlay, base, true)); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(filepath.Join(b.vmDir(101), diskFile("scsi0")))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := b.Upload("overlay.qcow2", file); err != nil {
		t.Fatal(err)
	}
	if _, err := b.ImportDisk(t.Context(), pve.Disk{VMID: 102, Slot: "scsi0"}, "overlay.qcow2"); err == nil || !strings.Contains(err.Error(), "not allowed") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestATrialBootStartsAndQEMUsComplaintsArePassedOn(t *testing.T) {
	b := newBackend(t)
	m := pve.Machine{VMID: 100, MemoryMiB: 16, CPUs: 1, Agent: true, Disks: []string{"scsi0"}}
	if err := b.Start(t.Context(), m); err == nil || !strings.Contains(err.Error(), "scsi0.qcow2") {
		t.Errorf("starting without the disk: got %v", err)
	}
	if err := b.CreateDisk(t.Context(), pve.Disk{VMID: 100, Slot: "scsi0"}, 1<<20); err != nil {
		t.Fatal(err)
	}
	p, err := launch(t.Context(), launching{dir: b.vmDir(100), machine: m, accel: TCG, throwaway: true})
	if err != nil {
		t.Fatal(err)
	}
	p.end()
}
