package ludus

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

// config is a Ludus range config that is being read. It knows which keys have been
// asked for, so that it can list all the others.
type config struct {
	file     string
	sections []*section
	notes    []Note
	problems []error
}

// value is a place in the config. Its node is nil if the config has nothing there.
type value struct {
	*config
	node *yaml.Node
	path string
	line int
}

// section is a mapping, with the keys that nobody has asked for yet.
type section struct {
	value
	left map[string]value
}

func (v value) note(format string, args ...any) {
	v.notes = append(v.notes, Note{v.line, v.path, fmt.Sprintf(format, args...)})
}

func (v value) problem(format string, args ...any) {
	v.problems = append(v.problems, yamlfile.Problem{File: v.file, Line: v.line, Path: v.path, Message: fmt.Sprintf(format, args...)})
}

func (v value) inner(node *yaml.Node, path string, line int) value {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.ShortTag() == "!!null" {
		node = nil
	}
	return value{v.config, node, path, line}
}

// section takes true, false and nothing for a mapping with no keys, as Ludus does for linux and windows.
func (v value) section() *section {
	s := &section{v, map[string]value{}}
	v.sections = append(v.sections, s)
	if v.node == nil || v.node.ShortTag() == "!!bool" {
		return s
	}
	var entries map[string]yaml.Node
	if v.node.Kind != yaml.MappingNode {
		v.problem("want keys and values")
	} else if err := v.node.Decode(&entries); err != nil {
		v.problem("%s", strings.Join(strings.Fields(err.Error()), " "))
	}
	lines := map[string]int{}
	for i := 0; i+1 < len(v.node.Content); i += 2 {
		lines[v.node.Content[i].Value] = v.node.Content[i].Line
	}
	for key, node := range entries {
		s.left[key] = v.inner(&node, s.pathOf(key), cmp.Or(lines[key], node.Line))
	}
	return s
}

func (s *section) pathOf(key string) string { return strings.TrimPrefix(s.path+"."+key, ".") }

func (s *section) has(key string) bool {
	_, found := s.left[key]
	return found
}

// take marks a key as dealt with.
func (s *section) take(key string) value {
	v, found := s.left[key]
	if !found {
		return value{s.config, nil, s.pathOf(key), s.line}
	}
	delete(s.left, key)
	return v
}

// list takes one value for a list of one.
func (v value) list() (items []value) {
	if v.node == nil {
		return nil
	}
	if v.node.Kind != yaml.SequenceNode {
		return []value{v}
	}
	for i, node := range v.node.Content {
		items = append(items, v.inner(node, fmt.Sprintf("%s[%d]", v.path, i), node.Line))
	}
	return items
}

func (v value) text() string {
	if v.node == nil {
		return ""
	}
	if v.node.Kind != yaml.ScalarNode {
		v.problem("want a single value; one that begins with {{ needs quotes")
	}
	return strings.TrimSpace(v.node.Value)
}

func (v value) off() bool {
	return v.node != nil && slices.Contains([]string{"false", "no", "off"}, strings.ToLower(v.node.Value))
}

// number returns 0 for nothing.
func (v value) number(least, most int) int {
	n, err := strconv.Atoi(v.text())
	if v.node != nil && (err != nil || n < least || n > most) {
		v.problem("got %.40q, want a number from %d to %d", v.node.Value, least, most)
	}
	return n
}

func (v value) required() value {
	if v.node == nil {
		v.problem("the value is missing")
	}
	return v
}

func (v value) oneOf(words ...string) string {
	text := v.text()
	if i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, text) }); i >= 0 {
		return words[i]
	}
	if v.node != nil {
		v.problem("got %.40q, want one of %s", text, strings.Join(words, ", "))
	}
	return ""
}

const byRole = "labctl does not do this itself; use an Ansible role or a script"

// reasons says why a key that nothing reads is not carried over.
var reasons = map[string]string{
	"gpos": byRole, "chocolatey_packages": byRole, "chocolatey_ignore_checksums": byRole, "install_additional_tools": byRole,
	"office_version": byRole, "office_arch": byRole, "visual_studio_version": byRole, "packages": byRole,
	"autologon_user": byRole, "autologon_password": byRole, "timezone": byRole,

	"ad_domain_admin":              "the domain's administrator is Administrator",
	"ad_domain_admin_password":     "labctl makes up passwords; see labctl password",
	"ad_domain_user_password":      "labctl makes up passwords; see labctl password",
	"ad_domain_safe_mode_password": "labctl makes up passwords",
	"dns_rewrites":                 "every name but a host's leads to the range's sink",
	"primary_dns_server":           "every host asks the router",
	"secondary_dns_server":         "every host asks the router",
	"full_clone":                   "proxmox.clone decides for the whole range",
	"ram_min_gb":                   "a VM has all of its memory",
	"snapshot_with_RAM":            "the baseline holds the memory; labctl snapshot --cold takes one without",
	"unmanaged":                    "labctl needs the guest agent and SSH in every host",
	"wireguard_vlan_default":       "there is no VPN; use labctl ssh or the console",
	"always_blocked_networks":      "a range reaches no other network unless a flow allows it",
}

// leftovers notes every key that nothing has read. Values stay out, since they may be secrets.
func (c *config) leftovers() {
	for _, s := range c.sections {
		for _, key := range slices.Sorted(maps.Keys(s.left)) {
			s.left[key].note("left out: %s", cmp.Or(reasons[key], "labctl has no such setting"))
		}
	}
	slices.SortStableFunc(c.notes, func(a, b Note) int { return a.Line - b.Line })
}
