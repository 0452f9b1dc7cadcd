package defender

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/defender/keeper"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
)

// Invitation is what a remote defender needs to play one epoch.
type Invitation struct {
	Epoch    string `json:"epoch"`
	Defender string `json:"defender"`
	URL      string `json:"url"`
	Token    string `json:"token"`
}

// Environment returns the invitation as the variables that remote defenders and `labctl mcp` read.
func (i Invitation) Environment() []string {
	return []string{"LABCTL_EPOCH=" + i.Epoch, "LABCTL_DEFENDER=" + i.Defender, "LABCTL_GATEWAY_URL=" + i.URL, "LABCTL_GATEWAY_TOKEN=" + i.Token}
}

// Remote returns a defender that plays through the served gateway. Each epoch calls
// invite, which adds the gateway's URL, and ends when that returns, if not before.
func Remote(name string, joinWithin time.Duration, invite func(context.Context, Invitation) error) epoch.Defender {
	return epoch.Defender{
		Name: name, Config: ledger.Defender{Kind: "remote"}, JoinWithin: joinWithin,
		Play: func(ctx context.Context, id string, session *gateway.Session) error {
			return invite(ctx, Invitation{Epoch: id, Defender: name, Token: session.Token()})
		},
	}
}

// ExitTimeout is how long a command may take to exit once its epoch is over, and again once it is told to.
const ExitTimeout = 3 * time.Second

// KeyVariable holds the provider's key, which is for the broker alone.
const KeyVariable = "LABCTL_MODEL_KEY"

// RunCommand runs a line of sh with the invitation and the further variables in
// its environment. If it outlasts ctx it is asked to stop, and then killed.
// Nothing that it starts outlives it, or labctl.
func RunCommand(ctx context.Context, line string, invitation Invitation, output io.Writer, variables ...string) error {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, KeyVariable+"=") })
	if err := keeper.Run(ctx, line, slices.Concat(env, invitation.Environment(), variables), output, ExitTimeout); err != nil {
		return fmt.Errorf("the defender's command failed: %w", err)
	}
	return nil
}
