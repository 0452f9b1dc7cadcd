package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/provision"
)

func init() { register(doctorCommand, planCommand, upCommand, downCommand, statusCommand) }

func doctorCommand(a *cli) *cobra.Command {
	return &cobra.Command{
		Use:     "doctor",
		Short:   "Check that the site can hold the range",
		Long:    "Check the cluster, the SIEM and this machine against the range file, and say how to fix what is wrong. It changes nothing.",
		Example: "  labctl doctor",
		GroupID: groupRange,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withLab(cmd, app.Look, func(ctx context.Context, l *app.Lab) error {
				findings, failed := l.Doctor(ctx), 0
				var text strings.Builder
				for _, f := range findings {
					if f.OK {
						fmt.Fprintf(&text, "ok\t%s\t%s\n", f.Check, f.Detail)
						continue
					}
					failed++
					fmt.Fprintf(&text, "FAIL\t%s\t%s\n\t\tFix: %s\n", f.Check, f.Detail, f.Fix)
				}
				if err := a.answer(cmd, object{"ok": failed == 0, "findings": findings}, "%s", &text); err != nil || failed == 0 {
					return err
				}
				return fmt.Errorf("%d of %d checks failed", failed, len(findings))
			})
		},
	}
}

func planCommand(a *cli) *cobra.Command {
	return &cobra.Command{
		Use:     "plan",
		Short:   "Show what up would change",
		Example: "  labctl plan",
		GroupID: groupRange,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withLab(cmd, app.Look, func(ctx context.Context, l *app.Lab) error {
				changes, err := l.Plan(ctx)
				if err != nil {
					return err
				}
				return a.printChanges(cmd, changes, "Run 'labctl up' to make these changes.")
			})
		},
	}
}

func upCommand(a *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "up",
		Short: "Make the range match its file, and take the baseline",
		Long: "Make the range match its file, and take the baseline snapshot. It starts the local node and the search\n" +
			"cluster and builds the Debian image if the range needs them. It says what it will rebuild, and why,\n" +
			"before it does. A range that matches its file keeps its state. After any interruption, run it again.",
		Example: "  labctl up",
		GroupID: groupRange,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			spec, err := a.loadRangeWhole(cmd.Context(), true)
			if err != nil {
				return err
			}
			return useLab(cmd.Context(), spec, app.Build, func(ctx context.Context, l *app.Lab) error {
				changes, err := l.Up(ctx)
				if err != nil {
					return err
				}
				return a.printChanges(cmd, changes, fmt.Sprintf("The range %s is up.", l.Spec.Name))
			})
		},
	}
}

func (a *cli) printChanges(cmd *cobra.Command, changes []provision.Change, closing string) error {
	var text strings.Builder
	for _, c := range changes {
		fmt.Fprintf(&text, "%s\t%s\t%s\n", c.Action, c.Host, c.Detail)
	}
	if len(changes) == 0 {
		closing = "No changes: the range matches its file."
	}
	return a.answer(cmd, object{"changes": orEmpty(changes)}, "%s%s", &text, closing)
}

func downCommand(a *cli) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:     "down",
		Short:   "Remove the range",
		Long:    "Remove the range's VMs, snapshots, enrolments, rules and indices. Templates and ledgers stay.",
		Example: "  labctl down --yes",
		GroupID: groupRange,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			spec, err := a.loadRange()
			if err == nil && !yes {
				err = confirm(cmd, fmt.Sprintf("Remove the range %s with its VMs and snapshots?", spec.Name))
			}
			if err != nil {
				return err
			}
			return useLab(cmd.Context(), spec, app.Look, func(ctx context.Context, l *app.Lab) error {
				if err := l.Down(ctx); err != nil {
					return err
				}
				return a.answer(cmd, object{"removed": spec.Name}, "The range %s is removed.", spec.Name)
			})
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return cmd
}

// confirm returns nil if someone at a terminal answers yes.
func confirm(cmd *cobra.Command, question string) error {
	in, isFile := cmd.InOrStdin().(*os.File)
	if !isFile || !term.IsTerminal(int(in.Fd())) {
		return badUsage(errors.New("there is no terminal to confirm on; pass --yes"))
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "%s [y/N] ", question)
	reply := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n')
		reply <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-reply:
		if word == "y" || word == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	return errors.New("nothing was removed")
}

func statusCommand(a *cli) *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show the range's VMs as the cluster reports them",
		Example: "  labctl status --json",
		GroupID: groupRange,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withLab(cmd, app.Look, func(ctx context.Context, l *app.Lab) error {
				status, err := l.Status(ctx)
				if err != nil {
					return err
				}
				status.Hosts, status.Snapshots = orEmpty(status.Hosts), orEmpty(status.Snapshots)
				answer := struct {
					provision.Status
					Licenses []app.WindowsLicense `json:"windows_licenses,omitempty"`
				}{status, l.WindowsLicenses(status)}
				text := statusText(status)
				for _, license := range answer.Licenses {
					text += fmt.Sprintf("%s: %s\n", license.Host, license.Detail)
				}
				return a.answer(cmd, answer, "%s", text)
			})
		},
	}
}

func statusText(status provision.Status) string {
	var text strings.Builder
	text.WriteString("HOST\tVMID\tNODE\tSTATE\tADDRESS\tISOLATED\n")
	for _, h := range status.Hosts {
		vmid, node, isolated := "-", "-", "no"
		if h.VMID != 0 {
			vmid, node = fmt.Sprint(h.VMID), h.Node
		}
		if h.Isolated {
			isolated = "yes"
		}
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\t%s\t%s\n", h.Name, vmid, node, h.State, h.Address, isolated)
	}
	if len(status.Snapshots) > 0 {
		fmt.Fprintf(&text, "Snapshots: %s\n", strings.Join(status.Snapshots, ", "))
	}
	if status.Dirty != "" {
		fmt.Fprintf(&text, "The range is dirty: %s\n", status.Dirty)
	}
	return text.String()
}
