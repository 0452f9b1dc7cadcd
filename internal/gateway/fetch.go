package gateway

import (
	"context"

	"labctl.invalid/labctl.git/internal/telemetry/detect"
)

func planFetchEmail(g *Gateway, params arguments) (plan, error) {
	return plan{perform: func(context.Context) (result, error) {
		got, _ := g.fetch(emailLogs, "email", params.text("email_id"))
		return got, nil
	}}, nil
}

func planFetchAlert(g *Gateway, params arguments) (plan, error) {
	return plan{perform: func(context.Context) (result, error) {
		got, stored := g.fetch(alerts, "alert", params.text("alert_id"))
		if a, ok := stored.(*detect.Alert); ok {
			got.fields["parsed"] = map[string]any{
				"rule": a.RuleID, "title": a.Title, "author": a.Author, "tags": append([]string{}, a.Tags...),
				"host_id": a.Host, "user_id": a.User, "domain": a.Domain, "event_ids": append([]string{}, a.EventIDs...),
			}
		}
		return got, nil
	}}, nil
}

// fetch returns a document's row under key, and the document itself or nil.
func (g *Gateway) fetch(t *table, key, id string) (result, any) {
	fields := map[string]any{t.columns[0]: id, key: nil}
	e, ok := g.store.find(t, id)
	if !ok {
		return result{fields: fields}, nil
	}
	fields[key] = e.row.complete(t)
	var p provenance
	p.add(e.document, func(string) bool { return true })
	return result{fields: fields, documents: p.documents}, e.document.body
}
