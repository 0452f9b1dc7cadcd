// Package remote is what the code that sets up and exercises guests sees of a
// running VM. The provisioner supplies the implementation.
package remote

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"

	"labctl.invalid/labctl.git/inventory"
)

// Command is a program to run as the guest's administrator. Args reach it as
// they are, with no shell in between. Secrets belong in Stdin.
type Command struct {
	Args  []string
	Stdin []byte
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr []byte
	Status         int
}

// Err returns nil for status 0, and otherwise an error that quotes the end of the output.
func (r Result) Err() error {
	if r.Status == 0 {
		return nil
	}
	output := bytes.TrimSpace(r.Stderr)
	if len(output) == 0 {
		output = bytes.TrimSpace(r.Stdout)
	}
	const keep = 1500
	return fmt.Errorf("exit status %d: %s", r.Status, output[max(0, len(output)-keep):])
}

// NIC is one of a guest's network cards.
type NIC struct {
	MAC     string // in lower case, with colons
	Address netip.Prefix
	// Network names a range network, or is Management or [inventory.Outside].
	Network string
}

// Management is the Network of the NIC that the controller connects to.
const Management = "management"

// Machine is one running guest. Its methods are safe for concurrent use and
// keep working across reboots and reverts. Their errors mean that the guest
// could not be asked; a command's own failure is in its Result.
type Machine interface {
	// Host is the guest's declaration.
	Host() *inventory.Host
	// NICs lists the management NIC, then the range NICs in the order of the
	// host's addresses, then the router's uplink if it has one.
	NICs() []NIC
	// Run runs a command over SSH, on a connection that is kept between calls.
	Run(ctx context.Context, cmd Command) (Result, error)
	// Agent runs a command through the guest agent, which needs no network.
	Agent(ctx context.Context, cmd Command) (Result, error)
	// Put replaces a file whole, making its folder if need be.
	Put(ctx context.Context, path string, mode fs.FileMode, content io.Reader) error
	// Dial opens a TCP connection from inside the guest, through SSH.
	Dial(ctx context.Context, address string) (net.Conn, error)
	// Reboot returns once the guest has a new boot time and accepts SSH again.
	Reboot(ctx context.Context) error
}

// Machines holds a range's guests by host name.
type Machines map[string]Machine
