package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/secops"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/playbooks"
)

func init() { register(newRunCommand) }

// runFlags holds the flags of `run`.
type runFlags struct {
	plan      app.Plan
	defenders defenderFlags
	replay    replayFlags
	parallel  int
	copies    copyCount
}

func newRunCommand(a *cli) *cobra.Command {
	var f runFlags
	f.defenders.Defenders = &f.plan.Defenders
	cmd := &cobra.Command{
		Use:   "run --defender D --out DIR",
		Short: "Play scenarios against defenders, reverting the range between epochs",
		Long: `Play every scenario against every defender, --epochs times, and seal a ledger for each epoch.
The range must be up. It is reverted to its baseline before the first epoch and after each one.
With --replay there is no range: the defenders investigate recorded epochs.
The same command again resumes a run that was interrupted.`,
		Example: `  labctl run --defender restrained --epochs 3 --out runs/first
  labctl run --scenario shipped --defender restrained --defender passive --out runs/both
  labctl run --copies 2 --standby 1 --defender restrained --epochs 100 --out runs/long
  labctl run --scenario standard --count 4 --quick --defender restrained --out runs/quick
  labctl run --defender model:my-model --model-url http://127.0.0.1:8080/v1 --budget short --out runs/model
  labctl run --defender remote --agent 'python3 agent.py' --model my-model --out runs/agent
  labctl run --replay runs/first --parallel 8 --defender remote --agent 'python3 agent.py' --out runs/replayed`,
		GroupID: groupEpochs,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.runEpochs(cmd, &f) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.plan.Scenarios, "scenario", nil, "a shipped scenario, a file, a folder, 'shipped' for all, or 'standard' for pairs; may be repeated (default "+inventory.DemoScenario+")")
	flags.IntVar(&f.plan.Pairs, "count", 0, "how many pairs of the standard set (default one of each family)")
	flags.BoolVar(&f.plan.Quick, "quick", false, "play on a simulation of the range, with no VM")
	flags.StringArrayVar(&f.plan.Tasks, "task", nil, "a shipped SecOps task, a task file, 'joins' or in a replay 'incident', posed on its own scenario, on --scenario or on the recordings; may be repeated")
	flags.IntVar(&f.plan.Repeats, "epochs", 1, "epochs for each scenario and defender")
	flags.StringVar(&f.plan.Dir, "out", "", "the folder for the manifest and the ledgers")
	flags.Int64Var(&f.plan.Seed, "seed", 1, "draws the standard set, the order of play and the intruder's branches")
	flags.IntVar(&f.plan.Reruns, "reruns", 1, "how often an unmeasured epoch is played again")
	f.copies.add(cmd, "play epochs in parallel on this many copies, which 'labctl up --copies' has built")
	flags.StringArrayVar(&f.plan.Copies, "copy", nil, "the range file of a copy that plays epochs in parallel; may be repeated")
	flags.IntVar(&f.plan.Standby, "standby", 0, "how many of the copies stand by, so that an epoch need not wait for the last one's revert")
	flags.DurationVar(&f.plan.RetryFor, "retry-for", 5*time.Minute, "how long a range that fails to revert, or a full disk, is tried again")
	flags.StringVar(&f.plan.Pace, "pace", "", "clock or lockstep, in place of each scenario's")
	flags.DurationVar(&f.plan.Pause, "pause", 0, "the intruder's wait between steps, in place of each scenario's")
	flags.StringVar(&f.plan.Chooser, "chooser", "", "a command that picks among the intruder's branches")
	flags.StringVar(&f.plan.Choices, "replay-cache", "", "the file of the chooser's answers (default DIR/choices.json)")
	f.replay.add(cmd)
	flags.IntVar(&f.parallel, "parallel", 1, "replay: how many epochs are played at once")
	addStepsFlag(cmd, &f.plan.Steps)
	f.defenders.add(flags)
	completeFlag(cmd, "defender", nameOrFile(append(playbooks.Shipped(), "remote")...))
	completeFlag(cmd, "scenario", completeScenario)
	completeFlag(cmd, "task", nameOrFile(append(secops.Shipped(), epoch.DerivedTask, epoch.IncidentTask)...))
	completeModelFlags(cmd)
	completeFlag(cmd, "pace", oneOf("clock", "lockstep"))
	return cmd
}

