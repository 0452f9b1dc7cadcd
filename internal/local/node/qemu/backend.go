// Package qemu runs the local node's VMs as QEMU processes of the calling user.
//
// A process gets its monitor, its guest agent, its NICs and its viewers as socket
// pairs. So no socket has a path that could be too long, nothing else on the
// machine can reach a guest, and no frame touches the host's network.
package qemu

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/local/node/vnet"
)

const (
	emulator  = "qemu-system-x86_64"
	imageTool = "qemu-img"
)

// Backend implements [pve.Backend].
type Backend struct {
	dir     string
	network *vnet.Switch
	log     *slog.Logger
	accel   accelerator

	mu      sync.Mutex
	running map[int]*process
	closed  bool
}

// New returns a backend that keeps its files in dir, which must be absolute.
// Accel is [KVM], [TCG], or empty to find out at the first start.
func New(dir string, network *vnet.Switch, accel string, log *slog.Logger) (*Backend, error) {
	for _, program := range []string{emulator, imageTool} {
		if _, err := exec.LookPath(program); err != nil {
			return nil, fmt.Errorf("the local node needs %s: install QEMU (on Debian and Ubuntu, qemu-system-x86 and qemu-utils)", program)
		}
	}
	if accel != "" && accel != KVM && accel != TCG {
		return nil, fmt.Errorf("unknown accelerator %q: want %s or %s", accel, KVM, TCG)
	}
	b := &Backend{dir: dir, network: network, log: log, running: map[int]*process{}}
	b.accel.load(filepath.Join(dir, "accelerator"), accel)
	b.removePartialUploads()
	return b, nil
}

// Close ends every QEMU process and lets no more start.
func (b *Backend) Close() { b.endAll((*process).end) }

func (b *Backend) endAll(end func(*process)) {
	b.mu.Lock()
	b.closed = true
	processes := slices.Collect(maps.Values(b.running))
	b.mu.Unlock()
	var ending sync.WaitGroup
	for _, p := range processes {
		ending.Go(func() { end(p) })
	}
	ending.Wait()
}

func (b *Backend) vmDir(vmid int) string { return filepath.Join(b.dir, "vms", strconv.Itoa(vmid)) }

// ConsoleLog returns the file that holds what a VM has written to its serial port since it started.
func (b *Backend) ConsoleLog(vmid int) string { return filepath.Join(b.vmDir(vmid), consoleFile) }

// process returns a VM's QEMU, or nil if it is stopped.
func (b *Backend) process(vmid int) *process {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p := b.running[vmid]; p != nil && p.alive() {
		return p
	}
	return nil
}

// Running reports whether a VM's QEMU is alive.
func (b *Backend) Running(vmid int) bool { return b.process(vmid) != nil }

// Start powers a VM on and returns without waiting for its guest.
func (b *Backend) Start(ctx context.Context, m pve.Machine) error { return b.start(ctx, m, "") }

// start boots a VM, or resumes it from a snapshot if one is named.
func (b *Backend) start(ctx context.Context, m pve.Machine, snapshot string) error {
	if err := checkNICs(m.NICs); err != nil {
		return err
	}
	dir := b.vmDir(m.VMID)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if m.CloudInit != nil {
		if err := os.WriteFile(filepath.Join(dir, cloudInitFile), buildISO("cidata", m.CloudInit.Files), 0o600); err != nil {
			return err
		}
	}
	accel, err := b.accel.choose(ctx, dir, m, b.log)
	if err != nil {
		return err
	}
	p, err := b.wake(ctx, launching{dir: dir, machine: m, accel: accel, snapshot: snapshot, network: b.network})
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		p.end()
		return errors.New("the local node is shutting down")
	}
	b.running[m.VMID] = p
	b.log.Info("started a VM", "vmid", m.VMID, "name", m.Name, "accelerator", accel, "pid", p.cmd.Process.Pid)
	return nil
}

// Stop cuts a VM's power and returns once its QEMU has gone.
func (b *Backend) Stop(vmid int) error {
	if p := b.process(vmid); p != nil {
		p.end()
	}
	return nil
}

// Shutdown asks the guest agent to power off or, if it does not answer, presses the power button.
func (b *Backend) Shutdown(ctx context.Context, vmid int) error {
	p := b.process(vmid)
	if p == nil {
		return nil
	}
	if p.agent.shutdown(ctx) != nil {
		if err := p.monitor.call(ctx, "system_powerdown", nil, nil); err != nil && p.alive() {
			return err
		}
	}
	select {
	case <-p.exited:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Connect moves, adds and removes a running VM's NICs.
func (b *Backend) Connect(ctx context.Context, m pve.Machine) error {
	if p := b.process(m.VMID); p != nil {
		return p.connect(ctx, m.NICs)
	}
	return nil
}

// Agent sends one command to a VM's guest agent.
func (b *Backend) Agent(ctx context.Context, vmid int, command string, args, result any) error {
	if p := b.process(vmid); p != nil {
		return p.agent.call(ctx, command, args, result)
	}
	return fmt.Errorf("VM %d is not running", vmid)
}
