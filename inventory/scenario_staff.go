package inventory

import (
	"fmt"
	"iter"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

// ScenarioRoutine is one person's honest work. It keeps the intruder's pace:
// a step a turn, after the step's wait.
type ScenarioRoutine struct {
	Steps  []ScenarioStep `yaml:"steps" json:"steps" required:"true" doc:"What the person does, in order. The first step logs on."`
	Repeat int            `yaml:"repeat,omitempty" json:"repeat,omitempty" doc:"How often the steps are taken. The default is once."`
}

// ScenarioHabit is honest work that goes on for as long as the epoch does.
type ScenarioHabit struct {
	Steps []ScenarioStep `yaml:"steps" json:"steps" required:"true" doc:"The first step logs on. The epoch's seed then picks among the others, again and again."`
	Every int            `yaml:"every,omitempty" json:"every,omitempty" doc:"The person takes a step once in this many turns, on average. The default is 4."`
}

// maxTurns bounds a wait, a head start and a number of repeats.
const maxTurns = 1000

// honestWork yields each list of steps that an honest user takes, with its path in the file.
func (s *Scenario) honestWork() iter.Seq2[string, []ScenarioStep] {
	return func(yield func(string, []ScenarioStep) bool) {
		more := len(s.Noise) == 0 || yield("noise", s.Noise)
		for i, routine := range s.Routines {
			more = more && yield(fmt.Sprintf("routines[%d].steps", i), routine.Steps)
		}
		for i, habit := range s.Habits {
			more = more && yield(fmt.Sprintf("habits[%d].steps", i), habit.Steps)
		}
	}
}

// allSteps yields the intruder's steps and then the honest users', each with its path in the file.
func (s *Scenario) allSteps() iter.Seq2[string, *ScenarioStep] {
	return func(yield func(string, *ScenarioStep) bool) {
		each := func(path string, steps []ScenarioStep) bool {
			for i := range steps {
				if !yield(fmt.Sprintf("%s[%d]", path, i), &steps[i]) {
					return false
				}
			}
			return true
		}
		more := each("steps", s.Steps)
		for path, steps := range s.honestWork() {
			more = more && each(path, steps)
		}
	}
}

// AllSteps returns the intruder's steps and then the honest users'.
func (s *Scenario) AllSteps() []ScenarioStep {
	var all []ScenarioStep
	for _, step := range s.allSteps() {
		all = append(all, *step)
	}
	return all
}

func (s *Scenario) checkHonestWork(doc *yamlfile.Doc) {
	for path, steps := range s.honestWork() {
		if len(steps) == 0 {
			doc.Problemf(path, "the list is empty")
			continue
		}
		checkOpening(doc, path+"[0]", steps[0])
		for i, step := range steps {
			if step.From != "" || step.To != "" || step.Fallback {
				doc.Problemf(fmt.Sprintf("%s[%d]", path, i), "noise runs in order, so it takes no from, to or fallback")
			}
			if step.Goal {
				doc.Problemf(fmt.Sprintf("%s[%d].goal", path, i), "only an intruder has a goal")
			}
		}
	}
	for i, routine := range s.Routines {
		checkTurns(doc, fmt.Sprintf("routines[%d].repeat", i), routine.Repeat, 1)
	}
	for i, habit := range s.Habits {
		path := fmt.Sprintf("habits[%d]", i)
		checkTurns(doc, path+".every", habit.Every, 1)
		if len(habit.Steps) == 1 {
			doc.Problemf(path+".steps", "a habit needs something to do after its logon")
		}
		for j, step := range habit.Steps {
			at := fmt.Sprintf("%s.steps[%d]", path, j)
			if step.Wait != 0 {
				doc.Problemf(at+".wait", "a habit's waits are drawn; set its every instead")
			}
			if j > 0 && step.Entry().LogsOn() && (step.Host != habit.Steps[0].Host || step.User != habit.Steps[0].User) {
				doc.Problemf(at, "a habit's steps come in any order, so all must have the host and user of the first")
			}
		}
	}
}

// checkTurns checks a count that the file may leave out.
func checkTurns(doc *yamlfile.Doc, path string, n, least int) {
	if (n != 0 || doc.Has(path)) && (n < least || n > maxTurns) {
		doc.Problemf(path, "got %d, want %d to %d", n, least, maxTurns)
	}
}
