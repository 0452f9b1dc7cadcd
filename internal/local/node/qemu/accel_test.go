package qemu

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyAProcessorThatVirtualizesIsTriedWithKVM(t *testing.T) {
	for cpuinfo, want := range map[string]bool{
		"processor\t: 0\nflags\t\t: fpu vmx sse2\n":          true,
		"flags\t\t: fpu sse2 svm\nbugs\t\t:\n":               true,
		"flags\t\t: fpu hypervisor svm_lock\n":               false,
		"flags\t\t: fpu hypervisor\nmodel name\t: vmx one\n": false,
		"Features\t: fp asimd\n":                             false,
		"":                                                   false,
	} {
		if got := hardwareVirtualization.MatchString(cpuinfo); got != want {
			t.Errorf("%q: got %v, want %v", cpuinfo, got, want)
		}
	}
}

func TestTheVerdictOnKVMIsKeptUnlessOverridden(t *testing.T) {
	file := filepath.Join(t.TempDir(), "accelerator")
	if err := os.WriteFile(file, []byte("tcg\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for forced, want := range map[string]string{"": TCG, KVM: KVM} {
		var b Backend
		if b.accel.load(file, forced); b.Accelerator() != want {
			t.Errorf("forcing %q: got %q, want %q", forced, b.Accelerator(), want)
		}
	}
}
