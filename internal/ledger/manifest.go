package ledger

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
)

// Manifest lists a run's epochs before they are played, so that none can be
// dropped unseen.
type Manifest struct {
	Version  int       `json:"version"`
	Run      string    `json:"run"`
	Created  time.Time `json:"created"`
	Seed     int64     `json:"seed"`
	Original string    `json:"original,omitempty"` // in an export, the digest of the manifest it was made from
	Epochs   []Plan    `json:"epochs"`

	Digest string `json:"-"` // of the file, once it has been read
}

// Plan is one planned epoch and its place in the statistics.
type Plan struct {
	Epoch    string `json:"epoch,omitempty"`  // its id and folder: letters, digits, '.', '_' and '-'
	Parent   string `json:"parent,omitempty"` // the unmeasured epoch that this one reruns
	Lane     string `json:"lane,omitempty"`   // the defender's name
	Scenario string `json:"scenario,omitempty"`
	Family   string `json:"family,omitempty"` // the scenario's template; empty means the scenario itself
	Task     string `json:"task,omitempty"`   // the id of the SecOps task, if it poses one
	Pair     string `json:"pair,omitempty"`   // ties an intrusion to its benign twin
	Set      string `json:"set,omitempty"`    // the scenario's set, such as standard
	HeldOut  bool   `json:"held_out,omitempty"`
	Repeat   int    `json:"repeat,omitempty"`
	Seed     int64  `json:"seed,omitempty"`
}

func (m *Manifest) find(epoch string) (Plan, bool) {
	i := slices.IndexFunc(m.Epochs, func(p Plan) bool { return p.Epoch == epoch })
	if i < 0 {
		return Plan{}, false
	}
	return m.Epochs[i], true
}

var epochID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$`)

func (m *Manifest) validate() error {
	seen := map[string]bool{}
	for _, plan := range m.Epochs {
		switch {
		case !epochID.MatchString(plan.Epoch):
			return fmt.Errorf("epoch id %q: want up to 200 letters, digits, '.', '_' and '-'", plan.Epoch)
		case seen[plan.Epoch]:
			return fmt.Errorf("epoch %q is planned twice", plan.Epoch)
		case plan.Parent != "" && !seen[plan.Parent]:
			return fmt.Errorf("epoch %q reruns %q, which is not planned before it", plan.Epoch, plan.Parent)
		}
		seen[plan.Epoch] = true
	}
	return nil
}

// signedManifest is the file. The signature covers Manifest's bytes as stored.
type signedManifest struct {
	Manifest  json.RawMessage `json:"manifest"`
	Key       string          `json:"key"`
	Signature string          `json:"signature"`
}

func (s signedManifest) bytes() []byte {
	return fmt.Appendf(nil, "{\n  \"manifest\": %s,\n  \"key\": %q,\n  \"signature\": %q\n}\n", s.Manifest, s.Key, s.Signature)
}

func writeManifest(dir string, manifest Manifest, key ed25519.PrivateKey) error {
	if err := manifest.validate(); err != nil {
		return fmt.Errorf("planning the run in %s: %w", dir, err)
	}
	content, err := json.MarshalIndent(manifest, "  ", "  ")
	if err != nil {
		return fmt.Errorf("encoding the manifest: %w", err)
	}
	signed := signedManifest{content, Fingerprint(Public(key)), sign(key, manifestPurpose, Digest(content))}
	return atomicfile.Write(filepath.Join(dir, ManifestFile), signed.bytes(), 0o644)
}

func readManifest(dir string, trusted ed25519.PublicKey) (*Manifest, error) {
	path := filepath.Join(dir, ManifestFile)
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	manifest, err := parseManifest(data, trusted)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return manifest, nil
}

func parseManifest(data []byte, trusted ed25519.PublicKey) (*Manifest, error) {
	var signed signedManifest
	if json.Unmarshal(data, &signed) != nil || !bytes.Equal(data, signed.bytes()) {
		problem := "not a run's manifest as labctl wrote it"
		if ownManifest.Match(data) {
			problem += ": it was edited, cut short or laid out anew" + cure
		}
		return nil, cmp.Or(resaved(data), errors.New(problem))
	}
	if err := checkSignature(trusted, signed.Key, manifestPurpose, Digest(signed.Manifest), signed.Signature); err != nil {
		return nil, err
	}
	var manifest Manifest
	if err := decode(signed.Manifest, &manifest, &manifest.Version); err != nil {
		return nil, err
	}
	manifest.Digest = Digest(data)
	return &manifest, manifest.validate()
}
