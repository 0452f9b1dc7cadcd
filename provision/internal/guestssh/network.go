// Package guestssh reaches guests over SSH on the management network, directly
// or through a jump host. Every host key is verified.
package guestssh

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/inventory"
)

const (
	// dialTimeout is short, because a guest that has just been rolled back may
	// miss a first packet, and a new attempt beats waiting for TCP's backoff.
	dialTimeout      = 3 * time.Second
	handshakeTimeout = time.Minute
	// aliveTimeout is how long a kept connection may stay silent before it is replaced.
	aliveTimeout = 30 * time.Second
)

// LoadKey reads the private key at path. If there is none, it makes one first
// when create is set, and otherwise returns an error that wraps [fs.ErrNotExist].
func LoadKey(path string, create bool) (ssh.Signer, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && create {
		data, err = makeKey(path)
	}
	if err != nil {
		return nil, fmt.Errorf("reading an SSH key: %w", err)
	}
	key, err := ssh.ParsePrivateKey(data)
	if err != nil {
		return nil, fmt.Errorf("reading the SSH key %s: %w", path, err)
	}
	return key, nil
}

func makeKey(path string) ([]byte, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, filepath.Base(path))
	if err != nil {
		return nil, err
	}
	data := pem.EncodeToMemory(block)
	return data, atomicfile.Write(path, data, 0o600)
}

// Line returns a public key as authorized_keys and known_hosts spell it.
func Line(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

// Network opens TCP connections on the management network.
type Network struct {
	// Jump is nil if the controller is on the network itself.
	Jump *inventory.Jump

	mu     sync.Mutex
	client *ssh.Client
}

// JumpAddress returns the jump host's address with its port.
func JumpAddress(jump *inventory.Jump) string {
	if _, _, err := net.SplitHostPort(jump.Address); err != nil {
		return net.JoinHostPort(strings.Trim(jump.Address, "[]"), "22")
	}
	return jump.Address
}

// LogOn checks that the jump host is the expected one and accepts the key.
func (n *Network) LogOn(ctx context.Context) error {
	_, err := n.jumpClient(ctx)
	return err
}

func (n *Network) jumpClient(ctx context.Context) (*ssh.Client, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.client != nil {
		return n.client, nil
	}
	key, err := LoadKey(n.Jump.KeyFile, false)
	if err != nil {
		return nil, err
	}
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(n.Jump.HostKey))
	if err != nil {
		return nil, fmt.Errorf("reading the jump host's host_key: %w", err)
	}
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", JumpAddress(n.Jump))
	if err == nil {
		n.client, err = handshake(ctx, conn, n.Jump.User, key, hostKey)
	}
	if err != nil {
		return nil, fmt.Errorf("logging on to the jump host %s: %w", n.Jump.Address, err)
	}
	go n.forgetWhenClosed(n.client)
	return n.client, nil
}

func (n *Network) forgetWhenClosed(client *ssh.Client) {
	_ = client.Wait()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.client == client {
		n.client = nil
	}
}

func (n *Network) dial(ctx context.Context, address string) (net.Conn, error) {
	dial := (&net.Dialer{}).DialContext
	if n.Jump != nil {
		client, err := n.jumpClient(ctx)
		if err != nil {
			return nil, err
		}
		dial = client.DialContext
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return dial(ctx, "tcp", address)
}

// Close ends the connection to the jump host, and with it all that pass through it.
func (n *Network) Close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.client != nil {
		n.client.Close()
		n.client = nil
	}
}

// handshake logs on over conn, which it closes if that fails.
func handshake(ctx context.Context, conn net.Conn, user string, key ssh.Signer, hostKey ssh.PublicKey) (*ssh.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	algorithms := []string{hostKey.Type()}
	if hostKey.Type() == ssh.KeyAlgoRSA {
		algorithms = []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
	}
	c, channels, requests, err := ssh.NewClientConn(conn, conn.RemoteAddr().String(), &ssh.ClientConfig{
		User:              user,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(key)},
		HostKeyCallback:   ssh.FixedHostKey(hostKey),
		HostKeyAlgorithms: algorithms,
	})
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(c, channels, requests), nil
}
