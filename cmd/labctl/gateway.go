package main

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/inventory"
)

func init() { register(newMCPCommand) }

// gatewayFlags say how to reach the gateway of a running epoch. The token is
// never a flag, since other users can read a command line.
type gatewayFlags struct{ url, tokenFile string }

func (f *gatewayFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.url, "url", "", "the gateway's URL (default $LABCTL_GATEWAY_URL)")
	cmd.Flags().StringVar(&f.tokenFile, "token-file", "", "a file that holds the token (default: the token is $LABCTL_GATEWAY_TOKEN)")
}

func (f *gatewayFlags) client() (*gateway.Client, error) {
	url := cmp.Or(f.url, os.Getenv("LABCTL_GATEWAY_URL"))
	if url == "" {
		return nil, badUsage(errors.New("name the gateway with --url or LABCTL_GATEWAY_URL; 'labctl run' prints it"))
	}
	secret := inventory.Secret{Env: "LABCTL_GATEWAY_TOKEN"}
	if f.tokenFile != "" {
		secret = inventory.Secret{File: f.tokenFile}
	}
	token, err := secret.Read()
	if err != nil {
		return nil, badUsage(err)
	}
	client, err := gateway.NewClient(url, token)
	return client, badUsage(err)
}

func newMCPCommand(*cli) *cobra.Command {
	var flags gatewayFlags
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Offer a running epoch's tools to an MCP client over standard input and output",
		Long: `Offer a running epoch's tools to an MCP client over standard input and output.
'labctl run --defender remote' prints the URL and the token, or gives them to the --agent command.`,
		Example: "  LABCTL_GATEWAY_TOKEN=... labctl mcp --url http://127.0.0.1:8600",
		GroupID: groupEpochs,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := flags.client()
			if err != nil {
				return err
			}
			if err := client.ServeStdio(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout()); !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		},
	}
	flags.add(cmd)
	return cmd
}
