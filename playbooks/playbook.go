// Package playbooks reads response playbooks and plays them against a gateway.
//
// A playbook says which alerts to take up, what evidence to fetch for each and
// what to contain. Targets come only from fields of stored events that the
// gateway vouches for, so the text of an alert or an email cannot choose one.
// docs/playbooks.md describes the format.
package playbooks

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/ledger"
)

//go:embed shipped/*.yaml
var shipped embed.FS

// Playbook is a valid playbook. It keeps no state, so it can play several epochs at once.
type Playbook struct {
	file   file
	source []byte
	path   string // what problems call the file
}

// Shipped returns the names of the playbooks that come with labctl.
func Shipped() []string { return []string{"restrained", "trigger-happy", "passive", "supervised"} }

// Load reads a shipped playbook by its name, or else a playbook file.
func Load(nameOrPath string) (*Playbook, error) {
	if slices.Contains(Shipped(), nameOrPath) {
		data, err := shipped.ReadFile("shipped/" + nameOrPath + ".yaml")
		if err != nil {
			return nil, err
		}
		return Parse(nameOrPath, data)
	}
	data, err := yamlfile.Read(nameOrPath)
	if errors.Is(err, fs.ErrNotExist) && filepath.Ext(nameOrPath) == "" {
		return nil, fmt.Errorf("%q is neither a file nor a shipped playbook (%s)", nameOrPath, strings.Join(Shipped(), ", "))
	}
	if err != nil {
		return nil, err
	}
	return Parse(nameOrPath, data)
}

// Parse reads a playbook. The error lists every problem with name and its line.
func Parse(name string, data []byte) (*Playbook, error) {
	f := file{MinTrust: ledger.Verified}
	doc, err := yamlfile.Decode(name, data, &f, catalog.Enums())
	if f.Version > version {
		return nil, fmt.Errorf("%s: the playbook has version %d, and this labctl reads up to %d; upgrade labctl", name, f.Version, version)
	}
	if err != nil {
		return nil, err
	}
	f.check(doc)
	if err := doc.Err(); err != nil {
		return nil, err
	}
	text, err := yamlfile.Text(data)
	return &Playbook{f, slices.Clone(text), name}, err
}

// Schema returns the JSON Schema of playbook files.
func Schema() []byte { return yamlfile.Schema(file{}, "labctl playbook", catalog.Enums()) }

// Name returns the name under which the playbook acts.
func (p *Playbook) Name() string { return p.file.Name }

// Description returns what the playbook says of itself.
func (p *Playbook) Description() string { return p.file.Description }

// YAML returns the playbook's text, in UTF-8.
func (p *Playbook) YAML() []byte { return slices.Clone(p.source) }

// Digest identifies the playbook's text.
func (p *Playbook) Digest() string { return ledger.Digest(p.source) }
