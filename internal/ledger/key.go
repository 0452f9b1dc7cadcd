package ledger

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

// The controller's key files, in the folder that home.Dirs.Keys names.
const (
	privateKeyFile = "controller.key"
	PublicKeyFile  = "controller.pub"
)

// ControllerKey returns the signing key in dir, making it on first use.
// Concurrent processes get the same key.
func ControllerKey(dir string) (ed25519.PrivateKey, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("making the key folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	if err := lock.Lock(); err != nil {
		return nil, fmt.Errorf("locking the key folder: %w", err)
	}
	defer lock.Close()

	path := filepath.Join(dir, privateKeyFile)
	key, err := readPrivateKey(path)
	if errors.Is(err, fs.ErrNotExist) {
		key, err = createPrivateKey(path)
	}
	if err != nil {
		return nil, err
	}
	public := filepath.Join(dir, PublicKeyFile)
	if stored, err := ReadPublicKey(public); err == nil && stored.Equal(Public(key)) {
		return key, nil
	}
	return key, atomicfile.Write(public, EncodePublicKey(Public(key)), 0o644)
}

func createPrivateKey(path string) (ed25519.PrivateKey, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return key, atomicfile.Write(path, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600)
}

func readPrivateKey(path string) (ed25519.PrivateKey, error) {
	return readKey[ed25519.PrivateKey](path, "PRIVATE KEY", x509.ParsePKCS8PrivateKey)
}

// ReadPublicKey reads a key as EncodePublicKey wrote it.
func ReadPublicKey(path string) (ed25519.PublicKey, error) {
	return readKey[ed25519.PublicKey](path, "PUBLIC KEY", x509.ParsePKIXPublicKey)
}

func readKey[K any](path, label string, parse func([]byte) (any, error)) (key K, err error) {
	data, err := readFile(path)
	if err != nil {
		return key, fmt.Errorf("reading key: %w", err)
	}
	text, _ := yamlfile.Text(data) // what is not text holds no block
	block, _ := pem.Decode(text)
	if block == nil || block.Type != label {
		return key, fmt.Errorf("%s: want a PEM block of type %s", path, label)
	}
	parsed, err := parse(block.Bytes)
	if err != nil {
		return key, fmt.Errorf("%s: %w", path, err)
	}
	key, ok := parsed.(K)
	if !ok {
		return key, fmt.Errorf("%s: not an Ed25519 key", path)
	}
	return key, nil
}

// Public returns the half of key that verifies.
func Public(key ed25519.PrivateKey) ed25519.PublicKey { return key.Public().(ed25519.PublicKey) }

// EncodePublicKey returns key as PEM, which OpenSSL reads too.
func EncodePublicKey(key ed25519.PublicKey) []byte {
	der, _ := x509.MarshalPKIXPublicKey(key) // fails only for unknown key types
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
}

// Fingerprint is a short name for key.
func Fingerprint(key ed25519.PublicKey) string {
	sum := sha256.Sum256(key)
	return "ed25519:" + hex.EncodeToString(sum[:16])
}

// What is signed starts with its purpose, so no signature serves for another.
const (
	sealPurpose     = "labctl ledger seal\n"
	manifestPurpose = "labctl run manifest\n"
)

func sign(key ed25519.PrivateKey, purpose, hash string) string {
	return hex.EncodeToString(ed25519.Sign(key, []byte(purpose+hash)))
}

// checkSignature accepts only the trusted key's signature, in lower-case hex.
func checkSignature(trusted ed25519.PublicKey, signer, purpose, hash, signature string) error {
	if want := Fingerprint(trusted); signer != want {
		return fmt.Errorf("signed by key %.48q, not by the trusted key %q", signer, want)
	}
	raw, err := hex.DecodeString(signature)
	if err != nil || hex.EncodeToString(raw) != signature || !ed25519.Verify(trusted, []byte(purpose+hash), raw) {
		return errors.New("the signature is not valid")
	}
	return nil
}
