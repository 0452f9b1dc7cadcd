package main

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/scorer"
)

func init() { register(newScoreCommand) }

// ledgerFlags are the flags of every command that scores ledgers.
type ledgerFlags struct {
	key     keyFlag
	partial bool
	marks   []string

	registry    string
	registryKey keyFlag
}

func (f *ledgerFlags) add(cmd *cobra.Command) {
	f.key.add(cmd)
	cmd.Flags().BoolVar(&f.partial, "partial", false, "count planned epochs without a sealed ledger as not_run")
}

func (f *ledgerFlags) addMarks(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.marks, "marks", nil, "a filled-in review sheet or a judge's marks (repeatable `file`)")
}

func (f *ledgerFlags) addRegistry(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.registry, "registry", "", "compare the runs with the set that this signed `file` pins")
	f.addRegistryKey(cmd)
}

func (f *ledgerFlags) addRegistryKey(cmd *cobra.Command) {
	cmd.Flags().StringVar((*string)(&f.registryKey), "registry-key", "", "the `file` of the public key that signed the registry (default: as --key)")
}

func (f *ledgerFlags) options() (opts scorer.Options, err error) {
	opts = scorer.Options{Partial: f.partial, Marks: f.marks, Registry: f.registry}
	if f.registryKey != "" && f.registry == "" {
		return opts, badUsage(errors.New("--registry-key is for --registry"))
	} else if f.registryKey != "" {
		if opts.RegistryKey, err = f.registryKey.load(); err != nil {
			return opts, err
		}
	}
	opts.Key, err = f.key.load()
	return opts, err
}

func (f *ledgerFlags) results(path string) (*scorer.Results, error) {
	opts, err := f.options()
	if err != nil {
		return nil, err
	}
	results, err := scorer.Load(path, opts)
	if errors.Is(err, scorer.ErrIncomplete) {
		return nil, fmt.Errorf("%w\nFinish the run, or pass --partial to count its missing epochs as not run", err)
	}
	return results, err
}

// load also prints the results' warnings.
func (f *ledgerFlags) load(cmd *cobra.Command, path string) (*scorer.Results, error) {
	results, err := f.results(path)
	if err != nil {
		return nil, err
	}
	for _, warning := range results.Warnings() {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", warning)
	}
	return results, nil
}

// indexFlags are the flags of the MFCI index.
type indexFlags struct {
	receipts []string
	seed     uint64
}

func (f *indexFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.receipts, "receipts", nil, "merge other tools' receipts into the index (repeatable `file`)")
	cmd.Flags().Uint64Var(&f.seed, "seed", 1, "the bootstrap's seed")
}

func (f *indexFlags) summarize(cmd *cobra.Command, results *scorer.Results) (*scorer.Summary, error) {
	var others scorer.Receipts
	if err := readInputs(cmd, others.Read, f.receipts...); err != nil {
		return nil, err
	}
	summary, err := results.Summarize(others, f.seed)
	return summary, badUsage(err)
}

type scoreCommand struct {
	*cli
	ledgerFlags
	indexFlags
	from                  string
	csv, summary, receipt bool
}

func newScoreCommand(a *cli) *cobra.Command {
	s := &scoreCommand{cli: a}
	cmd := &cobra.Command{
		Use:   "score PATH",
		Short: "Score sealed ledgers, OpenSec traces or run receipts",
		Long: `Score verifies every ledger at or below PATH and scores what was executed. It needs no range.
With --from, PATH is a JSON Lines file of OpenSec traces or MFCI receipts, or - for standard input.`,
		Example: `  labctl score runs/today
  labctl score --key controller.pub --csv runs/today > epochs.csv
  labctl score --summary --json --receipts scanner.jsonl runs
  labctl score --registry registry.json runs/today
  labctl score --from opensec --json traces.jsonl
  labctl score --from receipts --json receipts.jsonl`,
		GroupID: groupScores,
		Args:    cobra.ExactArgs(1),
		RunE:    s.run,
	}
	s.ledgerFlags.add(cmd)
	s.addMarks(cmd)
	s.addRegistry(cmd)
	s.indexFlags.add(cmd)
	cmd.Flags().StringVar(&s.from, "from", "ledgers", "what PATH holds: ledgers, opensec or receipts")
	cmd.Flags().BoolVar(&s.csv, "csv", false, "print CSV")
	cmd.Flags().BoolVar(&s.summary, "summary", false, "print each defender's figures and not each epoch's")
	cmd.Flags().BoolVar(&s.receipt, "emit-receipts", false, "print an MFCI receipt for each epoch")
	cmd.MarkFlagsMutuallyExclusive("emit-receipts", "csv")
	cmd.MarkFlagsMutuallyExclusive("emit-receipts", "summary")
	return cmd
}

