package catalog

import (
	"regexp"
	"slices"
)

// The stages that code gives a meaning to.
const (
	Phish     = "phish"
	OTChange  = "ot_change"
	Discovery = "discovery" // attains nothing, so it cannot be an objective
)

// Objectives lists the stages at which an intruder can have won, the shallowest first.
var Objectives = []string{Phish, "credentials_used", "persistence", "lateral_move", "data_access", "exfiltration", OTChange}

// The ways in which a step can log on before its command.
const (
	LogonDirect = "direct" // at the host itself
	LogonOnward = "onward" // across the network, from the actor's latest logon
)

// Right is something that a shipped step's user must be allowed. labctl grants
// it just before the step, to honest and hostile users alike.
type Right int

// The rights.
const (
	WriteCron    Right = iota + 1 // to write the step's file in /etc/cron.d through sudo
	WriteSudoers                  // likewise in /etc/sudoers.d
	AddAdmins                     // to change the members of Domain Admins
)

// Step is something that a scenario's intruder or users can do. It is also the
// format of a step file.
type Step struct {
	Version    int      `yaml:"version" required:"true" doc:"The file's format version: 1."`
	Name       string   `yaml:"name" required:"true" doc:"What scenarios write after do."`
	Summary    string   `yaml:"summary" doc:"What the step does, in a line."`
	Stage      string   `yaml:"stage" required:"true" enum:"$stage" doc:"The stage of an intrusion that the step attains."`
	Techniques []string `yaml:"techniques" doc:"The ATT&CK techniques that it stands in for, such as T1059.004."`
	Logon      string   `yaml:"logon" enum:"direct,onward" doc:"Logs on first: at the host itself, or from the latest logon. By default the step runs in the latest logon."`

	Arguments map[string]Argument `yaml:"arguments" doc:"Text that a scenario gives under with. The argument NAME is the command's variable $arg_NAME."`
	Linux     string              `yaml:"linux" doc:"The command for bash."`
	Windows   string              `yaml:"windows" doc:"The command for Windows PowerShell."`

	// DefaultValue is the {{value}} of a shipped step if the scenario gives none.
	DefaultValue int   `yaml:"-"`
	Needs        Right `yaml:"-"`
	// OnlyLogsOn is set if the step has worked once its logon is accepted, even if its command is cut off.
	OnlyLogsOn bool `yaml:"-"`
	// Reruns is set if the step runs a script that an earlier step dropped, and needs what that script calls.
	Reruns bool `yaml:"-"`

	// Path and Digest identify the step's file. A shipped step has neither.
	Path   string `yaml:"-"`
	Digest string `yaml:"-"`
}

// Argument is text that a step takes from a scenario.
type Argument struct {
	Doc     string  `yaml:"doc" doc:"What the argument is for."`
	Default *string `yaml:"default" blank:"to make the argument required" doc:"Its value if the scenario gives none. Without a default it is required."`
}

// Placeholder matches the {{name}} in a command for which labctl puts in a checked name.
var Placeholder = regexp.MustCompile(`\{\{ *(\w+) *\}\}`)

// placeholderKeys gives the key of a scenario's step from which each placeholder is filled.
// One without a key is filled from the range.
var placeholderKeys = map[string]string{
	"file": "file", "canary": "file", "domain": "domain", "checkin": "domain", "plc": "host",
	"account": "account", "value": "value", "dc": "",
}

func (s *Step) uses(placeholder string) bool {
	return slices.ContainsFunc(Placeholder.FindAllStringSubmatch(s.Linux+"\n"+s.Windows, -1), func(m []string) bool { return m[1] == placeholder })
}

// Keys says which of host, user, account, domain, file and value a scenario may
// give the step, and for each whether it must.
func (s *Step) Keys() map[string]bool {
	keys := map[string]bool{}
	for placeholder, key := range placeholderKeys {
		if key != "" && s.uses(placeholder) {
			optional := placeholder == "checkin" || placeholder == "value" && s.DefaultValue != 0
			keys[key] = keys[key] || !optional
		}
	}
	if s.LogsOn() {
		keys["host"], keys["user"] = true, true
	}
	return keys
}

// LogsOn reports whether the step begins with a logon.
func (s *Step) LogsOn() bool { return s.Logon != "" }

// UsesCanary reports whether the step's file is a canary that must be in place.
func (s *Step) UsesCanary() bool { return s.uses("canary") }

// UsesDirectory reports whether the step's command talks to a domain controller.
func (s *Step) UsesDirectory() bool { return s.uses("dc") }

// Command returns the step's command for Windows or for Linux, or "" if it has none.
func (s *Step) Command(windows bool) string {
	if windows {
		return s.Windows
	}
	return s.Linux
}

// Steps is a set of steps, such as [ShippedSteps].
type Steps []*Step

// Named returns the step with that name, or nil.
func (all Steps) Named(name string) *Step {
	if i := slices.IndexFunc(all, func(s *Step) bool { return s.Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

// Names lists the steps' names.
func (all Steps) Names() []string {
	names := make([]string, len(all))
	for i, s := range all {
		names[i] = s.Name
	}
	return names
}
