// Package inventory reads what a user declares: range files and scenario files.
//
// A loaded value is complete. Defaults are filled in, names are in lower case,
// paths are absolute and every reference resolves, so callers check nothing.
package inventory

import (
	"cmp"
	"net/netip"
	"slices"

	"labctl.invalid/labctl.git/internal/catalog"
)

// Range is a loaded range file.
type Range struct {
	Version  int       `yaml:"version" json:"version" required:"true" doc:"The file's format version: 1."`
	Name     string    `yaml:"name" json:"name" required:"true" doc:"Names the range's VMs, state and indices."`
	Networks []Network `yaml:"networks" json:"networks" required:"true" doc:"Each network is one VLAN."`
	Flows    []Flow    `yaml:"flows" json:"flows,omitempty" doc:"What the router lets through. It drops everything else."`
	Domain   *Domain   `yaml:"domain" json:"domain,omitempty" doc:"The Active Directory domain, on Windows or Samba."`
	Hosts    []Host    `yaml:"hosts" json:"hosts" required:"true" doc:"The range's VMs."`
	Rules    []string  `yaml:"rules" json:"rules,omitempty" blank:"for labctl's own rules" doc:"Sigma files or folders. The word 'shipped' stands for labctl's own, and is the default."`
	SIEM     SIEM      `yaml:"siem" json:"siem" doc:"The agent in the guests and the search cluster behind it."`
	Proxmox  *Proxmox  `yaml:"proxmox" json:"proxmox,omitempty" doc:"The cluster to build on. Without it the range runs on the local node."`
	Fabric   *Fabric   `yaml:"fabric" json:"fabric,omitempty" doc:"A Terraform module for what lies around the VMs."`
	Images   []Image   `yaml:"images" json:"images,omitempty" doc:"Media for the templates that Packer builds."`

	OtherDomains  []Domain `yaml:"other_domains" json:"other_domains,omitempty" doc:"Further domains, each a forest of its own. Epochs are played in the first."`
	SetupInternet []string `yaml:"setup_internet" json:"setup_internet,omitempty" doc:"The sites that scripts and Ansible roles may fetch from during set-up, each with the names below it, or 'all'."`
	Ansible       *Ansible `yaml:"ansible" json:"ansible,omitempty" doc:"What all the hosts' Ansible roles share."`

	// Path is the file that the range was read from.
	Path string `yaml:"-" json:"-"`
}

// Network is one VLAN with one IPv4 subnet.
type Network struct {
	Name   string       `yaml:"name" json:"name" required:"true" doc:"The name that flows use."`
	CIDR   netip.Prefix `yaml:"cidr" json:"cidr" required:"true" doc:"An IPv4 subnet."`
	Router netip.Addr   `yaml:"router" json:"router,omitzero" doc:"The router's address. The default is the subnet's first."`
	VLAN   int          `yaml:"vlan" json:"vlan,omitempty" doc:"Pins the VLAN. By default a free one is taken from proxmox.vlans."`
}

// Gateway returns the router's address on n.
func (n Network) Gateway() netip.Addr { return cmp.Or(n.Router, n.CIDR.Addr().Next()) }

// AllSites stands in [Range.SetupInternet] for every site with a public address.
const AllSites = "all"

// Outside is the destination of a flow that leaves the range by the router's uplink.
const Outside = "outside"

// Flow lets connections through the router. From and To each name a network or a host.
type Flow struct {
	From  string `yaml:"from" json:"from" required:"true" doc:"A network or a host."`
	To    string `yaml:"to" json:"to" required:"true" doc:"A network, a host, or 'outside' for the router's uplink."`
	Ports []Port `yaml:"ports" json:"ports,omitempty" blank:"to allow every port" doc:"Such as tcp/502, udp/1000-2000 or icmp. The default is everything."`
}

// Role is a job that labctl sets a host up for.
type Role string

// The shipped roles. A range has exactly one router.
const (
	RoleRouter Role = "router" // joins the networks, serves DNS and holds the sink
	RoleDC     Role = "dc"     // domain controller; the first one creates the forest
	RoleMember Role = "member" // joined to the domain
	RoleHMI    Role = "hmi"    // shows the PLC's process
	RoleSIEM   Role = "siem"   // runs the vendor agents' server
	RolePLC    Role = "plc"    // runs the tank behind Modbus TCP
)

// OS is a guest's operating system.
type OS string

// The systems that labctl builds templates for.
const (
	Debian12    OS = "debian-12"
	Ubuntu2404  OS = "ubuntu-24.04"
	Windows2019 OS = "windows-2019"
	Windows2022 OS = "windows-2022"
	Windows10   OS = "windows-10"
	Windows11   OS = "windows-11"
)

// Windows reports whether o is a version of Windows.
func (o OS) Windows() bool {
	return slices.Contains([]OS{Windows2019, Windows2022, Windows10, Windows11}, o)
}

