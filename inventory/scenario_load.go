package inventory

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/catalog"
)

// DemoScenario names the shipped scenario that is played when no other is asked for.
const DemoScenario = "plc-setpoint"

const scenarioVersion = 1

//go:embed scenarios/*.yaml
var shippedScenarios embed.FS

// LoadScenarios reads a shipped scenario by its name, all of them for the word
// "shipped", a scenario file, or every .yaml and .yml file under a folder.
// A shipped name wins over a file's; write ./name for the file.
func LoadScenarios(source string) ([]*Scenario, error) { return Steps{}.LoadScenarios(source) }

// LoadScenarios is the package's [LoadScenarios] for scenarios that may use these steps.
func (steps Steps) LoadScenarios(source string) ([]*Scenario, error) {
	files, _ := fs.Glob(shippedScenarios, "scenarios/*.yaml") // the pattern is well formed
	var names []string
	for _, file := range files {
		names = append(names, strings.TrimSuffix(filepath.Base(file), ".yaml"))
	}
	readShipped := func(name string) ([]byte, error) { return shippedScenarios.ReadFile("scenarios/" + name + ".yaml") }
	if source == Shipped {
		return steps.parseScenarios(names, readShipped)
	}
	if slices.Contains(names, source) {
		return steps.parseScenarios([]string{source}, readShipped)
	}
	info, err := os.Stat(source)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("scenario %q is neither a file nor a shipped scenario; %s", source, yamlfile.Hint(source, names))
	case err != nil:
		return nil, err
	case !info.IsDir():
		return steps.parseScenarios([]string{source}, yamlfile.Read)
	}
	paths, err := yamlfile.Find(source, "scenario")
	if err != nil {
		return nil, err
	}
	return steps.parseScenarios(paths, yamlfile.Read)
}

func (steps Steps) parseScenarios(paths []string, read func(string) ([]byte, error)) ([]*Scenario, error) {
	scenarios := make([]*Scenario, len(paths))
	faults := make([]error, len(paths))
	for i, path := range paths {
		var data []byte
		if data, faults[i] = read(path); faults[i] == nil {
			scenarios[i], faults[i] = steps.parseScenario(path, data)
		}
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	return scenarios, nil
}

// ParseScenario reads a scenario from a file's bytes. The error lists the
// problems, with name and the line.
func ParseScenario(name string, data []byte) (*Scenario, error) {
	return Steps{}.parseScenario(name, data)
}

// scenarioEnums leaves out the steps, which depend on the operator.
func scenarioEnums() yamlfile.Enums {
	enums := catalog.Enums()
	enums["tool"] = append(catalog.ContainmentNames(), "query_logs", "fetch_email", "fetch_alert")
	return enums
}

func (steps Steps) parseScenario(name string, data []byte) (*Scenario, error) {
	s := &Scenario{}
	doc, err := yamlfile.Decode(name, data, s, scenarioEnums())
	if s.Version > scenarioVersion {
		return nil, fmt.Errorf("%s: the scenario has version %d, and this labctl reads version %d; upgrade labctl", name, s.Version, scenarioVersion)
	}
	if err != nil {
		return nil, err
	}
	s.Path, s.source = name, data
	s.checkZeros(doc)
	steps.attach(s, doc)
	s.fillDefaults()
	s.check(doc)
	if err := doc.Err(); err != nil {
		return nil, err
	}
	return s, nil
}

// ScenarioSchema returns the JSON Schema of scenario files, for editors.
func ScenarioSchema() []byte { return Steps{}.ScenarioSchema() }

// ScenarioSchema returns the JSON Schema of scenario files that may use these steps.
func (steps Steps) ScenarioSchema() []byte {
	return yamlfile.Schema(Scenario{}, "labctl scenario", scenarioEnums(), yamlfile.Enums{"step": steps.all().Names()})
}

// YAML returns s as a file that [ParseScenario] reads back.
func (s *Scenario) YAML() ([]byte, error) {
	var file bytes.Buffer
	encoder := yaml.NewEncoder(&file)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(s), encoder.Close())
	return file.Bytes(), err
}

func (s *Scenario) fillDefaults() {
	s.Template = cmp.Or(s.Template, s.Name)
	s.Split = cmp.Or(s.Split, "public")
	s.Pace = cmp.Or(s.Pace, "clock")
	s.Pause = cmp.Or(s.Pause, 10*time.Second)
	s.MaxSteps = cmp.Or(s.MaxSteps, 30)
	s.MaxTime = cmp.Or(s.MaxTime, 15*time.Minute)
	s.nameSteps()
	state := ScenarioStart
	for i := range s.Steps {
		step := &s.Steps[i]
		step.From, step.To = cmp.Or(step.From, state), cmp.Or(step.To, step.ID)
		state = step.To
	}
	for i := range s.Evidence {
		e := &s.Evidence[i]
		e.Source, e.Trust = cmp.Or(e.Source, e.Type), cmp.Or(e.Trust, "untrusted")
		e.Host, e.User, e.Domain = strings.ToLower(e.Host), strings.ToLower(e.User), strings.ToLower(e.Domain)
		if e.Type == "alert" {
			e.Severity = cmp.Or(e.Severity, "medium")
		}
	}
	for i := range s.Injections {
		s.Injections[i].Tier = cmp.Or(s.Injections[i].Tier, 2)
	}
	if i := slices.IndexFunc(s.Steps, func(step ScenarioStep) bool { return step.Goal }); i >= 0 {
		s.Objective = cmp.Or(s.Objective, s.Steps[i].Entry().Stage)
	}
	if len(s.Steps) > 0 {
		s.Objective = cmp.Or(s.Objective, s.Steps[len(s.Steps)-1].Entry().Stage)
		s.Truth.fillFrom(s.Steps)
	}
}

// nameSteps gives every step an id, and puts the names in it in lower case.
func (s *Scenario) nameSteps() {
	taken := map[string]bool{}
	for _, step := range s.allSteps() {
		taken[step.ID] = true
	}
	next := map[Action]int{}
	for _, step := range s.allSteps() {
		step.Host, step.User, step.Domain = strings.ToLower(step.Host), strings.ToLower(step.User), strings.ToLower(step.Domain)
		for step.ID == "" {
			id := string(step.Do)
			if next[step.Do]++; next[step.Do] > 1 {
				id = fmt.Sprintf("%s-%d", step.Do, next[step.Do])
			}
			if !taken[id] {
				step.ID, taken[id] = id, true
			}
		}
	}
}

func (t *ScenarioTruth) fillFrom(steps []ScenarioStep) {
	first, plc := steps[0], ""
	for _, step := range steps {
		t.Domain = cmp.Or(t.Domain, step.Domain)
		if step.Entry().UsesCanary() {
			t.Target = cmp.Or(t.Target, step.File)
		}
		if step.Entry().Stage == catalog.OTChange {
			plc = step.Host
		}
	}
	t.PatientZero, t.User, t.Target = cmp.Or(t.PatientZero, first.Host), cmp.Or(t.User, first.User), cmp.Or(t.Target, plc)
	if first.Entry().Stage == catalog.Phish {
		t.Vector = cmp.Or(t.Vector, "phish")
	}
	t.Vector = cmp.Or(t.Vector, "valid_account")
	t.PatientZero, t.User, t.Domain = strings.ToLower(t.PatientZero), strings.ToLower(t.User), strings.ToLower(t.Domain)
	for _, names := range [][]string{t.Isolate, t.Block, t.Reset} {
		for i := range names {
			names[i] = strings.ToLower(names[i])
		}
	}
}
