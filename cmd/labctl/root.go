package main

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

// cli holds the flags that every command shares.
type cli struct {
	file string // the range file
	json bool   // standard output carries JSON alone

	onCopy copyCount // the copy of the range that is meant, or 0

	started bool // the command line was understood
}

// The headings that commands are listed under.
const (
	groupRange  = "range"
	groupEpochs = "epochs"
	groupScores = "scores"
)

// commands holds a constructor for each top-level command. The file that
// defines a command registers it.
var commands []func(*cli) *cobra.Command

func register(constructors ...func(*cli) *cobra.Command) {
	commands = append(commands, constructors...)
}

// version is set by the Makefile.
var version string

// buildVersion falls back on what go install recorded.
func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" && info.Main.Version != "(devel)" {
		return cmp.Or(info.Main.Version, "devel")
	}
	return cmp.Or(version, "devel")
}

func newRootCommand(a *cli) *cobra.Command {
	root := &cobra.Command{
		Use:           "labctl",
		Short:         "Build defensive cyber ranges on Proxmox, run epochs and score the defenders",
		Example:       "  labctl demo",
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVarP(&a.file, "file", "f", "range.yaml", "the range file")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print only JSON on standard output")
	root.PersistentFlags().Var(&a.onCopy, "on-copy", "work on this one of the range's copies, of which the range itself is the first")
	root.AddGroup(
		&cobra.Group{ID: groupRange, Title: "The range:"},
		&cobra.Group{ID: groupEpochs, Title: "Rules, scenarios and epochs:"},
		&cobra.Group{ID: groupScores, Title: "Ledgers and scores:"},
	)
	for _, construct := range commands {
		cmd := construct(a)
		a.watchStart(cmd)
		root.AddCommand(cmd)
	}
	return root
}

// addCompletion adds cobra's command with examples. It writes to the output that root has now.
func (a *cli) addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	cmd, _, _ := root.Find([]string{"completion"}) // it was just added
	cmd.Example, cmd.Args = "  source <(labctl completion bash)", nil
	for _, shell := range cmd.Commands() {
		shell.Example = "  labctl completion " + shell.Name() + " > FILE"
	}
	a.watchStart(cmd)
}

// watchStart lets run tell a refused command line from a command that failed.
// It also makes a misspelt subcommand an error, where cobra would print help,
// and shows the usage beside a wrong number of arguments.
func (a *cli) watchStart(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		a.watchStart(sub)
	}
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if err := check(cmd, args); err != nil {
				return fmt.Errorf("%w\nUsage: %s", err, cmd.UseLine())
			}
			return nil
		}
	}
	body := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if body != nil {
			a.started = true
			if err := checkOutputs(cmd); err != nil {
				return badUsage(err)
			}
			return body(cmd, args)
		}
		if len(args) > 0 {
			var known []string
			for _, sub := range cmd.Commands() {
				if sub.IsAvailableCommand() {
					known = append(known, sub.Name())
				}
			}
			return fmt.Errorf("unknown command %q for %q; %s", args[0], cmd.CommandPath(), yamlfile.Hint(args[0], known))
		}
		return cmd.Help()
	}
}
