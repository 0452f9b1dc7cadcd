package gateway

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/inventory"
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
			params: []param{
				{action.Target.Param, "string", true, action.Target.Doc},
				{"reason", "string", false, "Why, for the record."},
				{"dry_run", "boolean", false, "Check and record the call, but change nothing."},
			},
		})
	}
	return list
}

func planAction(g *Gateway, action *catalog.Action, params arguments) (plan, error) {
	key := action.Target.Param
	target, err := resolve(g.config.Inventory, action.Target, strings.ToLower(strings.TrimSpace(params.text(key))))
	if err != nil {
		return plan{}, err
	}
	params[key] = target
	return plan{target: target, perform: func(ctx context.Context) (result, error) {
		if params["dry_run"] == true {
			const state = "nothing was changed"
			return result{fields: map[string]any{"dry_run": true, key: target, "state": state}, state: state}, nil
		}
		state, err := g.config.Range.Apply(ctx, action, target)
		if err != nil {
			return result{}, outage{action.Doing + " " + target, err}
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		g.containment.note(action, target)
		return result{fields: map[string]any{action.ReplyKey: target, "state": state}, state: state}, nil
	}}, nil
}

// resolve takes a host or user of the range, or any DNS name apart from the range's own domain.
func resolve(r *inventory.Range, kind *catalog.Target, name string) (string, error) {
	target, d := r.Resolve(kind, name), r.Domain
	switch {
	case target == "" && kind == catalog.Host:
		return "", refuse(CodeOutsideRange, "%q is not a host of this range", clip(name, 80))
	case target == "" && kind == catalog.User:
		return "", refuse(CodeOutsideRange, "%q is not a user of this range's domain", clip(name, 80))
	case target == "":
		return "", refuse(CodeBadRequest, "domain: got %q, want a DNS name such as files.example.test", clip(name, 80))
	case kind == catalog.Domain && d != nil && (strings.HasSuffix("."+d.Name, "."+target) || strings.HasSuffix(target, "."+d.Name)):
		return "", refuse(CodeNotAllowed, "%s overlaps the range's own domain, which cannot be blocked", target)
	}
	return target, nil
}

func planReport(_ *Gateway, params arguments) (plan, error) {
	report, err := params.object("summary_json")
	if err != nil {
		return plan{}, err
	}
	params["summary_json"] = report
	return plan{perform: func(context.Context) (result, error) { return result{fields: map[string]any{}}, nil }}, nil
}
