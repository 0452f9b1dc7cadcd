package nodetest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

// Schema is Proxmox's own description of one release's API.
type Schema struct {
	Release    string
	Operations map[string]map[string]Operation // by path, then method
}

// Operation is one method on one path.
type Operation struct {
	Parameters  map[string]*property
	AllowToken  bool
	Permissions struct{ Check any }
}

// property describes a parameter, or a key within one of the form key=value,key=value.
type property struct {
	Type, Pattern, Requires string
	Alias, KeyAlias         string
	Optional                bool
	DefaultKey              bool `json:"default_key"`
	Enum                    []string
	Minimum, Maximum        *float64
	MaxLength               *int
	Format                  json.RawMessage

	once    sync.Once
	pattern *regexp.Regexp
	keys    map[string]*property
}

var loaded struct {
	once    sync.Once
	schemas []*Schema
	err     error
}

// Schemas returns the schemas of PVE 8.4 and 9.1, and skips the test without them.
func Schemas(tb testing.TB) []*Schema {
	tb.Helper()
	dir := testenv.Shared(tb, "proxmox")
	loaded.once.Do(func() {
		for _, source := range [][2]string{{"8.4", "api-schema-pve8.json"}, {"9.1", "api-schema.json"}} {
			schema := &Schema{Release: source[0]}
			data, err := os.ReadFile(filepath.Join(dir, source[1]))
			loaded.err = errors.Join(loaded.err, err, json.Unmarshal(data, &schema.Operations))
			loaded.schemas = append(loaded.schemas, schema)
		}
	})
	if loaded.err != nil {
		tb.Fatalf("reading the Proxmox schemas: %v", loaded.err)
	}
	return loaded.schemas
}

// availableSchemas returns the schemas, or why a checkout lacks them: their
// licence keeps them out of the repository.
func availableSchemas(tb testing.TB) ([]*Schema, error) {
	tb.Helper()
	if _, err := os.Stat(filepath.Join(testenv.Root(tb), "..", "shared", "proxmox")); err != nil {
		return nil, err
	}
	return Schemas(tb), nil
}

// Covers reports whether a route is in the part of the API that the schema files describe.
func (s *Schema) Covers(route string) bool {
	return route != "/cluster/options" && route != "/storage" && !strings.HasPrefix(route, "/nodes/{node}/firewall/")
}

// Check returns the reason why the release would refuse a token's request, or nil.
func (s *Schema) Check(r pve.Request) error {
	if err := s.check(r); err != nil && s.Covers(r.Route) {
		return fmt.Errorf("%s %s is not valid in PVE %s: %w", r.Method, r.Path, s.Release, err)
	}
	return nil
}

func (s *Schema) check(r pve.Request) error {
	operation, exists := s.Operations[r.Route][r.Method]
	if !exists || !operation.AllowToken {
		return errors.New("the schema or the local node has no such operation for tokens")
	}
	for name, p := range operation.Parameters {
		if !p.Optional && !r.Params.Has(name) {
			return fmt.Errorf("%s is missing", name)
		}
	}
	for name, values := range r.Params {
		p := operation.Parameters[name]
		if p == nil {
			p = operation.Parameters[strings.TrimRight(name, "0123456789")+"[n]"]
		}
		switch {
		case p == nil:
			return fmt.Errorf("%s is unknown", name)
		case p.Requires != "" && !r.Params.Has(p.Requires):
			return fmt.Errorf("%s requires %s", name, p.Requires)
		case p.Type != "array" && len(values) > 1:
			return fmt.Errorf("%s is not a list", name)
		}
		if err := p.check(values[0]); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (p *property) prepare() {
	if p.Pattern != "" {
		// The few patterns that Go cannot compile go unchecked.
		p.pattern, _ = regexp.Compile("^(?:" + strings.ReplaceAll(p.Pattern, "(?^", "(?") + ")$")
	}
	_ = json.Unmarshal(p.Format, &p.keys) // A format that is only a name has no keys.
}

func (p *property) check(value string) error {
	p.once.Do(p.prepare)
	number, notNumber := strconv.ParseFloat(value, 64)
	switch {
	case p.Type == "boolean" && value != "0" && value != "1",
		p.Type == "number" && notNumber != nil,
		p.Type == "integer" && (notNumber != nil || strings.ContainsAny(value, ".eE")):
		return fmt.Errorf("%q is not of the type %s", value, p.Type)
	case p.Minimum != nil && number < *p.Minimum, p.Maximum != nil && number > *p.Maximum:
		return fmt.Errorf("%s is out of range", value)
	case p.MaxLength != nil && utf8.RuneCountInString(value) > *p.MaxLength:
		return fmt.Errorf("the value is longer than %d", *p.MaxLength)
	case p.Enum != nil && !slices.Contains(p.Enum, value):
		return fmt.Errorf("%q is not one of %v", value, p.Enum)
	case p.pattern != nil && !p.pattern.MatchString(value):
		return fmt.Errorf("%q does not match %s", value, p.Pattern)
	case p.keys != nil:
		return p.checkKeys(value)
	}
	return nil
}

func (p *property) checkKeys(text string) error {
	values := map[string]string{}
	for part := range strings.SplitSeq(text, ",") {
		name, value, keyed := strings.Cut(part, "=")
		if !keyed {
			name, value = p.defaultKey(), part
		}
		key := p.keys[name]
		if key == nil {
			return fmt.Errorf("%q has no known key", part)
		}
		if key.KeyAlias != "" {
			values[key.KeyAlias] = name
		}
		if key.Alias != "" {
			name = key.Alias
		}
		values[name] = value
	}
	for name, key := range p.keys {
		if value, given := values[name]; given {
			if err := key.check(value); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		} else if !key.Optional && key.Alias == "" {
			return fmt.Errorf("%s is missing", name)
		}
	}
	return nil
}

func (p *property) defaultKey() string {
	for name, key := range p.keys {
		if key.DefaultKey {
			return name
		}
	}
	return ""
}
