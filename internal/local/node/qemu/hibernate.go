package qemu

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/internal/local/node/pve"
)

const (
	// hibernation names the snapshot with a hibernated VM's memory. No snapshot of the API's has a dot.
	hibernation = "labctl.hibernated"
	// hibernationFile holds the VM's [hibernationStamp] from when its QEMU ended.
	hibernationFile  = "hibernated"
	hibernateTimeout = 40 * time.Second
)

// Hibernate is Close, but first saves each VM's memory, as qm suspend --todisk
// does. The VM's next start resumes it, unless it has been changed meanwhile.
// A VM that cannot be saved loses power.
func (b *Backend) Hibernate() {
	ctx, cancel := context.WithTimeout(context.Background(), hibernateTimeout)
	defer cancel()
	b.endAll(func(p *process) {
		if err := b.hibernate(ctx, p); err != nil {
			b.log.Warn("cut a VM's power, as its memory could not be saved", "vmid", p.machine.VMID, "cause", err)
		}
	})
}

func (b *Backend) hibernate(ctx context.Context, p *process) error {
	if !p.alive() {
		return nil
	}
	err := p.monitor.call(ctx, "stop", nil, nil)
	if err == nil {
		err = p.human(ctx, "savevm "+hibernation)
	}
	if p.end(); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	dir := b.vmDir(p.machine.VMID)
	return atomicfile.Write(filepath.Join(dir, hibernationFile), []byte(hibernationStamp(dir, p.machine)), 0o600)
}

// hibernationStamp digests all that saved memory depends on. Loading it also
// loads the disks as they were, so any later write to them must change the stamp.
func hibernationStamp(dir string, m pve.Machine) string {
	sum := sha256.New()
	fmt.Fprintln(sum, deviceArgs(m), m.CloudInit)
	for _, slot := range m.Disks {
		if info, err := os.Stat(filepath.Join(dir, diskFile(slot))); err == nil {
			fmt.Fprintln(sum, info.Size(), info.ModTime().UnixNano())
		}
	}
	return fmt.Sprintf("v1 %x\n", sum.Sum(nil))
}

// wake is launch for a VM that may have hibernated. Its memory serves one start at most.
func (b *Backend) wake(ctx context.Context, l launching) (p *process, err error) {
	file := filepath.Join(l.dir, hibernationFile)
	stamp, err := os.ReadFile(file)
	if errors.Is(err, os.ErrNotExist) {
		return launch(ctx, l)
	}
	if err := errors.Join(err, os.Remove(file)); err != nil {
		return nil, err
	}
	if l.snapshot == "" && string(stamp) == hibernationStamp(l.dir, l.machine) {
		resuming := l
		resuming.snapshot = hibernation
		if p, err = launch(ctx, resuming); err != nil {
			b.log.Warn("booting a VM, as its saved memory does not load", "vmid", l.machine.VMID, "cause", err)
		}
	}
	if p == nil {
		if p, err = launch(ctx, l); err != nil {
			return nil, err
		}
	}
	_ = p.human(ctx, "delvm "+hibernation) // It only takes room, and the next hibernation replaces it.
	return p, nil
}
