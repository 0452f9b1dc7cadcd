package inventory

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Ansible is what all of a range's Ansible roles share.
type Ansible struct {
	Requirements string      `yaml:"requirements" json:"requirements,omitempty" doc:"A Galaxy requirements file, whose roles and collections labctl installs for this range."`
	VarsFiles    []string    `yaml:"vars_files" json:"vars_files,omitempty" doc:"Files of variables for every role. A later one wins."`
	Vars         AnsibleVars `yaml:"vars" json:"-" doc:"Variables for every role. They win over vars_files."`
}

// AnsibleRole is one role to apply to a host.
type AnsibleRole struct {
	Role      string      `yaml:"role" json:"role" required:"true" doc:"A role in roles/ beside the range file, or wherever Ansible looks."`
	VarsFiles []string    `yaml:"vars_files" json:"vars_files,omitempty" doc:"Files of variables for this role. They win over the range's and the host's."`
	Vars      AnsibleVars `yaml:"vars" json:"-" doc:"Variables for this role. They win over all the others."`
	After     []string    `yaml:"after" json:"after,omitempty" doc:"What must be done first: HOST for all its roles, or HOST/ROLE."`

	// Line is where the range file names the role.
	Line int `yaml:"-" json:"-"`
}

// AnsibleVars is a YAML mapping of variables. It stays text, since Ansible reads
// yes, 0644 and !vault in ways of its own. It may hold secrets.
type AnsibleVars string

var (
	identifiers  = nameRule{regexp.MustCompile(`^[a-zA-Z_]\w*$`), "letters, digits and underscores, with no digit first"}
	ansibleRoles = nameRule{regexp.MustCompile(`^\w[\w.-]*$`), "a role's name, such as motd or geerlingguy.docker"}
)

// UnmarshalYAML takes a mapping, and spells out its aliases.
func (v *AnsibleVars) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return errors.New("want variables as keys and values; files of them go under vars_files")
	}
	whole, err := withoutAliases(node)
	if err != nil {
		return err
	}
	for i := 0; i < len(whole.Content); i += 2 {
		if key := whole.Content[i]; key.Value != "<<" && !identifiers.pattern.MatchString(key.Value) {
			return fmt.Errorf("the variable on line %d is named %.80q; want %s", key.Line, key.Value, identifiers.want)
		}
	}
	text, err := yaml.Marshal(whole)
	*v = AnsibleVars(text)
	return err
}

// withoutAliases also drops comments and flow style, so that neither counts as a change.
func withoutAliases(node *yaml.Node) (*yaml.Node, error) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	whole := &yaml.Node{Kind: node.Kind, Style: node.Style &^ yaml.FlowStyle, Value: node.Value, Line: node.Line}
	if node.Style&yaml.TaggedStyle != 0 {
		whole.Tag = node.Tag
	}
	for i, inner := range node.Content {
		inner, err := withoutAliases(inner)
		if err != nil {
			return nil, err
		}
		if node.Kind == yaml.MappingNode && i%2 == 0 && inner.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("a value on line %d begins with {{; put it in quotes", inner.Line)
		}
		whole.Content = append(whole.Content, inner)
	}
	return whole, nil
}

func (l *rangeLoader) ansible() {
	if shared := l.r.Ansible; shared != nil {
		if l.Has("ansible.requirements") {
			l.file("ansible.requirements", &shared.Requirements)
		}
		l.files("ansible.vars_files", shared.VarsFiles)
	}
	var hosts []string
	for _, h := range l.r.Hosts {
		hosts = append(hosts, h.Name)
	}
	for i, h := range l.r.Hosts {
		for j, group := range h.AnsibleGroups {
			l.matches(fmt.Sprintf("hosts[%d].ansible_groups[%d]", i, j), group, identifiers)
		}
		for j := range h.Ansible {
			role, at := &h.Ansible[j], fmt.Sprintf("hosts[%d].ansible[%d]", i, j)
			role.Line = l.Line(at + ".role")
			l.matches(at+".role", role.Role, ansibleRoles)
			l.files(at+".vars_files", role.VarsFiles)
			for k, earlier := range role.After {
				host, _, _ := strings.Cut(earlier, "/")
				rest := earlier[len(host):]
				l.among(fmt.Sprintf("%s.after[%d]", at, k), &host, "host", hosts)
				role.After[k] = host + rest
			}
		}
	}
}

func (l *rangeLoader) files(at string, paths []string) {
	for i := range paths {
		l.file(fmt.Sprintf("%s[%d]", at, i), &paths[i])
	}
}
