package playbooks

import (
	"crypto/sha1"
	"fmt"
	"time"
)

// cacaoPlaybook is the part of a CACAO 2.0 playbook that labctl writes and reads.
type cacaoPlaybook struct {
	Type        string                 `json:"type"`
	SpecVersion string                 `json:"spec_version"`
	ID          string                 `json:"id"`
	Name        string                 `json:"name"`
	Description string                 `json:"description,omitempty"`
	CreatedBy   string                 `json:"created_by"`
	Created     string                 `json:"created"`
	Modified    string                 `json:"modified"`
	Revoked     bool                   `json:"revoked,omitempty"`
	Variables   map[string]any         `json:"playbook_variables,omitempty"`
	Start       string                 `json:"workflow_start"`
	Exception   string                 `json:"workflow_exception,omitempty"`
	Workflow    map[string]*cacaoStep  `json:"workflow"`
	Extensions  map[string]any         `json:"playbook_extensions,omitempty"`
	Agents      map[string]any         `json:"agent_definitions,omitempty"`
	Targets     map[string]cacaoTarget `json:"target_definitions,omitempty"`
	Definitions map[string]any         `json:"extension_definitions,omitempty"`
}

type cacaoStep struct {
	Type         string         `json:"type"`
	Name         string         `json:"name,omitempty"`
	Condition    string         `json:"condition,omitempty"`
	OnTrue       string         `json:"on_true,omitempty"`
	OnFalse      string         `json:"on_false,omitempty"`
	Commands     []cacaoCommand `json:"commands,omitempty"`
	Agent        string         `json:"agent,omitempty"`
	Targets      []string       `json:"targets,omitempty"`
	OutArgs      []string       `json:"out_args,omitempty"`
	Delay        int            `json:"delay,omitempty"`
	Timeout      int            `json:"timeout,omitempty"`
	OnCompletion string         `json:"on_completion,omitempty"`
	OnSuccess    string         `json:"on_success,omitempty"`
	OnFailure    string         `json:"on_failure,omitempty"`
	Extensions   map[string]any `json:"step_extensions,omitempty"`
}

type cacaoCommand struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Content string `json:"content,omitempty"`
	Encoded []byte `json:"content_b64,omitempty"`
}

type cacaoTarget struct {
	Type string `json:"type"`
}

// The extensions of other tools that labctl knows.
const (
	// layoutID places steps in a diagram. OASIS defines it, and CACAO Roaster writes it.
	layoutID = "extension-definition--418ee24c-9cb1-46d9-afa5-309e01aabc7f"
	// stixPlaybookID carries a playbook in a STIX course of action.
	stixPlaybookID = "extension-definition--1e1c1bd7-c527-4215-8e18-e199e74da57c"
)

// What CACAO has no words for goes into an extension, under the keys that a playbook file uses.
type (
	playbookExtension struct {
		Version         int       `yaml:"version"`
		MinTrust        string    `yaml:"min_trust,omitempty" enum:"untrusted,corroborated,verified"`
		MaxContainments *int      `yaml:"max_containments,omitempty"`
		Protected       protected `yaml:"protected,omitempty"`
		DryRun          bool      `yaml:"dry_run,omitempty"`
		Report          string    `yaml:"report,omitempty"`
	}
	triggerExtension struct {
		Threshold *threshold `yaml:"threshold,omitempty"`
	}
	taskExtension struct {
		Attempts     int           `yaml:"attempts,omitempty"`
		Approval     *approval     `yaml:"approval,omitempty"`
		ReleaseAfter time.Duration `yaml:"release_after,omitempty"`
		// Stop is for a step under a condition, where an end step ends only the condition's branch.
		Stop bool `yaml:"stop_on_failure,omitempty"`
	}
)

// The types of workflow step in the subset.
const (
	stepStart  = "start"
	stepEnd    = "end"
	stepAction = "action"
	stepIf     = "if-condition"
)

// alertVariable holds the alert that starts the workflow, and rowsVariable a query's rows.
const alertVariable = "__alert__"

func rowsVariable(evidence string) string { return "__rows_" + evidence + "__" }

var (
	extensionID = cacaoID("extension-definition", "labctl playbook")
	authorID    = cacaoID("identity", "labctl")
	agentID     = cacaoID("http-api", "labctl gateway")
)

// cacaoID returns an identifier whose version 5 UUID is made from name, in the
// namespace that CACAO sets for such identifiers.
func cacaoID(kind, name string) string {
	const namespace = "\xaa\x7c\xaf\x3a\xd5\x5a\x4e\x9a\xb3\x4e\x05\x62\x15\xfb\xa5\x6a"
	u := sha1.Sum([]byte(namespace + name))
	u[6], u[8] = u[6]&0x0f|0x50, u[8]&0x3f|0x80
	return fmt.Sprintf("%s--%x-%x-%x-%x-%x", kind, u[:4], u[4:6], u[6:8], u[8:10], u[10:16])
}
