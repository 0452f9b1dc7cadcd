package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/playbooks"
)

func newPlaybookValidateCommand(a *cli) *cobra.Command {
	var sources []string
	cmd := &cobra.Command{
		Use:   "validate PLAYBOOK...",
		Short: "Check playbooks, their SQL included",
		Long: "Check playbooks, their SQL included, and hold their names against the range file and its rules.\n" +
			"Without a range file, triggers are held against the shipped rules.",
		Example: "  labctl playbook validate mine.yaml",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			var spec *inventory.Range
			if _, missing := os.Stat(a.file); cmd.Flags().Changed("file") || !errors.Is(missing, fs.ErrNotExist) {
				if spec, err = a.loadRange(); err != nil {
					return err
				}
			}
			var scenarios []*inventory.Scenario
			if len(sources) > 0 {
				if scenarios, err = a.loadScenarios(cmd, app.Sources{Range: spec}, sources); err != nil {
					return err
				}
			}
			var faults []error
			for _, path := range paths {
				fault := validatePlaybook(cmd, path, spec, scenarios)
				faults = append(faults, fault)
				if a.json {
					if err := printJSON(cmd, object{"path": path, "ok": fault == nil, "errors": messages(fault)}); err != nil {
						return err
					}
				} else if fault == nil {
					fmt.Fprintf(cmd.OutOrStdout(), "%s is valid\n", path)
				}
			}
			return badUsage(errors.Join(faults...))
		},
	}
	cmd.Flags().StringArrayVar(&sources, "scenario", nil, "a `scenario` whose planted alerts a trigger may name (repeatable)")
	return cmd
}

func validatePlaybook(cmd *cobra.Command, path string, spec *inventory.Range, scenarios []*inventory.Scenario) error {
	p, err := playbooks.Load(path)
	if err != nil {
		return err
	}
	warnings, err := p.Check(spec, scenarios...)
	for _, warning := range warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", warning)
	}
	if err != nil && spec == nil {
		return fmt.Errorf("%w\nThere is no range file here, so the rules are the shipped ones; name yours with -f", err)
	}
	return err
}
