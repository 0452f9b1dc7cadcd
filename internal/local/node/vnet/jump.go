package vnet

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	handshakeWait = 30 * time.Second
	dialWait      = 15 * time.Second
)

// Jump is an SSH server that does nothing but forward connections through a [Host].
type Jump struct {
	Host    *Host
	HostKey ssh.Signer
	User    string
	UserKey ssh.PublicKey
}

// Serve accepts clients until ctx ends. It then closes l and returns once they have gone.
func (j Jump) Serve(ctx context.Context, l net.Listener) {
	config := &ssh.ServerConfig{PublicKeyCallback: func(client ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if client.User() != j.User || !bytes.Equal(key.Marshal(), j.UserKey.Marshal()) {
			return nil, errors.New("unknown user or key")
		}
		return nil, nil
	}}
	config.AddHostKey(j.HostKey)
	context.AfterFunc(ctx, func() { l.Close() })
	var clients sync.WaitGroup
	defer clients.Wait()
	for {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		clients.Go(func() { j.serveClient(ctx, conn, config) })
	}
}

func (j Jump) serveClient(ctx context.Context, conn net.Conn, config *ssh.ServerConfig) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(handshakeWait))
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	_ = conn.SetDeadline(time.Time{})
	go ssh.DiscardRequests(requests)
	for request := range channels {
		go j.forward(ctx, request)
	}
}

func (j Jump) forward(ctx context.Context, request ssh.NewChannel) {
	target, ok := forwardingTarget(request)
	if !ok {
		_ = request.Reject(ssh.Prohibited, "this server only forwards connections to IP addresses on the management network")
		return
	}
	ctx, cancel := context.WithTimeout(ctx, dialWait)
	defer cancel()
	guest, err := j.Host.Dial(ctx, target)
	if err != nil {
		_ = request.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	defer guest.Close()
	client, requests, err := request.Accept()
	if err != nil {
		return
	}
	defer client.Close()
	go func() {
		ssh.DiscardRequests(requests) // until the client closes the channel
		guest.Close()
	}()
	go func() {
		_, _ = io.Copy(guest, client)
		_ = guest.CloseWrite()
	}()
	_, _ = io.Copy(client, guest)
}

// forwardingTarget reads a direct-tcpip request (RFC 4254, section 7.2).
func forwardingTarget(request ssh.NewChannel) (netip.AddrPort, bool) {
	var payload struct {
		Host       string
		Port       uint32
		Origin     string
		OriginPort uint32
	}
	if request.ChannelType() != "direct-tcpip" || ssh.Unmarshal(request.ExtraData(), &payload) != nil || payload.Port > math.MaxUint16 {
		return netip.AddrPort{}, false
	}
	address, err := netip.ParseAddr(payload.Host)
	return netip.AddrPortFrom(address, uint16(payload.Port)), err == nil
}
