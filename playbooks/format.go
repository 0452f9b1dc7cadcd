package playbooks

import (
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/ledger"
)

// version is the newest format that this package reads.
const version = 1

// file is a playbook as it is written.
type file struct {
	Version         int        `yaml:"version" required:"true" doc:"The file's format version: 1."`
	Name            string     `yaml:"name" required:"true" doc:"The name under which its actions are recorded."`
	Description     string     `yaml:"description,omitempty" doc:"What it does, in a sentence."`
	MinTrust        string     `yaml:"min_trust,omitempty" enum:"untrusted,corroborated,verified" doc:"The least trust that an alert, and the evidence for a target, must have. The default is verified."`
	MaxContainments *int       `yaml:"max_containments,omitempty" blank:"for no limit" doc:"How many containments it may carry out in an epoch. The default is no limit."`
	Protected       protected  `yaml:"protected,omitempty" doc:"What it never contains."`
	DryRun          bool       `yaml:"dry_run,omitempty" doc:"Record every action and change nothing."`
	Responses       []response `yaml:"responses,omitempty" doc:"Each alert goes through every response whose trigger it meets, in order."`
	Report          string     `yaml:"report,omitempty" doc:"A SELECT whose first row becomes the incident report."`
}

type protected struct {
	Hosts   []string `yaml:"hosts,omitempty" doc:"Names, qualified names, addresses, subnets, or patterns such as dc*."`
	Roles   []string `yaml:"roles,omitempty" enum:"$role" doc:"Hosts with any of these roles."`
	Users   []string `yaml:"users,omitempty" doc:"Account names, with or without their domain, or patterns."`
	Domains []string `yaml:"domains,omitempty" doc:"DNS names, each with its subdomains and its parents."`
}

type response struct {
	Name    string  `yaml:"name" required:"true" doc:"Appears in the reason of each action."`
	Trigger trigger `yaml:"trigger,omitempty" blank:"to take up every alert" doc:"Which alerts it takes up. The default is all."`
	Steps   []step  `yaml:"steps" required:"true" doc:"Queries and actions, run in order."`
}

type trigger struct {
	MinLevel  string     `yaml:"min_level,omitempty" enum:"informational,low,medium,high,critical" blank:"for any severity" doc:"The least severity."`
	Rules     []string   `yaml:"rules,omitempty" blank:"for any rule" doc:"Rule ids or titles, or patterns of them. Any one must fit."`
	Tags      []string   `yaml:"tags,omitempty" blank:"for any tag" doc:"Rule tags or patterns, such as attack.t1059*. Any one must fit."`
	Threshold *threshold `yaml:"threshold,omitempty" blank:"to answer every alert" doc:"Waits for several alerts."`
}

type threshold struct {
	Count  int           `yaml:"count" required:"true" doc:"How many alerts must meet the trigger."`
	Within time.Duration `yaml:"within,omitempty" blank:"to count over the whole epoch" doc:"Such as 5m. The default is the whole epoch."`
	Per    string        `yaml:"per,omitempty" enum:"host,user,rule" blank:"to count all alerts together" doc:"Counts apart for each host, user or rule."`
}

// step is a task with a failure branch.
type step struct {
	Task      task   `yaml:",inline"`
	OnFailure []task `yaml:"on_failure,omitempty" doc:"Run if the step fails, is refused or is not approved."`
	Stop      bool   `yaml:"stop_on_failure,omitempty" doc:"Ends the response for this alert if the step fails, once on_failure has run."`
}

// task is a query or an action.
type task struct {
	Evidence string `yaml:"evidence,omitempty" doc:"Names the rows of query, for later steps."`
	Query    string `yaml:"query,omitempty" doc:"A SELECT over the epoch, which may use :alert_id, :rule, :host, :user and :domain."`
	Attempts int    `yaml:"attempts,omitempty" doc:"Repeats a query that finds nothing, a second apart, up to this many times in all."`

	Action       string        `yaml:"action,omitempty" enum:"$action" doc:"What to do."`
	Target       string        `yaml:"target,omitempty" doc:"EVIDENCE.COLUMN: the action is taken on each value. For a process or a file, the row's host_id says where."`
	Approval     *approval     `yaml:"approval,omitempty" blank:"to act without asking" doc:"Asks a person first."`
	ReleaseAfter time.Duration `yaml:"release_after,omitempty" blank:"to keep the host isolated" doc:"Releases an isolated host after this long."`

	When []condition `yaml:"when,omitempty" blank:"to run the step always" doc:"The step is skipped unless all of these hold."`
}

type approval struct {
	Timeout time.Duration `yaml:"timeout" required:"true" doc:"How long to wait, such as 2m."`
	Default string        `yaml:"default" required:"true" enum:"approve,deny" doc:"The decision if nobody makes one."`
}

type condition struct {
	Evidence string `yaml:"evidence" required:"true" doc:"An earlier query."`
	AtLeast  *int   `yaml:"at_least,omitempty" blank:"for the default" doc:"The fewest rows. The default is 1, or 0 with at_most."`
	AtMost   *int   `yaml:"at_most,omitempty" blank:"for no limit" doc:"The most rows."`
}

func (c condition) least() int {
	switch {
	case c.AtLeast != nil:
		return *c.AtLeast
	case c.AtMost != nil:
		return 0
	}
	return 1
}

func (c condition) holds(rows int) bool {
	return rows >= c.least() && (c.AtMost == nil || rows <= *c.AtMost)
}

// source splits the task's target into its evidence and its column.
func (t *task) source() (evidence, column string) {
	evidence, column, _ = strings.Cut(t.Target, ".")
	return evidence, column
}

var (
	levels = []string{"informational", "low", "medium", "high", "critical"}
	tiers  = []string{ledger.Untrusted, ledger.Corroborated, ledger.Verified}

	// The parameters that a step's query and the report's are given.
	alertParams  = []string{"alert_id", "rule", "host", "user", "domain"}
	reportParams = []string{"first_host", "first_user", "first_domain"}
)
