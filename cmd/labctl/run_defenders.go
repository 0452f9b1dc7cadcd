package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"labctl.invalid/labctl.git/internal/console"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/playbooks"
)

var remoteDefender = regexp.MustCompile(`^remote(?::([A-Za-z0-9][A-Za-z0-9._-]{0,63}))?$`)

// defenderFlags holds the flags of `run` that say who defends, and with what.
type defenderFlags struct {
	names                  []string
	steps                  int
	time, wait             time.Duration
	listen                 listenFlags
	agent, approver        string
	model, harness, prompt string
}

func defenderChoices() string {
	return strings.Join(playbooks.Shipped(), ", ") + ", a playbook file, remote or remote:NAME"
}

func (d *defenderFlags) add(flags *pflag.FlagSet) {
	flags.StringArrayVar(&d.names, "defender", nil, defenderChoices()+"; may be repeated")
	flags.IntVar(&d.steps, "max-steps", 0, "the defenders' budget of tool calls, in place of each scenario's")
	flags.DurationVar(&d.time, "max-time", 0, "the defenders' budget of time, in place of each scenario's")
	d.listen.add(flags, "127.0.0.1:0", "the gateway's address, for agents and approvers; port 0 takes a free one")
	flags.StringVar(&d.agent, "agent", "", "remote: a command to run for each epoch, in place of printing the token")
	flags.StringVar(&d.approver, "approver", "", "print a token with which this person decides a playbook's requests for approval")
	flags.DurationVar(&d.wait, "wait", 10*time.Minute, "remote: how long an epoch waits for the agent's first request")
	flags.StringVar(&d.model, "model", "", "remote: the agent's model, for the record")
	flags.StringVar(&d.harness, "harness", "", "remote: the agent's harness, for the record")
	flags.StringVar(&d.prompt, "prompt", "", "remote: a file with the agent's prompt, whose digest is recorded")
}

func (d *defenderFlags) hasRemote() bool {
	return slices.ContainsFunc(d.names, remoteDefender.MatchString)
}

func (d *defenderFlags) check() error {
	switch {
	case len(d.names) == 0:
		return errors.New("name a defender with --defender: " + defenderChoices())
	case d.steps < 0 || d.time < 0 || d.wait <= 0:
		return errors.New("--max-steps, --max-time and --wait must be above 0")
	case d.agent+d.model+d.harness+d.prompt != "" && !d.hasRemote():
		return errors.New("--agent, --model, --harness and --prompt are for --defender remote")
	case d.approver != "" && !console.ValidName(d.approver):
		return fmt.Errorf("--approver: got %q, want up to 40 letters, digits, spaces and hyphens, other than %q", d.approver, ledger.Controller)
	case slices.Contains(d.names, "remote:"+ledger.Controller):
		return fmt.Errorf("--defender: the name %s is the controller's own", ledger.Controller)
	}
	return nil
}

// addDefenders puts the defenders into options. If one is remote, or there is an approver, it serves the gateway until stop is called.
func (a *cli) addDefenders(cmd *cobra.Command, d *defenderFlags, options *epoch.Options) (stop func(), err error) {
	address, err := d.listen.parse()
	if err != nil {
		return nil, badUsage(err)
	}
	stop, url := func() {}, ""
	if d.hasRemote() || d.approver != "" {
		var listener net.Listener
		if listener, url, err = address.Listen(); err != nil {
			return nil, fmt.Errorf("serving the gateway: %w", err)
		}
		options.Server = gateway.NewServer()
		stop = serveHTTP(cmd.Context(), listener, options.Server)
	}
	if d.approver != "" {
		options.Playing = func(gate *gateway.Gateway) {
			session := gate.Admit(gateway.Grant{Principal: d.approver, Tools: []string{}, Approver: true})
			// Without its token nobody approves, which the playbook's timeout covers.
			_ = a.printInvitation(cmd, epoch.Invitation{Epoch: gate.Epoch(), Defender: d.approver, URL: url, Token: session.Token()})
		}
	}
	for _, name := range d.names {
		defender, err := a.defender(cmd, d, name, url)
		if err == nil && slices.ContainsFunc(options.Defenders, func(other epoch.Defender) bool { return other.Name == defender.Name }) {
			err = fmt.Errorf("two defenders are named %s, and their scores would mix", defender.Name)
		}
		if err != nil {
			stop()
			return nil, badUsage(err)
		}
		defender.Config.MaxSteps, defender.Config.MaxSeconds = d.steps, d.time.Seconds()
		options.Defenders = append(options.Defenders, defender)
	}
	return stop, nil
}

func (a *cli) defender(cmd *cobra.Command, d *defenderFlags, name, url string) (epoch.Defender, error) {
	if !remoteDefender.MatchString(name) {
		return epoch.Playbook(name)
	}
	defender := epoch.Remote(strings.TrimPrefix(name, "remote:"), url, d.wait, func(ctx context.Context, invitation epoch.Invitation) error {
		if d.agent != "" {
			return epoch.RunAgent(ctx, d.agent, invitation, cmd.ErrOrStderr())
		}
		err := a.printInvitation(cmd, invitation)
		if err == nil {
			<-ctx.Done()
		}
		return err
	})
	defender.Config.Model, defender.Config.Harness = d.model, d.harness
	if d.prompt != "" {
		prompt, err := os.ReadFile(d.prompt)
		if err != nil {
			return defender, fmt.Errorf("--prompt: %w", err)
		}
		defender.Config.PromptDigest = ledger.Digest(prompt)
	}
	return defender, nil
}

func (a *cli) printInvitation(cmd *cobra.Command, invitation epoch.Invitation) error {
	return a.answer(cmd, invitation, "%s", strings.Join(invitation.Environment(), " "))
}
