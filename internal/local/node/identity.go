package node

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/internal/local/node/pve"
)

// The files of a node's identity.
const (
	tokenFile       = "token"
	certificateFile = "tls.pem"
	hostKeyFile     = "jump_host_key"
	userKeyFile     = "jump_key"
)

// identity is the secrets that a node makes at its first start.
type identity struct {
	secret           string
	certificate      tls.Certificate
	hostKey, userKey ssh.Signer
}

func loadIdentity(dir string) (*identity, error) {
	var id identity
	var errs [4]error
	id.secret, errs[0] = keep(filepath.Join(dir, tokenFile), newToken, parseToken)
	id.certificate, errs[1] = keep(filepath.Join(dir, certificateFile), pve.NewCertificate, parseCertificate)
	id.hostKey, errs[2] = keep(filepath.Join(dir, hostKeyFile), newSSHKey, ssh.ParsePrivateKey)
	id.userKey, errs[3] = keep(filepath.Join(dir, userKeyFile), newSSHKey, ssh.ParsePrivateKey)
	return &id, cmp.Or(errs[:]...)
}

func (id *identity) publicHostKey() string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(id.hostKey.PublicKey())))
}

// keep parses a secret's file, which it makes if there is none.
func keep[T any](path string, generate func() ([]byte, error), parse func([]byte) (T, error)) (secret T, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if data, err = generate(); err == nil {
			err = atomicfile.Write(path, data, 0o600)
		}
	}
	if err != nil {
		return secret, err
	}
	if secret, err = parse(data); err != nil {
		return secret, fmt.Errorf("%s is damaged: %w; remove it to get a new one", path, err)
	}
	return secret, nil
}

func newToken() ([]byte, error) { return []byte(rand.Text() + "\n"), nil }

func parseToken(data []byte) (string, error) {
	if token := strings.TrimSpace(string(data)); token != "" {
		return token, nil
	}
	return "", errors.New("it is empty")
}

func parseCertificate(data []byte) (tls.Certificate, error) { return tls.X509KeyPair(data, data) }

func newSSHKey() ([]byte, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(block), nil
}

// listenAgain listens on loopback, on the port that a file remembers if that is free.
func listenAgain(portFile string) (net.Listener, error) {
	remembered, _ := os.ReadFile(portFile)
	if port, _ := strconv.Atoi(strings.TrimSpace(string(remembered))); port != 0 {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			return listener, nil
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	if err := atomicfile.Write(portFile, fmt.Appendln(nil, listener.Addr().(*net.TCPAddr).Port), 0o600); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}
