package defender

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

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

// exitTimeout is how long a command may take to exit once its epoch is over, and again once it is told to.
const exitTimeout = 3 * time.Second

// RunCommand runs a line of sh with the invitation in its environment. If it
// outlasts ctx it is asked to stop, and then killed with whatever it has started.
func RunCommand(ctx context.Context, line string, invitation Invitation, output io.Writer) error {
	cmd := exec.CommandContext(ctx, "sh", "-c", line)
	cmd.Env = append(os.Environ(), invitation.Environment()...)
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel, cmd.WaitDelay = nil, 2*exitTimeout
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting the defender's command: %w", err)
	}
	exited := make(chan struct{})
	defer close(exited)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-exited:
		case <-time.After(exitTimeout):
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) // fails only if it has just exited
		}
	})()
	err := cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // fails if nothing is left of the group
	if err != nil && !cmd.ProcessState.Success() {
		return fmt.Errorf("the defender's command failed: %w", err)
	}
	return nil
}
