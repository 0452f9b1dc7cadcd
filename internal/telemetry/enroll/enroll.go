// Package enroll talks to the servers that manage vendors' agents, Elastic's
// Fleet and Wazuh's manager, and fetches the agents' installers.
package enroll

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/inventory"
)

// CollectionRevision rises whenever Prepare gives agents other settings, so that
// up brings them to a range that exists.
const CollectionRevision = 2

// Agent is what a server knows of one enrolment.
type Agent struct {
	ID, Host, Version string
	// Trouble says why the agent is not healthy. It is empty if it is.
	Trouble string
}

// Server manages one range's agents. Every method is safe to repeat.
type Server interface {
	// Check finds what would keep agents from enrolling or reporting, and changes nothing.
	Check(ctx context.Context) []error
	// Prepare makes the range's policy or group as it should be.
	Prepare(ctx context.Context) error
	// Agents lists the range's agents, and no others.
	Agents(ctx context.Context) ([]Agent, error)
	// Secret returns what a host enrols with, once any old agent of its is removed.
	Secret(ctx context.Context, host string) (string, error)
	// Remove unenrols an agent for good.
	Remove(ctx context.Context, id string) error
	// Dismantle removes the range's policy or group, once its agents are removed.
	Dismantle(ctx context.Context) error
}

// Open returns the server of a range whose agent is a vendor's. It reads the
// server's secrets and sends nothing.
func Open(spec *inventory.Range) (Server, error) {
	if spec.SIEM.Agent == inventory.AgentDefend {
		return newFleet(spec)
	}
	return newWazuh(spec)
}

// Group names a range's Fleet policy or Wazuh group.
func Group(spec *inventory.Range) string { return "labctl-" + spec.Name }

// RemoveWhere unenrols those of the range's agents that match.
func RemoveWhere(ctx context.Context, server Server, match func(Agent) bool) error {
	all, err := server.Agents(ctx)
	if err != nil {
		return err
	}
	for _, agent := range all {
		if !match(agent) {
			continue
		}
		if err := server.Remove(ctx, agent.ID); err != nil {
			return fmt.Errorf("removing agent %s of %s: %w", agent.ID, agent.Host, err)
		}
	}
	return nil
}

// Watch waits for agents. Concurrent waits share their requests, so a large
// range stays within the server's rate limit.
type Watch struct {
	Server   Server
	Interval time.Duration

	mu     sync.Mutex
	listed time.Time
	agents []Agent
}

// Await returns once the server has exactly one agent for the host, and calls it
// healthy. That says nothing of an agent that has been reverted since it enrolled.
// When ctx ends the error says what was lacking.
func (w *Watch) Await(ctx context.Context, host string) error {
	trouble := "the server has not answered"
	for asked := time.Now(); ; asked = time.Now() {
		agents, err := w.list(ctx, asked)
		switch {
		case err == nil:
			if trouble = troubleOf(agents, host); trouble == "" {
				return nil
			}
		case ctx.Err() == nil:
			return err
		}
		if err := wait.For(ctx, w.Interval); err != nil {
			return fmt.Errorf("%s: %w", trouble, err)
		}
	}
}

// list returns a listing that began after asked, at most one an interval.
func (w *Watch) list(ctx context.Context, asked time.Time) ([]Agent, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.listed.After(asked) {
		return w.agents, nil
	}
	if err := wait.For(ctx, time.Until(w.listed.Add(w.Interval))); err != nil {
		return nil, err
	}
	began := time.Now()
	agents, err := w.Server.Agents(ctx)
	if err == nil {
		w.listed, w.agents = began, agents
	}
	return agents, err
}

func troubleOf(agents []Agent, host string) string {
	own := slices.DeleteFunc(slices.Clone(agents), func(a Agent) bool { return a.Host != host })
	switch {
	case len(own) == 0:
		return "the agent has not enrolled"
	case len(own) > 1:
		return fmt.Sprintf("%d agents are enrolled under this host's name", len(own))
	}
	return own[0].Trouble
}
