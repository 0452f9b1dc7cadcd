package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/internal/console"
	"labctl.invalid/labctl.git/internal/defender"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/playbooks"
)

// defenderFlags holds the flags of `run` that say who defends, and with what.
type defenderFlags struct {
	*app.Defenders
	listen   listenFlags
	approver string
	given    func(flag string) bool
}

func defenderChoices() string {
	return strings.Join(playbooks.Shipped(), ", ") + ", a playbook file, model:NAME, remote or remote:NAME"
}

func (d *defenderFlags) add(flags *pflag.FlagSet) {
	flags.StringArrayVar(&d.Names, "defender", nil, defenderChoices()+"; may be repeated")
	flags.IntVar(&d.MaxSteps, "max-steps", 0, "the defenders' budget of tool calls, in place of each scenario's")
	flags.DurationVar(&d.MaxTime, "max-time", 0, "the defenders' budget of time, in place of each scenario's")
	d.listen.add(flags, "127.0.0.1:0", "the gateway's address, for remote defenders and approvers; port 0 takes a free one")
	flags.StringVar(&d.Agent, "agent", "", "remote: a command to run for each epoch, in place of printing the token")
	flags.StringVar(&d.approver, "approver", "", "print a token with which this person decides a playbook's requests for approval")
	flags.DurationVar(&d.JoinTimeout, "wait", 10*time.Minute, "remote: how long an epoch waits for the defender's first request")
	flags.StringVar(&d.Model, "model", "", "remote: the defender's model, for the record and for the broker to ask for")
	flags.StringVar(&d.Harness, "harness", "", "remote: the defender's harness, for the record")
	flags.StringVar(&d.PromptFile, "prompt", "", "remote: a file with the defender's prompt, whose digest is recorded")
	d.addModelFlags(flags)
}

func (d *defenderFlags) check() error {
	if len(d.Names) == 0 && d.Agent != "" {
		d.Names = []string{"remote"}
	}
	switch {
	case len(d.Names) == 0:
		return errors.New("name a defender with --defender: " + defenderChoices())
	case d.MaxSteps < 0 || d.MaxTime < 0 || d.JoinTimeout <= 0:
		return errors.New("--max-steps, --max-time and --wait must be above 0")
	case d.Agent+d.Model+d.Harness+d.PromptFile != "" && !d.HasRemote():
		return errors.New("--agent, --model, --harness and --prompt are for --defender remote")
	case d.approver != "" && !console.ValidName(d.approver):
		return fmt.Errorf("--approver: got %q, want up to 40 letters, digits, spaces and hyphens, other than %q", d.approver, ledger.Controller)
	case slices.Contains(d.Names, "remote:"+ledger.Controller):
		return fmt.Errorf("--defender: the name %s is the controller's own", ledger.Controller)
	}
	return d.checkModelFlags()
}

// serveDefenders says what the models can cost, and serves the gateway until stop
// is called, if a defender is remote or there is an approver.
func (a *cli) serveDefenders(cmd *cobra.Command, d *defenderFlags, run *app.Run) (stop func(), err error) {
	address, err := d.listen.parse()
	if err != nil {
		return nil, badUsage(err)
	}
	if run.Agent != nil && run.Agent.Sandbox != nil {
		if err := run.Agent.Sandbox.Check(cmd.Context()); err != nil {
			return nil, fmt.Errorf("--sandbox: %w", err)
		}
	}
	printCeiling(cmd.ErrOrStderr(), run.Ceiling())
	if !d.HasRemote() && d.approver == "" {
		return func() {}, nil
	}
	listener, url, err := address.Listen()
	if err != nil {
		return nil, fmt.Errorf("serving the gateway: %w", err)
	}
	run.URL, run.Options.Server = url, gateway.NewServer()
	if run.Agent != nil {
		run.Agent.Gateway, run.Agent.GatewayURL, run.Agent.Output = run.Options.Server, url, cmd.ErrOrStderr()
	}
	run.Invite = func(ctx context.Context, invitation defender.Invitation) error {
		if d.Agent != "" {
			return defender.RunCommand(ctx, d.Agent, invitation, cmd.ErrOrStderr())
		}
		err := a.printInvitation(cmd, invitation)
		if err == nil {
			<-ctx.Done()
		}
		return err
	}
	if d.approver != "" {
		run.Options.Playing = func(gate *gateway.Gateway) {
			session := gate.Admit(gateway.Grant{Principal: d.approver, Tools: []string{}, Approver: true})
			// Without its token nobody approves, which the playbook's timeout covers.
			_ = a.printInvitation(cmd, defender.Invitation{Epoch: gate.Epoch(), Defender: d.approver, URL: url, Token: session.Token()})
		}
	}
	return serveHTTP(cmd.Context(), listener, run.Options.Server), nil
}

func (a *cli) printInvitation(cmd *cobra.Command, invitation defender.Invitation) error {
	return a.answer(cmd, invitation, "%s", strings.Join(invitation.Environment(), " "))
}
