package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

var updateReference = flag.Bool("update", false, "write docs/commands.md from the commands")

const referenceOpening = `# Commands

<!-- Written by 'make docs' from the commands' own help. -->

` + "`labctl COMMAND --help`" + ` prints the same text. [The command line](architecture.md#the-command-line) has the exit statuses. Every command takes these flags:

`

// allCommands returns the root and then each command that help lists, parents first.
func allCommands() []*cobra.Command {
	a := &cli{}
	root := newRootCommand(a)
	a.addCompletion(root)
	var all []*cobra.Command
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		all = append(all, cmd)
		for _, sub := range cmd.Commands() {
			if !sub.Hidden {
				visit(sub)
			}
		}
	}
	visit(root)
	return all
}

var markdownText = strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`, "$", `\$`)

func flagTable(flags *pflag.FlagSet) string {
	var rows strings.Builder
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + strings.TrimSuffix(value, "Array"))
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if !slices.Contains([]string{"", "[]", "0", "0s", "false"}, f.DefValue) {
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(&rows, "| `%s` | %s |\n", name, markdownText.Replace(usage))
	})
	if rows.Len() == 0 {
		return ""
	}
	return "| Flag | Meaning |\n|---|---|\n" + rows.String() + "\n"
}

func reference() string {
	all := allCommands()
	var index, sections strings.Builder
	for _, cmd := range all[1:] {
		path := strings.TrimPrefix(cmd.CommandPath(), "labctl ")
		if strings.HasPrefix(path, "completion ") { // cobra's own text, a page for each shell
			continue
		}
		if cmd.Parent() == all[0] {
			fmt.Fprintf(&index, "| [`%s`](#%[1]s) | %s |\n", path, cmd.Short)
		}
		fmt.Fprintf(&sections, "%s %s\n\n", strings.Repeat("#", 2+strings.Count(path, " ")), path)
		fmt.Fprintf(&sections, "```sh\n%s\n```\n\n", strings.ReplaceAll(strings.TrimSpace(cmd.Example), "\n  ", "\n"))
		fmt.Fprintf(&sections, "`%s`: %s.\n\n", strings.TrimSuffix(cmd.UseLine(), " [flags]"), markdownText.Replace(cmd.Short))
		if cmd.Long != "" && path != "completion" {
			fmt.Fprintf(&sections, "%s\n\n", markdownText.Replace(strings.TrimSpace(cmd.Long)))
		}
		sections.WriteString(flagTable(cmd.LocalFlags()))
	}
	return referenceOpening + flagTable(all[0].PersistentFlags()) +
		"| Command | Does |\n|---|---|\n" + index.String() + "\n" + strings.TrimSuffix(sections.String(), "\n")
}

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	path := filepath.Join(testenv.Root(t), "docs", "commands.md")
	if *updateReference {
		putFile(t, path, reference())
	}
	if text, err := os.ReadFile(path); err != nil || string(text) != reference() {
		t.Errorf("%s does not match the commands; run 'make docs' (%v)", path, err)
	}
}
