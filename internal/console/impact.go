package console

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/inventory"
)

// serveImpact says what an action would cut off, before anyone confirms it.
func (c *Console) serveImpact(_ *Link, r *http.Request) (any, error) {
	if c.replaying() {
		return nil, errReplay
	}
	_, gate, err := c.playing()
	if err != nil {
		return nil, err
	}
	spec := c.config.Spec
	action := catalog.ActionNamed(cmp.Or(r.URL.Query().Get("tool"), ledger.IsolateHost))
	if action == nil {
		return nil, fail(http.StatusBadRequest, "tool: want one of %s", strings.Join(catalog.ActionNames(), ", "))
	}
	target, err := gateway.ResolveTarget(spec, action, r.URL.Query().Get("target"))
	if err != nil {
		return nil, failure{http.StatusBadRequest, err}
	}
	effects := []string{}
	if action.Impact != "" {
		effects = append(effects, target+" "+action.Impact)
	}
	switch {
	case action.Target == catalog.Domain:
		effects = append(effects, seenOn(r.Context(), gate, "Hosts that have used it", "domain = :name OR substr(domain, -length(:name) - 1) = '.' || :name", target))
	case action.Target == catalog.User:
		effects = append(effects, accountGroups(spec, target)...)
		effects = append(effects, seenOn(r.Context(), gate, "Hosts where the account has been active", "user_id = :name", target))
	case action.Target == catalog.Address:
		effects = append(effects, addressImpact(spec, target))
	case action.Disconnects:
		effects = append(effects, isolationImpact(spec, spec.Host(target))...)
	}
	return map[string][]string{"effects": effects}, nil
}

// seenOn lists the hosts of the epoch's verified events that meet a condition.
func seenOn(ctx context.Context, gate *gateway.Gateway, label, condition, name string) string {
	query, _ := json.Marshal(map[string]any{ // It holds only strings.
		"sql":    "SELECT group_concat(DISTINCT host_id) AS hosts FROM events WHERE trust_tier = 'verified' AND (" + condition + ")",
		"params": map[string]string{"name": name},
	})
	var found struct{ Rows []struct{ Hosts string } }
	if reply, err := gate.Peek(ctx, ledger.QueryLogs, query); err != nil || json.Unmarshal(reply, &found) != nil || len(found.Rows) == 0 {
		return label + " in this epoch: not known."
	}
	return label + " in this epoch: " + cmp.Or(strings.ReplaceAll(found.Rows[0].Hosts, ",", ", "), "none") + "."
}

func addressImpact(spec *inventory.Range, address string) string {
	switch host := spec.Resolve(catalog.Host, address); {
	case address == spec.Networks[0].Gateway().String():
		return "Every outside name resolves to it, so no host reaches any outside web server. DNS goes on."
	case host == "":
		return "No host of the range has this address."
	default:
		return "It belongs to " + host + ", which loses DNS and the other zones but still reaches its own. Its telemetry keeps coming."
	}
}

func isolationImpact(spec *inventory.Range, host *inventory.Host) []string {
	var effects, zones []string
	for _, role := range catalog.RolesNamed(host.Roles) {
		if role.Impact != "" {
			effects = append(effects, role.Impact)
		}
	}
	for _, network := range spec.Networks {
		if slices.ContainsFunc(host.Addresses, network.CIDR.Contains) {
			zones = append(zones, network.Name)
			effects = append(effects, fmt.Sprintf("%s leaves the zone %s%s.", host.Name, network.Name, neighbours(spec, host, network.CIDR)))
		}
	}
	own := func(end string) bool { return end == host.Name || slices.Contains(zones, end) }
	for _, flow := range spec.Flows {
		switch {
		case host.Is(catalog.Routes):
		case own(flow.From):
			effects = append(effects, fmt.Sprintf("It no longer reaches %s (%s).", flow.To, describePorts(flow)))
		case own(flow.To):
			effects = append(effects, fmt.Sprintf("It is no longer reached from %s (%s).", flow.From, describePorts(flow)))
		}
	}
	return append(effects, "Its telemetry keeps coming.")
}

func neighbours(spec *inventory.Range, host *inventory.Host, subnet netip.Prefix) string {
	var names []string
	for _, other := range spec.Hosts {
		if other.Name != host.Name && !other.Is(catalog.Routes) && slices.ContainsFunc(other.Addresses, subnet.Contains) {
			names = append(names, other.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return ", and loses " + strings.Join(names, ", ")
}

func describePorts(flow inventory.Flow) string {
	ports := make([]string, len(flow.Ports))
	for i, port := range flow.Ports {
		ports[i] = port.String()
	}
	return cmp.Or(strings.Join(ports, ", "), "all ports")
}

func accountGroups(spec *inventory.Range, name string) (effects []string) {
	if spec.Domain == nil {
		return nil
	}
	for _, user := range spec.Domain.Users {
		if user.Name == name && len(user.Groups) > 0 {
			effects = append(effects, "The account's groups: "+strings.Join(user.Groups, ", ")+".")
		}
	}
	return effects
}
