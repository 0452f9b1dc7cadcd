package epoch

import (
	"context"
	"slices"
	"strings"
	"sync"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/sim/intruder"
	"labctl.invalid/labctl.git/inventory"
)

// containment is the gateway's way to the range. It remembers everything that
// was ever contained in the epoch, to tell a stopped step from a broken range.
type containment struct {
	lab *Lab
	// report carries the run's progress printer, which the gateway's contexts lack.
	report context.Context
	// released holds a token while a release has yet to be seen by the intruder.
	released chan struct{}

	mu   sync.Mutex
	ever ledger.Entities
}

// apply notes the target first, since a step can fail on it before act returns.
func (c *containment) apply(ctx context.Context, set *[]string, target string, act func(context.Context, string) error, state string) (string, error) {
	c.mu.Lock()
	*set = with(*set, target)
	c.mu.Unlock()
	if err := act(ctx, target); err != nil {
		return "", err
	}
	progress.Printf(c.report, "  defender: %s %s", target, state)
	return target + " " + state, nil
}

func (c *containment) Isolate(ctx context.Context, host string) (string, error) {
	return c.apply(ctx, &c.ever.Hosts, host, c.lab.Range.Isolate, "is on a quarantine VLAN")
}

func (c *containment) BlockDomain(ctx context.Context, domain string) (string, error) {
	return c.apply(ctx, &c.ever.Domains, domain, c.lab.Range.BlockDomain, "no longer resolves at the router")
}

func (c *containment) ResetUser(ctx context.Context, user string) (string, error) {
	return c.apply(ctx, &c.ever.Users, user, c.lab.Range.ResetUser, "has a new password and no logons")
}

func (c *containment) Release(ctx context.Context, host string) (string, error) {
	state, err := c.apply(ctx, &c.ever.Hosts, host, c.lab.Range.Release, "is on its own VLANs")
	select {
	case c.released <- struct{}{}:
	default:
	}
	return state, err
}

// explains reports whether something that the act depends on has been contained.
func (c *containment) explains(act intruder.Act) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	neededHost := func(name string) bool {
		host := c.lab.Spec.Host(name)
		return slices.Contains(act.Hosts, name) || name == act.Step.Host || host.Has(inventory.RoleRouter) || host.Has(inventory.RoleDC)
	}
	neededUser := func(name string) bool { return slices.Contains(act.Users, name) }
	neededDomain := func(name string) bool {
		return strings.HasSuffix("."+act.Step.Domain, "."+name) || strings.HasSuffix("."+c.lab.Spec.Domain.Name, "."+name)
	}
	return slices.ContainsFunc(c.ever.Hosts, neededHost) || slices.ContainsFunc(c.ever.Users, neededUser) || slices.ContainsFunc(c.ever.Domains, neededDomain)
}
