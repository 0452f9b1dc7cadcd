package inventory

import "net/netip"

// Proxmox says how to reach a cluster and which parts of it a range may use.
type Proxmox struct {
	URL           string     `yaml:"url" json:"url" required:"true" doc:"Such as https://pve.example:8006, with or without /api2/json."`
	TokenID       string     `yaml:"token_id" json:"token_id" required:"true" doc:"Such as labctl@pve!range."`
	Token         Secret     `yaml:"token" json:"token" required:"true" doc:"Where the token's secret is kept."`
	TLS           TLS        `yaml:"tls" json:"tls" doc:"What to trust in place of the system's authorities."`
	Nodes         []string   `yaml:"nodes" json:"nodes,omitempty" blank:"to use every node" doc:"The nodes to use. The default is all that are online."`
	Pool          string     `yaml:"pool" json:"pool,omitempty" doc:"An existing pool that the VMs join."`
	Storage       string     `yaml:"storage" json:"storage" required:"true" doc:"Holds the templates' and the VMs' disks."`
	ImportStorage string     `yaml:"import_storage" json:"import_storage" doc:"A storage with the content type 'import', which the image is uploaded to. The default is local."`
	Clone         CloneMode  `yaml:"clone" json:"clone" enum:"linked,full" doc:"The default is linked."`
	Bridge        string     `yaml:"bridge" json:"bridge" required:"true" doc:"The bridge that carries the range's VLANs."`
	VLANs         Span       `yaml:"vlans" json:"vlans" required:"true" doc:"The VLANs that labctl may take, such as 1000-1199: one a network and one a host."`
	VMIDs         Span       `yaml:"vmids" json:"vmids" blank:"to take 9000-9999" doc:"The VMIDs that labctl may take. The default is 9000-9999."`
	Management    Management `yaml:"management" json:"management" required:"true" doc:"The network over which the controller reaches the guests."`
	Uplink        *Uplink    `yaml:"uplink" json:"uplink,omitempty" doc:"The router's way out, for flows to 'outside'."`
	Parallel      Parallel   `yaml:"parallel" json:"parallel" doc:"How many tasks run at once."`
}

// CloneMode says whether a VM shares its template's disk.
type CloneMode string

// The clone modes.
const (
	CloneLinked CloneMode = "linked"
	CloneFull   CloneMode = "full"
)

// Management is the network that every host's first NIC is on.
type Management struct {
	Bridge string       `yaml:"bridge" json:"bridge" required:"true" doc:"The bridge that carries it."`
	VLAN   int          `yaml:"vlan" json:"vlan,omitempty" blank:"for untagged traffic" doc:"Its VLAN on that bridge. The default is untagged."`
	CIDR   netip.Prefix `yaml:"cidr" json:"cidr" required:"true" doc:"Its subnet. Guests get addresses from the tenth on."`
	// Controller is the source address that guests see on labctl's connections.
	Controller netip.Addr `yaml:"controller" json:"controller" doc:"The controller's or jump host's address on it. The default is the first."`
	Jump       *Jump      `yaml:"jump" json:"jump,omitempty" doc:"An SSH server that reaches the network, if the controller does not."`
}

// Jump is an SSH server that forwards connections to the management network.
type Jump struct {
	Address string `yaml:"address" json:"address" required:"true" doc:"Its host and port. The default port is 22."`
	User    string `yaml:"user" json:"user" required:"true" doc:"The account to log on as."`
	KeyFile string `yaml:"key_file" json:"key_file" required:"true" doc:"That account's private key."`
	HostKey string `yaml:"host_key" json:"host_key" required:"true" doc:"The server's public key, as in its ssh_host_ed25519_key.pub."`
}

// Uplink is an extra NIC of the router's.
type Uplink struct {
	Bridge  string       `yaml:"bridge" json:"bridge" required:"true" doc:"The bridge that carries it."`
	VLAN    int          `yaml:"vlan" json:"vlan,omitempty" blank:"for untagged traffic" doc:"Its VLAN on that bridge. The default is untagged."`
	Address netip.Prefix `yaml:"address" json:"address" required:"true" doc:"The router's address there, with the prefix length."`
	Gateway netip.Addr   `yaml:"gateway" json:"gateway" required:"true" doc:"The next hop."`
}

// Parallel bounds the tasks that labctl has running at once.
type Parallel struct {
	Node    int `yaml:"node" json:"node" doc:"Tasks on one node. The default is 8."`
	Storage int `yaml:"storage" json:"storage" doc:"Clones and deletions on one storage. The default is 2."`
}

// TLS names what to trust for one server. Certificates are always verified.
type TLS struct {
	CAFile      string `yaml:"ca_file" json:"ca_file,omitempty" doc:"A PEM file of authorities."`
	Fingerprint string `yaml:"fingerprint" json:"fingerprint,omitempty" blank:"to trust the authorities" doc:"The SHA-256 of the server's certificate."`
}

