package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/ledger"
)

// Containment is what is in force, in the order in which it was done.
type Containment struct {
	IsolatedHosts  []string `json:"isolated_hosts"`
	BlockedDomains []string `json:"blocked_domains"`
	ResetUsers     []string `json:"reset_users"`
	// Others holds the targets of any further action, under its name.
	Others map[string][]string `json:"others,omitempty"`
}

// ownKey returns the list of an action that has a key to itself, or nil.
func (c *Containment) ownKey(action string) *[]string {
	return map[string]*[]string{ledger.IsolateHost: &c.IsolatedHosts, ledger.BlockDomain: &c.BlockedDomains, ledger.ResetUser: &c.ResetUsers}[action]
}

// Targets lists what an action is in force on.
func (c Containment) Targets(action string) []string {
	if list := c.ownKey(action); list != nil {
		return *list
	}
	return c.Others[action]
}

// Any reports whether something is contained.
func (c Containment) Any() bool {
	return slices.ContainsFunc(catalog.Actions, func(action *catalog.Action) bool { return len(c.Targets(action.Name)) > 0 })
}

// note records that an action has been carried out. It changes no list in place.
func (c *Containment) note(action *catalog.Action, target string) {
	name := cmp.Or(action.Undoes, action.Name)
	targets := slices.DeleteFunc(slices.Clone(c.Targets(name)), func(other string) bool { return other == target })
	if action.Undoes == "" {
		targets = append(targets, target)
	}
	if list := c.ownKey(name); list != nil {
		*list = targets
		return
	}
	if c.Others == nil {
		c.Others = map[string][]string{}
	}
	c.Others[name] = targets
}

func (c Containment) clone() Containment {
	return Containment{append([]string{}, c.IsolatedHosts...), append([]string{}, c.BlockedDomains...), append([]string{}, c.ResetUsers...), maps.Clone(c.Others)}
}

// Containment returns what defenders have put in force.
func (g *Gateway) Containment() Containment {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.containment.clone()
}

// actionTools returns a tool for each of the catalog's actions.
func actionTools() (list []*tool) {
	for _, action := range catalog.Actions {
		list = append(list, &tool{
			name: action.Name, description: action.Summary, acts: true,
			plan: func(g *Gateway, params arguments) (plan, error) { return planAction(g, action, params) },
			params: append(targetParams(action.Target),
				param{"reason", "string", false, "Why, for the record."},
				param{"dry_run", "boolean", false, "Check and record the call, but change nothing."},
			),
		})
	}
	return list
}

func planAction(g *Gateway, action *catalog.Action, params arguments) (plan, error) {
	key := action.Target.Param
	target, err := resolveTarget(g.config.Inventory, action.Target, params)
	if err != nil {
		return plan{}, err
	}
	return plan{target: target, perform: func(ctx context.Context) (result, error) {
		if params["dry_run"] == true {
			const state = "nothing was changed"
			return result{fields: map[string]any{"dry_run": true, key: target, "state": state}, state: state}, nil
		}
		state, owner, err := apply(ctx, g.config.Range, action, target)
		if mistake, ok := errors.AsType[catalog.TargetError](err); ok {
			return result{}, fmt.Errorf("%s %s: %w", action.Doing, clip(target, 300), mistake)
		}
		if err != nil {
			return result{}, outage{action.Doing + " " + target, err}
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		g.containment.note(action, target)
		fields := map[string]any{action.ReplyKey: target, "state": state}
		if owner != "" {
			fields["owner"] = owner
		}
		return result{fields: fields, state: state}, nil
	}}, nil
}

// Seizer is a [Range] that can tell whose process or file it has taken. Seize
// is Apply for those targets. A [catalog.TargetError] from either is the
// defender's mistake, and no fault of the infrastructure.
type Seizer interface {
	Seize(ctx context.Context, action *catalog.Action, target string) (state, owner string, err error)
}

func apply(ctx context.Context, r Range, action *catalog.Action, target string) (state, owner string, err error) {
	if seizer, ok := r.(Seizer); ok && action.Target.Part != nil {
		return seizer.Seize(ctx, action, target)
	}
	state, err = r.Apply(ctx, action, target)
	return state, "", err
}
