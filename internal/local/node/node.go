// Package node is a stand-in for a Proxmox node on this machine: the API
// on loopback, behind a token, with real QEMU VMs on a user-space network. It
// needs no root and changes nothing in the host's network.
package node

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"labctl.invalid/labctl.git/internal/local/node/firewall"
	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/local/node/qemu"
	"labctl.invalid/labctl.git/internal/local/node/vnet"
	"labctl.invalid/labctl.git/inventory"
)

// The node's fixed names.
const (
	nodeName         = "local"
	storageName      = "local"
	rangeBridge      = "vmbr0"
	managementBridge = "vmbr1"
	tokenID          = "labctl@pve!local"
	jumpUser         = "labctl"
)

// ownAddress is the node's address on the management network.
var ownAddress = netip.MustParsePrefix("10.254.0.1/22")

// Options configures a node.
type Options struct {
	// Dir holds the node's disks, state and secrets. One node uses it at a time.
	Dir string
	// Accelerator is "kvm" or "tcg". The default is LABCTL_ACCEL or, without
	// that, KVM if a guest boots on it.
	Accelerator string
	// Hibernate makes Close save the memory of running VMs, for their next start to resume.
	Hibernate bool
	// Log, if set, gets a line for each VM that starts.
	Log *slog.Logger
}

// Node is a running local node.
type Node struct {
	dir     string
	site    inventory.Proxmox
	backend *qemu.Backend
	host    *vnet.Host

	undo    []func() // what Close does, last first
	closing sync.Once
}

// Start returns a node that is ready for requests, and runs until Close or the
// end of ctx. VMs from an earlier run are there, stopped, with their snapshots.
func Start(ctx context.Context, options Options) (*Node, error) {
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, err
	}
	n := &Node{dir: dir}
	if err := n.start(options); err != nil {
		n.Close()
		return nil, fmt.Errorf("starting the local node: %w", err)
	}
	context.AfterFunc(ctx, n.Close)
	return n, nil
}

func (n *Node) start(options Options) error {
	if err := n.claimDir(); err != nil {
		return err
	}
	id, err := loadIdentity(n.dir)
	if err != nil {
		return err
	}
	network := &vnet.Switch{}
	if n.host, err = vnet.NewHost(network, vnet.Segment{Bridge: managementBridge}, ownAddress); err != nil {
		return err
	}
	n.undo = append(n.undo, n.host.Close)
	accel, log := cmp.Or(options.Accelerator, os.Getenv("LABCTL_ACCEL")), cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	if n.backend, err = qemu.New(n.dir, network, accel, log); err != nil {
		return err
	}
	if options.Hibernate {
		n.undo = append(n.undo, n.backend.Hibernate)
	} else {
		n.undo = append(n.undo, n.backend.Close)
	}
	api, err := n.serveAPI(id)
	if err != nil {
		return err
	}
	jump, err := n.serveJump(id)
	if err != nil {
		return err
	}
	n.site = n.describe(id, api, jump)
	return nil
}

func (n *Node) claimDir() error {
	if err := os.MkdirAll(n.dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(n.dir, "node.lock"))
	if held, err := lock.TryLock(); err != nil {
		return err
	} else if !held {
		return fmt.Errorf("another one is running in %s", n.dir)
	}
	n.undo = append(n.undo, func() { lock.Close() })
	return nil
}

func (n *Node) serveAPI(id *identity) (net.Addr, error) {
	cluster, err := pve.New(pve.Config{
		Nodes: []pve.Node{{Name: nodeName, Memory: hostMemory(), CPUs: runtime.NumCPU(), Bridges: []pve.Bridge{
			{Name: rangeBridge, VLANAware: true},
			{Name: managementBridge, VLANAware: true, CIDR: ownAddress.String()},
		}, Firewall: firewall.Settings{Options: map[string]string{"enable": "0"}}}}, // nothing filters what reaches the node itself
		Storages: []pve.Storage{{Name: storageName, Space: func() (int64, int64) { return diskSpace(n.dir) }}},
		TokenID:  tokenID, Secret: id.secret, AuthDelay: 3 * time.Second,
		Backend: n.backend, StateFile: filepath.Join(n.dir, "state.json"),
	})
	if err != nil {
		return nil, err
	}
	n.undo = append(n.undo, cluster.Close)
	listener, err := listenAgain(filepath.Join(n.dir, "api.port"))
	if err != nil {
		return nil, err
	}
	cluster.Serve(listener, id.certificate)
	return listener.Addr(), nil
}

func (n *Node) serveJump(id *identity) (net.Addr, error) {
	listener, err := listenAgain(filepath.Join(n.dir, "jump.port"))
	if err != nil {
		return nil, err
	}
	jump := vnet.Jump{Host: n.host, HostKey: id.hostKey, User: jumpUser, UserKey: id.userKey.PublicKey()}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { jump.Serve(ctx, listener) })
	n.undo = append(n.undo, serving.Wait, cancel)
	return listener.Addr(), nil
}

func (n *Node) describe(id *identity, api, jump net.Addr) inventory.Proxmox {
	return inventory.Proxmox{
		URL: "https://" + api.String(), TokenID: tokenID, Token: inventory.Secret{File: filepath.Join(n.dir, tokenFile)},
		TLS:     inventory.TLS{Fingerprint: pve.Fingerprint(id.certificate)},
		Storage: storageName, ImportStorage: storageName, Clone: inventory.CloneLinked,
		Bridge: rangeBridge, VLANs: inventory.Span{First: 1000, Last: 3999}, VMIDs: inventory.Span{First: 9000, Last: 9999},
		Management: inventory.Management{
			Bridge: managementBridge, CIDR: ownAddress.Masked(), Controller: ownAddress.Addr(),
			Jump: &inventory.Jump{Address: jump.String(), User: jumpUser, KeyFile: filepath.Join(n.dir, userKeyFile), HostKey: id.publicHostKey()},
		},
		Parallel: inventory.Parallel{Node: 16, Storage: 8},
	}
}

// Proxmox returns the settings with which a range uses the node.
func (n *Node) Proxmox() inventory.Proxmox { return n.site }

// Listen accepts guests' TCP connections to a port of the node's management address.
func (n *Node) Listen(port uint16) (net.Listener, error) { return n.host.Listen(port) }

// Accelerator returns "kvm" or "tcg", or "" until a first VM has settled which.
func (n *Node) Accelerator() string { return n.backend.Accelerator() }

// ConsoleLog returns the file with what a VM has written to its serial port since it started.
func (n *Node) ConsoleLog(vmid int) string { return n.backend.ConsoleLog(vmid) }

// Close returns once every VM's QEMU has gone. Disks and snapshots stay.
func (n *Node) Close() {
	n.closing.Do(func() {
		for _, undo := range slices.Backward(n.undo) {
			undo()
		}
	})
}
