package main

import (
	"bytes"
	"errors"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/scorer"
)

func init() { register(newLeaderboardCommand) }

type leaderboardCommand struct {
	*cli
	ledgerFlags
	ranking scorer.LeaderboardOptions
	csv     bool
	out     string
}

func newLeaderboardCommand(a *cli) *cobra.Command {
	l := &leaderboardCommand{cli: a}
	cmd := &cobra.Command{
		Use:   "leaderboard PATH...",
		Short: "Rank the defenders of many runs, like with like",
		Long: `Leaderboard verifies and scores every run at or below each PATH. Defenders share a board if they played the
same scenarios on the same track, at the same pace and budget, sandboxed or not, and on a real range or a
simulated one. Those that the runs cannot tell apart share a rank.`,
		Example: `  labctl leaderboard runs
  labctl leaderboard --registry registry.json --out leaderboard.html runs
  labctl leaderboard --csv runs/march runs/april > leaderboard.csv`,
		GroupID: groupScores,
		Args:    cobra.MinimumNArgs(1),
		RunE:    l.run,
	}
	l.add(cmd)
	l.addMarks(cmd)
	l.addRegistry(cmd)
	cmd.Flags().Uint64Var(&l.ranking.Seed, "seed", 1, "the bootstrap's seed")
	cmd.Flags().BoolVar(&l.ranking.Pool, "pool", false, "take each defender's runs as parts of one set")
	cmd.Flags().BoolVar(&l.csv, "csv", false, "print CSV")
	cmd.Flags().StringVarP(&l.out, "out", "o", "", "write an HTML page to this `file`, or - for standard output")
	cmd.MarkFlagsMutuallyExclusive("csv", "out")
	return cmd
}

func (l *leaderboardCommand) run(cmd *cobra.Command, args []string) error {
	if l.json && (l.csv || l.out == "-") {
		return badUsage(errors.New("choose one of --csv, --json and --out -"))
	}
	if len(l.marks) > 0 && len(args) > 1 {
		return badUsage(errors.New("--marks takes one PATH; name the folder that holds all the runs"))
	}
	var all []*scorer.Results
	for _, path := range args {
		results, err := l.results(path)
		if err != nil {
			return err
		}
		all = append(all, results)
	}
	board, err := scorer.NewLeaderboard(l.ranking, all...)
	switch {
	case err != nil:
		return badUsage(err)
	case l.out == "":
		return board.Write(cmd.OutOrStdout(), scoreFormat(l.json, l.csv))
	case l.out == "-":
		return board.WritePage(cmd.OutOrStdout())
	}
	var page bytes.Buffer
	if err := board.WritePage(&page); err != nil {
		return err
	}
	path := pagePath(l.out, "", "leaderboard.html")
	if err := atomicfile.Write(path, page.Bytes(), 0o644); err != nil {
		return err
	}
	return l.printWritten(cmd, path, "Open it in a browser.")
}
