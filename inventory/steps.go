package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/catalog"
)

// Steps is what scenarios may do: the shipped steps, and those in the folders
// that an operator has named. The zero value holds the shipped ones.
type Steps struct{ loaded catalog.Steps }

// LoadSteps reads the step files under the folders. A step file holds commands
// that run in the guests, so name only folders that you trust.
func LoadSteps(folders ...string) (Steps, error) {
	loaded, err := catalog.LoadSteps(folders...)
	return Steps{loaded}, err
}

func (steps Steps) all() catalog.Steps {
	if steps.loaded == nil {
		return catalog.ShippedSteps
	}
	return steps.loaded
}

// attach gives a scenario's steps their entries, and the defaults of their arguments.
func (steps Steps) attach(s *Scenario, doc *yamlfile.Doc) {
	for path, step := range s.allSteps() {
		step.Do = Action(strings.ToLower(strings.TrimSpace(string(step.Do))))
		entry := steps.all().Named(string(step.Do))
		if entry == nil {
			doc.Problemf(path+".do", "unknown step %.80q (name a folder of your own with --steps); %s", step.Do, doc.Hint(string(step.Do), steps.all().Names()))
			continue
		}
		if entry.Path != "" {
			step.entry = entry
		}
		for name, argument := range entry.Arguments {
			if step.With == nil {
				step.With = &map[string]*string{}
			}
			if _, given := (*step.With)[name]; !given && argument.Default != nil {
				(*step.With)[name] = new(*argument.Default)
			}
		}
	}
}

func checkArguments(doc *yamlfile.Doc, path string, step *ScenarioStep) {
	declared, given := step.Entry().Arguments, *cmp.Or(step.With, &map[string]*string{})
	names := slices.Sorted(maps.Keys(declared))
	for _, name := range slices.Sorted(maps.Keys(given)) {
		at := path + ".with." + name
		switch {
		case !slices.Contains(names, name):
			doc.Problemf(at, "%s has no such argument; %s", step.Do, doc.Hint(name, names))
		case given[name] == nil:
			doc.Problemf(at, `the value is blank; give one, or write "" for no text`)
		default:
			catalog.CheckArgument(doc, at, *given[name])
		}
	}
	for _, name := range names {
		if _, ok := given[name]; !ok {
			doc.Problemf(path, "%s needs the argument %s, under with", step.Do, name)
		}
	}
}
