package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/app"
)

func init() { register(forwardCommand) }

func forwardCommand(a *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "forward HOST PORT",
		Short: "Serve a host's TCP port on this machine's loopback",
		Long: `Serve a host's TCP port on this machine's loopback, until Ctrl-C. The first line on standard output is the address.
It has the same port number if that is free here, and another if not.`,
		Example:           "  labctl forward eng01 8080\n  labctl forward ws01 3389",
		GroupID:           groupRange,
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: a.completeHost,
		RunE: func(cmd *cobra.Command, args []string) error {
			port, err := strconv.ParseUint(args[1], 10, 16)
			if err != nil || port == 0 {
				return badUsage(fmt.Errorf("PORT: got %q, want a number from 1 to 65535", args[1]))
			}
			return a.withHost(cmd, args[0], func(ctx context.Context, l *app.Lab, host string) error {
				return l.Forward(ctx, host, int(port), func(address string) error {
					return a.answer(cmd, object{"address": address, "host": host, "port": port}, "%s", address)
				})
			})
		},
	}
}
