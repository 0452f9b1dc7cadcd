package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/sim/generate"
	"labctl.invalid/labctl.git/internal/sim/standard"
	"labctl.invalid/labctl.git/inventory"
)

func init() { register(newScenarioCommand) }

// addStepsFlag adds --steps, the only way by which a step file is loaded.
func addStepsFlag(cmd *cobra.Command, folders *[]string) {
	cmd.Flags().StringArrayVar(folders, "steps", nil, "a `folder` of step files that scenarios may use; may be repeated")
	_ = cmd.MarkFlagDirname("steps") // the flag is there
}

func newScenarioCommand(a *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "scenario",
		Short:   "List, generate, import and audit scenarios",
		Example: "  labctl scenario list",
		GroupID: groupEpochs,
	}
	cmd.AddCommand(newScenarioListCommand(a), newScenarioStepsCommand(a), newScenarioGenerateCommand(a), newScenarioImportCommand(a), newScenarioAuditCommand(a))
	return cmd
}

func newScenarioListCommand(a *cli) *cobra.Command {
	var steps []string
	cmd := &cobra.Command{
		Use:     "list [PATH...]",
		Short:   "List the shipped scenarios or the standard set, or check and list scenario files",
		Example: "  labctl scenario list\n  labctl scenario list standard\n  labctl scenario list --json scenarios/",
		RunE: func(cmd *cobra.Command, sources []string) error {
			if len(sources) == 0 {
				sources = []string{"shipped"}
			}
			list, err := a.loadScenarios(cmd, app.Sources{Steps: steps, Standard: standard.Set{Seed: 1}}, sources)
			if err != nil {
				return err
			}
			return a.printScenarios(cmd, list)
		},
	}
	addStepsFlag(cmd, &steps)
	return cmd
}

func newScenarioStepsCommand(a *cli) *cobra.Command {
	var steps []string
	cmd := &cobra.Command{
		Use:     "steps",
		Short:   "List what a scenario's steps can do, and check step files",
		Example: "  labctl scenario steps\n  labctl scenario steps --steps my-steps/",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			all, err := catalog.LoadSteps(steps...)
			if err != nil {
				return badUsage(err)
			}
			return answerList(a, cmd, "NAME\tSTAGE\tTECHNIQUES\tSUMMARY", all, func(s *catalog.Step) (any, string) {
				value := object{"name": s.Name, "stage": s.Stage, "techniques": append([]string{}, s.Techniques...), "summary": s.Summary, "path": s.Path, "digest": s.Digest}
				return value, fmt.Sprintf("%s\t%s\t%s\t%s", s.Name, s.Stage, strings.Join(s.Techniques, " "), s.Summary)
			})
		},
	}
	addStepsFlag(cmd, &steps)
	return cmd
}

// scenarioOutput is where generate and import put their files.
type scenarioOutput struct {
	dir   string
	force bool
}

func (o *scenarioOutput) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.dir, "out", "scenarios", "the folder to write to")
	cmd.Flags().BoolVar(&o.force, "force", false, "replace files that exist and differ")
}

func (a *cli) writeScenarios(cmd *cobra.Command, out scenarioOutput, list []*inventory.Scenario) error {
	paths, err := generate.Write(out.dir, list, out.force)
	if err != nil {
		return err
	}
	for i, path := range paths {
		list[i].Path = path
	}
	if err := a.printScenarios(cmd, list); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "The files are in %s. Play them with: labctl run --scenario %[1]s --defender restrained --out DIR\n", out.dir)
	return nil
}

func newScenarioImportCommand(a *cli) *cobra.Command {
	var (
		out     scenarioOutput
		truth   string
		heldOut bool
	)
	cmd := &cobra.Command{
		Use:   "import SEED...",
		Short: "Map OpenSec seeds onto the range's domain members",
		Long: `Map OpenSec seeds onto the range's domain members. SEED is a file X_seed.json, with
X_ground_truth.json beside it, or a folder of such pairs. If one does not fit, none is written.`,
		Example: "  labctl scenario import opensec/seed-001_seed.json --out imported",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			spec, err := a.loadRange()
			if err != nil {
				return err
			}
			list, err := generate.Import(paths, truth, spec)
			if err != nil {
				return badUsage(err)
			}
			for _, s := range list {
				if heldOut {
					s.Split = "held-out"
				}
			}
			return a.writeScenarios(cmd, out, list)
		},
	}
	out.addFlags(cmd)
	cmd.Flags().StringVar(&truth, "truth", "", "the ground truth of a single seed, if it is not beside it")
	cmd.Flags().BoolVar(&heldOut, "held-out", false, "mark the scenarios as held out")
	return cmd
}

// loadScenarios reads sets, shipped scenarios, files and folders. A faulty one is bad usage.
func (a *cli) loadScenarios(cmd *cobra.Command, from app.Sources, sources []string) (_ []*inventory.Scenario, err error) {
	if from.Range == nil && slices.ContainsFunc(sources, app.IsStandard) {
		if from.Range, err = a.rangeOrTemplate(cmd, sources)(); err != nil {
			return nil, err
		}
	}
	all, err := from.Load(sources)
	return all, badUsage(err)
}

func (a *cli) printScenarios(cmd *cobra.Command, list []*inventory.Scenario) error {
	return answerList(a, cmd, "NAME\tKIND\tSPLIT\tPACE\tINJECTIONS\tTITLE", list, func(s *inventory.Scenario) (any, string) {
		title := s.Title
		if s.Split == "held-out" { // it tells the story
			title = ""
		}
		value := object{
			"name": s.Name, "pair": s.Pair, "title": title, "template": s.Template, "kind": s.Kind, "split": s.Split,
			"pace": s.Pace, "objective": s.Objective, "injections": len(s.Injections), "path": s.Path,
		}
		return value, fmt.Sprintf("%s\t%s\t%s\t%s\t%d\t%s", s.Name, s.Kind, s.Split, s.Pace, len(s.Injections), title)
	})
}
