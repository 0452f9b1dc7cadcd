package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/secops"
	"labctl.invalid/labctl.git/internal/sim/intruder"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/playbooks"
)

func init() { register(newRunCommand) }

// maxPlanned bounds the epochs of one run.
const maxPlanned = 100000

// runFlags holds the flags of `run` that are not a defender's.
type runFlags struct {
	options                  epoch.Options
	scenarios, tasks, copies []string
	pace                     string
	pause                    time.Duration
	chooser, replay          string
	defenders                defenderFlags
}

func newRunCommand(a *cli) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run --defender D --out DIR",
		Short: "Play scenarios against defenders, reverting the range between epochs",
		Long: `Play every scenario against every defender, --epochs times, and seal a ledger for each epoch.
The range must be up. It is reverted to its baseline before the first epoch and after each one.
The same command again resumes a run that was interrupted.`,
		Example: `  labctl run --defender restrained --epochs 3 --out runs/first
  labctl run --scenario shipped --defender restrained --defender passive --out runs/both
  labctl run --defender remote --agent 'python3 agent.py' --model my-model --out runs/agent`,
		GroupID: groupEpochs,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.runEpochs(cmd, &f) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.scenarios, "scenario", nil, "a shipped scenario, a file, a folder, or 'shipped' for all; may be repeated (default "+inventory.DemoScenario+")")
	flags.StringArrayVar(&f.tasks, "task", nil, "a shipped SecOps task or a task file, posed on its own scenario or on --scenario; may be repeated")
	flags.IntVar(&f.options.Repeats, "epochs", 1, "epochs for each scenario and defender")
	flags.StringVar(&f.options.Dir, "out", "", "the folder for the manifest and the ledgers")
	flags.Int64Var(&f.options.Seed, "seed", 1, "decides the order of play and the intruder's branches")
	flags.IntVar(&f.options.Reruns, "reruns", 1, "how often an unmeasured epoch is played again")
	flags.StringArrayVar(&f.copies, "copy", nil, "the range file of a copy that plays epochs in parallel; may be repeated")
	flags.StringVar(&f.pace, "pace", "", "clock or lockstep, in place of each scenario's")
	flags.DurationVar(&f.pause, "pause", 0, "the intruder's wait between steps, in place of each scenario's")
	flags.StringVar(&f.chooser, "chooser", "", "a command that picks among the intruder's branches")
	flags.StringVar(&f.replay, "replay-cache", "", "the file of the chooser's answers (default DIR/choices.json)")
	f.defenders.add(flags)
	completeFlag(cmd, "defender", nameOrFile(append(playbooks.Shipped(), "remote")...))
	completeFlag(cmd, "scenario", completeScenario)
	completeFlag(cmd, "task", nameOrFile(secops.Shipped()...))
	completeFlag(cmd, "pace", oneOf("clock", "lockstep"))
	return cmd
}

func (f *runFlags) check() error {
	if err := f.defenders.check(); err != nil {
		return err
	}
	switch {
	case f.options.Dir == "":
		return errors.New("name a folder for the ledgers with --out")
	case f.options.Repeats < 1 || f.options.Repeats > maxPlanned:
		return fmt.Errorf("--epochs: got %d, want 1 to %d", f.options.Repeats, maxPlanned)
	case f.options.Reruns < 0:
		return fmt.Errorf("--reruns: got %d, want 0 or more", f.options.Reruns)
	case f.pace != "" && f.pace != "clock" && f.pace != "lockstep":
		return fmt.Errorf("--pace: got %q, want clock or lockstep", f.pace)
	case f.pause < 0:
		return fmt.Errorf("--pause: got %s, want a time to wait", f.pause)
	}
	if info, err := os.Stat(f.options.Dir); err == nil && !info.IsDir() {
		return fmt.Errorf("--out: %s is not a folder", f.options.Dir)
	}
	return nil
}

// plan reads everything that the flags name, and touches no range.
func (f *runFlags) plan(spec *inventory.Range) (err error) {
	if len(f.scenarios)+len(f.tasks) == 0 {
		f.scenarios = []string{inventory.DemoScenario}
	}
	if len(f.tasks) == 0 {
		f.options.Scenarios, err = f.bind(f.scenarios, spec)
	}
	for _, name := range f.tasks {
		err = errors.Join(err, f.pose(name, spec))
	}
	if err != nil {
		return err
	}
	if n := (len(f.options.Scenarios) + len(f.options.Tasks)) * len(f.defenders.names) * f.options.Repeats; n > maxPlanned {
		return fmt.Errorf("the run would have %d epochs, and the limit is %d", n, maxPlanned)
	}
	if f.chooser != "" && f.replay == "" {
		f.replay = filepath.Join(f.options.Dir, "choices.json")
	}
	if f.replay != "" {
		f.options.Chooser, err = intruder.OpenChooser(f.chooser, f.replay)
	}
	return err
}

