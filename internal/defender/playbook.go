// Package defender makes the players of an epoch: a playbook, or an outside
// program that plays through the gateway.
package defender

import (
	"context"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/playbooks"
)

// Playbook returns the defender that runs a shipped playbook or a playbook file.
func Playbook(nameOrPath string) (epoch.Defender, error) {
	playbook, err := playbooks.Load(nameOrPath)
	if err != nil {
		return epoch.Defender{}, err
	}
	return epoch.Defender{
		Name: playbook.Name(), Digest: playbook.Digest(), Config: ledger.Defender{Kind: "playbook"}, Check: playbook.Check,
		Play: func(ctx context.Context, _ string, session *gateway.Session) error { return playbook.Run(ctx, session) },
	}, nil
}
