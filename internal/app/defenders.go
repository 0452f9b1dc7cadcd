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
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/ledger"
)

var remoteName = regexp.MustCompile(`^remote(?::([A-Za-z0-9][A-Za-z0-9._-]{0,63}))?$`)

// Defenders says who defends in a run, and with what.
type Defenders struct {
	// Names holds shipped playbooks, playbook files, "remote" and "remote:NAME".
	Names []string
	// MaxSteps and MaxTime replace each scenario's budget, unless they are zero.
	MaxSteps int
	MaxTime  time.Duration

	// JoinTimeout is how long an epoch waits for a remote defender's first request.
	JoinTimeout time.Duration
	// Model, Harness and the digest of PromptFile describe the remote defenders in the ledger.
	Model, Harness, PromptFile string
}

// HasRemote reports whether the run needs the gateway to be served.
func (d Defenders) HasRemote() bool { return slices.ContainsFunc(d.Names, remoteName.MatchString) }

func (d Defenders) load(run *Run) error {
	for _, name := range d.Names {
		player, err := d.loadOne(run, name)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(run.Options.Defenders, func(other epoch.Defender) bool { return other.Name == player.Name }) {
			return fmt.Errorf("two defenders are named %s, and their scores would mix", player.Name)
		}
		player.Config.MaxSteps, player.Config.MaxSeconds = d.MaxSteps, d.MaxTime.Seconds()
		run.Options.Defenders = append(run.Options.Defenders, player)
	}
	return nil
}

func (d Defenders) loadOne(run *Run, name string) (epoch.Defender, error) {
	if !remoteName.MatchString(name) {
		return defender.Playbook(name)
	}
	player := defender.Remote(strings.TrimPrefix(name, "remote:"), d.JoinTimeout, func(ctx context.Context, invitation defender.Invitation) error {
		invitation.URL = run.URL
		return run.Invite(ctx, invitation)
	})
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
