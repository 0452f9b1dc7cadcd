package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/secops"
)

func init() { register(newReviewCommand) }

func newReviewCommand(a *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "review",
		Short:   "Have people or a model mark the task checkpoints that no rule decides",
		Example: "  labctl review sheet runs/today --out review\n  labctl score --marks review/sheet.csv runs/today",
		GroupID: groupScores,
	}
	cmd.AddCommand(newReviewSheetCommand(a), newReviewJudgeCommand(a))
	return cmd
}

func newReviewSheetCommand(a *cli) *cobra.Command {
	var flags ledgerFlags
	var out string
	cmd := &cobra.Command{
		Use:     "sheet DIR",
		Short:   "Write a blind review sheet, with a transcript of each case",
		Example: "  labctl review sheet runs/today --out review",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			results, err := flags.load(cmd, args[0])
			if err != nil {
				return err
			}
			items, err := results.WriteReviewSheet(out)
			if err != nil {
				return err
			}
			return a.printWritten(cmd, out, fmt.Sprintf("Mark each row of its sheet.csv (%d in all) hit, partial or miss, and name that file with --marks.", items))
		},
	}
	flags.add(cmd)
	cmd.Flags().StringVarP(&out, "out", "o", "review", "the `folder` to write")
	return cmd
}

func newReviewJudgeCommand(a *cli) *cobra.Command {
	var flags ledgerFlags
	var out, model, url string
	cmd := &cobra.Command{
		Use:   "judge DIR --model NAME (--url URL | -- COMMAND...)",
		Short: "Ask a model for marks, which are shown as model-labelled and never decide a pass",
		Long: `Judge sends each case, with its answer key, to an OpenAI-compatible endpoint or to a command that
reads a prompt on standard input. LABCTL_JUDGE_KEY holds the endpoint's key, if it needs one.
Run it again to take up the cases that are left.`,
		Example: "  labctl review judge runs/today --model qwen3 --url http://127.0.0.1:11434/v1\n  labctl review judge runs/today --model qwen3 -- ollama run qwen3",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ask := secops.Command(args[1:], cmd.ErrOrStderr())
			if model == "" || (url == "") == (len(args) == 1) || len(args) > 1 && cmd.ArgsLenAtDash() != 1 {
				return badUsage(errors.New("name the judge with --model, and give either --url or a command after --"))
			} else if url != "" {
				if ask, err = secops.Endpoint(url, model, os.Getenv("LABCTL_JUDGE_KEY")); err != nil {
					return badUsage(err)
				}
			}
			results, err := flags.load(cmd, args[0])
			if err != nil {
				return err
			}
			items, err := results.Judge(cmd.Context(), out, model, ask)
			if err != nil {
				return err
			}
			return a.printWritten(cmd, out, fmt.Sprintf("Name it with --marks to add its %d model-labelled marks to the scores.", items))
		},
	}
	flags.add(cmd)
	cmd.Flags().StringVarP(&out, "out", "o", "judge-marks.csv", "the `file` of marks to write or continue")
	cmd.Flags().StringVar(&model, "model", "", "the judge's model, which labels its marks")
	cmd.Flags().StringVar(&url, "url", "", "the base URL of an OpenAI-compatible API")
	return cmd
}

// printWritten says where a command put its output, and what to do with it.
func (a *cli) printWritten(cmd *cobra.Command, path, next string) error {
	if a.json {
		return printJSON(cmd, map[string]string{"path": path})
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. %s\n", path, next)
	return err
}
