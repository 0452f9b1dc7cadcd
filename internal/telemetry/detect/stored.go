package detect

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/telemetry/source"
)

// StoredIndex is one of an epoch's indices.
type StoredIndex struct {
	Name  string `json:"name"`
	Table Table  `json:"table"`
	// Stream names the source's index that this one copies, as rules know it. It is "" if no rule reads this one.
	Stream   string          `json:"stream,omitempty"`
	Mappings json.RawMessage `json:"mappings"`
}

// StoredDocument is a document, the index that holds it, and its number there.
type StoredDocument struct {
	Index    string
	Document json.RawMessage
	Place    int
}

// scenarioStream names the index of a scenario's own log lines.
const scenarioStream = "scenario"

// StoredIndices returns the epoch's indices by name, and makes all that they hold searchable.
func (e *Epoch) StoredIndices(ctx context.Context) ([]StoredIndex, error) {
	var found map[string]struct{ Mappings json.RawMessage }
	err := e.backlog.flush(ctx, true)
	if err == nil {
		err = e.store.client.Do(ctx, esapi.IndicesGetMappingRequest{Index: e.indices(nil)}, &found)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the epoch's mappings: %w", err)
	}
	var indices []StoredIndex
	for _, name := range slices.Sorted(maps.Keys(found)) {
		table, stream, _ := strings.Cut(strings.TrimPrefix(name, e.prefix), ".")
		if stream == scenarioStream {
			stream = ""
		}
		indices = append(indices, StoredIndex{name, Table(table), stream, found[name].Mappings})
	}
	return indices, nil
}

// StoredDocuments returns up to 10,000 of a table's documents by id. It lacks those that the cluster refused.
func (e *Epoch) StoredDocuments(ctx context.Context, table Table, ids []string) (map[string]StoredDocument, error) {
	found, err := e.store.client.Search(ctx, e.Index(table), search.Object{"size": len(ids), "sort": "_doc", "query": search.Object{"ids": search.Object{"values": ids}}})
	if err != nil {
		return nil, fmt.Errorf("reading the epoch's %s: %w", table, err)
	}
	stored := make(map[string]StoredDocument, len(found.Hits))
	for _, hit := range found.Hits {
		place, _ := strconv.Atoi(string(slices.Concat(hit.Sort...)))
		stored[hit.ID] = StoredDocument{hit.Index, hit.Source, place}
	}
	return stored, nil
}

// Unstored describes the indices that a cluster would hold for an epoch which has none.
type Unstored struct{ Range, Epoch string }

func (u Unstored) index(table Table, stream string) string {
	return strings.TrimSuffix(strings.Join([]string{"labctl-epoch", u.Range, u.Epoch, string(table), stream}, "."), ".")
}

// Indices is [Epoch.StoredIndices] for a range under labctl's sensor. Only an epoch with log lines has an index for them.
func (u Unstored) Indices(logLines bool) []StoredIndex {
	stampFields := properties(map[string][]string{"keyword": {"labctl.source", "labctl.trust", "labctl.host", "labctl.kind"}})
	sensor := properties(auditFields)
	maps.Copy(sensor, stampFields)
	sensor[seqField] = search.Object{"type": "long"}
	withKeywords := func(fields string) search.Object {
		mappings := recordMappings()
		for field := range strings.FieldsSeq(fields) {
			mappings["properties"].(search.Object)[field] = boundedKeyword
		}
		return mappings
	}
	encode := func(mappings search.Object) json.RawMessage {
		data, _ := json.Marshal(mappings) // it holds only strings and numbers
		return data
	}
	stream := source.SensorIndex(u.Range)
	indices := []StoredIndex{
		{u.index(Alerts, ""), Alerts, "", encode(alertMappings())},
		{u.index(Emails, ""), Emails, "", encode(withKeywords("id source trust from to subject"))},
		{u.index(Events, stream), Events, stream, encode(search.Object{"dynamic": false, "properties": sensor})},
	}
	if logLines {
		mappings := withKeywords("host.name user.name labctl.source labctl.trust labctl.host labctl.kind")
		indices = append(indices, StoredIndex{u.index(Events, scenarioStream), Events, "", encode(mappings)})
	}
	return indices
}

// SensorEvent returns one of the sensor's documents as the epoch would store it in the place seq.
func (u Unstored) SensorEvent(d source.Document, view *Event, seq int) (StoredDocument, error) {
	d["labctl"] = stamp{view.Origin, view.Host, view.Kind, seq}
	data, err := json.Marshal(d)
	return StoredDocument{u.index(Events, source.SensorIndex(u.Range)), data, seq - 1}, err
}

// LogLine returns what [Epoch.AddLog] would store.
func (u Unstored) LogLine(line *Event) (StoredDocument, error) {
	data, err := json.Marshal(search.Object{
		"@timestamp": line.Time, "message": line.Message, "host": search.Object{"name": line.Host}, "user": search.Object{"name": line.User},
		"labctl": stamp{Origin: line.Origin, Host: line.Host, Kind: line.Kind},
	})
	return StoredDocument{u.index(Events, scenarioStream), data, 0}, err
}
