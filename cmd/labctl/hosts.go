package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/provision"
)

func init() {
	register(isolateCommand, releaseCommand, execCommand, sshCommand, passwordCommand, inventoryCommand)
}

func isolateCommand(a *cli) *cobra.Command {
	return a.containCommand("isolate", "Move a host's range NICs to a VLAN of its own", "%s is isolated.", true)
}

func releaseCommand(a *cli) *cobra.Command {
	return a.containCommand("release", "Put an isolated host back on its networks", "%s is on its networks.", false)
}

func (a *cli) containCommand(verb, short, done string, isolate bool) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " HOST",
		Short:             short,
		Long:              short + ". The change is read back, and recorded in the range's operator.jsonl.",
		Example:           "  labctl " + verb + " ws01",
		GroupID:           groupRange,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeHost,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withHost(cmd, args[0], func(ctx context.Context, l *app.Lab, host string) error {
				if err := l.Contain(ctx, host, isolate); err != nil {
					return err
				}
				return a.answer(cmd, object{"host": host, "isolated": isolate}, done, host)
			})
		},
	}
}

func execCommand(a *cli) *cobra.Command {
	return &cobra.Command{
		Use:               "exec HOST -- COMMAND [ARG...]",
		Short:             "Run a command in a host as its administrator",
		Long:              "Run a command in a host as its administrator, and exit with its status. The arguments reach it as they are; for pipes, run a shell.",
		Example:           "  labctl exec ws01 -- ping -c 1 dc01\n  labctl exec ws01 -- bash -c 'ps ax | wc -l'",
		GroupID:           groupRange,
		Args:              cobra.MinimumNArgs(2),
		ValidArgsFunction: a.completeHost,
		RunE:              a.attach,
	}
}

func sshCommand(a *cli) *cobra.Command {
	return &cobra.Command{
		Use:               "ssh HOST",
		Short:             "Open a shell in a host as its administrator",
		Example:           "  labctl ssh dc01",
		GroupID:           groupRange,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeHost,
		RunE:              a.attach,
	}
}

func (a *cli) attach(cmd *cobra.Command, args []string) error {
	return a.withHost(cmd, args[0], func(ctx context.Context, l *app.Lab, host string) error {
		status, err := l.Attach(ctx, host, provision.Session{
			Args: args[1:], Stdin: cmd.InOrStdin(), Stdout: cmd.OutOrStdout(), Stderr: cmd.ErrOrStderr(),
		})
		if err == nil && status != 0 {
			return exitError{status: status}
		}
		return err
	})
}

func passwordCommand(a *cli) *cobra.Command {
	return &cobra.Command{
		Use:     "password USER",
		Short:   "Print the password that a domain account has at the baseline",
		Example: "  labctl password clerk1",
		GroupID: groupRange,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withLab(cmd, app.Look, func(_ context.Context, l *app.Lab) error {
				password, err := l.Password(args[0])
				if err != nil {
					return err
				}
				return a.answer(cmd, object{"user": args[0], "password": password}, "%s", password)
			})
		},
	}
}

func inventoryCommand(a *cli) *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "inventory",
		Short: "Print an Ansible inventory or an SSH config for the range",
		Example: "  labctl inventory > hosts.yaml && ansible all -i hosts.yaml -m ping\n" +
			"  labctl inventory --format ssh > ssh_config && ssh -F ssh_config ws01",
		GroupID: groupRange,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if format != "ansible" && format != "ssh" {
				return badUsage(fmt.Errorf("--format: got %q, want ansible or ssh", format))
			}
			return a.withLab(cmd, app.Look, func(ctx context.Context, l *app.Lab) error {
				ansible, errAnsible := l.AnsibleInventory(ctx)
				ssh, errSSH := l.SSHConfig(ctx)
				if err := cmp.Or(errAnsible, errSSH); err != nil {
					return err
				}
				texts := object{"ansible": string(ansible), "ssh": string(ssh)}
				return a.answer(cmd, texts, "%s", texts[format])
			})
		},
	}
	cmd.Flags().StringVar(&format, "format", "ansible", "ansible or ssh; --json holds both")
	completeFlag(cmd, "format", oneOf("ansible", "ssh"))
	return cmd
}
