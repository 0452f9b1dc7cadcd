// Package nodetest runs the local node's API without guests, for tests: a
// cluster of any shape, with faults on demand, that checks every request
// against the official schemas of PVE 8.4 and 9.1.
package nodetest

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

// The token that a cluster takes.
const (
	TokenID = "labctl@pve!test"
	Secret  = "00000000-0000-4000-8000-000000000000"
)

// Options describes a cluster. The zero value is one PVE 9 node with a directory storage.
type Options struct {
	// Config's token, backend and Instant are filled in.
	pve.Config
	// Exec plays the programs that the guest agent is asked to run. Without it, all succeed in silence.
	Exec func(g *Guest, args []string, stdin []byte) Result
	// AgentDelay is how long a guest's agent stays silent after a start.
	AgentDelay time.Duration
}

// Cluster is a running API. It is also an http.RoundTripper, which needs no socket.
type Cluster struct {
	*pve.Cluster
	tb        testing.TB
	guests    *guests
	schemas   []*Schema
	noSchemas error       // why there are none
	storage   pve.Storage // the first
	site      func() inventory.Proxmox

	mu   sync.Mutex
	hook func(pve.Request) pve.Fault
	log  []pve.Request
}

// Start returns a cluster that closes when the test ends. A request that either
// schema refuses fails the test. Without the schemas the test still runs and can
// fail, but one that made requests ends as skipped, or fails under CI=true.
func Start(tb testing.TB, options Options) *Cluster {
	tb.Helper()
	c := &Cluster{tb: tb, guests: newGuests(options), storage: pve.Storage{Name: "local", Type: pve.Dir}}
	c.schemas, c.noSchemas = availableSchemas(tb)
	tb.Cleanup(c.reportUnchecked)
	if len(options.Storages) > 0 {
		c.storage = options.Storages[0]
	}
	config := options.Config
	config.TokenID, config.Secret, config.Backend, config.Instant = TokenID, Secret, c.guests, true
	var err error
	if c.Cluster, err = pve.New(config); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(c.Close)
	c.Cluster.SetHook(c.observe)
	c.site = sync.OnceValue(c.listen)
	return c
}

func (c *Cluster) reportUnchecked() {
	_, benchmark := c.tb.(*testing.B)
	if c.noSchemas != nil && len(c.Requests()) > 0 && !c.tb.Failed() && !benchmark {
		testenv.Missing(c.tb, "passed, but its requests were not checked against Proxmox's schemas: %v", c.noSchemas)
	}
}

func (c *Cluster) observe(r pve.Request) pve.Fault {
	for _, schema := range c.schemas {
		if err := schema.Check(r); err != nil {
			c.tb.Error(err)
		}
	}
	c.mu.Lock()
	c.log = append(c.log, r)
	hook := c.hook
	c.mu.Unlock()
	if hook == nil {
		return pve.Fault{}
	}
	return hook(r)
}

// SetHook is [pve.Cluster.SetHook]. The log and the schemas' checks go on beside the hook.
func (c *Cluster) SetHook(hook func(pve.Request) pve.Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hook = hook
}

// SkipSchemas lets a test send bad requests on purpose. Call it before the first.
func (c *Cluster) SkipSchemas() { c.schemas, c.noSchemas = nil, nil }

// Requests returns the requests so far, oldest first.
func (c *Cluster) Requests() []pve.Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.log)
}

// Proxmox starts serving HTTPS on loopback, if need be, and returns settings
// for a range on the first storage.
func (c *Cluster) Proxmox() inventory.Proxmox { return c.site() }

var certificate = sync.OnceValues(func() (tls.Certificate, error) {
	pem, err := pve.NewCertificate()
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(pem, pem)
})

func (c *Cluster) listen() inventory.Proxmox {
	pair, err := certificate()
	if err != nil {
		c.tb.Fatal(err)
	}
	tokenFile := filepath.Join(c.tb.TempDir(), "token")
	if err := os.WriteFile(tokenFile, []byte(Secret), 0o600); err != nil {
		c.tb.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		c.tb.Fatal(err)
	}
	c.Serve(listener, pair)
	return inventory.Proxmox{
		URL: "https://" + listener.Addr().String(), TokenID: TokenID, Token: inventory.Secret{File: tokenFile},
		TLS:     inventory.TLS{Fingerprint: pve.Fingerprint(pair)},
		Storage: c.storage.Name, ImportStorage: "local", Clone: inventory.CloneLinked,
		Bridge: "vmbr0", VLANs: inventory.Span{First: 1000, Last: 1999}, VMIDs: inventory.Span{First: 9000, Last: 9999},
		Management: inventory.Management{
			Bridge: "vmbr1", CIDR: netip.MustParsePrefix("10.254.0.0/22"), Controller: netip.MustParseAddr("10.254.0.1"),
		},
		Parallel: inventory.Parallel{Node: 8, Storage: 2},
	}
}

// AddTemplate puts a template on the first node and storage, with a 4 GiB disk
// and a cloud-init drive.
func (c *Cluster) AddTemplate(vmid int, name string) {
	c.tb.Helper()
	disk, drive := fmt.Sprintf("base-%d-disk-0", vmid), fmt.Sprintf("vm-%d-cloudinit", vmid)
	if kind := c.storage.Type; kind == "" || kind == pve.Dir || kind == pve.NFS {
		disk, drive = fmt.Sprintf("%d/%s.qcow2", vmid, disk), fmt.Sprintf("%d/%s.qcow2", vmid, drive)
	} else if c.storage.VolumeChains {
		disk, drive = disk+".qcow2", drive+".qcow2"
	}
	c.AddVM(pve.VM{ID: vmid, Config: map[string]string{
		"name": name, "template": "1", "agent": "1", "memory": "512", "cores": "1", "boot": "order=scsi0",
		"vmgenid": "00000000-0000-4000-8000-000000000001",
		"scsi0":   c.storage.Name + ":" + disk + ",size=4G", "ide2": c.storage.Name + ":" + drive + ",media=cdrom",
	}})
}

// AddVM is [pve.Cluster.AddVM] that fails the test on an error.
func (c *Cluster) AddVM(vm pve.VM) {
	c.tb.Helper()
	if err := c.Cluster.AddVM(vm); err != nil {
		c.tb.Fatal(err)
	}
}

// Kill ends a VM's process behind the API's back.
func (c *Cluster) Kill(vmid int) { c.guests.with(vmid, (*Guest).powerOff) }

// Guest lets a test look at or change a VM's guest. Use must not call the cluster.
func (c *Cluster) Guest(vmid int, use func(*Guest)) { c.guests.with(vmid, use) }
