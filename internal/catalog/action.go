package catalog

import "slices"

// Action is something that a defender can do to the range. It is a tool of the
// gateway, an action in playbooks and a button in the console. It is scored as
// containing its target, unless it undoes another action.
type Action struct {
	Name    string
	Summary string // the tool's description
	Target  *Target
	// Undoes names the action that this one takes back.
	Undoes string
	// Disconnects is set if the action takes its host off the range's networks.
	Disconnects bool

	Verb     string // on the console's buttons
	Doing    string // begins the message of a failure, before the target
	Done     string // follows the target in the reply's state
	ReplyKey string // the reply's key for the target
	// Impact follows the target in what an analyst is told before confirming.
	Impact string
}

// Actions holds every response action.
var Actions = []*Action{
	{
		Name: "isolate_host", Target: Host, Disconnects: true,
		Summary: "Cut a host off from the range's networks. Its telemetry keeps coming.",
		Verb:    "Isolate", Doing: "isolating", Done: "is on a quarantine VLAN", ReplyKey: "isolated_host",
	},
	{
		Name: "release_host", Target: Host, Undoes: "isolate_host",
		Summary: "Put an isolated host back on its networks.",
		Verb:    "Release", Doing: "releasing", Done: "is on its own VLANs", ReplyKey: "released_host",
		Impact: "returns to its networks, with whatever still runs on it.",
	},
	{
		Name: "block_domain", Target: Domain,
		Summary: "Stop the range's DNS from resolving a domain and its subdomains.",
		Verb:    "Block", Doing: "blocking", Done: "no longer resolves at the router", ReplyKey: "blocked_domain",
		Impact: "and its subdomains stop resolving for every host.",
	},
	{
		Name: "reset_user", Target: User,
		Summary: "Reset a domain account's password and end its logons.",
		Verb:    "Reset", Doing: "resetting", Done: "has a new password and no logons", ReplyKey: "reset_user",
		Impact: "is logged off everywhere, and cannot log on again in this epoch.",
	},
	{
		Name: "disable_user", Target: User,
		Summary: "Disable a domain account and end its logons.",
		Verb:    "Disable", Doing: "disabling", Done: "is disabled and has no logons", ReplyKey: "disabled_user",
		Impact: "is logged off everywhere, and cannot log on again in this epoch.",
	},
	{
		Name: "end_process", Target: Process,
		Summary: "End one process of a domain user's. Give host_id and pid. Its children and the user's other processes go on.",
		Verb:    "End", Doing: "ending", Done: "no longer runs", ReplyKey: "ended_process",
		Impact: "ends at once, if it is a domain user's. Its children go on, and the user can start it again.",
	},
	{
		Name: "quarantine_file", Target: File,
		Summary: "Move one file of a domain user's out of their reach. Give host_id and path.",
		Verb:    "Quarantine", Doing: "quarantining", Done: "is in quarantine", ReplyKey: "quarantined_file",
		Impact: "is out of its owner's reach for the rest of the epoch, if that is a domain user. What already runs from it goes on.",
	},
	{
		Name: "block_address", Target: Address,
		Summary: "Make the router drop all traffic from and to an address. Traffic within one network does not pass the router.",
		Verb:    "Block", Doing: "blocking", Done: "is blocked at the router", ReplyKey: "blocked_address",
		Impact: "is blocked at the router for the rest of the epoch.",
	},
}

// ActionNamed returns the action with that name, or nil.
func ActionNamed(name string) *Action {
	return findAction(func(a *Action) bool { return a.Name == name })
}

// Undo returns the action that takes a back, or nil.
func (a *Action) Undo() *Action {
	return findAction(func(other *Action) bool { return other.Undoes == a.Name })
}

func findAction(fits func(*Action) bool) *Action {
	if i := slices.IndexFunc(Actions, fits); i >= 0 {
		return Actions[i]
	}
	return nil
}

// Contained returns the kind of thing that a tool contains, or nil if it contains nothing.
func Contained(tool string) *Target {
	if a := ActionNamed(tool); a != nil && a.Undoes == "" {
		return a.Target
	}
	return nil
}

// ActionNames lists the names of all actions.
func ActionNames() []string {
	names := make([]string, len(Actions))
	for i, a := range Actions {
		names[i] = a.Name
	}
	return names
}

// ContainmentNames lists the names of the actions that undo no other.
func ContainmentNames() []string {
	return slices.DeleteFunc(ActionNames(), func(name string) bool { return Contained(name) == nil })
}
