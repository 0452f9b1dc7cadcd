package main

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/internal/telemetry/recording"
)

// replayFlags are --replay and --key, which `run` and `serve` share.
type replayFlags struct {
	path string
	key  keyFlag
}

func (f *replayFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.path, "replay", "", "investigate the recordings of this epoch, run or `folder` of runs, with no range; '"+app.Sample+"' is the shipped one")
	cmd.Flags().StringVar((*string)(&f.key), "key", "", "replay: the public key in this `file` sealed the recordings (default: this controller's)")
	completeFlag(cmd, "replay", nameOrFile(app.Sample))
}

// check refuses the flags that only a replay takes, or in a replay those that need a range.
func (f *replayFlags) check(cmd *cobra.Command, replayOnly, rangeOnly []string) error {
	if cmd.Flags().Changed("replay") && f.path == "" {
		return fmt.Errorf("--replay: name a run, or %s", app.Sample)
	}
	names, reason := append(replayOnly, "key"), "is for --replay"
	if f.path != "" {
		names, reason = rangeOnly, "needs a range, and --replay has none"
	}
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s %s", name, reason)
		}
	}
	return nil
}

func (f *replayFlags) open() (*app.Recordings, error) {
	recordings, err := app.OpenRecordings(f.path, f.key.load)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, recording.ErrNone) {
		return nil, badUsage(fmt.Errorf("--replay: %w", err))
	}
	return recordings, err
}
