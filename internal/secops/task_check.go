package secops

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

// problemIf records a problem if bad is set. The message begins with the path of its value.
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

var (
	// decisive matches the keys whose absence changes how a task is marked.
	decisive = regexp.MustCompile(`^scoring\.(pass_percent|over_reaction_points|checkpoints\[\d+\]\.verify(\.\w+)?)$`)
	// loosePlaceholder also matches the spellings that Bind would leave in the text.
	loosePlaceholder = regexp.MustCompile(`\{\{ *\$?[\w-]+ *\}\}`)
	reportFields     = []string{"patient_zero_host", "compromised_user", "attacker_domain", "data_target", "initial_vector"}
)

// findUnclear reports what a task file would be read to mean, but hardly does.
func (t *Task) findUnclear(places outline, problem problemIf) {
	for _, p := range places {
		problem(p.repeated, "%s: the key is given twice; remove one", p.path)
		text, isText := p.value.(string)
		blank := p.value == nil || isText && strings.TrimSpace(text) == ""
		problem(blank && decisive.MatchString(p.path), "%s: the value is blank; give one, or remove the key", p.path)
		for _, written := range loosePlaceholder.FindAllString(text, -1) {
			meant := "{{" + strings.ReplaceAll(strings.ToLower(strings.Trim(written, "{ $}")), "-", "_") + "}}"
			problem(written != meant, "%s: %s would not be filled in; write %s", p.path, written, meant)
		}
	}
	for i, c := range t.Scoring.Checkpoints {
		if c.Verify == nil {
			continue
		}
		path := fmt.Sprintf("scoring.checkpoints[%d].verify", i)
		for _, term := range slices.Concat(append(slices.Clone(c.Verify.Evidence), c.Verify.Mentions)...) {
			problem(term != "" && strings.Trim(term, "| \t") == "", "%s: the term %q is blank", path, term)
		}
		for _, field := range slices.Sorted(maps.Keys(c.Verify.Report)) {
			meant := yamlfile.Suggest(field, reportFields)
			problem(meant != "" && meant != field && len(field) <= len(meant)+2, "%s.report.%s: no defender is asked for this field; did you mean %q?", path, field, meant)
			problem(strings.TrimSpace(c.Verify.Report[field]) == "", "%s.report.%s: the value is blank", path, field)
		}
	}
}