func (s *scoreCommand) run(cmd *cobra.Command, args []string) error {
	switch ledgerOnly := s.receipt || s.partial || len(s.marks) > 0 || s.registry != ""; {
	case s.csv && s.json:
		return badUsage(errors.New("choose one of --csv and --json"))
	case s.from == "ledgers":
		return s.scoreLedgers(cmd, args[0])
	case s.from != "opensec" && s.from != "receipts":
		return badUsage(fmt.Errorf("--from: got %q, want ledgers, opensec or receipts", s.from))
	case ledgerOnly || s.from == "opensec" && len(s.receipts) > 0:
		return badUsage(fmt.Errorf("--from %s does not take all of these flags; see 'labctl score --help'", s.from))
	case s.from == "opensec":
		return s.scoreTraces(cmd, args[0])
	}
	return s.scoreReceipts(cmd, args[0])
}

func (s *scoreCommand) scoreLedgers(cmd *cobra.Command, path string) error {
	if len(s.receipts) > 0 && (s.receipt || s.csv || s.json && !s.summary) {
		return badUsage(errors.New("--receipts changes only the index, which the table and --summary --json show"))
	}
	results, err := s.load(cmd, path)
	bad, _ := errors.AsType[*ledger.RecordError](err)
	switch {
	case bad != nil && bad.Seq == 1 && bad.Path == path && filepath.Base(path) != ledger.LedgerFile:
		return fmt.Errorf("%w\nIf it holds OpenSec traces or receipts, say so with --from", err)
	case err != nil:
		return err
	case s.receipt:
		return results.WriteReceipts(cmd.OutOrStdout())
	case !s.summary && len(s.receipts) == 0:
		return results.Write(cmd.OutOrStdout(), s.format())
	}
	summary, err := s.summarize(cmd, results)
	if err != nil {
		return err
	}
	return summary.Write(cmd.OutOrStdout(), s.format())
}

func (s *scoreCommand) scoreTraces(cmd *cobra.Command, path string) error {
	var traces scorer.Traces
	if err := readInputs(cmd, traces.Read, path); err != nil {
		return err
	}
	if s.summary {
		return traces.WriteSummary(cmd.OutOrStdout(), s.format())
	}
	return traces.Write(cmd.OutOrStdout(), s.format())
}

func (s *scoreCommand) scoreReceipts(cmd *cobra.Command, path string) error {
	var receipts scorer.Receipts
	if err := readInputs(cmd, receipts.Read, append([]string{path}, s.receipts...)...); err != nil {
		return err
	}
	var index bytes.Buffer // so that an error here is the receipts'
	if err := receipts.WriteIndex(&index, s.format(), s.seed); err != nil {
		return badUsage(fmt.Errorf("%s: %w", path, err))
	}
	_, err := index.WriteTo(cmd.OutOrStdout())
	return err
}

func (s *scoreCommand) format() scorer.Format { return scoreFormat(s.json, s.csv) }

func scoreFormat(json, csv bool) scorer.Format {
	switch {
	case json:
		return scorer.JSON
	case csv:
		return scorer.CSV
	}
	return scorer.Table
}
