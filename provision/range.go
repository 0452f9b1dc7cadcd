// Package provision makes a Proxmox cluster match a range file, and returns the
// range to a snapshot between epochs.
//
// The cluster is the record: each VM carries a mark that says whose it is, and
// the mark is read before every write. Every operation may be cut off at any
// point and run again, and reports only what it has read back.
package provision

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision/internal/guestssh"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

// Baseline names the snapshot that Up takes. An empty snapshot name stands for it.
const Baseline = "baseline"

// ErrNotUp means that the cluster does not hold the range as its file describes it.
var ErrNotUp = errors.New("run labctl up")

// writerTimeout is how long a writer waits for another, so that brief commands can take turns.
const writerTimeout = 3 * time.Second

// Range is a range on its cluster. Its methods are safe for concurrent use.
//
// The first method that writes makes this the range's only writer until Close.
// Doctor, Plan, Status, Isolated, Machines and Attach work beside a writer.
type Range struct {
	spec     *inventory.Range
	dir      string
	software Software
	api      *pve.Client
	network  *guestssh.Network
	// firewallCycle is the constant, except in tests that run on the real clock.
	firewallCycle time.Duration
	// effective is spec.Proxmox with the fabric's outputs applied.
	effective atomic.Pointer[inventory.Proxmox]
	share     share

	// busy is shared by changes to one host, and held alone by changes to the range.
	busy   sync.RWMutex
	writer *flock.Flock

	mu       sync.Mutex
	slots    map[string]chan struct{}
	machines map[string]*machine
}

// Open returns the range that spec declares, with its state in the folder dir.
// It sends and creates nothing. Only Up, Snapshot, Revert, Verify and Plan use software.
func Open(spec *inventory.Range, dir string, software Software) (*Range, error) {
	if spec.Proxmox == nil {
		return nil, fmt.Errorf("the range %s names no Proxmox cluster", spec.Name)
	}
	trust, err := spec.Proxmox.TLS.Config()
	if err != nil {
		return nil, fmt.Errorf("proxmox.tls: %w", err)
	}
	return open(spec, dir, software, pve.Transport(trust))
}

func open(spec *inventory.Range, dir string, software Software, transport http.RoundTripper) (*Range, error) {
	secret, err := spec.Proxmox.Token.Read()
	if err != nil {
		return nil, fmt.Errorf("proxmox.token: %w", err)
	}
	r := &Range{
		spec: spec, dir: dir, software: software, firewallCycle: firewallCycle,
		api:      pve.New(spec.Proxmox.URL, spec.Proxmox.TokenID, secret, transport),
		network:  &guestssh.Network{Jump: spec.Proxmox.Management.Jump},
		writer:   flock.New(filepath.Join(dir, "writer.lock")),
		slots:    map[string]chan struct{}{},
		machines: map[string]*machine{},
	}
	if _, err := r.loadState(); err != nil {
		return nil, err
	}
	return r, nil
}

// Close ends the connections to the guests and lets another writer in.
func (r *Range) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.machines {
		m.Close()
	}
	r.network.Close()
	return r.writer.Close()
}

func (r *Range) site() *inventory.Proxmox { return r.effective.Load() }

// owner is the token's user. Replacing a token leaves its ranges with their owner.
func (r *Range) owner() string {
	user, _, _ := strings.Cut(r.spec.Proxmox.TokenID, "!")
	return user
}

// becomeWriter takes the lock that the kernel gives back when a process dies.
func (r *Range) becomeWriter(ctx context.Context) error {
	if r.writer.Locked() {
		return nil
	}
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return fmt.Errorf("making the state folder: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, writerTimeout)
	defer cancel()
	_, err := r.writer.TryLockContext(ctx, 20*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		pid, _ := os.ReadFile(r.writer.Path())
		return fmt.Errorf("another labctl (process %s) is changing the range %s; wait for it or stop it", pid, r.spec.Name)
	}
	if err != nil {
		return fmt.Errorf("locking the range: %w", err)
	}
	// The id serves only that message, and a full disk must not stop Down.
	_ = os.WriteFile(r.writer.Path(), []byte(strconv.Itoa(os.Getpid())), 0o600)
	return nil
}

// exclusively runs a change to the whole range.
func (r *Range) exclusively(ctx context.Context, change func(*state) error) error {
	r.busy.Lock()
	defer r.busy.Unlock()
	if err := r.becomeWriter(ctx); err != nil {
		return err
	}
	s, err := r.loadState()
	if err != nil {
		return err
	}
	r.api.ForgetTaskTimes()
	return change(s)
}

func (r *Range) host(name string) (*inventory.Host, error) {
	if host := r.spec.Host(name); host != nil {
		return host, nil
	}
	names := make([]string, len(r.spec.Hosts))
	for i, host := range r.spec.Hosts {
		names[i] = host.Name
	}
	return nil, fmt.Errorf("the range %s has no host %q; it has %s", r.spec.Name, name, list(names))
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// list joins names for a message, leaving out the rest of a long list.
func list(names []string) string {
	const most = 12
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
