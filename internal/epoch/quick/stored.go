package quick

import (
	"cmp"
	"context"
	"maps"
	"strings"

	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/telemetry/source"
)

// reported is an event as a step left it.
type reported struct {
	event
	act  int           // the [epoch.ActNumber] of that step, or 0
	view *detect.Event // nil until it is taken in
	seq  int
}

// categories gives the event.category that the sensor sends with each dataset. That of the others is network.
var categories = map[any]string{
	"labctl.process": "process", "labctl.file": "file", "labctl.auth": "authentication", "labctl.directory": "iam", "labctl.plant": "host",
}

// document returns the event as the sensor would send it and the intake store it.
func (r *reported) document() source.Document {
	at := r.view.Time.Format("2006-01-02T15:04:05.000Z")
	fields := event{
		"@timestamp": at, "event.ingested": at, "event.id": r.view.ID, "event.kind": "event", "agent.type": "labctl-sensor", "host.os.type": "linux",
		"event.category": cmp.Or(categories[r.event["event.dataset"]], "network"), "source.domain": r.view.SourceHost, "destination.domain": r.view.DestHost,
	}
	maps.Copy(fields, r.event)
	document := source.Document{}
	for field, value := range fields {
		if value == "" {
			continue
		}
		object, path := map[string]any(document), strings.Split(field, ".")
		for _, key := range path[:len(path)-1] {
			if object[key] == nil {
				object[key] = map[string]any{}
			}
			object = object[key].(map[string]any)
		}
		object[path[len(path)-1]] = value
	}
	return document
}

func (t *telemetry) StoredIndices(context.Context) ([]detect.StoredIndex, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.unstored.Indices(len(t.events) > t.seq), nil
}

// StoredDocuments has only events, since an alert or an email is its own document.
func (t *telemetry) StoredDocuments(_ context.Context, table detect.Table, ids []string) (_ map[string]detect.StoredDocument, err error) {
	if table != detect.Events {
		return nil, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	stored := map[string]detect.StoredDocument{}
	for _, id := range ids {
		if r := t.byID[id]; r.event == nil {
			stored[id], err = t.unstored.LogLine(r.view)
		} else {
			stored[id], err = t.unstored.SensorEvent(r.document(), r.view, r.seq)
		}
		if err != nil {
			return nil, err
		}
	}
	return stored, nil
}

func (t *telemetry) ActBehind(id string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byID[id].act
}
