package guestssh

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"
)

// server is an SSH server on loopback that runs commands with this machine's sh
// and forwards connections.
type server struct {
	address string
	hostKey ssh.Signer

	mu     sync.Mutex
	conns  []net.Conn
	logons int
	// unknown is a user who cannot log on.
	unknown string
	// played answers commands in sh's place, if it returns true.
	played func(command string, out io.Writer) bool
}

func newKey(t *testing.T) (ssh.Signer, string) {
	path := filepath.Join(t.TempDir(), "key")
	key, err := LoadKey(path, true)
	if err != nil {
		t.Fatal(err)
	}
	return key, path
}

func startServer(t *testing.T, authorized ssh.PublicKey) *server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &server{address: listener.Addr().String()}
	s.hostKey, _ = newKey(t)
	config := &ssh.ServerConfig{PublicKeyCallback: func(conn ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), authorized.Marshal()) {
			return nil, errors.New("unknown key")
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if conn.User() == s.unknown {
			return nil, errors.New("unknown user")
		}
		s.logons++
		return nil, nil
	}}
	config.AddHostKey(s.hostKey)
	t.Cleanup(func() { listener.Close(); s.hangUp() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.mu.Lock()
			s.conns = append(s.conns, conn)
			s.mu.Unlock()
			go s.serve(t.Context(), conn, config)
		}
	}()
	return s
}

func (s *server) hangUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.conns {
		conn.Close()
	}
}

func (s *server) logonCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logons
}

func (s *server) serve(ctx context.Context, conn net.Conn, config *ssh.ServerConfig) {
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		if offer.ChannelType() == "session" {
			go s.session(ctx, offer)
		} else {
			go forward(offer)
		}
	}
}

func forward(offer ssh.NewChannel) {
	var to struct {
		Host string
		Port uint32
		Rest []byte `ssh:"rest"`
	}
	_ = ssh.Unmarshal(offer.ExtraData(), &to)
	conn, err := net.Dial("tcp", net.JoinHostPort(to.Host, fmt.Sprint(to.Port)))
	if err != nil {
		_ = offer.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	defer conn.Close()
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	go func() { _, _ = io.Copy(channel, conn); channel.Close() }()
	_, _ = io.Copy(conn, channel)
}

func (s *server) session(ctx context.Context, offer ssh.NewChannel) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	for request := range requests {
		var payload struct{ Text string }
		_ = request.Reply(true, nil)
		switch request.Type {
		case "pty-req":
			var pty struct {
				Term          string
				Width, Height uint32
				Rest          []byte `ssh:"rest"`
			}
			_ = ssh.Unmarshal(request.Payload, &pty)
			fmt.Fprintf(channel, "terminal %dx%d\n", pty.Width, pty.Height)
		case "window-change":
			fmt.Fprintf(channel, "now %dx%d\n", binary.BigEndian.Uint32(request.Payload), binary.BigEndian.Uint32(request.Payload[4:]))
		case "shell":
			go s.run(ctx, channel, "exec sh")
		case "exec":
			_ = ssh.Unmarshal(request.Payload, &payload)
			go s.run(ctx, channel, payload.Text)
		}
	}
}

func (s *server) run(ctx context.Context, channel ssh.Channel, command string) {
	defer channel.Close()
	s.mu.Lock()
	played := s.played
	s.mu.Unlock()
	var exit struct{ Status uint32 }
	if played == nil || !played(command, channel) {
		cmd := exec.CommandContext(ctx, "sh", "-c", command)
		cmd.Stdout, cmd.Stderr = channel, channel.Stderr()
		stdin, _ := cmd.StdinPipe()
		go func() { _, _ = io.Copy(stdin, channel); stdin.Close() }()
		_ = cmd.Run()
		exit.Status = uint32(cmd.ProcessState.ExitCode())
	}
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(exit))
}
