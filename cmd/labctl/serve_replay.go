package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/base/home"
	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/console"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/ledger"
)

// serveReplay serves the console on recordings. It starts no service and reads no range file.
func (a *cli) serveReplay(cmd *cobra.Command, f *serveFlags) error {
	recordings, err := f.replay.open()
	if err != nil {
		return err
	}
	defer recordings.Close()
	ctx := cmd.Context()
	tasks, err := recordings.Pose(ctx, f.tasks)
	if err != nil {
		return badUsage(err)
	}
	first := tasks[0].Recording
	for _, task := range tasks {
		if !reflect.DeepEqual(task.Recording.Range, first.Range) {
			return badUsage(fmt.Errorf("%s and %s are of different ranges, and a console shows one; name one run", first.Path, task.Recording.Path))
		}
	}
	config := console.Config{Spec: first.Range, Replays: tasks, Dir: cmp.Or(f.out, filepath.Join("labctl-runs", "replay-"+first.Range.Name))}
	dirs, err := home.Find()
	if err != nil {
		return err
	}
	out, err := filepath.Abs(config.Dir)
	if err != nil {
		return err
	}
	// Consoles that write to different folders have links of their own, so they can run side by side.
	links := filepath.Join(dirs.State, "replays", ledger.Digest([]byte(out))[len("sha256:"):][:16]+".json")
	err = a.serveConsole(cmd, f, config, links, func(c *console.Console) error {
		progress.Printf(ctx, "the console is ready; open the link above, and stop it with Ctrl-C")
		c.Run(ctx, epoch.Replayer(dirs.History()), nil)
		return nil
	})
	if errors.Is(err, console.ErrInUse) {
		return fmt.Errorf("another labctl is serving replays into %s; give this one its own --out and --listen", config.Dir)
	}
	return err
}
