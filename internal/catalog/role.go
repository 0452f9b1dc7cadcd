package catalog

import "slices"

// Trait is something that a role makes true of its host. Traits combine with |.
type Trait uint

// The traits.
const (
	// Routes has an address on every network, the uplink, DNS and the sink.
	Routes Trait = 1 << iota
	// ServesDirectory holds the domain's accounts and checks its logons.
	ServesDirectory
	// JoinsDomain is a domain member, which users and intruders log on to.
	JoinsDomain
	// RunsProcess simulates the plant behind Modbus TCP.
	RunsProcess
	// ShowsProcess gives the operators their view of the plant.
	ShowsProcess
	// Collects runs the vendor agents' server, apart from the epochs.
	Collects

	// InDomain is a controller or a member.
	InDomain = ServesDirectory | JoinsDomain
	// Infrastructure takes part in what other hosts do: it logs their steps,
	// and those steps fail while it is isolated.
	Infrastructure = Routes | ServesDirectory
)

// Role is a job that labctl sets a host up for.
type Role struct {
	Name    string
	Summary string
	Traits  Trait

	// Systems lists the operating systems that can have the role. Nil means all.
	Systems []string
	// Excludes lists the roles that the same host cannot have.
	Excludes []string
	// Needs lists the roles that some host of the range must have.
	Needs []string

	// LinuxScript and WindowsScript name files in images/linux and
	// images/windows that set the role up, after the host has joined its domain.
	// A role whose traits say all that it does needs neither.
	LinuxScript, WindowsScript string
	// Services lists the systemd units that must run on a Linux host after a revert.
	Services []string

	// Impact warns an analyst who is about to isolate such a host.
	Impact string
}

var linux = []string{"debian-12", "ubuntu-24.04"}

// Roles holds every role.
var Roles = []Role{
	{
		Name: "router", Summary: "Joins the networks, serves DNS and holds the sink. A range has exactly one.",
		Traits: Routes, Systems: linux, Excludes: []string{"dc", "plc"},
		Services: []string{"nftables", "labctl-dns"},
		Impact:   "It is the router: every flow between zones stops, and so does DNS.",
	},
	{
		Name: "dc", Summary: "A domain controller. The first one creates the forest.",
		Traits: ServesDirectory, Systems: append([]string{"windows-2019", "windows-2022"}, linux...), Excludes: []string{"member"},
		Services: []string{"samba-ad-dc"},
		Impact:   "It is a domain controller: logons that depend on it fail.",
	},
	{
		Name: "member", Summary: "Joins the domain. Scenarios log on to members.",
		Traits:   JoinsDomain,
		Services: []string{"smbd", "winbind"},
	},
	{
		Name: "hmi", Summary: "Shows a PLC's process to the operators.",
		Traits: ShowsProcess, Systems: linux, Needs: []string{"plc"},
		Impact: "It is an HMI: the operators lose their view of the process.",
	},
	{
		Name: "plc", Summary: "Runs a simulated plant behind Modbus TCP, and perhaps OPC UA.",
		Traits: RunsProcess, Systems: linux,
		Impact: "It is a PLC: the process runs on, and nobody can see or steer it.",
	},
	{
		Name: "siem", Summary: "Runs Elastic's or Wazuh's server for the range. It is never reverted.",
		Traits: Collects, Systems: linux, Excludes: []string{"router", "dc", "member", "hmi", "plc"},
	},
}

// RolesNamed returns the entries of the named roles, in the order given. It skips unknown names.
func RolesNamed[Name ~string](names []Name) []Role {
	var roles []Role
	for _, name := range names {
		if i := slices.IndexFunc(Roles, func(role Role) bool { return role.Name == string(name) }); i >= 0 {
			roles = append(roles, Roles[i])
		}
	}
	return roles
}

// HasTrait reports whether one of the named roles has any of the traits.
func HasTrait[Name ~string](names []Name, traits Trait) bool {
	return slices.ContainsFunc(Roles, func(role Role) bool {
		return role.Traits&traits != 0 && slices.Contains(names, Name(role.Name))
	})
}

// RoleNames lists the names of all roles.
func RoleNames() []string {
	names := make([]string, len(Roles))
	for i, role := range Roles {
		names[i] = role.Name
	}
	return names
}
