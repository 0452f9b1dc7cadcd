package node_test

import (
	"net"
	"os"
	"testing"

	"golang.org/x/crypto/ssh"

	"labctl.invalid/labctl.git/internal/local/node"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
)

type object = map[string]any

// site is a running node and a client of its API.
type site struct {
	*nodetest.Client
	tb   testing.TB
	dir  string
	node *node.Node
}

func startSite(tb testing.TB, dir, accelerator string) *site {
	tb.Helper()
	node, err := node.Start(tb.Context(), node.Options{Dir: dir, Accelerator: accelerator})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(node.Close)
	return &site{nodetest.Dial(tb, node.Proxmox(), "local"), tb, dir, node}
}

// key returns the jump host's client key, which the tests give to guests too.
func (s *site) key() ssh.Signer {
	pem, err := os.ReadFile(s.node.Proxmox().Management.Jump.KeyFile)
	if err != nil {
		s.tb.Fatal(err)
	}
	key, err := ssh.ParsePrivateKey(pem)
	if err != nil {
		s.tb.Fatal(err)
	}
	return key
}

func (s *site) jump() *ssh.Client {
	jump := s.node.Proxmox().Management.Jump
	conn, err := net.Dial("tcp", jump.Address)
	if err != nil {
		s.tb.Fatal(err)
	}
	return s.handshake(conn, jump.User, jump.HostKey)
}

func (s *site) handshake(conn net.Conn, user, hostKey string) *ssh.Client {
	known, _, _, _, err := ssh.ParseAuthorizedKey([]byte(hostKey))
	if err != nil {
		s.tb.Fatal(err)
	}
	client, channels, requests, err := ssh.NewClientConn(conn, "", &ssh.ClientConfig{
		User: user, Auth: []ssh.AuthMethod{ssh.PublicKeys(s.key())},
		HostKeyCallback: ssh.FixedHostKey(known), HostKeyAlgorithms: []string{known.Type()},
	})
	if err != nil {
		s.tb.Fatal(err)
	}
	s.tb.Cleanup(func() { client.Close() })
	return ssh.NewClient(client, channels, requests)
}
