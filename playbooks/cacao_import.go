package playbooks

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"
	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
)

// ParseCACAO converts a CACAO 2.0 playbook. It refuses whatever would not run
// as written, and names each step that is outside the subset.
func ParseCACAO(name string, data []byte) (*Playbook, error) {
	f, err := importCACAO(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(f), encoder.Close()); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return Parse(name+" (as YAML)", text.Bytes())
}

var notInName = regexp.MustCompile(`[^a-z0-9_-]+`)

func importCACAO(data []byte) (*file, error) {
	text, err := yamlfile.Text(data)
	if err != nil {
		return nil, err
	}
	var in cacaoPlaybook
	if err := json.Unmarshal(unwrapSTIX(text), &in); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("line %d is not JSON: %w", 1+bytes.Count(unwrapSTIX(text)[:syntax.Offset], []byte("\n")), err)
		}
		return nil, fmt.Errorf("not a CACAO playbook: %w", err)
	}
	if err := in.checkSubset(); err != nil {
		return nil, err
	}
	own := playbookExtension{Version: version}
	if err := readExtension(in.Extensions, &own); err != nil {
		return nil, err
	}
	f := &file{
		Version: own.Version, Name: fmt.Sprintf("%.40s", cmp.Or(strings.Trim(notInName.ReplaceAllString(strings.ToLower(in.Name), "-"), "-_"), "imported")),
		Description: in.Description, MinTrust: own.MinTrust, MaxContainments: own.MaxContainments,
		Protected: own.Protected, DryRun: own.DryRun, Report: own.Report,
	}
	w := walker{workflow: in.Workflow, visited: map[string]bool{}}
	f.Responses, err = w.responses(in.Workflow[in.Start].next())
	return f, err
}

// unwrapSTIX returns the playbook that a STIX course of action carries, or else text.
func unwrapSTIX(text []byte) []byte {
	var course struct {
		Extensions map[string]struct {
			Playbook []byte `json:"playbook_base64"`
		}
	}
	if json.Unmarshal(text, &course) != nil || course.Extensions[stixPlaybookID].Playbook == nil {
		return text
	}
	return course.Extensions[stixPlaybookID].Playbook
}

// checkSubset reports everything that labctl cannot run, whether or not the workflow reaches it.
func (in *cacaoPlaybook) checkSubset() error {
	switch start := in.Workflow[in.Start]; {
	case in.Type != "playbook" || in.SpecVersion != "cacao-2.0":
		return fmt.Errorf("got the type %.40q and the spec_version %.40q, want playbook and cacao-2.0", in.Type, in.SpecVersion)
	case in.Revoked:
		return errors.New("the playbook is revoked")
	case in.Exception != "" && in.Workflow[in.Exception] == nil:
		return fmt.Errorf("workflow_exception names %.80q, which the workflow does not have", in.Exception)
	case !(&walker{workflow: in.Workflow}).ends(in.Exception):
		return errors.New("workflow_exception is supported only if it names an end step")
	case start == nil || start.Type != stepStart:
		return fmt.Errorf("workflow_start: %.80q is not a start step of the workflow", in.Start)
	}
	problems := &multierror.Error{}
	for _, id := range slices.Sorted(maps.Keys(in.Workflow)) {
		if s := in.Workflow[id]; s == nil {
			problems = multierror.Append(problems, fmt.Errorf("step %s is null", id))
		} else if err := in.checkStep(s); err != nil {
			problems = multierror.Append(problems, s.problem(id, err))
		}
	}
	return problems.ErrorOrNil()
}

func (s *cacaoStep) problem(id string, err error) error {
	if s.Name == "" {
		return fmt.Errorf("step %s: %w", id, err)
	}
	return fmt.Errorf("step %.80q (%s): %w", s.Name, id, err)
}

// next is the step that follows when all goes well.
func (s *cacaoStep) next() string { return cmp.Or(s.OnCompletion, s.OnSuccess) }

