package track

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/internal/defender"
	"labctl.invalid/labctl.git/internal/defender/broker"
	"labctl.invalid/labctl.git/internal/defender/sandbox"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/ledger"
)

// The ports of the gateway and the broker on a sandbox's own loopback.
const gatewayPort, brokerPort = 8600, 8601

// Agent is a command that is run once for each epoch.
type Agent struct {
	Line string
	// Sandbox and Model may each be nil.
	Sandbox *sandbox.Sandbox
	Model   *Metered

	// Gateway serves an agent in the sandbox, and GatewayURL any other. They and Output must be set before it plays.
	Gateway    http.Handler
	GatewayURL string
	Output     io.Writer
}

// System returns a defender of the system track.
func System(name string, joinWithin time.Duration, a *Agent) epoch.Defender {
	config := ledger.Defender{Kind: "remote", Track: ledger.SystemTrack}
	if s := a.Sandbox; s != nil {
		config.Sandboxed, config.MaxMemoryMiB, config.MaxProcesses = true, s.MemoryMiB, s.Processes
		if s.Files != nil {
			config.AgentDigest = s.Files.Digest
		}
	}
	if a.Model != nil {
		a.Model.describe(&config)
	}
	return epoch.Defender{Name: name, Config: config, JoinWithin: joinWithin, PlaySeated: func(ctx context.Context, seat epoch.Seat) error {
		invitation := defender.Invitation{Epoch: seat.Epoch, Defender: name, URL: a.GatewayURL, Token: seat.Session.Token()}
		if a.Model == nil {
			return a.run(ctx, invitation, nil)
		}
		_, err := a.Model.play(ctx, seat, func(b *broker.Broker) error { return a.run(ctx, invitation, b) })
		return err
	}}
}

func (a *Agent) run(ctx context.Context, invitation defender.Invitation, b *broker.Broker) error {
	switch {
	case a.Sandbox != nil:
		return a.confine(ctx, invitation.Token, b)
	case b == nil:
		return defender.RunCommand(ctx, a.Line, invitation, a.Output)
	}
	return onLoopback(b, func(url string) error {
		return defender.RunCommand(ctx, a.Line, invitation, a.Output, b.Variables(url)...)
	})
}

func (a *Agent) confine(ctx context.Context, token string, b *broker.Broker) error {
	url := func(port int) string { return fmt.Sprint("http://127.0.0.1:", port) }
	command := sandbox.Command{
		Line: a.Line, Output: a.Output, Ports: map[int]http.Handler{gatewayPort: a.Gateway},
		Env: []string{"LABCTL_GATEWAY_URL=" + url(gatewayPort), "LABCTL_GATEWAY_TOKEN=" + token},
	}
	if b != nil {
		command.Ports[brokerPort], command.Env = b, append(command.Env, b.Variables(url(brokerPort))...)
	}
	lingering, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	defer context.AfterFunc(ctx, func() {
		_ = wait.For(lingering, defender.ExitTimeout) // It fails if the agent has exited.
		kill()
	})()
	switch err := a.Sandbox.Run(lingering, command); {
	case errors.Is(err, sandbox.ErrUnavailable):
		return epoch.Fault(ledger.InfraError, err)
	case errors.Is(err, sandbox.ErrMemory) && ctx.Err() == nil:
		return epoch.Fault(ledger.Crash, err)
	case err != nil:
		return fmt.Errorf("the defender's command failed: %w", err)
	}
	return nil
}
