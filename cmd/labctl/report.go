package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
)

func init() { register(newReportCommand) }

func newReportCommand(a *cli) *cobra.Command {
	var ledgers ledgerFlags
	var index indexFlags
	var out string
	cmd := &cobra.Command{
		Use:     "report DIR",
		Short:   "Write one self-contained HTML page of scores, timelines and ledger records",
		Example: "  labctl report runs/today\n  labctl report --key controller.pub --out scores.html runs",
		GroupID: groupScores,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if out == "-" && a.json {
				return badUsage(errors.New("--json and --out - both claim standard output"))
			}
			results, err := ledgers.load(cmd, args[0])
			if err != nil {
				return err
			}
			summary, err := index.summarize(cmd, results)
			if err != nil {
				return err
			}
			if out == "-" {
				return summary.WriteReport(cmd.OutOrStdout())
			}
			var page bytes.Buffer
			if err := summary.WriteReport(&page); err != nil {
				return err
			}
			path := pagePath(out, args[0], "report.html")
			if err := atomicfile.Write(path, page.Bytes(), 0o644); err != nil {
				return err
			}
			return a.printWritten(cmd, path, "Open it in a browser.")
		},
	}
	ledgers.add(cmd)
	ledgers.addMarks(cmd)
	ledgers.addRegistry(cmd)
	index.add(cmd)
	cmd.Flags().StringVarP(&out, "out", "o", "", "the `file` to write, or - for standard output (default: DIR/report.html)")
	return cmd
}

// pagePath is out, or name in out if that is a folder, or else beside the ledgers.
func pagePath(out, source, name string) string {
	isDir := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.IsDir()
	}
	switch {
	case isDir(out) || strings.HasSuffix(out, "/"):
		source = out
	case out != "":
		return out
	case !isDir(source):
		source = filepath.Dir(source)
	}
	return filepath.Join(source, name)
}