func (in *cacaoPlaybook) checkStep(s *cacaoStep) error {
	ends := (&walker{workflow: in.Workflow}).ends
	switch {
	case !slices.Contains([]string{stepStart, stepEnd, stepAction, stepIf}, s.Type):
		return fmt.Errorf("the type %.40q is not supported; labctl runs start, end, action and if-condition", s.Type)
	case s.Type == stepAction:
		if _, err := s.step(); err != nil {
			return err
		}
	case !ends(s.OnFailure):
		return errors.New("on_failure is supported on action steps only")
	}
	switch {
	case !ends(s.OnFalse):
		return errors.New("on_false is supported only if it names an end step")
	case s.Delay != 0:
		return errors.New("delay is not supported")
	case s.Timeout != 0:
		return errors.New("timeout is not supported")
	case len(s.Targets) > 1 || len(s.Targets) == 1 && in.Targets[s.Targets[0]].Type != "http-api":
		return errors.New("targets is supported only if it names one http-api target, which stands for the gateway")
	}
	return nil
}

var toolRequest = regexp.MustCompile(`^POST /v1/tools/(\w+)(?: HTTP/?[\d.]+)?$`)

// step converts an action step, without its branches.
func (s *cacaoStep) step() (step, error) {
	for _, command := range s.Commands {
		if command.Type != "http-api" {
			return step{}, fmt.Errorf("the command type %.40q is not supported; labctl runs http-api calls of its gateway", command.Type)
		}
	}
	if len(s.Commands) != 1 {
		return step{}, fmt.Errorf("got %d commands, want one", len(s.Commands))
	}
	request := toolRequest.FindStringSubmatch(s.Commands[0].Command)
	if request == nil || request[1] != ledger.QueryLogs && catalog.ActionNamed(request[1]) == nil {
		return step{}, fmt.Errorf("the command %.80q is not supported; want POST /v1/tools/ and query_logs, %s",
			s.Commands[0].Command, strings.Join(catalog.ActionNames(), ", "))
	}
	tool, key := request[1], gateway.TargetParam(request[1])
	var content map[string]string
	if json.Unmarshal([]byte(cmp.Or(s.Commands[0].Content, string(s.Commands[0].Encoded))), &content) != nil || len(content) != 1 || content[key] == "" {
		return step{}, fmt.Errorf("the content must be a JSON object with the one key %q", key)
	}
	var own taskExtension
	err := readExtension(s.Extensions, &own)
	t := step{Task: task{Attempts: own.Attempts, Approval: own.Approval, ReleaseAfter: own.ReleaseAfter}, Stop: own.Stop}
	if tool == ledger.QueryLogs {
		name := rowsName.FindStringSubmatch(strings.Join(s.OutArgs, " "))
		if name == nil {
			return t, errors.New("out_args must name the rows with one variable, __rows_NAME__")
		}
		t.Task.Evidence, t.Task.Query = name[1], content[key]
		return t, err
	}
	variable, column, _ := strings.Cut(content[key], ":")
	name := rowsName.FindStringSubmatch(variable)
	if name == nil {
		return t, fmt.Errorf("%s: got %.80q, want __rows_NAME__:COLUMN; targets come from evidence", key, content[key])
	}
	t.Task.Action, t.Task.Target = tool, name[1]+"."+column
	return t, err
}

// readExtension decodes labctl's extension, if it is there, and refuses any other that could bear on what runs.
func readExtension(extensions map[string]any, into any) error {
	for id, value := range extensions {
		if id == layoutID {
			continue
		}
		if id != extensionID {
			return fmt.Errorf("the extension %.80s is not supported", id)
		}
		data, err := yaml.Marshal(value)
		if err != nil {
			return err
		}
		doc, err := yamlfile.Decode("labctl's extension", data, into, catalog.Enums())
		if err != nil {
			return err
		}
		if err := doc.Err(); err != nil {
			return err
		}
	}
	return nil
}

// walker follows a workflow whose steps are each in the subset.
type walker struct {
	workflow map[string]*cacaoStep
	visited  map[string]bool
	depth    int // how many tests of rows the walk is within
}

func (w *walker) ends(id string) bool {
	return id == "" || w.workflow[id] != nil && w.workflow[id].Type == stepEnd
}

func (w *walker) isTrigger(id string) bool {
	s := w.workflow[id]
	return s != nil && s.Type == stepIf && strings.HasPrefix(unbracketed(s.Condition), alertVariable)
}