func (f *runFlags) check(cmd *cobra.Command) error {
	rangeOnly := strings.Fields("scenario count quick copies copy standby pace pause chooser replay-cache steps approver")
	if err := cmp.Or(f.replay.check(cmd, []string{"parallel"}, rangeOnly), f.defenders.check()); err != nil {
		return err
	}
	switch {
	case f.plan.Dir == "":
		return errors.New("name a folder for the ledgers with --out")
	case f.plan.Repeats < 1 || f.plan.Repeats > app.MaxEpochs:
		return fmt.Errorf("--epochs: got %d, want 1 to %d", f.plan.Repeats, app.MaxEpochs)
	case f.parallel < 1 || f.parallel > app.MaxParallel:
		return fmt.Errorf("--parallel: got %d, want 1 to %d", f.parallel, app.MaxParallel)
	case f.plan.Reruns < 0:
		return fmt.Errorf("--reruns: got %d, want 0 or more", f.plan.Reruns)
	case f.plan.Pace != "" && f.plan.Pace != "clock" && f.plan.Pace != "lockstep":
		return fmt.Errorf("--pace: got %q, want clock or lockstep", f.plan.Pace)
	case f.plan.RetryFor < 0:
		return fmt.Errorf("--retry-for: got %s, want a time to wait", f.plan.RetryFor)
	case f.plan.Pause < 0:
		return fmt.Errorf("--pause: got %s, want a time to wait", f.plan.Pause)
	}
	if info, err := os.Stat(f.plan.Dir); err == nil && !info.IsDir() {
		return fmt.Errorf("--out: %s is not a folder", f.plan.Dir)
	}
	return nil
}

func (a *cli) runEpochs(cmd *cobra.Command, f *runFlags) error {
	if err := f.check(cmd); err != nil {
		return badUsage(err)
	}
	if f.replay.path != "" {
		return a.runReplays(cmd, f)
	}
	load := a.loadRange
	if f.plan.Quick {
		load = a.rangeOrTemplate(cmd, f.plan.Scenarios)
	}
	spec, err := load()
	if err != nil {
		return err
	}
	f.plan.CopyCount = int(f.copies)
	run, err := f.plan.Load(spec)
	if err != nil {
		return badUsage(err)
	}
	return a.play(cmd, f, run)
}

func (a *cli) runReplays(cmd *cobra.Command, f *runFlags) error {
	recordings, err := f.replay.open()
	if err != nil {
		return err
	}
	defer recordings.Close()
	run, err := f.plan.LoadReplay(cmd.Context(), recordings, f.parallel)
	if err != nil {
		return badUsage(err)
	}
	return a.play(cmd, f, run)
}

func (a *cli) play(cmd *cobra.Command, f *runFlags, run *app.Run) error {
	stop, err := a.serveDefenders(cmd, &f.defenders, run)
	if err != nil {
		return err
	}
	defer stop()
	local, err := localServices()
	if err != nil {
		return err
	}
	run.Options.Sealed = func(status epoch.Status) { a.printEpoch(cmd, f.plan.Dir, status) }
	if err = run.Play(cmd.Context(), local); errors.Is(err, epoch.ErrOtherRun) {
		return badUsage(err)
	}
	if err == nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "Score the run with: labctl score %s\n", f.plan.Dir)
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
		"epoch": status.Epoch, "parent": status.Parent, "scenario": status.Scenario, "defender": status.Lane, "repeat": status.Repeat, "pair": status.Pair,
		"measured": status.Fault == "", "fault": status.Fault, "ending": status.Ending, "ledger": path,
	}, "sealed %s: %s against %s%s", path, status.Lane, status.Scenario, note)
}
