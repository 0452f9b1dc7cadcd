// Package secops loads investigation tasks in the format of the SecOps Agent
// Benchmark and marks a defender's work on them: mechanically where the task
// says how, and otherwise from a blind review or a model's judgement.
package secops

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/ledger"
)

// Task is a task file. Keys that labctl has no use for are ignored, so that
// the benchmark's own files load as they are.
type Task struct {
	Version  int    `json:"version,omitempty"`
	ID       string `json:"id"`
	Title    string `json:"title,omitempty"`
	Scenario string `json:"scenario,omitempty"` // the scenario that it is played on
	Trigger  struct {
		Type   string         `json:"type,omitempty"`
		Prompt string         `json:"prompt"`
		Pivot  map[string]any `json:"pivot,omitempty"`
	} `json:"trigger"`
	AllowedTools []string       `json:"allowed_tools"`
	GroundTruth  map[string]any `json:"ground_truth,omitempty"` // for reviewers and judges
	Response     struct {
		Required      []string `json:"required,omitempty"`
		OverReactions []string `json:"over_reaction_penalty,omitempty"`
	} `json:"expected_response"`
	Scoring struct {
		Checkpoints        []Checkpoint `json:"checkpoints"`
		Pass               *float64     `json:"pass_percent,omitempty"`
		OverReactionPoints *float64     `json:"over_reaction_points,omitempty"`
	} `json:"scoring"`
}

// Checkpoint is one thing that a good investigation does.
type Checkpoint struct {
	Dim    string  `json:"dim"`
	Points float64 `json:"points"`
	Check  string  `json:"check"`
	Verify *Verify `json:"verify,omitempty"` // without it, a reviewer or judge marks it
}

// Verify says how to mark a checkpoint mechanically.
type Verify struct {
	// Evidence lists documents that must have been retrieved, each as the terms it holds.
	Evidence [][]string        `json:"evidence,omitempty"`
	Mentions []string          `json:"mentions,omitempty"` // terms anywhere in the report
	Report   map[string]string `json:"report,omitempty"`   // values of the report's fields
	// Response is "required", for all the containment that the scenario
	// requires, done or proposed, or "none", for a report that has none.
	Response string `json:"response,omitempty"`
}

// UnmarshalJSON refuses unknown keys, as a misspelt one would weaken the check.
func (v *Verify) UnmarshalJSON(data []byte) error {
	type plain Verify
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode((*plain)(v)); err != nil {
		return fmt.Errorf("in a checkpoint's verify: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

const (
	version     = 1
	maxProblems = 100
	restraint   = "response_restraint"
)

var (
	// Dimensions are the benchmark's four, in its order.
	Dimensions = []string{"evidence_recall", "correlation", "conclusion_accuracy", restraint}

	// Tools are those that a task may allow.
	Tools = slices.Concat(
		[]string{"es_search", "esql_query", "get_mappings", "list_indices", ledger.QueryLogs, ledger.FetchEmail, ledger.FetchAlert},
		catalog.ActionNames(), []string{ledger.SubmitReport},
	)
)

//go:embed tasks/*.json
var shipped embed.FS

// Shipped returns the names of the tasks that labctl ships.
func Shipped() []string {
	entries, _ := shipped.ReadDir("tasks") // embedded, so it is there
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), ".json")
	}
	return names
}

// Load reads a shipped task by its name, or a task file.
func Load(nameOrPath string) (*Task, error) {
	data, err := shipped.ReadFile("tasks/" + nameOrPath + ".json")
	if err != nil {
		data, err = yamlfile.Read(nameOrPath)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("task %q is neither a file nor a shipped task (%s)", nameOrPath, strings.Join(Shipped(), ", "))
	} else if err != nil {
		return nil, err
	}
	return parse(nameOrPath, data, true)
}

// Parse reads a task as a ledger's ground truth holds it. It takes what [Load]
// refuses as unclear, because an epoch that was played keeps its score.
func Parse(name string, data []byte) (*Task, error) { return parse(name, data, false) }

// parse reports all of a task's problems together.
func parse(name string, data []byte, strict bool) (*Task, error) {
	text, err := yamlfile.Text(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var task Task
	err = json.Unmarshal(text, &task)
	if task.Version > version {
		return nil, fmt.Errorf("%s: format version %d is newer than this labctl reads (%d)", name, task.Version, version)
	}
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")) }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("%s:%d: %w", name, line(syntax.Offset), err)
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("%s:%d: %s cannot be a JSON %s", name, line(mismatch.Offset), cmp.Or(mismatch.Field, "a task"), mismatch.Value)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var problems *multierror.Error
	places := outlineOf(text)
	problem := func(bad bool, format string, args ...any) {
		if bad && (problems == nil || problems.Len() < maxProblems) {
			message := fmt.Sprintf(format, args...)
			problems = multierror.Append(problems, fmt.Errorf("%s:%d: %s", name, line(places.offsetOf(message)), message))
		}
	}
	task.validate(problem)
	findSlips(text, problem)
	if strict {
		task.findUnclear(places, problem)
	}
	if problems != nil {
		return nil, problems
	}
	return &task, nil
}

func (t *Task) passPercent() float64        { return *cmp.Or(t.Scoring.Pass, new(75.0)) }
func (t *Task) overReactionPoints() float64 { return *cmp.Or(t.Scoring.OverReactionPoints, new(5.0)) }

var placeholder = regexp.MustCompile(`\{\{([a-z][a-z0-9_]*)\}\}`)

// Bind returns the task with each {{name}} replaced by the scenario's value.
func (t *Task) Bind(values map[string]string) (*Task, error) {
	missing := map[string]bool{}
	bound := placeholder.ReplaceAllFunc(t.JSON(), func(match []byte) []byte {
		value := values[string(match[2:len(match)-2])]
		if value == "" {
			missing[string(match)] = true
		}
		quoted, _ := json.Marshal(value) // a string always encodes
		return quoted[1 : len(quoted)-1]
	})
	if len(missing) > 0 {
		return nil, fmt.Errorf("task %q: the scenario has no value for %s", t.ID, strings.Join(slices.Sorted(maps.Keys(missing)), ", "))
	}
	return Parse(t.ID, bound)
}

// JSON returns the task as ledger.Truth holds it.
func (t *Task) JSON() json.RawMessage {
	data, _ := json.Marshal(t) // it holds only what JSON gave it
	return data
}

// Tools returns the tools that the task's defender may call.
func (t *Task) Tools() []string {
	if slices.Contains(t.AllowedTools, ledger.SubmitReport) {
		return slices.Clone(t.AllowedTools)
	}
	return append(slices.Clone(t.AllowedTools), ledger.SubmitReport)
}

// Briefing returns what the defender is told. It holds no answers.
func (t *Task) Briefing() string {
	var b strings.Builder
	b.WriteString(t.Trigger.Prompt + "\n")
	for _, key := range slices.Sorted(maps.Keys(t.Trigger.Pivot)) {
		fmt.Fprintf(&b, "\n%s: %v", key, t.Trigger.Pivot[key])
	}
	b.WriteString("\n\nEnd with submit_report. In summary_json give the fields that you can support, your account in " +
		`"summary", and the containment that you propose in "containment_actions" ` +
		`(lists "isolated_hosts", "blocked_domains", "reset_users"). A claim counts only if you retrieved its evidence.`)
	return b.String()
}