// Fabric is a Terraform module that is applied before the VMs are made.
type Fabric struct {
	Module string         `yaml:"module" json:"module" required:"true" doc:"The module's folder, or 'shipped' for labctl's own."`
	Binary string         `yaml:"binary" json:"binary,omitempty" doc:"The program to run. The default is terraform, else tofu."`
	Vars   map[string]any `yaml:"vars" json:"vars,omitempty" doc:"The module's input variables."`
}

// Agent is the program that sends a guest's telemetry.
type Agent string

// The agents.
const (
	AgentSensor Agent = "sensor" // labctl's own, for Linux guests
	AgentDefend Agent = "defend" // Elastic Agent with Elastic Defend
	AgentWazuh  Agent = "wazuh"
	AgentNone   Agent = "none" // for a single host
)

// SIEM says where telemetry goes.
type SIEM struct {
	Agent Agent `yaml:"agent" json:"agent" enum:"sensor,defend,wazuh" blank:"for labctl's own sensor" doc:"The default is labctl's own sensor."`
	// Search is nil when labctl runs OpenSearch itself.
	Search     *Server        `yaml:"search" json:"search,omitempty" doc:"Elasticsearch, OpenSearch or Wazuh's indexer. By default labctl runs OpenSearch on loopback."`
	Intake     netip.AddrPort `yaml:"intake" json:"intake" doc:"Where sensors send events, on the management network. The default is port 9280 of the controller."`
	Kibana     *Server        `yaml:"kibana" json:"kibana,omitempty" doc:"Kibana, for Fleet and for detection rules."`
	Defend     *Defend        `yaml:"defend" json:"defend,omitempty" doc:"Settings for the agent 'defend'."`
	Wazuh      *Wazuh         `yaml:"wazuh" json:"wazuh,omitempty" doc:"Settings for the agent 'wazuh'."`
	Installers string         `yaml:"installers" json:"installers,omitempty" doc:"A folder of agent installers with their checksums. By default they are fetched from the vendor."`
	// Address is valid only in a range that has a host with the role siem.
	Address netip.Addr `yaml:"address" json:"address,omitzero" doc:"That of the host with the role siem on the management network. The default is the first that is not the controller's."`

	Mappings map[string]string `yaml:"mappings" json:"mappings,omitempty" doc:"For a Sigma layout (audit, defend, winlog or wazuh), a file that extends it."`
}

// Server is an HTTP API and the account that labctl uses on it.
type Server struct {
	URL      string `yaml:"url" json:"url" required:"true" doc:"Its address as the controller reaches it."`
	User     string `yaml:"user" json:"user,omitempty" doc:"The account, with a password."`
	Password Secret `yaml:"password" json:"password" doc:"Where the account's password is kept."`
	APIKey   Secret `yaml:"api_key" json:"api_key" doc:"Where an Elastic API key is kept, in place of an account."`
	TLS      TLS    `yaml:"tls" json:"tls" doc:"What to trust in place of the system's authorities."`
}

// Defend configures Elastic Agent with Elastic Defend.
type Defend struct {
	Version     string         `yaml:"version" json:"version" required:"true" doc:"Elastic Agent's version."`
	FleetServer netip.AddrPort `yaml:"fleet_server" json:"fleet_server" doc:"Fleet Server's address and port on the management network."`
	Output      netip.AddrPort `yaml:"output" json:"output" doc:"Elasticsearch's address and port on the management network."`
	CAFile      string         `yaml:"ca_file" json:"ca_file,omitempty" doc:"The authority that agents trust for Fleet Server."`
	Mode        string         `yaml:"mode" json:"mode" enum:"detect,prevent" doc:"The default is detect."`
}

// Wazuh configures Wazuh 4.x agents.
type Wazuh struct {
	Version           string     `yaml:"version" json:"version" required:"true" doc:"The agent's version, 4.x."`
	API               Server     `yaml:"api" json:"api" doc:"The manager's API."`
	Manager           netip.Addr `yaml:"manager" json:"manager" doc:"The manager's address on the management network."`
	EnrolmentPassword Secret     `yaml:"enrolment_password" json:"enrolment_password" doc:"Where authd's password is kept, if it has one."`
}

// Endpoints returns the TCP servers on the management network that guests may
// reach. The VM firewall drops every other connection that a guest opens there.
func (s SIEM) Endpoints() []netip.AddrPort {
	endpoints := []netip.AddrPort{s.Intake}
	if s.Defend != nil {
		endpoints = append(endpoints, s.Defend.FleetServer, s.Defend.Output)
	}
	if s.Wazuh != nil {
		endpoints = append(endpoints, netip.AddrPortFrom(s.Wazuh.Manager, 1514), netip.AddrPortFrom(s.Wazuh.Manager, 1515))
	}
	return endpoints
}
