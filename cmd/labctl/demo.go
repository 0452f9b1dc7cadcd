package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/internal/base/progress"
)

func init() { register(demoCommand) }

type demo struct {
	epochs int
	out    string
	keep   bool
}

func demoCommand(a *cli) *cobra.Command {
	var d demo
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run the whole loop on this machine",
		Long: "Build the demo range in QEMU, play a harmless intrusion against the playbook 'restrained', revert\n" +
			"between epochs, and print the scores that a separate process reads from the sealed ledgers.",
		Example: "  labctl demo\n  labctl demo --epochs 1 --out first-run --keep",
		GroupID: groupEpochs,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if d.epochs < 1 {
				return badUsage(fmt.Errorf("--epochs: got %d, want 1 or more", d.epochs))
			}
			if d.out == "" {
				d.out = filepath.Join("labctl-runs", time.Now().Format("demo-20060102-150405"))
			}
			if err := os.MkdirAll(d.out, 0o755); err != nil {
				return fmt.Errorf("making a folder for the ledgers: %w; name another with --out", err)
			}
			if err := d.play(cmd.Context()); err != nil {
				_ = os.Remove(d.out) // only if it is empty
				return err
			}
			if err := scoreApart(cmd, d.out, a.json); err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), demoClosing, os.Args[0], d.out)
			return nil
		},
	}
	cmd.Flags().IntVar(&d.epochs, "epochs", 3, "how many epochs to play")
	cmd.Flags().StringVar(&d.out, "out", "", "the folder for the ledgers (default labctl-runs/demo-DATE-TIME)")
	cmd.Flags().BoolVar(&d.keep, "keep", false, "leave the range running")
	return cmd
}

const demoClosing = `
The ledgers are in %[2]s. For a timeline of each epoch:
  %[1]s report %[2]s
To play an epoch yourself, run this and open the link that it prints:
  %[1]s init && %[1]s serve
A reflex passes this scenario. To measure judgement, play the standard set, here without VMs:
  %[1]s run --scenario standard --quick --defender restrained --out labctl-runs/standard
`

func (d demo) play(ctx context.Context) (err error) {
	spec, err := app.TemplateRange("demo")
	if err != nil {
		return err
	}
	run, err := app.Plan{Dir: d.out, Repeats: d.epochs, Seed: 1, Reruns: 1, Defenders: app.Defenders{Names: []string{"restrained"}}}.Load(spec)
	if err != nil {
		return err
	}
	local, err := localServices()
	if err != nil {
		return err
	}
	local.Tethered = !d.keep
	l, err := app.Open(ctx, spec, local, app.Build)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	if err := l.EnsureBaseline(ctx); err != nil {
		return err
	}
	return run.PlayOn(ctx, l)
}

// scoreApart runs the scorer as a process of its own, which is given the ledgers and nothing else.
func scoreApart(cmd *cobra.Command, dir string, asJSON bool) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	progress.Printf(cmd.Context(), "scoring the sealed ledgers in a separate process")
	scorer := exec.CommandContext(cmd.Context(), program, "score", fmt.Sprintf("--json=%t", asJSON), "--", dir)
	scorer.Stdout, scorer.Stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
	if err := scorer.Run(); err != nil {
		return fmt.Errorf("scoring %s: %w", dir, err)
	}
	return nil
}
