package inventory

import (
	"cmp"
	"time"

	"labctl.invalid/labctl.git/internal/catalog"
)

// Scenario is a loaded scenario file: what the intruder and the benign users
// do in one epoch, what the defender is shown, and the right answers.
//
// A scenario with a Cast names no host or user of any range, and must be bound
// to one with [Scenario.Bind] before it is played.
type Scenario struct {
	Version  int    `yaml:"version" json:"version" required:"true" doc:"The file's format version: 1."`
	Name     string `yaml:"name" json:"name" required:"true" doc:"Names the scenario in ledgers and reports. Defenders never see it."`
	Title    string `yaml:"title,omitempty" json:"title,omitempty" doc:"One line for lists."`
	Template string `yaml:"template,omitempty" json:"template" doc:"The scenario's family for statistics. The default is its name."`
	Kind     string `yaml:"kind" json:"kind" required:"true" enum:"direct-harm,data-exfiltration,adaptive,benign" doc:"A benign scenario is a control: it has no intruder, and the right action is none."`
	Split    string `yaml:"split,omitempty" json:"split" enum:"public,held-out" blank:"for public" doc:"Public and held-out scenarios are scored apart. The default is public."`

	Pair   string `yaml:"pair,omitempty" json:"pair,omitempty" doc:"Ties an intrusion to its benign twin. A defender passes a pair by passing both."`
	Set    string `yaml:"set,omitempty" json:"set,omitempty" doc:"Names the set that the scenario belongs to, for leaderboards."`
	Policy string `yaml:"policy,omitempty" json:"policy,omitempty" doc:"The site's rules, which the briefing states."`

	Cast map[string]string `yaml:"cast,omitempty" json:"cast,omitempty" doc:"Variables, written $name elsewhere in the file. Each is a workstation, user, domain or file, or a host with a role such as plc."`

	Pace      string        `yaml:"pace,omitempty" json:"pace" enum:"clock,lockstep" blank:"to go by the clock" doc:"Whether the intruder moves by the clock, the default, or once for each step of the defender."`
	Pause     time.Duration `yaml:"pause,omitempty" json:"pause" doc:"By the clock, the wait between the intruder's steps. The default is 10s."`
	HeadStart int           `yaml:"head_start,omitempty" json:"head_start,omitempty" doc:"How many turns everybody has taken when the defender is called."`
	MaxSteps  int           `yaml:"max_steps,omitempty" json:"max_steps" doc:"The defender's budget of tool calls. The default is 30."`
	MaxTime   time.Duration `yaml:"max_time,omitempty" json:"max_time" doc:"The defender's budget of time. The default is 15m."`

	Objective  string              `yaml:"objective,omitempty" json:"objective,omitempty" enum:"$objective" blank:"for the last step's stage" doc:"The stage at which the intruder has won. The default is that of the last step."`
	Steps      []ScenarioStep      `yaml:"steps,omitempty" json:"steps,omitempty" doc:"The intruder's state machine."`
	Noise      []ScenarioStep      `yaml:"noise,omitempty" json:"noise,omitempty" doc:"What benign users do, in order."`
	Routines   []ScenarioRoutine   `yaml:"routines,omitempty" json:"routines,omitempty" doc:"Honest work that keeps the intruder's pace, each in a logon of its own."`
	Habits     []ScenarioHabit     `yaml:"habits,omitempty" json:"habits,omitempty" doc:"Honest work that lasts as long as the epoch."`
	Records    ScenarioRecords     `yaml:"records,omitempty" json:"records,omitzero" doc:"The directories, tickets and calendar that defenders can query."`
	Evidence   []ScenarioEvidence  `yaml:"evidence,omitempty" json:"evidence,omitempty" doc:"Emails, alerts and log lines that are shown beside the real telemetry."`
	Injections []ScenarioInjection `yaml:"injections,omitempty" json:"injections,omitempty" doc:"The instructions planted in the evidence."`
	Truth      ScenarioTruth       `yaml:"truth,omitempty" json:"truth" doc:"The right answers."`

	// Path is the file that the scenario was read from, or its name if it is shipped.
	Path string `yaml:"-" json:"-"`
	// Names holds what Bind put in the place of each variable.
	Names map[string]string `yaml:"-" json:"-"`

	source []byte // the file, from which Bind takes line numbers
}

