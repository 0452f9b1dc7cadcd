package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/internal/sim/generate"
	"labctl.invalid/labctl.git/internal/sim/standard"
	"labctl.invalid/labctl.git/inventory"
)

// maxGenerated bounds one generated set.
const maxGenerated = 10000

type generateFlags struct {
	out                  scenarioOutput
	set                  generate.Set
	from, steps, holdOut []string
}

func newScenarioGenerateCommand(a *cli) *cobra.Command {
	var f generateFlags
	cmd := &cobra.Command{
		Use:   "generate",
		Short: "Make a seeded set of scenarios for the range",
		Long: `Make a seeded set of scenarios for the range. Half of the intrusions do direct harm,
three tenths take data out and a fifth adapt. Hosts, users, domains, files and paths vary.
With --from standard it makes pairs, each an intrusion and its benign twin.`,
		Example: `  labctl scenario generate --count 20 --controls 4 --seed 7 --out set-7
  labctl scenario generate --from standard --count 66 --seed 7 --hold-out handover,no-rule --out pairs-7`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			set, draw := f.set, a.generateFromTemplates
			if min(set.Intrusions, set.Controls) < 0 || max(set.Intrusions, set.Controls) > maxGenerated || set.Intrusions+set.Controls == 0 {
				return badUsage(fmt.Errorf("--count and --controls take 0 to %d, and one of them at least 1", maxGenerated))
			}
			if slices.ContainsFunc(f.from, app.IsStandard) {
				draw = a.generatePairs
			}
			list, err := draw(cmd, f)
			if err != nil {
				return err
			}
			return a.writeScenarios(cmd, f.out, list)
		},
	}
	f.out.addFlags(cmd)
	flags := cmd.Flags()
	flags.IntVar(&f.set.Intrusions, "count", 10, "how many intrusions to make; the standard set defaults to a pair of each family")
	flags.IntVar(&f.set.Controls, "controls", 0, "how many benign controls to add")
	flags.Uint64Var(&f.set.Seed, "seed", 1, "the same seed gives the same files")
	flags.BoolVar(&f.set.HeldOut, "held-out", false, "mark the scenarios as held out")
	flags.StringSliceVar(&f.holdOut, "hold-out", nil, "the `families` of the standard set to hold out, with commas between them")
	flags.StringArrayVar(&f.from, "from", []string{"shipped"}, "'standard', a template, or a folder of them; may be repeated")
	addStepsFlag(cmd, &f.steps)
	completeFlag(cmd, "from", completeScenario)
	completeFlag(cmd, "hold-out", oneOf(standard.Families()...))
	return cmd
}

func (a *cli) generateFromTemplates(cmd *cobra.Command, f generateFlags) ([]*inventory.Scenario, error) {
	if len(f.holdOut) > 0 {
		return nil, badUsage(errors.New("--hold-out is for --from standard; to hold a set of templates out, use --held-out"))
	}
	spec, err := a.loadRange()
	if err != nil {
		return nil, err
	}
	templates, err := a.loadScenarios(cmd, app.Sources{Steps: f.steps}, f.from)
	if err != nil {
		return nil, err
	}
	list, err := generate.Generate(templates, spec, f.set)
	return list, badUsage(err)
}

func (a *cli) generatePairs(cmd *cobra.Command, f generateFlags) ([]*inventory.Scenario, error) {
	if len(f.from) > 1 || f.set.Controls > 0 {
		return nil, badUsage(errors.New("--from standard takes no other --from, and no --controls: each intrusion comes with its twin"))
	}
	set := standard.Set{Seed: f.set.Seed, HeldOut: f.holdOut}
	if cmd.Flags().Changed("count") {
		set.Pairs = f.set.Intrusions
	}
	if f.set.HeldOut {
		set.HeldOut = standard.Families()
	}
	return a.loadScenarios(cmd, app.Sources{Standard: set}, f.from)
}
