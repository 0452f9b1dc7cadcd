package enroll

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"labctl.invalid/labctl.git/inventory"
)

// The files that [OwnServer] keeps for a range's own SIEM.
const (
	AuthorityFile   = "ca.pem"
	CertificateFile = "server.pem"
	KeyFile         = "server-key.pem"
	PasswordFile    = "password"
	EnrolmentFile   = "enrolment-password"
)

// OwnFolder is where those files are. They name the server's address, so another address gets others.
func OwnFolder(spec *inventory.Range, stateDir string) string {
	return filepath.Join(stateDir, "siem-"+spec.SIEM.Address.String())
}

// OwnServer returns a range's SIEM settings. For a host with the role siem it adds
// the passwords and the authority, which it makes the first time.
func OwnServer(spec *inventory.Range, stateDir string) (inventory.SIEM, error) {
	s, dir := spec.SIEM, OwnFolder(spec, stateDir)
	if !s.Address.IsValid() {
		return s, nil
	}
	if _, err := os.Stat(dir); err != nil {
		if err := makeSecrets(dir, s.Address); err != nil {
			return s, fmt.Errorf("making the SIEM's certificate and passwords: %w", err)
		}
	}
	complete := func(server inventory.Server) *inventory.Server {
		server.Password.File, server.TLS.CAFile = filepath.Join(dir, PasswordFile), filepath.Join(dir, AuthorityFile)
		return &server
	}
	s.Search = complete(*s.Search)
	if s.Defend != nil {
		s.Kibana, s.Defend = complete(*s.Kibana), new(*s.Defend)
		s.Defend.CAFile = s.Search.TLS.CAFile
	}
	if s.Wazuh != nil {
		s.Wazuh = new(*s.Wazuh)
		s.Wazuh.API, s.Wazuh.EnrolmentPassword.File = *complete(s.Wazuh.API), filepath.Join(dir, EnrolmentFile)
	}
	return s, nil
}

// makeSecrets keeps no key of the authority's, so nothing else can ever be signed by it.
func makeSecrets(dir string, address netip.Addr) error {
	authorityKey, errAuthority := rsa.GenerateKey(rand.Reader, 2048)
	key, errKey := rsa.GenerateKey(rand.Reader, 2048)
	if err := errors.Join(errAuthority, errKey, os.MkdirAll(filepath.Dir(dir), 0o700)); err != nil {
		return err
	}
	from, until := time.Now().Add(-24*time.Hour), time.Now().AddDate(10, 0, 0)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "labctl's authority for " + address.String()}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign, SubjectKeyId: []byte(rand.Text()[:20]),
	}
	root, errRoot := x509.CreateCertificate(rand.Reader, authority, authority, &authorityKey.PublicKey, authorityKey)
	leaf, errLeaf := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "siem"}, NotBefore: from, NotAfter: until,
		IPAddresses: []net.IP{address.AsSlice(), net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"localhost"},
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, authority, &key.PublicKey, authorityKey)
	private, errPrivate := x509.MarshalPKCS8PrivateKey(key)
	partial, errDir := os.MkdirTemp(filepath.Dir(dir), "partial-")
	if err := errors.Join(errRoot, errLeaf, errPrivate, errDir); err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	encode := func(kind string, data []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data}))
	}
	for name, text := range map[string]string{
		// An agent finds the authority by its fingerprint, so the server must show it.
		AuthorityFile: encode("CERTIFICATE", root), CertificateFile: encode("CERTIFICATE", leaf) + encode("CERTIFICATE", root), KeyFile: encode("PRIVATE KEY", private),
		PasswordFile: "Z-9x" + rand.Text() + "\n", EnrolmentFile: rand.Text() + "\n", // Wazuh wants each class of character.
	} {
		if err := os.WriteFile(filepath.Join(partial, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	if err := os.Rename(partial, dir); !errors.Is(err, os.ErrExist) { // Another labctl may have been quicker.
		return err
	}
	return nil
}
