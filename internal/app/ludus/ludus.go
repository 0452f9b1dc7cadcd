// Package ludus turns a Ludus range config into a range file.
package ludus

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/inventory"
)

// Note is one thing of the config's that was left out or changed.
type Note struct {
	Line int    `json:"line"`
	Path string `json:"path"`
	Text string `json:"text"`
}

// Import is what a config becomes.
type Import struct {
	// Range is the text of the range file.
	Range []byte
	// Requirements is that of the Galaxy requirements that it names, or nil.
	Requirements []byte
	Notes        []Note
}

// Options say what the range file is to be called and what lies beside it.
type Options struct {
	Name, Requirements string
	// HasRole reports whether a role is in roles/ already.
	HasRole func(name string) bool
}

// Ludus gives each range a second octet of its own. Its manual uses this one.
const (
	secondOctet = 2
	routerOctet = 254
	maxVMs      = 999
)

// vm is an entry of the config's, and the host that it becomes.
type vm struct {
	*section
	*host
	vmName, hostname string
	vlan, octet      int
	primary          bool
}

func address(vlan, octet int) netip.Addr {
	return netip.AddrFrom4([4]byte{10, secondOctet, byte(vlan), byte(octet)})
}

func networkName(vlan int) string { return fmt.Sprint("vlan", vlan) }

type importer struct {
	*config
	Options
	out    rangeFile
	router *vm
	vms    []*vm
}

// Read converts the config in a file. A bare list of VMs, as in GOAD's extensions, is a config too.
func Read(path string, options Options) (*Import, error) {
	data, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	var node yaml.Node
	if _, err := yamlfile.Decode(path, data, &node); err != nil {
		return nil, err
	}
	if node.Kind == yaml.SequenceNode {
		node = yaml.Node{Kind: yaml.MappingNode, Line: node.Line, Content: []*yaml.Node{{Kind: yaml.ScalarNode, Value: "ludus"}, new(node)}}
	}
	im := &importer{config: &config{file: path}, Options: options, out: rangeFile{Version: 1, Name: options.Name}}
	top := value{im.config, &node, "", node.Line}.section()
	entries, defaults := top.take("ludus").list(), top.take("defaults").section()
	if len(entries) == 0 || len(entries) > maxVMs {
		top.problem("got %d VMs under the key ludus, and a Ludus range config for labctl has 1 to %d", len(entries), maxVMs)
		return nil, errors.Join(im.problems...)
	}
	im.readRouter(top.take("router").section())
	for _, entry := range entries {
		im.vms = append(im.vms, im.readVM(entry.section()))
	}
	if len(im.problems) > 0 {
		return nil, errors.Join(im.problems...)
	}
	im.readDomains(defaults)
	im.place(defaults.take("target_node"))
	online := im.readNetwork(top.take("network").section())
	required := im.readRoles(top.take("global_role_vars"), online)
	if len(im.problems) > 0 {
		return nil, errors.Join(im.problems...)
	}
	im.leftovers()
	return im.write(required)
}

func (im *importer) readRouter(s *section) {
	im.router = &vm{section: s, host: &host{Roles: []string{"router"}}, vmName: s.take("vm_name").text(), hostname: s.take("hostname").text()}
	im.name(im.router, cmp.Or(im.router.hostname, "router"))
	im.router.hardware()
}

func (v *vm) hardware() {
	v.Cores = v.take("cpus").number(1, 512)
	if memory := v.take("ram_gb").number(1, 4096); memory > 0 {
		v.Memory = fmt.Sprint(memory, "G")
	}
}

func (im *importer) readVM(s *section) *vm {
	v := &vm{section: s, host: &host{}, vmName: s.take("vm_name").required().text(), hostname: s.take("hostname").text()}
	im.name(v, cmp.Or(v.hostname, v.vmName))
	v.vlan, v.octet = s.take("vlan").required().number(2, 255), s.take("ip_last_octet").required().number(1, routerOctet-1)
	v.Address = address(v.vlan, v.octet).String()
	if i := slices.IndexFunc(im.vms, func(other *vm) bool { return other.Address == v.Address }); i >= 0 && v.octet > 0 {
		s.problem("the VM on line %d has the same vlan and ip_last_octet", im.vms[i].line)
	}
	s.take("force_ip") // labctl always sets the address
	v.hardware()
	v.system()
	testing := s.take("testing").section()
	v.Persistent = testing.take("snapshot").off()
	if block := testing.take("block_internet"); block.off() {
		block.note("left out: no host has the internet during an epoch")
	}
	for _, group := range s.take("ansible_groups").list() {
		name := notInGroups.ReplaceAllString(group.text(), "_")
		if v.Groups = append(v.Groups, name); name != group.text() {
			group.note("the group is now %s, since Ansible wants only letters, digits and underscores", name)
		}
	}
	return v
}

var (
	rangeID     = regexp.MustCompile(`\{\{\s*range_id\s*\}\}`)
	notInNames  = regexp.MustCompile(`[^a-z0-9]+`)
	notInGroups = regexp.MustCompile(`\W|^\d`)
	reserved    = regexp.MustCompile(`^(vlan\d+|outside|management|localhost)$`)
)