// Host is one VM.
type Host struct {
	Name      string       `yaml:"name" json:"name" required:"true" doc:"The host name: up to 15 letters, digits and hyphens."`
	Roles     []Role       `yaml:"roles" json:"roles,omitempty" enum:"$role" doc:"What labctl sets the host up as."`
	Addresses []netip.Addr `yaml:"address" json:"address" doc:"One address or a list, each on a NIC of its own. The router takes none."`
	OS        OS           `yaml:"os" json:"os" enum:"debian-12,ubuntu-24.04,windows-2019,windows-2022,windows-10,windows-11" doc:"The default is debian-12."`
	Template  string       `yaml:"template" json:"template,omitempty" doc:"The name or VMID of a template of your own. The default is labctl's for the os."`
	Cores     int          `yaml:"cores" json:"cores" doc:"The default is 1, or 2 for Windows."`
	Memory    Size         `yaml:"memory" json:"memory" doc:"Such as 4G, or 4096 in MiB. The default is 512M for Debian, 2G for Ubuntu and 4G for Windows."`
	Disk      Size         `yaml:"disk" json:"disk,omitempty" doc:"Grows the template's disk to this size."`
	Node      string       `yaml:"node" json:"node,omitempty" doc:"Pins the VM to a Proxmox node. By default it goes where most memory is free."`
	Files     []File       `yaml:"files" json:"files,omitempty" doc:"Files of yours, copied in after the roles are set up."`
	Scripts   []string     `yaml:"scripts" json:"scripts,omitempty" doc:"Scripts of yours, run in order as the administrator after the files are in."`

	Plant      string `yaml:"plant" json:"plant,omitempty" blank:"for the tank" doc:"What a plc runs: tank, which is the default, boiler, or a plant file."`
	Domain     string `yaml:"domain" json:"domain,omitempty" doc:"For a dc or member: one of other_domains, in place of the range's domain."`
	Agent      Agent  `yaml:"agent" json:"agent,omitempty" enum:"none" blank:"for the range's agent" doc:"With 'none' the host reports nothing, and no scenario uses it."`
	Persistent bool   `yaml:"persistent" json:"persistent,omitempty" doc:"Leaves a host without roles out of reverts, so that it keeps what it holds."`

	Ansible       []AnsibleRole `yaml:"ansible" json:"ansible,omitempty" doc:"Ansible roles, applied in order after the scripts."`
	AnsibleVars   AnsibleVars   `yaml:"ansible_vars" json:"-" doc:"Variables for all of the host's Ansible roles. They win over the range's."`
	AnsibleGroups []string      `yaml:"ansible_groups" json:"ansible_groups,omitempty" doc:"Further groups of the Ansible inventory that hold the host."`
}

// Has reports whether h has the role.
func (h *Host) Has(role Role) bool { return slices.Contains(h.Roles, role) }

// Is reports whether one of h's roles has any of the catalog's traits. A host
// of another domain is no controller or member, but in the range that [Range.In] returns.
func (h *Host) Is(traits catalog.Trait) bool {
	if h.Domain != "" {
		traits &^= catalog.InDomain
	}
	return catalog.HasTrait(h.Roles, traits)
}

// File is a file of the user's that is copied into a guest.
type File struct {
	From string `yaml:"from" json:"from" required:"true" doc:"A path, relative to the range file."`
	To   string `yaml:"to" json:"to" required:"true" doc:"An absolute path in the guest."`
	Mode string `yaml:"mode" json:"mode" doc:"Octal permissions on Linux. The default is 0644."`
}

// Domain is an Active Directory forest of one domain.
type Domain struct {
	Name    string   `yaml:"name" json:"name" required:"true" doc:"The DNS name, such as corp.range.test."`
	NetBIOS string   `yaml:"netbios" json:"netbios" doc:"The default is the first label of the name, in capitals."`
	OUs     []string `yaml:"ous" json:"ous,omitempty" doc:"Organisational units. Staff/Finance nests one in another."`
	Groups  []string `yaml:"groups" json:"groups,omitempty" doc:"Security groups."`
	Users   []User   `yaml:"users" json:"users,omitempty" doc:"Accounts. labctl makes up their passwords."`
	Shares  []Share  `yaml:"shares" json:"shares,omitempty" doc:"SMB shares."`
}

// User is a domain account.
type User struct {
	Name     string   `yaml:"name" json:"name" required:"true" doc:"The logon name."`
	FullName string   `yaml:"full_name" json:"full_name,omitempty" doc:"The display name."`
	OU       string   `yaml:"ou" json:"ou,omitempty" doc:"One of domain.ous."`
	Groups   []string `yaml:"groups" json:"groups,omitempty" doc:"Any of domain.groups."`
}

// Share is an SMB share on a domain controller or member.
type Share struct {
	Name   string   `yaml:"name" json:"name" required:"true" doc:"The share's name."`
	Host   string   `yaml:"host" json:"host" doc:"The default is the first domain controller."`
	Groups []string `yaml:"groups" json:"groups,omitempty" blank:"to let every domain user in" doc:"Who may read and write. The default is every domain user."`
}

// Image names the media that Packer builds one system's template from.
type Image struct {
	OS         OS                `yaml:"os" json:"os" required:"true" enum:"ubuntu-24.04,windows-2019,windows-2022,windows-10,windows-11" doc:"The system to build."`
	ISO        string            `yaml:"iso" json:"iso" required:"true" doc:"The installer as a Proxmox volume, such as local:iso/server.iso."`
	VirtIO     string            `yaml:"virtio_iso" json:"virtio_iso,omitempty" doc:"Windows: the virtio-win ISO as a Proxmox volume."`
	Media      string            `yaml:"media" json:"media,omitempty" doc:"Windows: a folder with the OpenSSH, Cloudbase-Init and Sysmon installers."`
	Bridge     string            `yaml:"bridge" json:"bridge" doc:"A bridge with DHCP that the controller reaches. The default is vmbr0."`
	Recipe     string            `yaml:"recipe" json:"recipe,omitempty" doc:"A folder to build from in place of labctl's recipe. labctl image recipe writes one."`
	PackerVars map[string]string `yaml:"packer_vars" json:"packer_vars,omitempty" doc:"Further variables for the Packer template."`
}