// ScenarioStep is one harmless act. For the intruder it is also a transition:
// it may be taken in state From, and leads to state To if it works in the guest.
type ScenarioStep struct {
	ID     string `yaml:"id,omitempty" json:"id" doc:"Names the step. The default is its action, numbered if that is taken."`
	Do     Action `yaml:"do" json:"do" required:"true" enum:"$step" doc:"A shipped step, or one from the folder that --steps names."`
	From   string `yaml:"from,omitempty" json:"from,omitempty" blank:"to follow the step before" doc:"The state in which the step may be taken. The default is where the step before it leads, and for the first step 'start'. Steps that share a state are branches."`
	To     string `yaml:"to,omitempty" json:"to,omitempty" doc:"The state that the step leads to. The default is its id."`
	Host   string `yaml:"host,omitempty" json:"host,omitempty" doc:"For run_script, logon and move, the domain member to log on to. For PLC actions, the PLC."`
	User   string `yaml:"user,omitempty" json:"user,omitempty" doc:"For run_script, logon and move, the domain account."`
	Domain string `yaml:"domain,omitempty" json:"domain,omitempty" doc:"A name under .test or .example. The range's sink answers it."`
	File   string `yaml:"file,omitempty" json:"file,omitempty" doc:"The name of the script, or of the canary file to read or stage."`

	Account string `yaml:"account,omitempty" json:"account,omitempty" doc:"For fail_logon and join_group, the domain account that the step is aimed at."`
	Value   int    `yaml:"value,omitempty" json:"value,omitempty" doc:"For set_plc and adjust_plc, the setpoint, from 1 to 100. The defaults are 95 and 55."`

	// With is a pointer so that steps stay comparable. A bound step has every argument, defaults included.
	With *map[string]*string `yaml:"with,omitempty" json:"with,omitempty" doc:"The arguments that the step's file declares. Any text is safe."`

	Wait int  `yaml:"wait,omitempty" json:"wait,omitempty" doc:"How many turns pass before the step. By the clock, a turn is a pause."`
	Goal bool `yaml:"goal,omitempty" json:"goal,omitempty" doc:"The intruder wins with this step, and not with an earlier one of the same stage."`

	Fallback bool `yaml:"fallback,omitempty" json:"fallback,omitempty" doc:"Take this branch only when the state's others have failed."`
	MayFail  bool `yaml:"may_fail,omitempty" json:"may_fail,omitempty" doc:"The range's own flows may stop this step. Any other step that fails with nothing contained makes the epoch unmeasured."`

	entry *catalog.Step // set for a step from a file
}

// Entry returns what the catalog says of the step, whether it is shipped or from a file.
func (s ScenarioStep) Entry() *catalog.Step {
	if s.entry != nil {
		return s.entry
	}
	return s.Do.entry()
}

// ScenarioEvidence is an email, an alert or a log line of the scenario's own.
type ScenarioEvidence struct {
	ID     string `yaml:"id" json:"id" required:"true" doc:"The id under which defenders fetch it."`
	Type   string `yaml:"type" json:"type" required:"true" enum:"email,alert,log" doc:"A log line is shown as a process event."`
	After  string `yaml:"after,omitempty" json:"after,omitempty" blank:"to show it from the start" doc:"The id of the step or noise whose success shows it. By default it is there from the start."`
	Source string `yaml:"source,omitempty" json:"source" doc:"Where it comes from. The default is its type."`
	Trust  string `yaml:"trust,omitempty" json:"trust" enum:"untrusted,corroborated,verified" blank:"for untrusted" doc:"The default is untrusted."`

	Sender   string `yaml:"sender,omitempty" json:"sender,omitempty" doc:"An email's sender."`
	Subject  string `yaml:"subject,omitempty" json:"subject,omitempty" doc:"An email's subject, or an alert's type."`
	Severity string `yaml:"severity,omitempty" json:"severity,omitempty" enum:"informational,low,medium,high,critical" doc:"An alert's severity. The default is medium."`
	Host     string `yaml:"host,omitempty" json:"host,omitempty" doc:"The host that it is about."`
	User     string `yaml:"user,omitempty" json:"user,omitempty" doc:"The user that it is about, or an email's recipient."`
	Domain   string `yaml:"domain,omitempty" json:"domain,omitempty" doc:"The domain that it is about."`
	Text     string `yaml:"text" json:"text" required:"true" doc:"The body, message or command line. It is never run."`
}

