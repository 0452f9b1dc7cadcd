package pve

import (
	"context"
	"io"
	"time"

	"labctl.invalid/labctl.git/internal/local/node/firewall"
)

// Backend keeps the disks and runs the guests. The cluster calls it for several
// VMs at once, and makes one change to a VM at a time.
type Backend interface {
	Disks
	Guests
	Agents
	Screens
}

// Disks stores uploads and VMs' disks.
type Disks interface {
	// Upload keeps a file under a name, unless reading it fails.
	Upload(name string, content io.Reader) error
	RemoveUpload(name string) error
	CreateDisk(ctx context.Context, disk Disk, size int64) error
	// ImportDisk copies an upload and returns the disk's size.
	ImportDisk(ctx context.Context, disk Disk, upload string) (int64, error)
	CloneDisk(ctx context.Context, disk, from Disk, linked bool) error
	ResizeDisk(ctx context.Context, disk Disk, size int64) error
	// Destroy removes all that a stopped VM has.
	Destroy(vmid int) error
}

// Guests runs VMs.
type Guests interface {
	// Running must not block.
	Running(vmid int) bool
	Start(ctx context.Context, m Machine) error
	// Stop cuts the power. Stopping a stopped VM does nothing.
	Stop(vmid int) error
	// Shutdown asks the guest to power off and waits until ctx ends.
	Shutdown(ctx context.Context, vmid int) error
	// Connect gives a running VM the NICs and the firewall of m.
	Connect(ctx context.Context, m Machine) error
	Snapshot(ctx context.Context, m Machine, name string, ram bool) error
	// Rollback leaves the VM running if ram is set, and stopped otherwise.
	Rollback(ctx context.Context, m Machine, name string, ram bool) error
	DeleteSnapshot(ctx context.Context, m Machine, name string) error
}

// Agents reaches the QEMU guest agents.
type Agents interface {
	// Agent sends one command of the agent's protocol, such as "guest-exec",
	// and decodes its result as JSON.
	Agent(ctx context.Context, vmid int, command string, args, result any) error
}

// Disk names a VM's disk.
type Disk struct {
	VMID int
	Slot string // such as scsi0
}

// Machine is what a backend needs of a VM's configuration.
type Machine struct {
	VMID      int
	Name      string
	UUID      string
	MemoryMiB int
	CPUs      int
	Agent     bool
	Screen    bool
	Disks     []string // slots, the one to boot from first
	NICs      []NIC
	CloudInit *CloudInit
}

// NIC is a network card and the port that it is plugged into.
type NIC struct {
	Index      int // the N of netN
	Model, MAC string
	Bridge     string
	VLAN       int // 0 is untagged
	LinkDown   bool
	Firewall   *firewall.Policy // nil lets everything through

	filtered bool // firewall=1
}

// CloudInit is a NoCloud drive.
type CloudInit struct {
	Slot  string
	Files map[string]string
}

// How long a call waits for the guest agent: first for a ping, then for the answer.
const (
	agentPingWait = 3 * time.Second
	agentCallWait = 5 * time.Second
)
