package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/sim/standard"
)

// auditedPairs is how many pairs of each family the quick mode plays by default.
const auditedPairs = 5

func newScenarioAuditCommand(a *cli) *cobra.Command {
	var audit app.Audit
	cmd := &cobra.Command{
		Use:   "audit --out DIR",
		Short: "Check that a set can be solved and cannot be guessed",
		Long: `Play a reference defender, the playbook 'restrained' and several blind defenders, and print each
one's share of pairs. The exit status is 1 if the reference passes under 90%, 'restrained' over 25%
or a blind one over 10%. Without --live no VM is needed, and the standard set needs no range file.`,
		Example: `  labctl scenario audit --out audit
  labctl scenario audit --scenario my-pairs/ --out audit-mine
  labctl scenario audit --live --defender reference --seed 2981 --out audit-live`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.audit(cmd, &audit) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&audit.Plan.Scenarios, "scenario", []string{standard.Name}, "a set, a scenario file or a folder; may be repeated")
	flags.StringVar(&audit.Plan.Dir, "out", "", "the folder for the ledgers")
	flags.IntVar(&audit.Plan.Pairs, "count", 0, fmt.Sprintf("how many pairs of the standard set (default %d of each family, and 1 with --live)", auditedPairs))
	flags.IntVar(&audit.Plan.Repeats, "epochs", 0, "epochs for each scenario and defender (default enough for 100 pairs, and 1 with --live)")
	flags.Int64Var(&audit.Plan.Seed, "seed", 1, "draws the standard set and the blind defenders' guesses")
	flags.BoolVar(&audit.Live, "live", false, "play on the range's VMs, and compare with the quick mode")
	flags.StringArrayVar(&audit.Only, "defender", nil, "play only this one of "+strings.Join(app.AuditDefenders(), ", ")+"; may be repeated")
	addStepsFlag(cmd, &audit.Plan.Steps)
	completeFlag(cmd, "scenario", completeScenario)
	completeFlag(cmd, "defender", oneOf(app.AuditDefenders()...))
	return cmd
}

func (a *cli) audit(cmd *cobra.Command, audit *app.Audit) error {
	plan := &audit.Plan
	switch {
	case plan.Dir == "":
		return badUsage(errors.New("name a folder for the ledgers with --out"))
	case plan.Repeats < 0 || plan.Repeats > app.MaxEpochs:
		return badUsage(fmt.Errorf("--epochs: got %d, want 1 to %d", plan.Repeats, app.MaxEpochs))
	case plan.Pairs == 0 && !audit.Live && slices.ContainsFunc(plan.Scenarios, app.IsStandard):
		plan.Pairs = auditedPairs * len(standard.Families())
	}
	load := a.loadRange
	if !audit.Live {
		load = a.rangeOrTemplate(cmd, plan.Scenarios)
	}
	spec, err := load()
	if err != nil {
		return err
	}
	if err := audit.Load(spec); err != nil {
		return badUsage(err)
	}
	local, err := localServices()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(plan.Dir, 0o755); err != nil {
		return badUsage(fmt.Errorf("--out: %w", err))
	}
	var findings []app.Finding
	err = audit.Play(cmd.Context(), local, func(f app.Finding) { findings = append(findings, f) })
	if errors.Is(err, epoch.ErrOtherRun) {
		return badUsage(err)
	}
	return errors.Join(err, a.printFindings(cmd, findings))
}

// printFindings also returns what they hold against the set.
func (a *cli) printFindings(cmd *cobra.Command, findings []app.Finding) error {
	var faults []error
	err := answerList(a, cmd, "DEFENDER\tPASSED\tPAIRS\tSHARE\tLIMIT\tNOTE", findings, func(f app.Finding) (any, string) {
		limit, verb, note := "at most", "passed", f.Fault
		if f.Defender == "reference" {
			limit, verb = "at least", "failed"
		}
		if f.Fault != "" {
			faults = append(faults, fmt.Errorf("the set is %s: %s passes %d of %d pairs, and %s in %s", f.Fault, f.Defender, f.Passed, f.Pairs, verb, strings.Join(f.Families, ", ")))
		}
		if same := f.Agreement; same != nil {
			note += fmt.Sprintf(" of %d epochs, the quick mode gave %d the same verdict and %d the same first alerts", same.Epochs, same.Verdicts, same.Alerts)
		}
		return f, fmt.Sprintf("%s\t%d\t%d\t%.1f%%\t%s %.0f%%\t%s", f.Defender, f.Passed, f.Pairs, 100*f.Share, limit, 100*f.Limit, strings.TrimSpace(note))
	})
	return errors.Join(append(faults, err)...)
}
