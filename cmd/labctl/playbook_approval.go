package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/gateway"
)

func newApprovalsCommand(a *cli) *cobra.Command {
	var (
		flags gatewayFlags
		all   bool
	)
	cmd := &cobra.Command{
		Use:     "approvals",
		Short:   "List the requests that wait for a person's decision",
		Example: "  LABCTL_GATEWAY_TOKEN=... labctl playbook approvals --url http://127.0.0.1:8600",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := flags.client()
			if err != nil {
				return err
			}
			list, err := client.Approvals(cmd.Context())
			if err != nil {
				return err
			}
			list = slices.DeleteFunc(list, func(request gateway.Approval) bool { return !all && request.Decision != gateway.Requested })
			if len(list) == 0 {
				fmt.Fprintln(cmd.ErrOrStderr(), "No request is waiting.")
			}
			return a.printApprovals(cmd, list...)
		},
	}
	flags.add(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "also list those that are decided")
	return cmd
}

func newDecisionCommand(a *cli, verb, meaning string) *cobra.Command {
	var (
		flags   gatewayFlags
		comment string
	)
	cmd := &cobra.Command{
		Use:     verb + " ID",
		Short:   meaning + " a playbook take the action that it has asked about",
		Example: "  labctl playbook " + verb + " approval-1 --comment 'checked with the owner'",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := flags.client()
			if err != nil {
				return err
			}
			decided, err := client.Decide(cmd.Context(), args[0], verb == "approve", comment)
			if err != nil {
				return err
			}
			return a.printApprovals(cmd, decided)
		},
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&comment, "comment", "", "why, for the record")
	return cmd
}

func (a *cli) printApprovals(cmd *cobra.Command, list ...gateway.Approval) error {
	return answerList(a, cmd, "", list, func(request gateway.Approval) (any, string) {
		state := request.Decision + " by " + request.By
		if request.Decision == gateway.Requested {
			state = fmt.Sprintf("%s by default in %s", request.Default, max(0, time.Until(request.Deadline)).Round(time.Second))
		}
		return request, fmt.Sprintf("%s\t%s %q\t%s\t%q", request.ID, request.Tool, request.Target, state, request.Reason)
	})
}
