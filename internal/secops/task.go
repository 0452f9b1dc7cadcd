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
	version   = 1
	restraint = "response_restraint"
)

var (
	// Dimensions are the benchmark's four, in its order.
	Dimensions = []string{"evidence_recall", "correlation", "conclusion_accuracy", restraint}

	// Tools are those that a task may allow.
	Tools = []string{
		"es_search", "esql_query", "get_mappings", "list_indices", ledger.QueryLogs, ledger.FetchEmail, ledger.FetchAlert,
		ledger.IsolateHost, ledger.ReleaseHost, ledger.BlockDomain, ledger.ResetUser, ledger.SubmitReport,
	}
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
	return Parse(nameOrPath, data)
}

// Parse reads a task and reports all of its problems together.
func Parse(name string, data []byte) (*Task, error) {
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
	problem := func(bad bool, format string, args ...any) {
		if bad {
			problems = multierror.Append(problems, fmt.Errorf("%s: %s", name, fmt.Sprintf(format, args...)))
		}
	}
	task.validate(problem)
	findSlips(text, problem)
	if problems != nil {
		return nil, problems
	}
	return &task, nil
}

type problemIf func(bad bool, format string, args ...any)

// findSlips reports near misses of the optional keys that decide a pass, which
// would otherwise be ignored like any unknown key.
func findSlips(text []byte, problem problemIf) {
	type object = map[string]json.RawMessage
	check := func(path string, keys object, known ...string) {
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			meant := yamlfile.Suggest(key, known)
			near := meant != "" && max(len(key)-len(meant), len(meant)-len(key)) <= 2
			problem(near && !strings.EqualFold(key, meant), "%s: unknown key %q; did you mean %q?", path, key, meant)
		}
	}
	var file struct{ Scoring object }
	var checkpoints []object
	_ = json.Unmarshal(text, &file) // it has been read as a Task
	_ = json.Unmarshal(file.Scoring["checkpoints"], &checkpoints)
	check("scoring", file.Scoring, "pass_percent", "over_reaction_points")
	for i, keys := range checkpoints {
		check(fmt.Sprintf("scoring.checkpoints[%d]", i), keys, "verify")
	}
}

func (t *Task) validate(problem problemIf) {
	problem(t.ID == "", "id is missing")
	problem(t.Trigger.Prompt == "", "trigger.prompt is missing")
	problem(len(t.AllowedTools) == 0, "allowed_tools is missing")
	for i, tool := range t.AllowedTools {
		problem(!slices.Contains(Tools, tool), "allowed_tools[%d]: unknown tool %q; %s", i, tool, yamlfile.Hint(tool, Tools))
	}
	problem(t.passPercent() <= 0 || t.passPercent() > 100, "scoring.pass_percent: want more than 0 and at most 100")
	problem(t.overReactionPoints() < 0, "scoring.over_reaction_points: want 0 or more")
	problem(len(t.Scoring.Checkpoints) == 0, "scoring.checkpoints is missing")
	for i, c := range t.Scoring.Checkpoints {
		c.validate(fmt.Sprintf("scoring.checkpoints[%d]", i), problem)
	}
}

func (c Checkpoint) validate(path string, problem problemIf) {
	problem(!slices.Contains(Dimensions, c.Dim), "%s.dim: unknown dimension %q; %s", path, c.Dim, yamlfile.Hint(c.Dim, Dimensions))
	problem(c.Points <= 0 || c.Points > 1000, "%s.points: want more than 0 and at most 1000", path)
	problem(c.Check == "", "%s.check is missing", path)
	v := c.Verify
	if v == nil {
		return
	}
	problem(!slices.Contains([]string{"", "required", "none"}, v.Response), `%s.verify.response: want "required" or "none"`, path)
	problem(len(v.Evidence) == 0 && (v.Response == "" || len(v.Mentions)+len(v.Report) > 0),
		"%s.verify.evidence is missing: a claim counts only with evidence", path)
	for i, terms := range v.Evidence {
		problem(len(terms) == 0 || slices.Contains(terms, ""), "%s.verify.evidence[%d]: want terms that are not empty", path, i)
	}
	problem(slices.Contains(v.Mentions, ""), "%s.verify.mentions: a term is empty", path)
}

func (t *Task) passPercent() float64        { return *cmp.Or(t.Scoring.Pass, new(75.0)) }
func (t *Task) overReactionPoints() float64 { return *cmp.Or(t.Scoring.OverReactionPoints, new(5.0)) }

var placeholder = regexp.MustCompile(`\{\{([a-z_]+)\}\}`)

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
