package inventory

import (
	"embed"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/catalog"
)

// rangeVersion is the newest range format that this labctl reads.
const rangeVersion = 1

// Shipped stands for labctl's own rules, scenarios or fabric module, in place of a path.
const Shipped = "shipped"

// Load reads a range file. Its error lists the problems, each with its line.
func Load(path string) (*Range, error) {
	data, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse is [Load] for a file's bytes. Paths in them are relative to path's folder.
func Parse(path string, data []byte) (*Range, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	r := &Range{Path: absolute}
	doc, err := yamlfile.Decode(path, data, r, catalog.Enums())
	if err != nil {
		return nil, err
	}
	if doc.Has("version") && r.Version > rangeVersion {
		return nil, fmt.Errorf("%s:%d: the file has format version %d, and this labctl reads up to %d; use a newer labctl",
			path, doc.Line("version"), r.Version, rangeVersion)
	}
	(&rangeLoader{doc, r}).complete()
	if err := doc.Err(); err != nil {
		return nil, err
	}
	return r, nil
}

// RangeSchema returns the JSON Schema of range files.
func RangeSchema() []byte { return yamlfile.Schema(Range{}, "labctl range", catalog.Enums()) }

//go:embed templates/*.yaml
var templates embed.FS

// Templates lists the names of the shipped range files.
func Templates() []string {
	entries, _ := templates.ReadDir("templates") // embedded, so it is there
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), ".yaml")
	}
	return names
}

// Template returns the text of a shipped range file.
func Template(name string) ([]byte, error) {
	data, err := templates.ReadFile("templates/" + strings.ToLower(name) + ".yaml")
	if err != nil {
		return nil, fmt.Errorf("there is no template %q; %s", name, yamlfile.Hint(name, Templates()))
	}
	return data, nil
}

// rangeLoader fills in a decoded range's defaults and checks it.
type rangeLoader struct {
	*yamlfile.Doc
	r *Range
}

// nameRule is what one kind of name may look like, once in lower case.
type nameRule struct {
	pattern *regexp.Regexp
	want    string
}

var (
	rangeNames = nameRule{regexp.MustCompile(`^[a-z]([a-z0-9-]{0,22}[a-z0-9])?$`), "up to 24 letters, digits and hyphens, with a letter first"}
	hostNames  = nameRule{regexp.MustCompile(`^[a-z]([a-z0-9-]{0,13}[a-z0-9])?$`), "up to 15 letters, digits and hyphens, with a letter first"}
)

func (l *rangeLoader) complete() {
	if l.r.Version != rangeVersion {
		l.Problemf("version", "got %d, want %d", l.r.Version, rangeVersion)
	}
	l.name("name", &l.r.Name, rangeNames)
	l.networks()
	l.hosts()
	l.flows()
	l.setupInternet()
	l.domains()
	if !l.Has("rules") {
		l.r.Rules = []string{Shipped}
	}
	for i := range l.r.Rules {
		if l.r.Rules[i] != Shipped {
			l.existing(fmt.Sprintf("rules[%d]", i), &l.r.Rules[i])
		}
	}
	l.proxmox()
	l.siem()
	l.fabric()
	l.images()
	l.ansible()
}

// name puts a name in lower case and checks it.
func (l *rangeLoader) name(at string, name *string, rule nameRule) {
	*name = strings.ToLower(*name)
	l.matches(at, *name, rule)
}

func (l *rangeLoader) matches(at, name string, rule nameRule) {
	if !rule.pattern.MatchString(strings.ToLower(name)) {
		l.Problemf(at, "got %.80q, want %s", name, rule.want)
	}
}

// filled reports text that is blank, and returns whether it is not.
func (l *rangeLoader) filled(at, text string) bool {
	if strings.TrimSpace(text) == "" {
		l.Problemf(at, "the value is blank; give one")
		return false
	}
	return true
}

// once reports a value that seen already holds, in any letter case.
func (l *rangeLoader) once(seen map[string]string, at string, value any) {
	key := strings.ToLower(fmt.Sprint(value))
	if first, ok := seen[key]; ok && key != "" {
		l.Problemf(at, "%v is already used on line %d", value, l.Line(first))
		return
	}
	seen[key] = at
}

// among gives name the spelling of the one in known that it stands for.
func (l *rangeLoader) among(at string, name *string, kind string, known []string) {
	i := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, *name) })
	if i < 0 {
		l.Problemf(at, "there is no %s %.80q; %s", kind, *name, l.Hint(*name, known))
		return
	}
	*name = known[i]
}

func (l *rangeLoader) between(at string, n, least, most int) {
	if n < least || n > most {
		l.Problemf(at, "got %d, want %d to %d", n, least, most)
	}
}

// number checks a value that the file gives, and otherwise sets the default.
func (l *rangeLoader) number(at string, n *int, byDefault, least, most int) {
	if l.Has(at) {
		l.between(at, *n, least, most)
	} else {
		*n = byDefault
	}
}

// absolute resolves a path against the range file's folder, or against the home folder after ~/.
func (l *rangeLoader) absolute(path *string) {
	if rest, ok := strings.CutPrefix(*path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			*path = filepath.Join(home, rest)
		}
	}
	if *path != "" && !filepath.IsAbs(*path) {
		*path = filepath.Join(filepath.Dir(l.r.Path), *path)
	}
}

// existing is absolute for a path that must be there already. It reports whether that is a folder.
func (l *rangeLoader) existing(at string, path *string) (folder bool) {
	l.absolute(path)
	info, err := os.Stat(*path)
	if os.IsNotExist(err) {
		l.Problemf(at, "%q does not exist", *path)
	} else if err != nil {
		l.Problemf(at, "%v", err)
	}
	return err == nil && info.IsDir()
}

// file is existing for a path that cannot be a folder.
func (l *rangeLoader) file(at string, path *string) {
	if l.existing(at, path) {
		l.Problemf(at, "%q is a folder; name a file", *path)
	}
}

// subnet checks an IPv4 subnet and reports whether it is usable.
func (l *rangeLoader) subnet(at string, cidr netip.Prefix, longest int) bool {
	switch {
	case !cidr.Addr().Is4() || cidr.Bits() < 8 || cidr.Bits() > longest:
		l.Problemf(at, "got %s, want an IPv4 subnet from /8 to /%d", cidr, longest)
	case cidr != cidr.Masked():
		l.Problemf(at, "%s is an address, not a subnet; did you mean %s?", cidr, cidr.Masked())
	case !cidr.Addr().IsGlobalUnicast():
		l.Problemf(at, "hosts cannot have addresses in %s", cidr)
	default:
		return true
	}
	return false
}
