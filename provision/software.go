package provision

import (
	"context"

	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/inventory"
)

// What a [Software] sees of the guests.
type (
	// Machine is one running guest.
	Machine = remote.Machine
	// Machines holds a range's guests by host name.
	Machines = remote.Machines
	// Command is a program to run in a guest.
	Command = remote.Command
	// Result is how a Command ended.
	Result = remote.Result
	// NIC is one of a guest's network cards.
	NIC = remote.NIC
)

// Software looks after what runs inside the guests. Flush, Mark, Resume and Check
// are called for many guests at once.
type Software interface {
	// Fingerprint digests everything that Configure would put into the host.
	// When it differs from the baseline's, Up renews the baseline.
	Fingerprint(host *inventory.Host) (string, error)
	// Configure sets up the changed hosts, which are new, restarted with other
	// hardware, or have another fingerprint. It may be cut off and called again.
	Configure(ctx context.Context, all Machines, changed []string) error
	// Retire makes the remaining guests forget a host whose VM was removed or
	// replaced. It runs before Configure, and may be repeated.
	Retire(ctx context.Context, all Machines, host string) error
	// Flush makes a guest write its caches to disk before a snapshot, so that
	// the disk is whole without the memory.
	Flush(ctx context.Context, guest Machine) error
	// Mark leaves the marker, a word of hex digits, in a guest that is about to be reverted.
	Mark(ctx context.Context, guest Machine, marker string) error
	// Resume sets the clock of a guest that has just been rolled back or started.
	Resume(ctx context.Context, guest Machine) error
	// Check runs once every guest has resumed. It fails, naming the check, unless
	// the clock is right, domain trust works, the agent sends a fresh event, and
	// the marker, if there is one, is gone.
	Check(ctx context.Context, guest Machine, marker string) error
}
