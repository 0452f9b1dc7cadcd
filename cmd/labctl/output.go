package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/hashicorp/go-multierror"
	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/ledger"
)

// outputFlags are the flags, of any command, that name a file or a folder to write.
var outputFlags = []string{"out", "layer"}

// ledgerWriters are the commands whose --out is the folder for a run.
var ledgerWriters = []string{"run", "demo", "serve", "scenario audit", "export"}

// checkOutputs keeps what a command writes away from the files of any run. It comes before every command.
func checkOutputs(cmd *cobra.Command) error {
	for _, name := range outputFlags {
		flag := cmd.Flags().Lookup(name)
		if flag == nil || flag.Value.String() == "" {
			continue
		}
		err := ledger.CheckOutput(flag.Value.String())
		if err == nil && slices.Contains(ledgerWriters, strings.TrimPrefix(cmd.CommandPath(), "labctl ")) {
			err = ledger.CheckRunFolder(flag.Value.String())
		}
		if err != nil {
			return fmt.Errorf("--%s: %w", name, err)
		}
	}
	return nil
}

// answer prints value under --json, and otherwise the text, with its tab-separated columns aligned.
func (a *cli) answer(cmd *cobra.Command, value any, format string, args ...any) error {
	if a.json {
		return printJSON(cmd, value)
	}
	table := newTable(cmd)
	fmt.Fprintln(table, strings.TrimSuffix(fmt.Sprintf(format, args...), "\n"))
	return table.Flush()
}

// answerList is answer for a list. describe gives an item's line under --json, and its row of the table.
func answerList[T any](a *cli, cmd *cobra.Command, heading string, list []T, describe func(T) (value any, row string)) error {
	table := newTable(cmd)
	if !a.json && heading != "" {
		fmt.Fprintln(table, heading)
	}
	for _, item := range list {
		if value, row := describe(item); !a.json {
			fmt.Fprintln(table, row)
		} else if err := printJSON(cmd, value); err != nil {
			return err
		}
	}
	return table.Flush()
}

// printJSON writes value to standard output as one line.
func printJSON(cmd *cobra.Command, value any) error {
	encoder := json.NewEncoder(stdout(cmd))
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// messages lists each of the problems in err.
func messages(err error) []string {
	list := []string{}
	if all, several := errors.AsType[*multierror.Error](err); several {
		for _, problem := range all.Errors {
			list = append(list, problem.Error())
		}
	} else if err != nil {
		list = append(list, err.Error())
	}
	return list
}

// object is a JSON object for answer.
type object = map[string]any

// orEmpty makes a nil list print as [] and not as null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// stdout returns standard output in a form that live progress does not overwrite.
func stdout(cmd *cobra.Command) io.Writer { return progress.Beside(cmd.Context(), cmd.OutOrStdout()) }

func newTable(cmd *cobra.Command) *tabwriter.Writer {
	return tabwriter.NewWriter(stdout(cmd), 0, 0, 2, ' ', 0)
}
