package qemu

import (
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/local/node/pve"
)

// The VM has nothing to boot, so what it keeps is a byte in a scratch register of its serial port.
func TestAHibernatedVMResumesOnceAndOnlyIfUnchanged(t *testing.T) {
	const scratch, value = "0x3ff", "0x5a"
	b := newBackend(t)
	m, disk := pve.Machine{VMID: 100, MemoryMiB: 16, CPUs: 1, Disks: []string{"scsi0"}}, pve.Disk{VMID: 100, Slot: "scsi0"}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ask := func(line string) (output string) {
		must(b.process(100).monitor.call(t.Context(), "human-monitor-command", object{"command-line": line}, &output))
		return output
	}
	must(b.CreateDisk(t.Context(), disk, 1<<20))
	must(b.Start(t.Context(), m))
	for _, c := range []struct {
		name      string
		end       func(*Backend)
		meanwhile func()
		resumes   bool
	}{
		{"hibernation", (*Backend).Hibernate, func() {}, true},
		{"a power cut after that", (*Backend).Close, func() {}, false},
		{"more memory", (*Backend).Hibernate, func() { m.MemoryMiB = 32 }, false},
		{"a larger disk", (*Backend).Hibernate, func() { must(b.ResizeDisk(t.Context(), disk, 2<<20)) }, false},
	} {
		ask("o /b " + scratch + " " + value)
		c.end(b)
		next, err := New(b.dir, b.network, TCG, b.log)
		must(err)
		b = next
		t.Cleanup(b.Close)
		c.meanwhile()
		must(b.Start(t.Context(), m))
		if got := ask("i /b " + scratch); strings.Contains(got, "= "+value) != c.resumes {
			t.Errorf("%s: the register reads %q; want it kept: %v", c.name, got, c.resumes)
		}
		if left := ask("info snapshots"); strings.Contains(left, hibernation) {
			t.Errorf("%s: the saved memory still takes room:\n%s", c.name, left)
		}
	}
}
