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
	var copies copyCount
	cmd := &cobra.Command{
		Use:     "plan",
		Short:   "Show what up would change",
		Example: "  labctl plan\n  labctl plan --copies 20",
		GroupID: groupRange,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			specs, err := copies.of(a.loadRange())
			if err != nil {
				return err
			}
			return useCopies(cmd.Context(), specs, app.Look, func(ctx context.Context, c app.Copies) error {
				changes, err := c.Plan(ctx)
				if err != nil {
					return err
				}
				return a.printChanges(cmd, changes, fmt.Sprintf("Run 'labctl up%s%s' to make these changes.", copies.asFlag("copies"), a.onCopy.asFlag("on-copy")))
			})
		},
	}
	copies.add(cmd, "plan this many copies of the range, and check that the cluster can hold them")
	return cmd
}

func upCommand(a *cli) *cobra.Command {
	var copies copyCount
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Make the range match its file, and take the baseline",
		Long: "Make the range match its file, and take the baseline snapshot. It starts the local node and the search\n" +
			"cluster and builds the Debian image if the range needs them. It says what it will rebuild, and why,\n" +
			"before it does. A range that matches its file keeps its state. After any interruption, run it again.",
		Example: "  labctl up\n  labctl up --copies 4",
		GroupID: groupRange,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			specs, err := copies.of(a.loadRangeWhole(cmd.Context(), true))
			if err != nil {
				return err
			}
			return useCopies(cmd.Context(), specs, app.Build, func(ctx context.Context, c app.Copies) error {
				changes, err := c.Up(ctx)
				if err != nil {
					return err
				}
				return a.printChanges(cmd, changes, fmt.Sprintf("The %s up.", rangesAre(specs)))
			})
		},
	}
	copies.add(cmd, "build this many copies of the range, if the cluster can hold them all")
	return cmd
}

func (a *cli) printChanges(cmd *cobra.Command, changes []app.Change, closing string) error {
	var text strings.Builder
	for _, c := range changes {
		if c.Range != "" {
			fmt.Fprintf(&text, "%s\t", c.Range)
		}
		fmt.Fprintf(&text, "%s\t%s\t%s\n", c.Action, c.Host, c.Detail)
	}
	if len(changes) == 0 {
		closing = "No changes: the range matches its file."
	}
	return a.answer(cmd, object{"changes": orEmpty(changes)}, "%s%s", &text, closing)
}

func downCommand(a *cli) *cobra.Command {
	var yes bool
	var copies copyCount
	cmd := &cobra.Command{
		Use:     "down",
		Short:   "Remove the range",
		Long:    "Remove the range's VMs, snapshots, enrolments, rules and indices. Templates and ledgers stay.",
		Example: "  labctl down --yes\n  labctl down --copies 4\n  labctl down --on-copy 4",
		GroupID: groupRange,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			specs, err := copies.of(a.loadRange())
			if err == nil && !yes {
				err = confirm(cmd, fmt.Sprintf("Remove the %s, with all VMs and snapshots?", ranges(specs)))
			}
			if err != nil {
				return err
			}
			return useCopies(cmd.Context(), specs, app.Look, func(ctx context.Context, c app.Copies) error {
				if err := c.Down(ctx); err != nil {
					return err
				}
				text := fmt.Sprintf("The %s removed.", rangesAre(specs))
				if last := c[0].LastCopy(); last > 0 {
					text += fmt.Sprintf(" Other copies remain; 'labctl down --copies %d' removes them.", last)
				}
				return a.answer(cmd, object{"removed": specs[0].Name, "copies": len(specs)}, "%s", text)
			})
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	copies.add(cmd, "remove this many copies of the range, from the first on")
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
	var copies copyCount
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the range's VMs as the cluster reports them",
		Example: "  labctl status --json\n  labctl status --copies 4",
		GroupID: groupRange,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			specs, err := copies.of(a.loadRange())
			if err != nil {
				return err
			}
			return useCopies(cmd.Context(), specs, app.Look, func(ctx context.Context, c app.Copies) error {
				for _, l := range c {
					if len(c) > 1 && !a.json {
						fmt.Fprintf(stdout(cmd), "%s:\n", l.Spec.Name)
					}
					if err := a.printStatus(ctx, cmd, l); err != nil {
						return err
					}
				}
				return nil
			})
		},
	}
	copies.add(cmd, "show this many copies of the range; under --json, a line for each")
	return cmd
}

func (a *cli) printStatus(ctx context.Context, cmd *cobra.Command, l *app.Lab) error {
	status, err := l.Status(ctx)
	if err != nil {
		return err
	}
	status.Hosts, status.Snapshots = orEmpty(status.Hosts), orEmpty(status.Snapshots)
	answer := struct {
		Range string `json:"range"`
		provision.Status
		Licenses []app.WindowsLicense `json:"windows_licenses,omitempty"`
	}{l.Spec.Name, status, l.WindowsLicenses(status)}
	text := statusText(status)
	for _, license := range answer.Licenses {
		text += fmt.Sprintf("%s: %s\n", license.Host, license.Detail)
	}
	return a.answer(cmd, answer, "%s", text)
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
