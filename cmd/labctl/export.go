package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/scorer"
)

func init() { register(newExportCommand) }

type exportCommand struct {
	*cli
	ledgerFlags
	out, secretsFile, pseudonymKeyFile string
	names                              []string
}

func newExportCommand(a *cli) *cobra.Command {
	e := &exportCommand{cli: a}
	cmd := &cobra.Command{
		Use:   "export DIR --out BUNDLE",
		Short: "Write a copy of runs for sharing, with the same scores and without names or secrets",
		Long: `Export redacts secrets, replaces names and addresses with keyed pseudonyms, and seals the copy with this
machine's key. It finds names and secrets by the ground truth and by patterns, so read a bundle before you publish it.`,
		Example: "  labctl export runs/today --out bundle --name 'Acme Water'\n  labctl score --key bundle/controller.pub bundle",
		GroupID: groupScores,
		Args:    cobra.ExactArgs(1),
		RunE:    e.run,
	}
	e.add(cmd)
	e.addMarks(cmd)
	e.addRegistry(cmd)
	cmd.Flags().StringVarP(&e.out, "out", "o", "bundle", "the `folder` to make")
	cmd.Flags().StringArrayVar(&e.names, "name", nil, "a further `name` to replace (repeatable)")
	cmd.Flags().StringVar(&e.secretsFile, "secrets", "", "a `file` of further texts to redact, one a line")
	cmd.Flags().StringVar(&e.pseudonymKeyFile, "pseudonym-key", "", "derive pseudonyms from this secret `file` (default: from this machine's key)")
	return cmd
}

func (e *exportCommand) run(cmd *cobra.Command, args []string) error {
	opts, err := e.options(args[0])
	if err != nil {
		return badUsage(err)
	}
	results, err := e.load(cmd, args[0])
	if err != nil {
		return err
	}
	if opts.Signer, err = controllerKey(); err != nil {
		return err
	}
	if err := results.Export(cmd.Context(), e.out, opts); err != nil {
		return err
	}
	score := "labctl score --key " + filepath.Join(e.out, scorer.BundleKeyFile)
	if len(e.marks) > 0 {
		score += " --marks " + filepath.Join(e.out, scorer.BundleMarksFile)
	}
	if e.partial {
		score += " --partial"
	}
	return e.printWritten(cmd, e.out, fmt.Sprintf("It is sealed by %s, and this scores it anywhere:\n  %s %s", ledger.Fingerprint(ledger.Public(opts.Signer)), score, e.out))
}

func (e *exportCommand) options(source string) (opts scorer.ExportOptions, err error) {
	from, _ := filepath.Abs(source)
	to, _ := filepath.Abs(e.out)
	if rel, err := filepath.Rel(from, to); err == nil && filepath.IsLocal(rel) {
		return opts, fmt.Errorf("%s lies within %s, where its runs would count twice; name another folder with --out", e.out, source)
	}
	opts.Names = e.names
	if e.pseudonymKeyFile != "" {
		if opts.PseudonymKey, err = yamlfile.Read(e.pseudonymKeyFile); err != nil {
			return opts, err
		} else if len(opts.PseudonymKey) < 16 {
			return opts, errors.New("--pseudonym-key: want at least 16 random bytes, or the names can be guessed")
		}
	}
	if e.secretsFile == "" {
		return opts, nil
	}
	data, err := yamlfile.Read(e.secretsFile)
	if err != nil {
		return opts, err
	}
	text, err := yamlfile.Text(data)
	if err != nil {
		return opts, fmt.Errorf("%s: %w", e.secretsFile, err)
	}
	for line := range strings.Lines(string(text)) {
		opts.Secrets = append(opts.Secrets, strings.TrimSpace(line))
	}
	return opts, nil
}
