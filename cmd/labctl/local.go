package main

import (
	"strings"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/local/services"
)

func init() { register(localCommand) }

func localCommand(a *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "local",
		Short:   "Start or stop the local node and search cluster",
		Example: "  labctl local stop",
		GroupID: groupRange,
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "start",
		Short:   "Start the local node and search cluster",
		Long:    "Start the local node and search cluster. The VMs stay stopped until 'labctl revert' or 'labctl up'.",
		Example: "  labctl local start",
		Args:    cobra.NoArgs,
		RunE:    a.startLocal,
	}, &cobra.Command{
		Use:   "stop",
		Short: "End the local node, its VMs, the search cluster and the intake",
		Long: "End the local node, its VMs, the search cluster and the intake. The VMs are saved with their memory, and\n" +
			"'labctl up' resumes them as they were. Disks, snapshots and indices stay.",
		Example: "  labctl local stop",
		Args:    cobra.NoArgs,
		RunE:    a.stopLocal,
	}, &cobra.Command{
		Use:     "serve NAME",
		Short:   "Be one of the background services; labctl runs this itself",
		Example: "  labctl local start",
		Hidden:  true,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return services.Serve(cmd.Context(), args[0], cmd.InOrStdin(), cmd.OutOrStdout())
		},
	})
	return cmd
}

func (a *cli) startLocal(cmd *cobra.Command, _ []string) error {
	local, err := localServices()
	if err != nil {
		return err
	}
	site, search, err := local.Start(cmd.Context())
	if err != nil {
		return err
	}
	return a.answer(cmd, object{"proxmox": site, "search": search.URL}, "Local node:\t%s\nOpenSearch:\t%s", site.URL, search.URL)
}

func (a *cli) stopLocal(cmd *cobra.Command, _ []string) error {
	local, err := localServices()
	if err != nil {
		return err
	}
	stopped, err := local.Stop()
	if err != nil {
		return err
	}
	if len(stopped) == 0 {
		return a.answer(cmd, object{"stopped": []string{}}, "Nothing was running.")
	}
	return a.answer(cmd, object{"stopped": stopped}, "Stopped: %s.", strings.Join(stopped, ", "))
}
