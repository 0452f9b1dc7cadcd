package console

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/inventory"
)

// How often the hosts are looked at while somebody watches, and how long an agent may take.
const (
	healthInterval = 30 * time.Second
	probeTimeout   = 60 * time.Second
	parallelProbes = 4
)

// health is what was last seen of a host.
type health struct {
	Machine
	agent string // "reporting", "silent", or "" before the first probe
}

// lookAgain asks for the hosts to be looked at soon.
func (c *Console) lookAgain() {
	select {
	case c.recheck <- struct{}{}:
	default:
	}
}

func (c *Console) watchHosts(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.recheck:
		case <-time.After(healthInterval):
		}
		c.checkHosts(ctx)
	}
}

// steady reports whether somebody is watching a range that is not being reverted.
func (c *Console) steady() (bool, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	phase := c.phaseLocked()
	return len(c.viewers) > 0 && (phase == phaseIdle || phase == string(epoch.Playing)), c.changed
}

// checkHosts reads the VMs' states and probes their agents. It gives up as soon
// as a revert begins, which would make every agent look silent.
func (c *Console) checkHosts(ctx context.Context) {
	if steady, _ := c.steady(); !steady {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for steady, changed := c.steady(); steady && ctx.Err() == nil; steady, changed = c.steady() {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}()
	note := func(change func()) {
		if ctx.Err() == nil {
			c.update(change)
		}
	}
	machines, _ := c.site.Hosts(ctx) // Without an answer each state is "", which shows as unknown.
	var probes errgroup.Group
	probes.SetLimit(parallelProbes)
	if _, _, err := c.playing(); err != nil && len(c.config.Spec.HostsThat(catalog.RunsProcess)) > 0 {
		if plant, err := c.lab.Range.Plant(ctx); err == nil {
			note(func() { c.plant = &plant })
		}
	}
	for _, host := range c.config.Spec.Hosts {
		note(func() { c.health[host.Name] = health{machines[host.Name], c.health[host.Name].agent} })
		probes.Go(func() error {
			limited, cancel := context.WithTimeout(ctx, probeTimeout)
			defer cancel()
			agent := "reporting"
			if host.Agent == inventory.AgentNone {
				agent = "none"
			} else if machines[host.Name].State != "running" || c.site.Probe(limited, host.Name) != nil {
				agent = "silent"
			}
			note(func() { c.health[host.Name] = health{machines[host.Name], agent} })
			return nil
		})
	}
	_ = probes.Wait() // None fails.
}
