package inventory

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

// Secret says where a password or token is kept. Files never hold the value.
type Secret struct {
	Env  string `yaml:"env" json:"env,omitempty" doc:"An environment variable that holds it."`
	File string `yaml:"file" json:"file,omitempty" doc:"A file that holds it."`
}

// Read returns the secret, or "" if s names no place.
func (s Secret) Read() (string, error) {
	switch {
	case s.Env != "":
		value := strings.TrimSpace(os.Getenv(s.Env))
		if value == "" {
			return "", fmt.Errorf("reading a secret: the environment variable %s is not set", s.Env)
		}
		return value, nil
	case s.File != "":
		text, err := yamlfile.ReadText(s.File)
		if err != nil {
			return "", fmt.Errorf("reading a secret: %w", err)
		}
		value := strings.TrimSpace(string(text))
		if value == "" {
			return "", fmt.Errorf("reading a secret: %s is empty", s.File)
		}
		return value, nil
	}
	return "", nil
}

// Config returns client settings that verify a server as t says. A fingerprint
// takes the place of the check against authorities.
func (t TLS) Config() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.CAFile != "" {
		pem, err := yamlfile.ReadText(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("reading the CA file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", t.CAFile)
		}
	}
	if t.Fingerprint == "" {
		return config, nil
	}
	pinned, err := t.pinned()
	if err != nil {
		return nil, err
	}
	config.InsecureSkipVerify = true // VerifyConnection does the check.
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if got := sha256.Sum256(state.PeerCertificates[0].Raw); !bytes.Equal(got[:], pinned) {
			return fmt.Errorf("the server's certificate has the fingerprint %X, not the pinned %X", got, pinned)
		}
		return nil
	}
	return config, nil
}

func (t TLS) pinned() ([]byte, error) {
	sum, err := hex.DecodeString(strings.ReplaceAll(t.Fingerprint, ":", ""))
	if err != nil || len(sum) != sha256.Size {
		return nil, errors.New("want a SHA-256 fingerprint: 64 hex digits, with or without colons")
	}
	return sum, nil
}
