package ludus

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/inventory"
)

// These are the parts of a range file, without the keys that keep their defaults.
type (
	rangeFile struct {
		Version       int       `yaml:"version"`
		Name          string    `yaml:"name"`
		Networks      []network `yaml:"networks"`
		Flows         []flow    `yaml:"flows,omitempty"`
		Domain        *domain   `yaml:"domain,omitempty"`
		OtherDomains  []domain  `yaml:"other_domains,omitempty"`
		Hosts         []*host   `yaml:"hosts"`
		SetupInternet string    `yaml:"setup_internet,omitempty"`
		Ansible       struct {
			Requirements string     `yaml:"requirements,omitempty"`
			Vars         *yaml.Node `yaml:"vars,omitempty"`
		} `yaml:"ansible,omitempty"`
	}
	network struct {
		Name   string       `yaml:"name"`
		CIDR   netip.Prefix `yaml:"cidr"`
		Router netip.Addr   `yaml:"router"`
	}
	flow struct {
		From  string   `yaml:"from"`
		To    string   `yaml:"to"`
		Ports []string `yaml:"ports,omitempty"`
	}
	domain struct {
		Name    string    `yaml:"name"`
		NetBIOS string    `yaml:"netbios,omitempty"`
		Users   []account `yaml:"users,flow"`
	}
	account struct {
		Name string `yaml:"name"`
	}
	host struct {
		Name       string          `yaml:"name"`
		Roles      []string        `yaml:"roles,omitempty,flow"`
		Domain     string          `yaml:"domain,omitempty"`
		Address    string          `yaml:"address,omitempty"`
		OS         inventory.OS    `yaml:"os,omitempty"`
		Cores      int             `yaml:"cores,omitempty"`
		Memory     string          `yaml:"memory,omitempty"`
		Node       string          `yaml:"node,omitempty"`
		Agent      inventory.Agent `yaml:"agent,omitempty"`
		Persistent bool            `yaml:"persistent,omitempty"`
		Groups     []string        `yaml:"ansible_groups,omitempty,flow"`
		Ansible    []role          `yaml:"ansible,omitempty"`
		Vars       *yaml.Node      `yaml:"ansible_vars,omitempty"`
	}
	role struct {
		Role  string   `yaml:"role"`
		After []string `yaml:"after,omitempty,flow"`
	}
)

const cluster = `
# Put your cluster's values here.
proxmox:
  url: https://pve.example:8006
  token_id: labctl@pve!range
  token: {env: PROXMOX_TOKEN}
  storage: local-lvm
  bridge: vmbr0
  vlans: 1000-2099
  vmids: 9000-10099
  management: {bridge: vmbr1, cidr: 10.254.0.0/21}
`

func (im *importer) write(required []string) (*Import, error) {
	site := im.site()
	var text bytes.Buffer
	text.WriteString("# yaml-language-server: $schema=range.schema.json\n#\n# Made from a Ludus range config.")
	if len(im.notes) > 0 {
		text.WriteString(" This did not carry over as it was:")
	}
	for _, note := range im.notes {
		fmt.Fprintf(&text, "\n#   %s", note)
	}
	text.WriteString("\n")
	var top yaml.Node
	if err := top.Encode(im.out); err != nil {
		return nil, err
	}
	for i := 0; i < len(top.Content); i += 2 {
		if key := top.Content[i].Value; key == "networks" || key == "flows" {
			for _, item := range top.Content[i+1].Content {
				item.Style = yaml.FlowStyle
			}
		}
	}
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(&top); err != nil {
		return nil, err
	}
	text.WriteString(site)
	requirements, err := galaxy(required)
	return &Import{text.Bytes(), requirements, im.notes}, err
}

// site returns the blocks that only the user can fill in.
func (im *importer) site() string {
	var missing []inventory.OS
	for _, v := range im.vms {
		if v.OS != inventory.Debian12 && !slices.Contains(missing, v.OS) {
			missing = append(missing, v.OS)
		}
	}
	if missing == nil && !slices.ContainsFunc(im.all(), func(v *vm) bool { return v.Node != "" }) {
		return ""
	}
	im.notes = append(im.notes, Note{Text: "the range needs a Proxmox cluster: fill in the block proxmox"})
	text := cluster
	if missing != nil {
		im.notes = append(im.notes, Note{Text: "Ludus's templates lack cloud-init: fill in the block images, and run labctl image build for each"})
		text += "\nimages:\n"
	}
	for _, system := range missing {
		media := ""
		if system.Windows() {
			media = `, virtio_iso: "local:iso/virtio-win.iso", media: media`
		}
		text += fmt.Sprintf("  - {os: %s, iso: \"local:iso/%[1]s.iso\"%s}\n", system, media)
	}
	if slices.ContainsFunc(missing, inventory.OS.Windows) {
		im.notes = append(im.notes, Note{Text: "the Windows hosts have agent: none; to play epochs on them, set siem.agent to defend or wazuh and take that out"})
	}
	return text
}

// galaxy returns the requirements for some roles. A name of three parts is that of a collection's role.
func galaxy(roles []string) ([]byte, error) {
	if roles == nil {
		return nil, nil
	}
	lists := map[string][]account{}
	for _, name := range roles {
		kind := "roles"
		if strings.Count(name, ".") == 2 {
			kind, name = "collections", name[:strings.LastIndex(name, ".")]
		}
		if !slices.Contains(lists[kind], account{name}) {
			lists[kind] = append(lists[kind], account{name})
		}
	}
	return yaml.Marshal(lists)
}

// String returns the note on one line, whatever the config's keys hold.
func (n Note) String() string {
	text := n.Text
	if n.Path != "" && n.Path != "defaults" {
		text = fmt.Sprintf("line %d, %s: %s", n.Line, n.Path, n.Text)
	}
	return strings.Join(strings.Fields(text), " ")
}
