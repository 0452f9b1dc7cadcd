package playbooks

import (
	"context"
	"slices"
	"strconv"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/ledger"
)

// targetIn returns the target that a row holds in a column, or "". The host of
// a process or a file is the row's host_id.
func targetIn(row map[string]any, column string, kind *catalog.Target) string {
	value, _ := row[column].(string)
	if number, ok := row[column].(float64); ok && kind == catalog.Process {
		value = strconv.FormatFloat(number, 'f', -1, 64)
	}
	if kind.Part == nil || value == "" {
		return value
	}
	host, _ := row[catalog.Host.Param].(string)
	return catalog.OnHost(host, value)
}

// witnessConditions find the events that have a target in a field, for the
// kinds of target that the gateway's replies do not vouch for.
var witnessConditions = map[*catalog.Target]string{
	catalog.Process: "host_id = :host AND pid = CAST(:part AS INTEGER)",
	catalog.File:    "host_id = :host AND file_path = :part",
	catalog.Address: ":part IN (src_ip, dst_ip)",
}

// witness is what the stored events say of a target.
type witness struct {
	trust string   // the best tier that has it in a field
	users []string // those who ran the process or wrote the file
}

// witness looks a move's target up in the reply that named it, or else with a query of its own.
func (r *responder) witness(ctx context.Context, m move, named *reply) (witness, error) {
	kind := catalog.ActionNamed(m.action).Target
	condition := witnessConditions[kind]
	if condition == "" {
		return witness{trust: named.Trust[m.target]}, nil
	}
	host, part := "", m.target
	if kind.Part != nil {
		host, part = catalog.SplitHost(m.target)
	}
	found, err := r.call(ctx, ledger.QueryLogs, map[string]any{
		"sql":    "SELECT min(event_id) AS event_id, trust_tier, user_id, action FROM events WHERE " + condition + " GROUP BY trust_tier, user_id, action",
		"params": map[string]any{"host": host, "part": part},
	})
	if err != nil {
		return witness{}, err
	}
	var w witness
	for _, row := range found.Rows {
		if tier, _ := row["trust_tier"].(string); slices.Index(tiers, tier) > slices.Index(tiers, w.trust) {
			w.trust = tier
		}
		if user, _ := row["user_id"].(string); user != "" && kind.Part != nil && row["action"] != "read" {
			w.users = append(w.users, user)
		}
	}
	return w, nil
}
