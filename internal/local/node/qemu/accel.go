package qemu

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/local/node/vnet"
)

// The ways in which QEMU can run a guest's code.
const (
	KVM = "kvm"
	TCG = "tcg" // software emulation
)

// trialWait is how long a guest gets to boot on KVM. Emulation does it in about that time.
const trialWait = 25 * time.Second

// accelerator settles on KVM or TCG once for a node's folder, because snapshots
// with RAM do not move between the two.
type accelerator struct {
	file   string
	trying sync.Mutex
	chosen atomic.Value // a string
}

// Accelerator returns [KVM] or [TCG], or "" until the first VM has been tried on KVM.
func (b *Backend) Accelerator() string { return b.accel.chosen.Load().(string) }

func (a *accelerator) load(file, forced string) {
	a.file = file
	cached, _ := os.ReadFile(file)
	switch verdict := strings.TrimSpace(string(cached)); {
	case forced != "":
		a.chosen.Store(forced)
	case verdict == TCG || !kvmWorthTrying():
		a.chosen.Store(TCG)
	case verdict == KVM:
		a.chosen.Store(KVM)
	default:
		a.chosen.Store("")
	}
}

// kvmWorthTrying leaves /dev/kvm alone unless the processor backs it. Without
// that it is a software hypervisor, such as PVM, made for guest kernels of its own.
func kvmWorthTrying() bool {
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo")
	if !hardwareVirtualization.Match(cpuinfo) {
		return false
	}
	device, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	return err == nil && device.Close() == nil
}

// hardwareVirtualization finds Intel's VT-x or AMD-V in /proc/cpuinfo.
var hardwareVirtualization = regexp.MustCompile(`(?m)^flags\s*:.* (vmx|svm)( |$)`)

// choose returns the accelerator for a VM that is about to start. In some
// nested machines /dev/kvm opens and guests then hang, so only a boot settles it.
func (a *accelerator) choose(ctx context.Context, dir string, m pve.Machine, log *slog.Logger) (string, error) {
	a.trying.Lock()
	defer a.trying.Unlock()
	if chosen := a.chosen.Load().(string); chosen != "" {
		return chosen, nil
	}
	if !m.Agent || len(m.Disks) == 0 {
		return TCG, nil // This VM could not say that it has booted.
	}
	verdict := KVM
	if err := bootOnKVM(ctx, dir, m); ctx.Err() != nil {
		return "", ctx.Err()
	} else if err != nil {
		verdict = TCG
		log.Info("using software emulation, as no guest boots on KVM here", "cause", err)
	}
	a.chosen.Store(verdict)
	return verdict, atomicfile.Write(a.file, []byte(verdict+"\n"), 0o600)
}

// bootOnKVM boots a VM on a switch of its own, dropping its writes, until its agent answers.
func bootOnKVM(ctx context.Context, dir string, m pve.Machine) error {
	ctx, cancel := context.WithTimeout(ctx, trialWait)
	defer cancel()
	p, err := launch(ctx, launching{dir: dir, machine: m, accel: KVM, throwaway: true, network: &vnet.Switch{}})
	if err != nil {
		return err
	}
	defer p.end()
	for {
		attempt, cancel := context.WithTimeout(ctx, time.Second)
		err := p.agent.ping(attempt)
		if cancel(); err == nil {
			return nil
		}
		// Where KVM meets an instruction that it cannot run, QEMU pauses the guest for good.
		var state struct{ Status string }
		if err := p.monitor.call(ctx, "query-status", nil, &state); err != nil {
			return err
		}
		if state.Status != "running" {
			return fmt.Errorf("QEMU stopped the guest: %s", state.Status)
		}
	}
}
