package nodetest

import (
	"context"
	"io"
	"maps"
	"strings"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/local/node/pve"
)

// importedSize is the size of every imported disk.
const importedSize = 4 << 30

// Guest is all that there is inside a VM without QEMU.
type Guest struct {
	// Machine is the hardware as it was last started or connected.
	pve.Machine
	// Files is copied by clones and snapshots. What is under /run and /tmp goes with the power.
	Files map[string]string
	// AgentDown keeps the guest agent from answering. A call to it waits for its timeout, and holds one of the node's workers.
	AgentDown bool

	running   bool
	agentFrom time.Time // when the agent begins to answer
	behind    time.Duration
	snapshots map[string]saved
	agent     agentState
}

type saved struct {
	files map[string]string
	clock time.Time
}

// Now reads the guest's clock, which a rollback with RAM sets back.
func (g *Guest) Now() time.Time { return time.Now().Add(-g.behind) }

// SetTime sets the guest's clock.
func (g *Guest) SetTime(now time.Time) { g.behind = time.Since(now) }

func (g *Guest) powerOff() {
	g.running, g.behind, g.agent = false, 0, agentState{}
	maps.DeleteFunc(g.Files, func(path, _ string) bool {
		return strings.HasPrefix(path, "/run/") || strings.HasPrefix(path, "/tmp/")
	})
}

// guests is the backend without QEMU.
type guests struct {
	exec       func(*Guest, []string, []byte) Result
	agentDelay time.Duration
	mu         sync.Mutex
	byID       map[int]*Guest
}

func newGuests(options Options) *guests {
	exec := options.Exec
	if exec == nil {
		exec = func(*Guest, []string, []byte) Result { return Result{} }
	}
	return &guests{exec: exec, agentDelay: options.AgentDelay, byID: map[int]*Guest{}}
}

func (b *guests) with(vmid int, use func(*Guest)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byID[vmid] == nil {
		b.byID[vmid] = &Guest{Machine: pve.Machine{VMID: vmid}, Files: map[string]string{}, snapshots: map[string]saved{}}
	}
	use(b.byID[vmid])
}

func (b *guests) Upload(_ string, content io.Reader) error {
	_, err := io.Copy(io.Discard, content)
	return err
}

func (b *guests) RemoveUpload(string) error { return nil }

func (b *guests) CreateDisk(context.Context, pve.Disk, int64) error { return nil }

func (b *guests) ResizeDisk(context.Context, pve.Disk, int64) error { return nil }

func (b *guests) ImportDisk(context.Context, pve.Disk, string) (int64, error) {
	return importedSize, nil
}

func (b *guests) CloneDisk(_ context.Context, disk, from pve.Disk, _ bool) error {
	var files map[string]string
	b.with(from.VMID, func(g *Guest) { files = maps.Clone(g.Files) })
	b.with(disk.VMID, func(g *Guest) { g.Files = files })
	return nil
}

func (b *guests) Destroy(vmid int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.byID, vmid)
	return nil
}

func (b *guests) Running(vmid int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.byID[vmid] != nil && b.byID[vmid].running
}

func (b *guests) Start(_ context.Context, m pve.Machine) error {
	b.with(m.VMID, func(g *Guest) { g.Machine, g.running, g.agentFrom = m, true, time.Now().Add(b.agentDelay) })
	return nil
}

func (b *guests) Stop(vmid int) error {
	b.with(vmid, (*Guest).powerOff)
	return nil
}

func (b *guests) Shutdown(_ context.Context, vmid int) error { return b.Stop(vmid) }

func (b *guests) Connect(_ context.Context, m pve.Machine) error {
	b.with(m.VMID, func(g *Guest) { g.NICs = m.NICs })
	return nil
}

func (b *guests) Snapshot(_ context.Context, m pve.Machine, name string, _ bool) error {
	b.with(m.VMID, func(g *Guest) { g.snapshots[name] = saved{maps.Clone(g.Files), g.Now()} })
	return nil
}

func (b *guests) Rollback(_ context.Context, m pve.Machine, name string, ram bool) error {
	b.with(m.VMID, func(g *Guest) {
		g.Machine, g.Files, g.running, g.agent = m, map[string]string{}, true, agentState{}
		maps.Copy(g.Files, g.snapshots[name].files)
		if g.SetTime(g.snapshots[name].clock); !ram {
			g.powerOff()
		}
	})
	return nil
}

func (b *guests) DeleteSnapshot(_ context.Context, m pve.Machine, name string) error {
	b.with(m.VMID, func(g *Guest) { delete(g.snapshots, name) })
	return nil
}
