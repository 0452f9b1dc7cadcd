package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/provision"
)

func init() { register(snapshotCommand, revertCommand, verifyCommand) }

func snapshotName(args []string) string {
	if len(args) == 0 {
		return provision.Baseline
	}
	return args[0]
}

func snapshotCommand(a *cli) *cobra.Command {
	var cold, remove bool
	cmd := &cobra.Command{
		Use:     "snapshot [NAME]",
		Short:   "Snapshot every VM, with its RAM",
		Long:    "Snapshot every VM, with its RAM. Without a name, the range's present state becomes the baseline that epochs start from.",
		Example: "  labctl snapshot patched\n  labctl snapshot --delete patched",
		GroupID: groupRange,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := snapshotName(args)
			if remove && len(args) == 0 {
				return badUsage(errors.New("--delete needs the snapshot's name"))
			}
			return a.withLab(cmd, app.Work, func(ctx context.Context, l *app.Lab) error {
				if remove {
					if err := l.DeleteSnapshot(ctx, name); err != nil {
						return err
					}
					return a.answer(cmd, object{"deleted": name}, "Deleted the snapshot %s.", name)
				}
				if err := l.Snapshot(ctx, name, cold); err != nil {
					return err
				}
				return a.answer(cmd, object{"snapshot": name}, "Took the snapshot %s.", name)
			})
		},
	}
	cmd.Flags().BoolVar(&cold, "cold", false, "keep the disks alone, so that a revert boots the VMs")
	cmd.Flags().BoolVar(&remove, "delete", false, "delete the snapshot")
	cmd.MarkFlagsMutuallyExclusive("cold", "delete")
	return cmd
}

func revertCommand(a *cli) *cobra.Command {
	return &cobra.Command{
		Use:     "revert [NAME]",
		Short:   "Return every VM to a snapshot, and verify the result",
		Example: "  labctl revert\n  labctl revert patched",
		GroupID: groupRange,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := snapshotName(args)
			return a.withLab(cmd, app.Work, func(ctx context.Context, l *app.Lab) error {
				took, err := l.Revert(ctx, name)
				if err != nil {
					return err
				}
				seconds := object{
					"mark": took.Mark.Seconds(), "rollback": took.Rollback.Seconds(), "resume": took.Resume.Seconds(),
					"verify": took.Verify.Seconds(), "total": took.Total.Seconds(),
				}
				return a.answer(cmd, object{"snapshot": name, "verified": true, "seconds": seconds},
					"Reverted to %s and verified in %.1f s.", name, took.Total.Seconds())
			})
		},
	}
}

func verifyCommand(a *cli) *cobra.Command {
	return &cobra.Command{
		Use:     "verify",
		Short:   "Check the VMs, VLANs, clocks, domain trust and agents",
		Example: "  labctl verify",
		GroupID: groupRange,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withLab(cmd, app.Work, func(ctx context.Context, l *app.Lab) error {
				if err := l.Verify(ctx); err != nil {
					if a.json {
						_ = printJSON(cmd, object{"verified": false, "errors": messages(err)})
					}
					return err
				}
				return a.answer(cmd, object{"verified": true, "errors": []string{}}, "All %d hosts pass.", len(l.Spec.Hosts))
			})
		},
	}
}
