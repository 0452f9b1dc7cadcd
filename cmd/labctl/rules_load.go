package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/inventory"
)

func newRulesLoadCommand(a *cli) *cobra.Command {
	var strict bool
	cmd := &cobra.Command{
		Use:   "load [PATH...]",
		Short: "Store the range's rules in its search cluster",
		Long: `Load compiles rules for the range's agent and sensor, and makes them the active
set, in the search cluster and in Kibana if the range has one. Rules that are gone
are removed. A rule that is invalid or cannot fire in the range is listed and left
out. If no rule is left or a step fails, the earlier set stays active.

Without PATH it loads what the range file lists under "rules", as up and run do.
The word "shipped" stands for labctl's own rules.`,
		Example: "  labctl rules load\n  labctl rules load shipped my-rules/",
		RunE: func(cmd *cobra.Command, paths []string) error {
			spec, err := a.loadRange()
			if err != nil {
				return err
			}
			for _, path := range paths {
				if _, err := os.Stat(path); err != nil && path != inventory.Shipped {
					return badUsage(err)
				}
			}
			if strict {
				if len(paths) == 0 {
					paths = spec.Rules
				}
				set, err := readRules(paths)
				if err != nil {
					return err
				}
				if err := set.Err(); err != nil {
					return err
				}
			}
			store, err := openStore(cmd.Context(), spec)
			if err != nil {
				return err
			}
			loaded, err := store.LoadRules(cmd.Context(), paths...)
			if err != nil {
				return err
			}
			if a.json {
				return printJSON(cmd, loaded)
			}
			printLoaded(cmd, loaded)
			return nil
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "load nothing if any rule is invalid")
	return cmd
}

func printLoaded(cmd *cobra.Command, loaded detect.Loaded) {
	out, foreign := cmd.OutOrStdout(), 0
	for _, warning := range loaded.Warnings {
		fmt.Fprintf(out, "warning: %s\n", printable(warning))
	}
	for _, rule := range loaded.Skipped {
		if rule.Foreign {
			foreign++
		} else {
			fmt.Fprintf(out, "skipped %s\n", printable(rule.Reason))
		}
	}
	if foreign > 0 {
		fmt.Fprintf(out, "skipped for a log source that the range does not collect: %d\n", foreign)
	}
	fmt.Fprintf(out, "active rules: %d (%d added, %d changed, %d removed)\n", loaded.Rules, loaded.Added, loaded.Changed, loaded.Removed)
	if loaded.Kibana > 0 {
		fmt.Fprintf(out, "detection rules in Kibana: %d\n", loaded.Kibana)
	}
}
