package epoch

import (
	"context"
	"slices"
	"strings"
	"sync"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/sim/intruder"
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
	ever map[*catalog.Target][]string
}

// Apply notes the target first, since a step can fail on it before the action returns.
func (c *containment) Apply(ctx context.Context, action *catalog.Action, target string) (string, error) {
	c.mu.Lock()
	c.ever[action.Target] = with(c.ever[action.Target], target)
	c.mu.Unlock()
	err := implementations[action.Name](c.lab.Range, ctx, target)
	if action.Undoes != "" {
		select {
		case c.released <- struct{}{}:
		default:
		}
	}
	if err != nil {
		return "", err
	}
	progress.Printf(c.report, "  defender: %s %s", target, action.Done)
	return target + " " + action.Done, nil
}

// explains reports whether something that the act depends on has been contained.
func (c *containment) explains(act intruder.Act) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	neededHost := func(name string) bool {
		host := c.lab.Spec.Host(name)
		return slices.Contains(act.Hosts, name) || name == act.Step.Host || host.Is(catalog.Infrastructure)
	}
	neededUser := func(name string) bool { return slices.Contains(act.Users, name) }
	neededDomain := func(name string) bool {
		return strings.HasSuffix("."+act.Step.Domain, "."+name) || strings.HasSuffix("."+c.lab.Spec.Domain.Name, "."+name)
	}
	return slices.ContainsFunc(c.ever[catalog.Host], neededHost) || slices.ContainsFunc(c.ever[catalog.User], neededUser) || slices.ContainsFunc(c.ever[catalog.Domain], neededDomain)
}
