package app

import (
	"errors"
	"strings"

	"labctl.invalid/labctl.git/internal/sim/standard"
	"labctl.invalid/labctl.git/inventory"
)

// MaxPairs bounds one draw of the standard set.
const MaxPairs = 10000

// Sources reads whatever a command takes for scenarios: shipped names, files,
// folders, "standard", and "standard:FAMILY,FAMILY" for some of its families.
type Sources struct {
	// Steps are the folders of step files that the scenarios may use.
	Steps []string
	// Standard says how the standard set is drawn, and Range for which range.
	Range    *inventory.Range
	Standard standard.Set
}

// IsStandard reports whether a source is the standard set, or a part of it.
func IsStandard(source string) bool {
	name, _, _ := strings.Cut(source, ":")
	return name == standard.Name
}

// TemplateRange returns a shipped range as init would write it.
func TemplateRange(name string) (*inventory.Range, error) {
	text, err := inventory.Template(name)
	if err != nil {
		return nil, err
	}
	return inventory.Parse("range.yaml", text)
}

// Load returns the scenarios that it could read, beside the faults of the rest.
func (s Sources) Load(sources []string) ([]*inventory.Scenario, error) {
	steps, err := inventory.LoadSteps(s.Steps...)
	if err != nil {
		return nil, err
	}
	var all []*inventory.Scenario
	var faults []error
	for _, source := range sources {
		load := steps.LoadScenarios
		if IsStandard(source) {
			load = s.draw
		}
		list, err := load(source)
		all, faults = append(all, list...), append(faults, err)
	}
	return all, errors.Join(faults...)
}

func (s Sources) draw(source string) ([]*inventory.Scenario, error) {
	set := s.Standard
	if _, families, some := strings.Cut(source, ":"); some {
		set.Families = strings.Split(families, ",")
	}
	return standard.Generate(s.Range, set)
}
