// Package recording writes and reads an epoch's evidence: its events with the
// documents that the rules saw, its alerts and its emails.
//
// A recording is the file [ledger.RecordingFile] beside the ledger, which holds
// its digest. It is gzip around JSON lines: a [Header], then an [Entry] a line.
// Both sides stream it. It holds the scenario's answers, so no defender may read it.
//
// docs/recordings.md specifies the format.
package recording

import (
	"encoding/json"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/telemetry/source"
	"labctl.invalid/labctl.git/inventory"
)

// Version is the format version of recordings.
const Version = 1

// Header is a recording's first line.
type Header struct {
	Version int    `json:"version"` // set by the writer
	Epoch   string `json:"epoch"`
	// Simulated is set if the documents are the quick mode's, and no sensor's.
	Simulated bool `json:"simulated,omitempty"`
	// Opened is the time from which the scenario's calendar counts.
	Opened time.Time `json:"opened"`

	// Range holds what a defender is told of the range, and siem.agent. That is
	// enough for sigma.LayoutsOf, but for the range's own mapping files.
	Range *inventory.Range `json:"range"`
	// Scenario is bound to the range, and Names holds what its variables stood for.
	Scenario *inventory.Scenario `json:"scenario"`
	Names    map[string]string   `json:"names,omitempty"`

	Indices  []Index   `json:"indices"`
	Arrivals []Arrival `json:"arrivals"`
	// Acts are all that the intruder and the honest users tried, in the order in which they began.
	Acts []Act `json:"acts"`

	behind map[string]time.Duration // by host
}

// Index is one of the epoch's indices.
type Index = detect.StoredIndex

// Arrival is evidence that reached the defender together.
type Arrival struct {
	Step   int `json:"step"` // how many steps the defender had taken
	Events int `json:"events,omitempty"`
	Alerts int `json:"alerts,omitempty"`
	Emails int `json:"emails,omitempty"`
}

// Entry is an event, an alert or an email. Each kind is in order of arrival.
type Entry struct {
	Event *detect.Event `json:"event,omitempty"`
	Alert *detect.Alert `json:"alert,omitempty"`
	Email *detect.Email `json:"email,omitempty"`

	// Document is an event as the cluster stored it, in the index named Index.
	// Both are empty for an event that the cluster refused.
	Index    string          `json:"index,omitempty"`
	Document json.RawMessage `json:"document,omitempty"`
	// Place is its number in its index, by which a search orders the hits that nothing else does.
	Place int `json:"place,omitempty"`
	// Act is the event's cause among the header's Acts, from 1. Only the quick mode knows it.
	Act int `json:"act,omitempty"`
}

// IndexOf returns the index that holds an event's document, or nil if it has none.
func (h *Header) IndexOf(e *Entry) *Index {
	for i := range h.Indices {
		if h.Indices[i].Name == e.Index {
			return &h.Indices[i]
		}
	}
	return nil
}

// Layout returns the Sigma layout of an index's documents. It is "" for those
// that no rule sees: alerts, emails and a scenario's own log lines.
//
// A live rule runs on an index if one of its query's patterns matches the index's Stream.
func Layout(index *Index) string {
	switch stream := index.Stream; {
	case stream == "":
		return ""
	case strings.HasPrefix(stream, source.SensorIndex("")):
		return "audit"
	case strings.HasPrefix(stream, "wazuh-"):
		return "wazuh"
	case strings.HasPrefix(stream, "logs-windows."), strings.HasPrefix(stream, "logs-winlog."),
		strings.HasPrefix(stream, "logs-system.") && !strings.HasPrefix(stream, "logs-system.auth-"):
		return "winlog"
	}
	return "defend"
}

// Describe returns the part of a range that a recording holds. It has no
// server's address, no path and no place of a secret.
func Describe(r *inventory.Range) *inventory.Range {
	described := &inventory.Range{
		Version: r.Version, Name: r.Name, Networks: r.Networks, Flows: r.Flows, Domain: r.Domain, OtherDomains: r.OtherDomains,
		SIEM: inventory.SIEM{Agent: r.SIEM.Agent},
	}
	for _, h := range r.Hosts {
		described.Hosts = append(described.Hosts, inventory.Host{
			Name: h.Name, Roles: h.Roles, Addresses: h.Addresses, OS: h.OS, Cores: h.Cores, Memory: h.Memory, Domain: h.Domain, Agent: h.Agent,
		})
	}
	return described
}
