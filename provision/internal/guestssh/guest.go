package guestssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/internal/guest/winstate"
)

const (
	// connectTimeout is how long a connection to a running guest is tried for.
	connectTimeout = 30 * time.Second
	// BootTimeout is how long a guest may take to start.
	BootTimeout = 15 * time.Minute
	// maxSessions stays under sshd's default of ten on one connection.
	maxSessions = 8
)

// Target says where a guest is and how to tell that it is the right one.
type Target struct {
	Network *Network
	Address string // host and port
	Windows bool
	Key     ssh.Signer
	// HostKeyFile keeps the guest's public key between processes.
	HostKeyFile string
	// ReadFile reads from the guest by a way that the network cannot tamper with.
	ReadFile func(ctx context.Context, path string) (string, error)
}

// User returns the guest's administrator.
func User(windows bool) string {
	if windows {
		return "Administrator"
	}
	return "root"
}

// Guest keeps one connection to a guest and replaces it when it breaks. It is
// safe for concurrent use.
type Guest struct {
	target   Target
	sessions chan struct{}

	mu      sync.Mutex
	link    *link
	booting bool
}

// link is one connection, from the first attempt to make it.
type link struct {
	ready  chan struct{} // closed once client or err is set
	client *ssh.Client
	err    error
	close  context.CancelFunc
}

// New returns a guest that connects when it is first used.
func New(target Target) *Guest {
	return &Guest{target: target, sessions: make(chan struct{}, maxSessions)}
}

// Close ends the connection. The next use makes another. A guest that is
// rolled back forgets its connections without a word, so call this first.
func (g *Guest) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.link != nil {
		g.link.close()
		g.link = nil
	}
}

// Booting makes the next connection wait for the guest to start.
func (g *Guest) Booting() {
	g.Close()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.booting = true
}

func (g *Guest) drop(l *link) {
	g.mu.Lock()
	defer g.mu.Unlock()
	l.close()
	if g.link == l {
		g.link = nil
	}
}

// current returns the kept connection. Callers share one attempt to make it,
// which outlives any of them.
func (g *Guest) current() *link {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.link == nil {
		life, cancel := context.WithCancel(context.Background())
		g.link = &link{ready: make(chan struct{}), close: cancel}
		go g.maintain(life, g.link, g.booting)
	}
	return g.link
}

func (g *Guest) connected(ctx context.Context) (*link, error) {
	l := g.current()
	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("connecting to %s: %w", g.target.Address, context.Cause(ctx))
	case <-l.ready:
		return l, l.err
	}
}

// maintain makes the connection and keeps it until life ends or the guest stops answering.
func (g *Guest) maintain(life context.Context, l *link, booting bool) {
	if l.client, l.err = g.connect(life, booting); l.err != nil {
		g.drop(l)
		close(l.ready)
		return
	}
	context.AfterFunc(life, func() { l.client.Close() })
	g.mu.Lock()
	g.booting = g.booting && g.link != l
	g.mu.Unlock()
	close(l.ready)
	for life.Err() == nil {
		select {
		case <-life.Done():
		case <-time.After(aliveTimeout / 3):
			silent := time.AfterFunc(2*aliveTimeout, func() { g.drop(l) })
			if _, _, err := l.client.SendRequest("keepalive@openssh.com", true, nil); err != nil {
				g.drop(l)
			}
			silent.Stop()
		}
	}
}

func (g *Guest) connect(ctx context.Context, booting bool) (*ssh.Client, error) {
	limit := connectTimeout
	if booting {
		limit = BootTimeout
	}
	start := time.Now()
	for relearn := false; ; relearn = true {
		client, err := g.attempt(ctx, relearn)
		if err == nil {
			return client, nil
		}
		pause := min(50*time.Millisecond+time.Since(start)/10, 2*time.Second)
		if time.Since(start) >= limit || errors.Is(err, ErrNotRunning) || wait.For(ctx, pause) != nil {
			return nil, fmt.Errorf("connecting to %s over SSH: %w", g.target.Address, err)
		}
	}
}

