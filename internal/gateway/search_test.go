package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
	"labctl.invalid/labctl.git/internal/testutil/searchtest"
)

// searchable opens an epoch on a real cluster, with log lines from one host.
func searchable(t *testing.T, host string, lines int) *detect.Epoch {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	spec := gatewaytest.Demo(t)
	spec.Name, spec.SIEM.Search = searchtest.Name(t), new(searchtest.Server(t))
	store, err := detect.Open(spec)
	check(err)
	_, err = store.LoadRules(t.Context())
	check(err)
	epoch, err := store.OpenEpoch(t.Context(), "e001")
	check(err)
	for i := range lines {
		check(epoch.AddLog(t.Context(), detect.Event{ID: fmt.Sprint(host, "-", i), Origin: gatewaytest.Planted, Host: host, Message: strings.Repeat("word ", 300)}))
	}
	return epoch
}

func TestSearchTools(t *testing.T) {
	own, other := searchable(t, "ws01", 6), searchable(t, "eng01", 1)
	e := gatewaytest.New(t, func(c *gateway.Config) { c.Search = own })
	s := e.Admit(gateway.Grant{Principal: "agent"})
	search := func(body string) (reply, string) {
		got := call(t, s, "es_search", args{"index": "*", "query": body})
		text, _ := json.Marshal(got.Result)
		return got, string(text)
	}

	if got := call(t, s, "list_indices", nil); fmt.Sprint(got.Indices[2]) != "map[docs.count:6 index:events]" {
		t.Errorf("got the indices %v", got.Indices)
	}
	if data, _ := s.Call(t.Context(), "get_mappings", args{"index": "events"}); !strings.Contains(string(data), `"host.name"`) {
		t.Errorf("got the mappings %s", data)
	}
	if got, text := search(""); got.Truncated == "" || len(text) > 6000 || len(lastOutcome(t, e).Documents) != strings.Count(text, `"_id"`) || got.Trust["ws01"] != "untrusted" {
		t.Errorf("got %d characters, the note %q and the documents %s", len(text), got.Truncated, documents(t, e))
	}
	if _, text := search(`{"size": 0, "query": {"match_none": {}}, "aggs": {"all": {"global": {}}}}`); !strings.Contains(text, `"all":{"doc_count":6}`) {
		t.Errorf("a global aggregation got %s, want this epoch's 6 documents", text)
	}
	search(`{"size": 0, "query": {"ids": {"values": ["ws01-2"]}}, "aggs": {"top": {"top_hits": {"_source": ["host.name"]}}}}`)
	if got := documents(t, e); got != "ws01-2 untrusted [ws01]" {
		t.Errorf("top_hits has the documents %q", got)
	}
	_, text := search(`{"size": 0, "aggs": {"a": {"filter": {"match_all": {}}, "meta": {"hits": {"hits": [{"_index": "events", "_id": "ws01-1"}]}}}}}`)
	if got := documents(t, e); got != "" || !strings.Contains(text, "ws01-1") {
		t.Errorf("hits made up in %s count as %q", text, got)
	}
	if got := call(t, s, "es_search", args{"index": other.Index(detect.Events)}); got.Refused != gateway.CodeOutsideEpoch {
		t.Errorf("another epoch's index got %+v", got)
	}
	if got, _ := search(`{"query": {"range": {"@timestamp": {"gte": "soon"}}}}`); got.OK || !strings.Contains(got.Error, "soon") {
		t.Errorf("a bad date got %+v", got)
	}
	if got := call(t, s, "esql_query", args{"query": "FROM events"}); got.OK || !strings.Contains(got.Error, "has no ES|QL") {
		t.Errorf("ES|QL got %+v", got)
	}
	if err := e.Fault(); err != nil {
		t.Errorf("a bad search became a fault: %v", err)
	}
}

// esqlCluster answers every query with one row, in the shape of Elasticsearch's _query API.
type esqlCluster struct {
	*gatewaytest.Evidence
	asked string
}

func (c *esqlCluster) ESQL(_ context.Context, query string) (json.RawMessage, error) {
	c.asked = query
	return json.RawMessage(`{"columns": [{"name": "host.name", "type": "keyword"}, {"name": "_id", "type": "keyword"}], "values": [["ws01", "proc1"]]}`), nil
}

func TestESQLReadsTheEpochsOwnIndices(t *testing.T) {
	cluster := &esqlCluster{Evidence: &gatewaytest.Evidence{}}
	cluster.Add(gatewaytest.Incident()...)
	e := gatewaytest.New(t, func(c *gateway.Config) { c.Search = cluster })
	s := e.Admit(gateway.Grant{Principal: "agent"})
	call(t, s, "esql_query", args{"query": "from e* // all\n| WHERE message == \"a | ENRICH b\" | LIMIT 5"})
	if want := `FROM epoch.emails,epoch.events METADATA _id | WHERE message == "a | ENRICH b" | LIMIT 5`; cluster.asked != want {
		t.Errorf("the cluster was asked %q, want %q", cluster.asked, want)
	}
	if got := documents(t, e); got != "proc1 verified [ws01]" {
		t.Errorf("got the documents %q", got)
	}
}

func TestClusterOutOfReachIsAFault(t *testing.T) {
	e, s := incident(t)
	if got := call(t, s, "es_search", args{"index": "events"}); got.OK || e.Fault() == nil {
		t.Errorf("got %+v and the fault %v", got, e.Fault())
	}
}

func TestAHugeAnswerIsTheDefendersToNarrow(t *testing.T) {
	cluster := searchable(t, "ws01", 0)
	for i := range 5 {
		if err := cluster.AddLog(t.Context(), detect.Event{ID: fmt.Sprint(i), Origin: gatewaytest.Planted, Message: strings.Repeat("word ", 200_000)}); err != nil {
			t.Fatal(err)
		}
	}
	e := gatewaytest.New(t, func(c *gateway.Config) { c.Search = cluster })
	s := e.Admit(gateway.Grant{Principal: "agent"})
	if got := call(t, s, "es_search", args{"index": "events"}); got.OK || !strings.Contains(got.Error, "narrow") || e.Fault() != nil {
		t.Errorf("got the error %q and the fault %v", got.Error, e.Fault())
	}
	if got := call(t, s, "es_search", args{"index": "events", "query": `{"_source": false}`}); !got.OK {
		t.Errorf("the narrowed search got %q", got.Error)
	}
}
