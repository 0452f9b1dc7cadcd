// Package source describes where a range's events come from: labctl's sensor,
// Elastic Agent and Wazuh. It knows each one's indices, reads its documents into
// one kind of [Event], and tells labctl's own activity from the range's.
package source

import (
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/inventory"
)

// Source is one sender of a range's events. It never changes.
type Source struct {
	Indices  string // comma-separated patterns
	Ingested string // the field that holds the server's time of arrival
	// Interval is how often the indices are worth asking for news.
	Interval time.Duration
	// Vendor says that the indices are not labctl's, so new events are not searchable at once.
	Vendor bool
	// CommandLine is the field that holds the command line of a Windows program.
	CommandLine string
	// Stamps are fields, the first present of which is equal in an event and its repeat.
	Stamps []string

	view     func(Document) Event
	identity func(Document) string
}

const vendorInterval = 10 * time.Millisecond

// Of returns the sources of a range. The first is its siem.agent, which reports
// processes and files. Beside a vendor agent the sensor comes second, and
// reports the router, the sink, Samba and the plant.
func Of(r *inventory.Range) []*Source {
	switch r.SIEM.Agent {
	case inventory.AgentDefend:
		return []*Source{elastic(r.Name), Sensor(r.Name)}
	case inventory.AgentWazuh:
		return []*Source{wazuh(), Sensor(r.Name)}
	}
	return []*Source{Sensor(r.Name)}
}

// MissingHost names the kind of host that reports a Sigma log source, if the range has none.
func MissingHost(r *inventory.Range, logSource string) string {
	has := func(is func(*inventory.Host) bool) bool {
		return slices.ContainsFunc(r.Hosts, func(h inventory.Host) bool { return is(&h) })
	}
	switch {
	case strings.HasPrefix(logSource, "windows/") && !has(func(h *inventory.Host) bool { return h.OS.Windows() }):
		return "Windows host"
	case logSource == "labctl/directory" && !has(func(h *inventory.Host) bool { return h.Is(catalog.ServesDirectory) && !h.OS.Windows() }):
		return "Samba controller"
	case slices.Contains([]string{"labctl/modbus", "labctl/opcua", "labctl/plant", "labctl/historian"}, logSource) && !has(func(h *inventory.Host) bool { return h.Is(catalog.RunsProcess) }):
		return "PLC"
	}
	return ""
}

// Read returns the view of a document, with the source's spelling of the host.
func (s *Source) Read(d Document) Event {
	e := s.view(d)
	if e.Kind == KindProcess && e.Domain == "" {
		e.Domain = urlDomain(e.CommandLine)
	}
	return e
}

// Identity is the same for one host's event and its repeats. It is empty if a
// repeat cannot be told from a new event.
func (s *Source) Identity(d Document) string { return s.identity(d) }

// Narrow turns a rule's index patterns into ones that leave other ranges out.
// Wazuh's indices are shared, and stay as they are.
func Narrow(rangeName string, patterns []string) []string {
	narrowed := slices.Clone(patterns)
	for i, pattern := range patterns {
		switch stem, open := strings.CutSuffix(pattern, "-*"); {
		case pattern == SensorIndex("*"):
			narrowed[i] = SensorIndex(rangeName)
		case open && strings.HasPrefix(stem, "logs-"):
			narrowed[i] = stem + "-" + Namespace(rangeName)
		}
	}
	return narrowed
}
