package detect

import (
	"context"
	"fmt"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/telemetry/source"
)

// auditFields are the sensor's fields, by type. Any other is stored but not
// indexed, so a guest cannot grow the mapping.
var auditFields = map[string][]string{
	"date":    {"@timestamp", "event.ingested"},
	"ip":      {"source.ip", "destination.ip"},
	"boolean": {"modbus.unsafe", "opcua.unsafe"},
	"float":   {"plant.level", "plant.value"},
	"long": {
		"process.pid", "process.parent.pid", "source.port", "destination.port", "http.request.bytes",
		"modbus.address", "modbus.value", "plant.setpoint",
	},
	"keyword": {
		"event.id", "event.kind", "event.dataset", "event.category", "event.action", "event.outcome", "event.reason",
		"agent.type", "host.name", "host.os.type", "labels.housekeeping", "service.name",
		"process.name", "process.executable", "process.args", "process.command_line", "process.working_directory",
		"process.parent.name", "process.parent.executable", "process.parent.command_line",
		"user.id", "user.name", "user.target.name", "group.name", "directory.dn", "directory.attributes",
		"file.path", "file.name", "file.directory", "file.extension",
		"source.domain", "destination.domain", "network.transport",
		"url.domain", "url.path", "http.request.method", "user_agent.original",
		"dns.question.name", "dns.question.type", "modbus.table", "modbus.point", "opcua.node", "plant.tag", "plant.unit",
	},
}

// putAuditTemplate makes sure that a range's first event gets the right mapping.
func putAuditTemplate(ctx context.Context, client *search.Client) error {
	template := search.Object{
		"index_patterns": []string{source.SensorIndex("*")},
		"priority":       500,
		"template":       indexDefinition(search.Object{"dynamic": false, "properties": properties(auditFields)}),
	}
	if err := client.Do(ctx, esapi.IndicesPutIndexTemplateRequest{Name: "labctl-audit", Body: search.Body(template)}, nil); err != nil {
		return fmt.Errorf("storing the sensor's index template: %w", err)
	}
	return nil
}

func properties(fieldsByType map[string][]string) search.Object {
	mapped := search.Object{}
	for kind, fields := range fieldsByType {
		for _, field := range fields {
			mapped[field] = search.Object{"type": kind}
		}
	}
	return mapped
}

// indexDefinition describes one of labctl's indices. They are small and short-lived.
func indexDefinition(mappings search.Object) search.Object {
	return search.Object{
		"settings": search.Object{"number_of_shards": 1, "number_of_replicas": 0},
		"mappings": mappings,
	}
}

var boundedKeyword = search.Object{"type": "keyword", "ignore_above": 8191}

// recordMappings are for documents of labctl's own: alerts, emails and a
// scenario's log lines. Prose is split into words and all else is a keyword.
func recordMappings() search.Object {
	return search.Object{
		"date_detection": false,
		"dynamic_templates": []search.Object{{"strings": search.Object{
			"match_mapping_type": "string",
			"mapping":            boundedKeyword,
		}}},
		"properties": properties(map[string][]string{
			"date": {"@timestamp", "time"},
			"text": {"description", "body", "message"},
		}),
	}
}

// alertMappings names every field of an [Alert], or the epoch's first would wait for the mapping to grow.
func alertMappings() search.Object {
	mappings := recordMappings()
	for _, field := range []string{"id", "source", "trust", "rule_id", "title", "level", "author", "tags", "host", "user", "domain", "event_ids"} {
		mappings["properties"].(search.Object)[field] = boundedKeyword
	}
	return mappings
}

// prepareAudit makes the sensor's index.
func (s *Store) prepareAudit(ctx context.Context) error {
	if s.auditReady.Swap(true) { // OpenEpoch takes that back if anything fails.
		return nil
	}
	if err := putAuditTemplate(ctx, s.client); err != nil {
		return err
	}
	if err := s.client.CreateIndex(ctx, s.sensorIndex(), nil); err != nil {
		return err
	}
	// An index that an older labctl made lacks some fields.
	fields := search.Body(search.Object{"properties": properties(auditFields)})
	return s.client.Do(ctx, esapi.IndicesPutMappingRequest{Index: []string{s.sensorIndex()}, Body: fields}, nil)
}

// auditRetention is how long the sensor's index keeps an event. Epochs have their own copies.
const auditRetention = 15 * time.Minute

// pruneAudit keeps the sensor's index from growing over many epochs. Once a minute is enough for that.
func (s *Store) pruneAudit(ctx context.Context) error {
	if time.Since(time.Unix(0, s.pruned.Load())) < time.Minute {
		return nil
	}
	s.pruned.Store(time.Now().UnixNano())
	old := search.Object{"query": timeRange("event.ingested", "lt", time.Now().Add(-auditRetention))}
	request := esapi.DeleteByQueryRequest{
		Index: []string{s.sensorIndex()}, Body: search.Body(old),
		Conflicts: "proceed", IgnoreUnavailable: new(true), Refresh: new(true),
	}
	if err := s.client.Do(ctx, request, nil); err != nil {
		return fmt.Errorf("deleting old events from %s: %w", s.sensorIndex(), err)
	}
	// The translog and deleted documents stay on disk until a flush, and
	// the cluster flushes an index that is never idle only at 512 MB.
	if err := s.client.Do(ctx, esapi.IndicesFlushRequest{Index: request.Index, IgnoreUnavailable: new(true)}, nil); err != nil {
		return fmt.Errorf("flushing %s: %w", s.sensorIndex(), err)
	}
	return nil
}
