package detect

import (
	"time"

	"labctl.invalid/labctl.git/internal/telemetry/source"
	"labctl.invalid/labctl.git/inventory"
)

// feed is what probes and Kibana's rules need of the range's agent.
type feed struct {
	indices  string
	interval time.Duration
	refresh  bool
	narrow   func(patterns []string) []string
}

type document source.Document

func (d document) text(field string) string { return source.Document(d).Text(field) }

func parseDocument(data []byte) (document, error) {
	d, err := source.Parse(data)
	return document(d), err
}

func feedOf(r *inventory.Range, agent *source.Source) feed {
	narrow := func(patterns []string) []string { return source.Narrow(r.Name, patterns) }
	return feed{agent.Indices, agent.Interval, agent.Vendor, narrow}
}

var auditIndex = source.SensorIndex