// ErrNotRunning ends the wait for a connection when a Target's ReadFile returns it.
var ErrNotRunning = errors.New("the VM is not running")

func (g *Guest) attempt(ctx context.Context, relearn bool) (*ssh.Client, error) {
	hostKey, err := g.HostKey(ctx, relearn)
	if err != nil {
		return nil, err
	}
	users := []string{User(g.target.Windows)}
	if g.target.Windows { // A guest lacks labctl's own account until it has been set up.
		users = []string{winstate.Account, User(true)}
	}
	var client *ssh.Client
	for _, user := range users {
		var conn net.Conn
		if conn, err = g.target.Network.dial(ctx, g.target.Address); err != nil {
			break
		}
		if client, err = handshake(ctx, conn, user, g.target.Key, hostKey); err == nil {
			break
		}
	}
	return client, err
}

// HostKey returns the guest's public key. It asks the guest if none is kept or
// relearn is set. A key that the network offers is never accepted by itself.
func (g *Guest) HostKey(ctx context.Context, relearn bool) (ssh.PublicKey, error) {
	kept, _ := os.ReadFile(g.target.HostKeyFile)
	keptKey, _, _, _, keptErr := ssh.ParseAuthorizedKey(kept)
	if keptErr == nil && !relearn {
		return keptKey, nil
	}
	path := "/etc/ssh/ssh_host_ed25519_key.pub"
	if g.target.Windows {
		path = `C:\ProgramData\ssh\ssh_host_ed25519_key.pub`
	}
	text, err := g.target.ReadFile(ctx, path)
	if err != nil && keptErr == nil && !errors.Is(err, ErrNotRunning) {
		return keptKey, nil // SSH does not depend on a working agent
	}
	var key ssh.PublicKey
	if err == nil {
		key, _, _, _, err = ssh.ParseAuthorizedKey([]byte(text))
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s through the guest agent: %w", path, err)
	}
	if Line(key) == string(kept) {
		return key, nil
	}
	return key, atomicfile.Write(g.target.HostKeyFile, []byte(Line(key)), 0o600)
}

// open opens a channel. Nothing has run in the guest by then, so if the kept
// connection turns out to be dead, it is safe to try again on a new one.
func open[T io.Closer](ctx context.Context, g *Guest, channel func(*ssh.Client) (T, error)) (opened T, err error) {
	for range 2 {
		var l *link
		if l, err = g.connected(ctx); err != nil {
			return opened, err
		}
		silent := time.AfterFunc(aliveTimeout, func() { g.drop(l) })
		opened, err = unlessDone(ctx, func() (T, error) { return channel(l.client) })
		silent.Stop()
		if refused := new(ssh.OpenChannelError); err == nil || ctx.Err() != nil || errors.As(err, &refused) {
			break
		}
		g.drop(l)
	}
	return opened, err
}

// unlessDone stops waiting for a channel when ctx ends, and closes it should it still arrive.
func unlessDone[T io.Closer](ctx context.Context, await func() (T, error)) (none T, _ error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome)
	go func() {
		value, err := await()
		select {
		case done <- outcome{value, err}:
		case <-ctx.Done():
			if err == nil {
				value.Close()
			}
		}
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// Listen takes the connections to a port on the guest's loopback, until it is closed or the guest restarts.
func (g *Guest) Listen(ctx context.Context) (net.Listener, error) {
	return open(ctx, g, func(client *ssh.Client) (net.Listener, error) { return client.Listen("tcp", "127.0.0.1:0") })
}

// Dial opens a TCP connection from inside the guest.
func (g *Guest) Dial(ctx context.Context, address string) (net.Conn, error) {
	return open(ctx, g, func(client *ssh.Client) (net.Conn, error) { return client.Dial("tcp", address) })
}