// name gives a host its name less the range's ID, as far as the rules for names allow.
func (im *importer) name(v *vm, given string) {
	wanted := strings.Trim(strings.ToLower(rangeID.ReplaceAllString(given, "")), "-")
	stem := strings.Trim(notInNames.ReplaceAllString(wanted, "-"), "-")
	if stem == "" || stem[0] < 'a' {
		stem = "h" + stem
	}
	for n := 1; ; n++ {
		suffix := ""
		if n > 1 {
			suffix = fmt.Sprint("-", n)
		}
		v.Name = strings.TrimRight(stem[:min(len(stem), 15-len(suffix))], "-") + suffix
		if !reserved.MatchString(v.Name) && !slices.ContainsFunc(im.all(), func(other *vm) bool { return other != v && other.Name == v.Name }) {
			break
		}
	}
	if v.Name != wanted {
		v.note("the host is now %s: a name is its own, and has up to 15 letters, digits and hyphens", v.Name)
	}
}

func (im *importer) all() []*vm { return append([]*vm{im.router}, im.vms...) }

// systems gives the system for a template by its name. The first match counts.
var systems = []struct {
	pattern *regexp.Regexp
	os      inventory.OS
	exact   bool
}{
	{regexp.MustCompile(`^debian-12-x64-server-template$`), inventory.Debian12, true},
	{regexp.MustCompile(`^ubuntu-24\.04-x64-server-template$`), inventory.Ubuntu2404, true},
	{regexp.MustCompile(`^win2019-server-x64-template$`), inventory.Windows2019, true},
	{regexp.MustCompile(`^win2022-server-x64-template$`), inventory.Windows2022, true},
	{regexp.MustCompile(`^win10-\w+-x64-enterprise-template$`), inventory.Windows10, true},
	{regexp.MustCompile(`^win11-\w+-x64-enterprise-template$`), inventory.Windows11, true},
	{regexp.MustCompile(`ubuntu`), inventory.Ubuntu2404, false},
	{regexp.MustCompile(`win\D*201\d`), inventory.Windows2019, false},
	{regexp.MustCompile(`win\D*202\d`), inventory.Windows2022, false},
	{regexp.MustCompile(`win\D*10`), inventory.Windows10, false},
	{regexp.MustCompile(`win\D*11|flare|commando`), inventory.Windows11, false},
}

func (v *vm) system() {
	windows := v.has("windows")
	settings := v.take("windows")
	windows = windows && !settings.off()
	settings.section().take("sysprep") // every clone of labctl's templates is a new machine
	v.take("linux").section()
	if mac := v.take("macOS"); mac.node != nil && !mac.off() {
		mac.note("left out: labctl runs no macOS")
	}
	v.OS = inventory.Debian12
	if windows {
		v.OS = inventory.Windows2022
	}
	template, exact := v.take("template").required(), false
	for _, s := range systems {
		if s.pattern.MatchString(strings.ToLower(template.text())) {
			v.OS, exact = s.os, s.exact
			break
		}
	}
	if !exact {
		template.note("%s runs labctl's %s in place of %.60q; to keep that, give it cloud-init and name it under template", v.Name, v.OS, template.text())
	}
	if v.OS.Windows() {
		v.Agent = inventory.AgentNone
	}
}

// readDomains makes the first domain the range's own, and puts each one's primary controller first.
func (im *importer) readDomains(defaults *section) {
	var names []string
	places := map[*vm]value{}
	for _, v := range im.vms {
		if s := v.take("domain").section(); s.node != nil {
			v.Domain, places[v] = strings.ToLower(s.take("fqdn").required().text()), s.value
			role := s.take("role").required().oneOf("primary-dc", "alt-dc", "member")
			if v.Roles, v.primary = []string{"dc"}, role == "primary-dc"; role == "member" {
				v.Roles = []string{"member"}
			} else if v.primary && !slices.Contains(names, v.Domain) {
				names = append(names, v.Domain)
			}
		}
	}
	for _, v := range im.vms {
		switch i := slices.Index(names, v.Domain); {
		case i < 0 && v.Domain != "":
			places[v].note("left out: no VM is the primary-dc of %s", v.Domain)
			v.Domain, v.Roles = "", nil
		case i == 0:
			v.Domain = ""
		}
		if v.Persistent && v.Roles != nil {
			v.Persistent = false
			places[v].note("%s is reverted, despite testing.snapshot, since it is in a domain", v.Name)
		}
	}
	slices.SortStableFunc(im.vms, func(a, b *vm) int { return cmp.Compare(rank(a), rank(b)) })
	taken := map[string]bool{}
	for _, v := range im.all() {
		taken[v.Name] = true
	}
	user := "domainuser"
	if len(names) > 0 {
		user = strings.ToLower(cmp.Or(defaults.take("ad_domain_user").text(), user))
	}
	for i, name := range names {
		d := domain{Name: name, Users: []account{{user}}}
		label, _, _ := strings.Cut(name, ".")
		if taken[label] {
			d.NetBIOS = fmt.Sprintf("%.12s%d", label, i+1)
			defaults.note("the NetBIOS name of %s is %s, since a host or a domain is named %s", name, strings.ToUpper(d.NetBIOS), label)
		}
		if taken[label] = true; i == 0 {
			im.out.Domain = &d
			continue
		}
		d.Users[0].Name = fmt.Sprintf("%.17s%d", user, i+1)
		im.out.OtherDomains = append(im.out.OtherDomains, d)
		defaults.note("%s is a forest of its own with the user %s; epochs are played in %s", name, d.Users[0].Name, names[0])
	}
}

func rank(v *vm) int {
	if v.primary {
		return 0
	}
	return 1
}

// place pins hosts to nodes. A range that the local node can run gets no cluster unless it names a node.
func (im *importer) place(usual value) {
	for _, v := range im.all() {
		v.Node = cmp.Or(v.take("target_node").text(), usual.text())
		im.out.Hosts = append(im.out.Hosts, v.host)
	}
}
