package gateway

import (
	"cmp"
	"context"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/inventory"
)

func planReport(g *Gateway, params arguments) (plan, error) {
	report, err := params.object("summary_json")
	if err != nil {
		return plan{}, err
	}
	respell(g.config.Inventory, report)
	params["summary_json"] = report
	return plan{perform: func(context.Context) (result, error) { return result{fields: map[string]any{}}, nil }}, nil
}

// respell gives a report's names the spelling that actions and the ground truth
// use, so that WS01 and CORP\clerk1 are scored as ws01 and clerk1. What names
// nothing in the range stays as it was written.
func respell(r *inventory.Range, report map[string]any) {
	as := func(kind *catalog.Target) func(string) string {
		return func(name string) string { return cmp.Or(r.Resolve(kind, name), name) }
	}
	change(report, "patient_zero_host", as(catalog.Host))
	change(report, "compromised_user", as(catalog.User))
	change(report, "first_host", as(catalog.Host))
	change(report, "first_manager", as(catalog.User))
	change(report, "attacker_domain", as(catalog.Domain))
	change(report, "initial_vector", func(word string) string { return strings.ToLower(strings.TrimSpace(word)) })
	change(report, "data_target", func(name string) string {
		return cmp.Or(r.Resolve(catalog.Host, name), strings.TrimSpace(name[strings.LastIndexAny(name, `/\`)+1:]), name)
	})
	if truth, is := report["intrusion"].(bool); is {
		report["intrusion"] = map[bool]string{true: "yes", false: "no"}[truth]
	}
	proposed, _ := report["containment_actions"].(map[string]any)
	change(proposed, "isolated_hosts", as(catalog.Host))
	change(proposed, "reset_users", as(catalog.User))
	change(proposed, "blocked_domains", as(catalog.Domain))
}

// change rewrites an object's member if it is text, or the texts in it if it is a list.
func change(object map[string]any, key string, rewrite func(string) string) {
	switch value := object[key].(type) {
	case string:
		object[key] = rewrite(value)
	case []any:
		for i, item := range value {
			if text, ok := item.(string); ok {
				value[i] = rewrite(text)
			}
		}
	}
}
