package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/sim/standard"
	"labctl.invalid/labctl.git/inventory"
)

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(flag, complete) // fails only for a flag that cmd lacks
}

func oneOf(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

// nameOrFile offers the names that fit what has been typed, and files if none does.
func nameOrFile(names ...string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveDefault
	}
}

func completeScenario(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	names := []string{"shipped", standard.Name}
	shipped, _ := inventory.LoadScenarios("shipped") // they are embedded
	for _, s := range shipped {
		names = append(names, s.Name)
	}
	return nameOrFile(names...)(cmd, args, typed)
}

// completeHost offers the range's hosts for a command's first argument.
func (a *cli) completeHost(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	spec, err := a.loadRange()
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return hostNames(spec), cobra.ShellCompDirectiveNoFileComp
}
