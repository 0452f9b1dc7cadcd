// Package ecs holds the events that a guest's programs report, as documents of
// the Elastic Common Schema. docs/telemetry.md lists their fields.
package ecs

import (
	"net/netip"
	"strings"
	"time"
)

// Event maps dotted field names to values.
type Event map[string]any

// New starts a successful event of the dataset "labctl.<dataset>".
func New(at time.Time, dataset, category, action string) Event {
	return Event{
		"@timestamp":     at.UTC().Format("2006-01-02T15:04:05.000Z"),
		"event.dataset":  "labctl." + dataset,
		"event.category": category,
		"event.action":   action,
		"event.outcome":  "success",
	}
}

// Succeeded sets the outcome.
func (e Event) Succeeded(ok bool) {
	e["event.outcome"] = "failure"
	if ok {
		e["event.outcome"] = "success"
	}
}

// Housekeeping marks e as labctl's own activity if it is.
func (e Event) Housekeeping(is bool) {
	if is {
		e["labels.housekeeping"] = "true"
	}
}

// Source records an IP address, with or without a port. It ignores anything
// else, which the search cluster would refuse.
func (e Event) Source(address string) {
	if peer, err := netip.ParseAddrPort(address); err == nil {
		e["source.ip"], e["source.port"] = peer.Addr().Unmap().String(), peer.Port()
	} else if ip, err := netip.ParseAddr(address); err == nil {
		e["source.ip"] = ip.Unmap().String()
	}
}

// Text returns a string field, or "".
func (e Event) Text(field string) string {
	text, _ := e[field].(string)
	return text
}

// Document returns e as nested objects, without its empty strings.
func (e Event) Document() map[string]any {
	document := map[string]any{}
	for field, value := range e {
		if text, isText := value.(string); isText && text == "" {
			continue
		}
		object := document
		path := strings.Split(field, ".")
		for _, key := range path[:len(path)-1] {
			child, ok := object[key].(map[string]any)
			if !ok {
				child = map[string]any{}
				object[key] = child
			}
			object = child
		}
		object[path[len(path)-1]] = value
	}
	return document
}