func (w *walker) visit(id string) (*cacaoStep, error) {
	s := w.workflow[id]
	switch {
	case s == nil:
		return nil, fmt.Errorf("the workflow leads to %.80q, which it does not have", id)
	case w.visited[id] || s.Type == stepStart:
		return nil, s.problem(id, errors.New("the workflow comes to it twice; loops and shared steps are not supported"))
	case len(w.visited) > 2*maxSteps:
		return nil, fmt.Errorf("the workflow is longer than the limit of %d steps", maxSteps)
	}
	w.visited[id] = true
	return s, nil
}

// responses reads the main line. Each test of the alert is a response, and so
// is each run of other steps, which then answers every alert.
func (w *walker) responses(id string) (responses []response, err error) {
	for !w.ends(id) && err == nil {
		r := response{Name: fmt.Sprintf("response-%d", len(responses)+1)}
		if w.isTrigger(id) {
			id, err = w.triggered(id, &r)
		} else {
			r.Steps, id, err = w.steps(id, w.isTrigger)
			if err == nil && !w.ends(id) && slices.ContainsFunc(r.Steps, func(s step) bool { return s.Stop }) {
				err = errors.New("a failure that ends the workflow before a later test of the alert is not supported")
			}
		}
		if slices.ContainsFunc(responses, func(other response) bool { return other.Name == r.Name }) {
			r.Name = fmt.Sprintf("%s-%d", r.Name, len(responses)+1)
		}
		responses = append(responses, r)
	}
	return responses, err
}

func (w *walker) triggered(id string, r *response) (next string, err error) {
	s, err := w.visit(id)
	if err != nil {
		return "", err
	}
	var own triggerExtension
	r.Trigger, err = parseTrigger(s.Condition)
	if err = errors.Join(err, readExtension(s.Extensions, &own)); err != nil {
		return "", s.problem(id, err)
	}
	r.Name, r.Trigger.Threshold = cmp.Or(s.Name, r.Name), own.Threshold
	r.Steps, _, err = w.steps(s.OnTrue, w.ends)
	return s.next(), err
}

// steps reads from id up to an end or a step at which to stop, and returns where that was.
func (w *walker) steps(id string, stop func(id string) bool) (steps []step, last string, err error) {
	for !w.ends(id) && !stop(id) {
		s, err := w.visit(id)
		if err != nil {
			return nil, "", err
		}
		read := w.action
		if s.Type == stepIf {
			read = w.conditional
		}
		more, err := read(s)
		if err != nil {
			return nil, "", s.problem(id, err)
		}
		steps, id = append(steps, more...), s.next()
	}
	return steps, id, nil
}

func (w *walker) conditional(s *cacaoStep) ([]step, error) {
	when, err := parseWhen(s.Condition)
	if err = errors.Join(err, readExtension(s.Extensions, &struct{}{})); err != nil {
		return nil, err
	}
	w.depth++
	steps, _, err := w.steps(s.OnTrue, w.ends)
	w.depth--
	for i := range steps {
		steps[i].Task.When = slices.Concat(when, steps[i].Task.When)
	}
	return steps, err
}

func (w *walker) action(s *cacaoStep) ([]step, error) {
	converted, err := s.step()
	if err != nil || s.OnSuccess == "" && s.OnFailure == "" {
		return []step{converted}, err
	}
	if s.OnFailure == "" && s.OnCompletion == "" && w.depth > 0 { // With no branch for it, a failure ends more than the condition's.
		converted.Stop = true
		return []step{converted}, nil
	}
	fallbacks, last, err := w.steps(s.OnFailure, func(id string) bool { return id == s.OnSuccess })
	if err != nil {
		return nil, err
	}
	rejoins := last == s.OnSuccess || w.ends(s.OnSuccess)
	if s.OnCompletion != "" || !rejoins && w.depth > 0 {
		return nil, errors.New("the on_failure branch must lead back to the on_success step")
	}
	converted.Stop = converted.Stop || !rejoins
	for _, fallback := range fallbacks {
		if len(fallback.OnFailure) > 0 || fallback.Stop {
			return nil, errors.New("a failure branch within a failure branch is not supported")
		}
		converted.OnFailure = append(converted.OnFailure, fallback.Task)
	}
	return []step{converted}, nil
}
