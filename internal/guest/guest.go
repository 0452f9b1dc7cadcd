// Package guest is what the controller and labctl-guest, the program that it
// installs in Linux guests, agree on. The program's parts are in internal/guestd.
package guest

// Paths in a guest.
const (
	ProgramPath = "/usr/local/bin/labctl-guest"
	ConfigPath  = "/etc/labctl/guest.json"
	DNSLog      = "/var/log/labctl-dns.log"
	SambaLog    = "/var/log/samba/audit.json"
)

// Where the program serves HTTP.
const (
	TankAddress = "127.0.0.1:8502"
	HMIPort     = "8080"
)

// The prefixes that the router's firewall logs packets with.
const (
	FlowAllowed = "flow_allowed"
	FlowDenied  = "flow_denied"
)

// Config says what the program does in one guest. The controller always
// installs the two together, so the format needs no version of its own.
type Config struct {
	// Intake is the host and port that events go to, with Token.
	Intake string `json:"intake"`
	Token  string `json:"token"`
	// Hosts maps the range's addresses to its hosts' names.
	Hosts map[string]string `json:"hosts"`
	// Audit reads kernel audit. It is off where a vendor's agent does that.
	Audit bool `json:"audit"`
	// Sink is an address to serve the sink on. It also turns on the router's logs.
	Sink string `json:"sink,omitempty"`
	// Samba reads a domain controller's log.
	Samba bool `json:"samba,omitempty"`
	// PLC is a plant to run.
	PLC *Plant `json:"plc,omitempty"`
	// HMI is the address of a PLC to show, which runs Shown.
	HMI   string `json:"hmi,omitempty"`
	Shown *Plant `json:"shown,omitempty"`
}
