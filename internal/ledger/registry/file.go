package registry

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/ledger"
)

// signed is the file. The signature covers Registry without the white space
// between its tokens, so a checkout that changes line ends does not break it.
type signed struct {
	Registry  json.RawMessage `json:"registry"`
	Key       string          `json:"key"`
	Signature string          `json:"signature"`
}

// Sign returns the registry's file. The same set and key give the same bytes.
func (r *Registry) Sign(key ed25519.PrivateKey) ([]byte, error) {
	if err := r.validate(); err != nil {
		return nil, err
	}
	content, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	data, err := json.MarshalIndent(signed{content, ledger.Fingerprint(ledger.Public(key)), ledger.SignRegistry(key, content)}, "", "  ")
	if len(data) >= yamlfile.MaxBytes {
		return nil, fmt.Errorf("a registry of %d scenarios is over the limit of %d MiB", len(r.Scenarios), yamlfile.MaxBytes>>20)
	}
	return append(data, '\n'), err
}

// Read returns the registry in a file, if the trusted key signed it.
func Read(path string, trusted ed25519.PublicKey) (*Registry, error) {
	text, err := yamlfile.ReadText(path)
	if err != nil {
		return nil, err
	}
	r, err := parse(text, trusted)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

func parse(text []byte, trusted ed25519.PublicKey) (*Registry, error) {
	var file signed
	err := json.Unmarshal(text, &file)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d: not a registry: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
	}
	var content bytes.Buffer
	if err != nil || json.Compact(&content, file.Registry) != nil {
		return nil, errors.New("not a registry; 'labctl registry make' writes one")
	}
	if err := ledger.CheckRegistry(trusted, file.Key, content.Bytes(), file.Signature); err != nil {
		return nil, err
	}
	r := &Registry{Digest: ledger.Digest(content.Bytes()), Signer: file.Key}
	switch err := json.Unmarshal(content.Bytes(), r); {
	case r.Version > Version:
		return nil, fmt.Errorf("format version %d is newer than this labctl reads (%d); upgrade labctl", r.Version, Version)
	case err != nil:
		return nil, err
	case r.Version < 1:
		return nil, errors.New("no format version")
	}
	return r, r.validate()
}
