package app

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/defender"
	"labctl.invalid/labctl.git/internal/defender/track"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/ledger"
)

var remoteName = regexp.MustCompile(`^remote(?::([A-Za-z0-9][A-Za-z0-9._-]{0,63}))?$`)

// Defenders says who defends in a run, and with what.
type Defenders struct {
	// Names holds shipped playbooks, playbook files, "remote", "remote:NAME" and "model:NAME".
	Names []string
	// MaxSteps and MaxTime replace each scenario's budget, unless they are zero.
	MaxSteps int
	MaxTime  time.Duration
	// Budget names one of [track.Budgets], which fixes those two and Models.MaxTokens.
	Budget string

	// JoinTimeout is how long an epoch waits for a remote defender's first request.
	JoinTimeout time.Duration
	// Model, Harness and the digest of PromptFile describe the remote defenders in the ledger.
	Model, Harness, PromptFile string
	// Agent is the remote defenders' command, if labctl is to run it.
	Agent   string
	Models  Models
	Sandbox Sandbox
}

// HasRemote reports whether the run needs the gateway to be served.
func (d Defenders) HasRemote() bool { return slices.ContainsFunc(d.Names, remoteName.MatchString) }

// HasModel reports whether the run has a defender of the model track.
func (d Defenders) HasModel() bool { return slices.ContainsFunc(d.Names, isModel) }

func isModel(name string) bool { return strings.HasPrefix(name, modelPrefix) }

// BrokersAgent reports whether the remote defenders' command is given a broker.
func (d Defenders) BrokersAgent() bool { return d.Agent != "" && d.Model != "" && d.Models.URL != "" }

func (d Defenders) load(run *Run) error {
	if d.Budget != "" {
		budget, err := track.FindBudget(d.Budget)
		if err != nil {
			return fmt.Errorf("--budget: %w", err)
		}
		d.MaxSteps, d.MaxTime, d.Models.MaxTokens = budget.Steps, budget.Time, budget.Tokens
	}
	if err := d.loadAgent(run); err != nil {
		return err
	}
	for _, name := range d.Names {
		player, err := d.loadOne(run, name)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(run.Options.Defenders, func(other epoch.Defender) bool { return other.Name == player.Name }) {
			return fmt.Errorf("two defenders are named %s, and their scores would mix", player.Name)
		}
		player.Config.MaxSteps, player.Config.MaxSeconds, player.Config.Budget = d.MaxSteps, d.MaxTime.Seconds(), d.Budget
		run.Options.Defenders = append(run.Options.Defenders, player)
	}
	return nil
}

// loadAgent sets run.Agent if the command is sandboxed or has a broker.
func (d Defenders) loadAgent(run *Run) (err error) {
	if !d.Sandbox.On && !d.BrokersAgent() {
		return nil
	}
	run.Agent = &track.Agent{Line: d.Agent}
	if d.BrokersAgent() {
		run.Agent.Model, err = d.Models.load(d.Model)
	}
	if err == nil && d.Sandbox.On {
		run.Agent.Sandbox, err = d.Sandbox.load(run)
	}
	return err
}

func (d Defenders) loadOne(run *Run, name string) (epoch.Defender, error) {
	if isModel(name) {
		model, err := d.Models.load(strings.TrimPrefix(name, modelPrefix))
		if err != nil {
			return epoch.Defender{}, err
		}
		run.metered = append(run.metered, model)
		return track.Model(model), nil
	}
	if !remoteName.MatchString(name) {
		return defender.Playbook(name)
	}
	player := defender.Remote(strings.TrimPrefix(name, "remote:"), d.JoinTimeout, func(ctx context.Context, invitation defender.Invitation) error {
		invitation.URL = run.URL
		return run.Invite(ctx, invitation)
	})
	if run.Agent != nil {
		player = track.System(player.Name, d.JoinTimeout, run.Agent)
		if run.Agent.Model != nil {
			run.metered = append(run.metered, run.Agent.Model)
		}
	}
	player.Config.Model, player.Config.Harness = d.Model, d.Harness
	if d.PromptFile != "" {
		prompt, err := os.ReadFile(d.PromptFile)
		if err != nil {
			return player, fmt.Errorf("--prompt: %w", err)
		}
		player.Config.PromptDigest = ledger.Digest(prompt)
	}
	return player, nil
}
