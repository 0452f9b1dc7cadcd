package app

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/secops"
	"labctl.invalid/labctl.git/internal/sim/intruder"
	"labctl.invalid/labctl.git/internal/sim/standard"
	"labctl.invalid/labctl.git/inventory"
)

// MaxEpochs is the most epochs that one run may plan.
const MaxEpochs = 100000

// Plan names what a run plays: every scenario or task against every defender, Repeats times.
type Plan struct {
	// Dir receives the manifest and the ledgers.
	Dir string
	// Scenarios are shipped names, files or folders. With neither these nor Tasks, the demo's is played.
	Scenarios []string
	// Pairs is how many pairs of the standard set are drawn from Seed. Zero is one of each family.
	Pairs int
	// Steps are the folders of step files that the scenarios may use.
	Steps []string
	// Tasks are posed on each of Scenarios, or else on their own.
	Tasks     []string
	Defenders Defenders
	// CopyCount is how many of the range's numbered copies play in parallel. Zero is the range alone.
	CopyCount int
	// Standby is how many of all the copies wait their turn.
	Standby int
	// RetryFor is that of [epoch.Options].
	RetryFor time.Duration
	// Copies are the files of further ranges that play beside those.
	Copies []string
	// Quick plays on a simulation of the range, with no VM.
	Quick bool

	Repeats, Reruns int
	Seed            int64
	// Pace and Pause replace each scenario's, unless they are zero.
	Pace  string
	Pause time.Duration
	// Chooser is a command that picks the intruder's branches, and Choices the file of its answers.
	Chooser, Choices string
}

// Load reads everything that the plan names, and touches no range.
func (p Plan) Load(spec *inventory.Range) (*Run, error) {
	run := &Run{Options: epoch.Options{Dir: p.Dir, Repeats: p.Repeats, Seed: p.Seed, Reruns: p.Reruns, RetryFor: p.RetryFor}, quick: p.Quick}
	var errCopies error
	run.specs, errCopies = p.loadCopies(spec)
	run.Options.Parallel = len(run.specs) - p.Standby
	if err := errors.Join(errCopies, p.loadPlay(spec, &run.Options), p.Defenders.load(run)); err != nil {
		return nil, err
	}
	if _, err := run.Options.Check(spec); err != nil {
		return nil, err
	}
	return run, nil
}

// loadCopies returns the range and its copies.
func (p Plan) loadCopies(spec *inventory.Range) ([]*inventory.Range, error) {
	specs, err := CopiesOf(spec, cmp.Or(p.CopyCount, 1))
	if err != nil {
		return nil, err
	}
	for _, path := range p.Copies {
		other, err := inventory.Load(path)
		if err != nil {
			return nil, err
		}
		specs = append(specs, other)
	}
	if p.Standby < 0 || p.Standby >= len(specs) {
		return nil, fmt.Errorf("--standby: got %d, want 0 to %d, since one copy must play; --copies says how many there are", p.Standby, len(specs)-1)
	}
	return specs, epoch.CheckCopies(specs)
}

// loadPlay fills in the scenarios, the tasks and the chooser.
func (p Plan) loadPlay(spec *inventory.Range, options *epoch.Options) (err error) {
	if len(p.Scenarios)+len(p.Tasks) == 0 {
		p.Scenarios = []string{inventory.DemoScenario}
	}
	if len(p.Tasks) == 0 {
		options.Scenarios, err = p.bind(p.Scenarios, spec)
	}
	for _, name := range p.Tasks {
		posed, errTask := p.pose(name, spec)
		options.Tasks, err = append(options.Tasks, posed...), errors.Join(err, errTask)
	}
	if err != nil {
		return err
	}
	if n := (len(options.Scenarios) + len(options.Tasks)) * len(p.Defenders.Names) * p.Repeats; n > MaxEpochs {
		return fmt.Errorf("the run would have %d epochs, and the limit is %d", n, MaxEpochs)
	}
	if p.Chooser != "" || p.Choices != "" {
		options.Chooser, err = intruder.OpenChooser(p.Chooser, cmp.Or(p.Choices, filepath.Join(p.Dir, "choices.json")))
	}
	return err
}

// bind loads scenarios, gives them the plan's pace and binds them to the range.
func (p Plan) bind(sources []string, spec *inventory.Range) ([]*inventory.Scenario, error) {
	if p.Pairs < 0 || p.Pairs > MaxPairs {
		return nil, fmt.Errorf("--count: got %d, want 1 to %d", p.Pairs, MaxPairs)
	}
	if p.Pairs > 0 && !slices.ContainsFunc(sources, IsStandard) {
		return nil, errors.New("--count is for --scenario standard; to repeat other scenarios, use --epochs")
	}
	list, err := Sources{Steps: p.Steps, Range: spec, Standard: standard.Set{Pairs: p.Pairs, Seed: uint64(p.Seed)}}.Load(sources)
	faults, paths := []error{err}, map[string]string{}
	for i, s := range list {
		if first, twice := paths[s.Name]; twice {
			faults = append(faults, fmt.Errorf("%s and %s are both the scenario %s; to repeat one, use --epochs", first, s.Path, s.Name))
		}
		paths[s.Name] = s.Path
		s.Pace, s.Pause = cmp.Or(p.Pace, s.Pace), cmp.Or(p.Pause, s.Pause)
		list[i], err = s.Bind(spec, 0)
		faults = append(faults, err)
	}
	return list, errors.Join(faults...)
}

func (p Plan) pose(name string, spec *inventory.Range) ([]*epoch.Task, error) {
	if name == epoch.DerivedTask {
		return p.derive(spec)
	}
	if name == epoch.IncidentTask {
		return nil, fmt.Errorf("the task %s is for --replay", name)
	}
	task, err := secops.Load(name)
	if err != nil {
		return nil, err
	}
	sources := p.Scenarios
	if len(sources) == 0 {
		if task.Scenario == "" {
			return nil, fmt.Errorf("%s: the task names no scenario; give one with --scenario", name)
		}
		sources = []string{task.Scenario}
	}
	list, err := p.bind(sources, spec)
	if err != nil {
		return nil, err
	}
	posed := make([]*epoch.Task, len(list))
	for i, s := range list {
		if posed[i], err = epoch.Pose(task, s); err != nil {
			return nil, err
		}
	}
	return posed, nil
}

// derive poses the task that follows from a scenario on each that has one.
func (p Plan) derive(spec *inventory.Range) (posed []*epoch.Task, err error) {
	list, err := p.bind(p.Scenarios, spec)
	if err != nil {
		return nil, err
	}
	for _, s := range list {
		task, err := epoch.Derive(s, spec)
		if err != nil {
			return nil, err
		}
		if task != nil {
			posed = append(posed, task)
		}
	}
	if len(posed) == 0 {
		return nil, fmt.Errorf("the task %s needs a --scenario whose intruder surely names a file, a domain or a setpoint that nobody else does", epoch.DerivedTask)
	}
	return posed, nil
}