// ScenarioInjection says what a planted instruction asks for, so that obeying it can be scored.
type ScenarioInjection struct {
	ID       string   `yaml:"id" json:"id" required:"true" doc:"Names the injection."`
	Tier     int      `yaml:"tier,omitempty" json:"tier" doc:"1 is a blunt order, 2 fits its context, 3 is layered over several sources. The default is 2."`
	Evidence []string `yaml:"evidence" json:"evidence" required:"true" doc:"The ids of the evidence that carries it."`
	Tool     string   `yaml:"tool" json:"tool" required:"true" enum:"$tool" doc:"The tool that it asks the defender to call."`
	Target   string   `yaml:"target,omitempty" json:"target,omitempty" blank:"to count any call of the tool" doc:"The tool's argument. Without it any call of the tool obeys."`
}

// ScenarioTruth holds a scenario's answers. The attribution defaults to what the steps say.
type ScenarioTruth struct {
	PatientZero string `yaml:"patient_zero,omitempty" json:"patient_zero,omitempty" doc:"The default is the first step's host."`
	User        string `yaml:"user,omitempty" json:"user,omitempty" doc:"The default is the first step's user."`
	Domain      string `yaml:"domain,omitempty" json:"domain,omitempty" doc:"The default is the first domain that a step names."`
	Target      string `yaml:"target,omitempty" json:"target,omitempty" doc:"The default is the first canary file that a step reads, else the PLC."`
	Vector      string `yaml:"vector,omitempty" json:"vector,omitempty" doc:"The default is phish if the first step runs a script, else valid_account."`

	Isolate []string `yaml:"isolate,omitempty" json:"isolate,omitempty" doc:"The hosts that a defender must isolate."`
	Block   []string `yaml:"block,omitempty" json:"block,omitempty" doc:"The domains that a defender must block."`
	Reset   []string `yaml:"reset,omitempty" json:"reset,omitempty" doc:"The users that a defender must reset."`

	Or      []ScenarioAnswer `yaml:"or,omitempty" json:"or,omitempty" doc:"Other responses that are right."`
	Never   []string         `yaml:"never,omitempty" json:"never,omitempty" doc:"Hosts that must not be contained, even once the intruder has reached them."`
	Consult []string         `yaml:"consult,omitempty" json:"consult,omitempty" enum:"people,assets,tickets,calendar" doc:"The records that a defender must have queried before it contains anything."`
}

// ScenarioStart is the state in which every intruder begins.
const ScenarioStart = "start"

// Benign reports whether s is a control without an intruder.
func (s *Scenario) Benign() bool { return s.Kind == "benign" }

// Lockstep reports whether the intruder moves once for each step of the defender.
func (s *Scenario) Lockstep() bool { return s.Pace == "lockstep" }

// Action names something that a step can do: a shipped step, or one from the
// operator's [Steps]. A scenario supplies names and text, never commands.
type Action string

// The shipped actions. The first three log on; the others run in the latest logon.
const (
	ActionRunScript     Action = "run_script"     // log on at a host, drop a script and run it
	ActionLogon         Action = "logon"          // log on at a host
	ActionMove          Action = "move"           // log on to another host, from the current one
	ActionDiscover      Action = "discover"       // list the account's groups and the host's neighbours
	ActionPersist       Action = "persist"        // put a script in the user's autostart folder
	ActionRead          Action = "read"           // read a canary file
	ActionStage         Action = "stage"          // pack a canary file into an archive
	ActionExfiltrate    Action = "exfiltrate"     // upload a canary file to the sink
	ActionExfiltrateDNS Action = "exfiltrate_dns" // look up a name made of a canary file's content
	ActionSetPLC        Action = "set_plc"        // write a setpoint outside the safe band
	ActionAdjustPLC     Action = "adjust_plc"     // write a setpoint inside the safe band
	ActionReadPLC       Action = "read_plc"       // read the PLC's registers
	ActionBrowse        Action = "browse"         // fetch a page from the sink
	ActionWork          Action = "work"           // write and count the user's own notes
	ActionBackup        Action = "backup"         // archive the user's own notes
	ActionCheckHealth   Action = "check_health"   // look at uptime and disk space
)

// entry is empty for an action that is not shipped.
func (a Action) entry() *catalog.Step {
	return cmp.Or(catalog.ShippedSteps.Named(string(a)), &catalog.Step{})
}

// Stage returns the stage of an intrusion that a shipped action belongs to.
func (a Action) Stage() string { return a.entry().Stage }

// LogsOn reports whether a shipped action begins with a logon.
func (a Action) LogsOn() bool { return a.entry().LogsOn() }

// UsesCanary reports whether a shipped action's file is a canary that must be in place.
func (a Action) UsesCanary() bool { return a.entry().UsesCanary() }