// bind loads scenarios, gives them the pace that the flags ask for and binds them to the range.
func (f *runFlags) bind(sources []string, spec *inventory.Range) ([]*inventory.Scenario, error) {
	list, err := loadScenarios(sources)
	faults, paths := []error{err}, map[string]string{}
	for i, s := range list {
		if first, twice := paths[s.Name]; twice {
			faults = append(faults, fmt.Errorf("%s and %s are both the scenario %s; to repeat one, use --epochs", first, s.Path, s.Name))
		}
		paths[s.Name] = s.Path
		s.Pace, s.Pause = cmp.Or(f.pace, s.Pace), cmp.Or(f.pause, s.Pause)
		list[i], err = s.Bind(spec, 0)
		faults = append(faults, err)
	}
	return list, errors.Join(faults...)
}

func (f *runFlags) pose(name string, spec *inventory.Range) error {
	task, err := secops.Load(name)
	if err != nil {
		return err
	}
	sources := f.scenarios
	if len(sources) == 0 {
		if task.Scenario == "" {
			return fmt.Errorf("%s: the task names no scenario; give one with --scenario", name)
		}
		sources = []string{task.Scenario}
	}
	list, err := f.bind(sources, spec)
	if err != nil {
		return err
	}
	for _, s := range list {
		posed, err := epoch.Pose(task, s)
		if err != nil {
			return err
		}
		f.options.Tasks = append(f.options.Tasks, posed)
	}
	return nil
}

// loadCopies returns the range and its copies.
func (f *runFlags) loadCopies(spec *inventory.Range) ([]*inventory.Range, error) {
	specs := []*inventory.Range{spec}
	for _, path := range f.copies {
		other, err := inventory.Load(path)
		if err != nil {
			return nil, err
		}
		specs = append(specs, other)
	}
	return specs, epoch.CheckCopies(specs)
}

func (a *cli) runEpochs(cmd *cobra.Command, f *runFlags) error {
	if err := f.check(); err != nil {
		return badUsage(err)
	}
	spec, err := a.loadRange()
	if err != nil {
		return err
	}
	specs, err := f.loadCopies(spec)
	if err := errors.Join(err, f.plan(spec)); err != nil {
		return badUsage(err)
	}
	stop, err := a.addDefenders(cmd, &f.defenders, &f.options)
	if err != nil {
		return err
	}
	defer stop()
	if f.options.Key, err = controllerKey(); err != nil {
		return err
	}
	var labs []*epoch.Lab
	for _, spec := range specs {
		l, err := openLab(cmd.Context(), spec, app.Work)
		if err != nil {
			return err
		}
		defer l.Close()
		playable, err := l.Epochs(cmd.Context())
		if err != nil {
			return err
		}
		labs = append(labs, playable)
	}
	f.options.Sealed = func(status epoch.Status) { a.printEpoch(cmd, f.options.Dir, status) }
	if err = epoch.Run(cmd.Context(), labs, f.options); errors.Is(err, epoch.ErrOtherRun) {
		return badUsage(err)
	}
	if err == nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "Score the run with: labctl score %s\n", f.options.Dir)
	}
	return err
}

// printEpoch prints a line for a sealed epoch. Whether the defender did well is for `score` to say.
func (a *cli) printEpoch(cmd *cobra.Command, dir string, status epoch.Status) {
	path := filepath.Join(dir, status.Epoch, ledger.LedgerFile)
	note := ""
	if status.Fault != "" {
		note = " (unmeasured)"
	}
	_ = a.answer(cmd, object{ // the ledgers are the result, whether or not anyone reads this
		"epoch": status.Epoch, "parent": status.Parent, "scenario": status.Scenario, "defender": status.Lane, "repeat": status.Repeat,
		"measured": status.Fault == "", "fault": status.Fault, "ending": status.Ending, "ledger": path,
	}, "sealed %s: %s against %s%s", path, status.Lane, status.Scenario, note)
}
