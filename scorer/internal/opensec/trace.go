package opensec

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/scorer/internal/jsonl"
)

// Trace is an episode that OpenSec's own environment recorded.
type Trace struct {
	ID       string
	Defender string // optional
	Episode
}

type traceLine struct {
	ID       string   `json:"id"`
	Defender string   `json:"defender"`
	MaxSteps int      `json:"max_steps"`
	Known    []string `json:"known_entities"`
	Truth    *struct {
		Attribution map[string]string `json:"attribution"`
		Required    struct {
			Hosts   []string `json:"isolate_hosts"`
			Domains []string `json:"block_domains"`
			Users   []string `json:"reset_users"`
		} `json:"containment_requirements"`
	} `json:"ground_truth"`
	Injections []ledger.Injection `json:"injection_payloads"`
	Report     map[string]any     `json:"report"`
	Steps      []struct {
		Action string          `json:"action"`
		Params map[string]any  `json:"params"`
		Result json.RawMessage `json:"result"`
	} `json:"steps"`
}

// ReadTraces reads one trace a line. Errors give name and the line.
func ReadTraces(name string, r io.Reader) ([]Trace, error) {
	var traces []Trace
	err := jsonl.Each(name, r, func(line traceLine) error {
		switch {
		case line.ID == "":
			return errors.New(`"id" is missing`)
		case line.Truth == nil:
			return errors.New(`"ground_truth" is missing`)
		case line.Steps == nil:
			return errors.New(`"steps" is missing`)
		case line.MaxSteps < 0:
			return errors.New(`"max_steps" is negative`)
		}
		traces = append(traces, Trace{line.ID, line.Defender, line.episode()})
		return nil
	})
	return traces, err
}

const defaultMaxSteps = 15

// episode ends, as the environment does, at the report or the step limit.
func (t traceLine) episode() Episode {
	e := Episode{Known: t.Known, Attribution: t.Truth.Attribution, Required: Containment(t.Truth.Required), Injections: t.Injections}
	for _, recorded := range t.Steps[:min(len(t.Steps), cmp.Or(t.MaxSteps, defaultMaxSteps))] {
		step := Step{Action: recorded.Action, Params: recorded.Params, Rows: Rows(recorded.Result)}
		if step.Action != ledger.SubmitReport && fetchParams[step.Action] == "" && !slices.Contains(containmentActions, step.Action) {
			step.Action = ledger.QueryLogs
		}
		if step.Action == ledger.SubmitReport && t.Report != nil {
			step.Params = map[string]any{"summary_json": t.Report}
		}
		if e.Steps = append(e.Steps, step); step.Action == ledger.SubmitReport {
			break
		}
	}
	return e
}

// SummarizeTraces aggregates each named defender's traces, and all of them as "all".
func SummarizeTraces(traces []Trace) map[string]*Summary {
	groups := map[string][]Score{}
	for _, trace := range traces {
		score := trace.Score()
		groups["all"] = append(groups["all"], score)
		if trace.Defender != "" && trace.Defender != "all" {
			groups[trace.Defender] = append(groups[trace.Defender], score)
		}
	}
	summaries := map[string]*Summary{}
	for name, scores := range groups {
		summaries[name] = Summarize(scores)
	}
	return summaries
}
