package playbooks

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
)

// CACAO returns the playbook as CACAO 2.0 JSON, dated created. The workflow
// runs once for each alert. Identifiers depend on the playbook's text alone.
func (p *Playbook) CACAO(created time.Time) ([]byte, error) {
	f, date := &p.file, created.UTC().Format("2006-01-02T15:04:05.000Z")
	e := exporter{seed: p.Digest(), out: cacaoPlaybook{
		Type: "playbook", SpecVersion: "cacao-2.0", ID: cacaoID("playbook", p.Digest()), Name: f.Name, Description: f.Description,
		CreatedBy: authorID, Created: date, Modified: date, Workflow: map[string]*cacaoStep{},
		Variables: map[string]any{alertVariable: map[string]any{"type": "dictionary", "external": true, "description": "The alert to answer."}},
		Agents:    map[string]any{agentID: map[string]any{"type": "http-api", "name": "labctl gateway", "address": map[string]any{"dname": []string{"localhost"}}}},
		Definitions: map[string]any{extensionID: map[string]any{
			"type": "extension-definition", "name": "labctl playbook", "created_by": authorID, "version": "1.0.0",
			"schema": "Keys of a labctl playbook file, as `labctl schema playbook` describes them.",
		}},
	}}
	e.out.Extensions = e.extension(playbookExtension{f.Version, f.MinTrust, f.MaxContainments, f.Protected, f.DryRun, f.Report})
	// Steps point forwards, so they are made from the last to the first.
	next := e.end()
	for _, r := range slices.Backward(f.Responses) {
		first := e.end()
		for _, s := range slices.Backward(r.Steps) {
			first = e.step(s, first)
		}
		next = e.add(&cacaoStep{
			Type: stepIf, Name: r.Name, Condition: triggerCondition(r.Trigger), OnTrue: first, OnCompletion: next,
			Extensions: e.extension(triggerExtension{r.Trigger.Threshold}),
		})
	}
	e.out.Start = e.add(&cacaoStep{Type: stepStart, OnCompletion: next})
	data := e.json(e.out, "  ")
	return data, e.err
}

type exporter struct {
	seed string
	out  cacaoPlaybook
	err  error
}

func (e *exporter) add(s *cacaoStep) string {
	id := cacaoID(s.Type, fmt.Sprint(e.seed, "/", len(e.out.Workflow)))
	e.out.Workflow[id] = s
	return id
}

func (e *exporter) end() string { return e.add(&cacaoStep{Type: stepEnd}) }

// step adds a step that leads to next, and returns its id.
func (e *exporter) step(s step, next string) string {
	if when := s.Task.When; len(when) > 0 {
		return e.add(&cacaoStep{Type: stepIf, Condition: rowsCondition(when), OnTrue: e.branches(s, e.end()), OnCompletion: next})
	}
	return e.branches(s, next)
}

// branches adds a step's action and what follows its failure.
func (e *exporter) branches(s step, next string) string {
	conditional := len(s.Task.When) > 0
	action, ends := e.action(s.Task, s.Stop && conditional), s.Stop && !conditional
	if len(s.OnFailure) == 0 && !ends {
		action.OnCompletion = next
		return e.add(action)
	}
	action.OnSuccess, action.OnFailure = next, next
	if ends {
		action.OnFailure = e.end()
	}
	for _, fallback := range slices.Backward(s.OnFailure) {
		action.OnFailure = e.step(step{Task: fallback}, action.OnFailure)
	}
	return e.add(action)
}

func (e *exporter) action(t task, stop bool) *cacaoStep {
	s := &cacaoStep{Type: stepAction, Agent: agentID, Extensions: e.extension(taskExtension{t.Attempts, t.Approval, t.ReleaseAfter, stop})}
	evidence, column := t.source()
	tool, content := t.Action, map[string]string{gateway.TargetParam(t.Action): rowsVariable(evidence) + ":" + column}
	if t.Query != "" {
		tool, content = ledger.QueryLogs, map[string]string{"sql": t.Query}
		s.OutArgs = []string{rowsVariable(t.Evidence)}
		e.out.Variables[s.OutArgs[0]] = map[string]any{"type": "dictionary"}
	}
	s.Name = tool + " " + t.Evidence + t.Target
	s.Commands = []cacaoCommand{{Type: "http-api", Command: "POST /v1/tools/" + tool + " HTTP/1.1", Content: strings.TrimSpace(string(e.json(content, "")))}}
	return s
}

// extension returns value as labctl's extension, or nil if it sets nothing.
func (e *exporter) extension(value any) map[string]any {
	var keys map[string]any
	data, err := yaml.Marshal(value)
	if e.err = errors.Join(e.err, err, yaml.Unmarshal(data, &keys)); len(keys) == 0 {
		return nil
	}
	return map[string]any{extensionID: keys}
}

func (e *exporter) json(value any, indent string) []byte {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	e.err = errors.Join(e.err, encoder.Encode(value))
	return buffer.Bytes()
}
