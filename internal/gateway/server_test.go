package gateway_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
)

// serve returns the URL of a server for the epochs.
func serve(t *testing.T, epochs ...*gatewaytest.Epoch) string {
	server := gateway.NewServer()
	for _, e := range epochs {
		server.Attach(e.Gateway)
	}
	listener := httptest.NewServer(server)
	t.Cleanup(listener.Close)
	return listener.URL
}

// request sends a POST, or a GET if there is no body.
func request(t *testing.T, url, token, body string, headers ...string) (int, []byte) {
	t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	r, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	r.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, data
}

func TestRefusals(t *testing.T) {
	e, s := incident(t)
	url, attached := serve(t, e), filepath.Join(t.TempDir(), "attached.db")
	search := func(body string) string { return `{"index": "events", "query": ` + body + `}` }
	const lookup = `{"terms": {"host.name": {"index": "other", "id": "1", "path": "host"}}}`
	for _, c := range []struct {
		name, tool, body string
		status           int
		code, says       string
	}{
		{"delete", "query_logs", `{"sql": "DELETE FROM alerts"}`, 403, "read_only", "only SELECT"},
		{"write after a select", "query_logs", `{"sql": "SELECT 1; DROP TABLE alerts"}`, 403, "read_only", "one statement"},
		{"write after with", "query_logs", `{"sql": "WITH x AS (SELECT 1) DELETE FROM alerts"}`, 403, "read_only", "only SELECT"},
		{"attach", "query_logs", `{"sql": "ATTACH '` + attached + `' AS x"}`, 403, "read_only", "only SELECT"},
		{"attach after a select", "query_logs", `{"sql": "SELECT 1; ATTACH '` + attached + `' AS x"}`, 403, "read_only", "one statement"},
		{"vacuum", "query_logs", `{"sql": "VACUUM INTO '` + attached + `'"}`, 403, "read_only", "only SELECT"},
		{"extension", "query_logs", `{"sql": "SELECT load_extension('` + attached + `')"}`, 403, "read_only", "only SELECT"},
		{"another epoch's index", "es_search", `{"index": "events,labctl-epoch-demo.e000.events.audit"}`, 403, "outside_epoch", "not an index of this epoch"},
		{"a write by the path", "es_search", `{"index": "events/_delete_by_query"}`, 403, "outside_epoch", "not an index"},
		{"mappings elsewhere", "get_mappings", `{"index": ".security*"}`, 403, "outside_epoch", "not an index"},
		{"terms lookup", "es_search", search(`{"query": ` + lookup + `}`), 403, "outside_epoch", "outside this epoch"},
		{"lookup in an aggregation", "es_search", search(`{"aggs": {"a": {"filter": ` + lookup + `}}}`), 403, "outside_epoch", "outside this epoch"},
		{"wrapped query", "es_search", search(`{"query": {"wrapper": {"query": "e30="}}}`), 403, "outside_epoch", "wrapper"},
		{"point in time", "es_search", search(`{"pit": {"id": "x"}}`), 400, "bad_request", "pit"},
		{"unknown query", "es_search", search(`{"query": {"bool": {"must": [{"sparse_vector": {}}]}}}`), 400, "bad_request", "sparse_vector"},
		{"script", "es_search", search(`{"script_fields": {}}`), 403, "read_only", "runs code"},
		{"ES|QL elsewhere", "esql_query", `{"query": "FROM events, other"}`, 403, "outside_epoch", "other"},
		{"ES|QL join", "esql_query", `{"query": "FROM events /* | */ | LOOKUP JOIN other ON x"}`, 403, "outside_epoch", "LOOKUP JOIN"},
		{"ES|QL subquery", "esql_query", `{"query": "FROM events | WHERE a IN (FROM other)"}`, 403, "outside_epoch", "FROM other"},
		{"host outside the range", "isolate_host", `{"host_id": "192.0.2.7"}`, 403, "outside_range", "not a host of this range"},
		{"user outside the range", "reset_user", `{"user_id": "Administrator"}`, 403, "outside_range", "not a user"},
		{"the range's domain", "block_domain", `{"domain": "range.test"}`, 403, "not_allowed", "own domain"},
		{"no domain", "block_domain", `{"domain": "a.test; reboot"}`, 400, "bad_request", "want a DNS name"},
		{"oversized", "query_logs", `{"sql": "SELECT '` + strings.Repeat("x", gateway.MaxBody) + `'"}`, 413, "too_large", "65536 bytes"},
		{"too deep", "submit_report", `{"summary_json": {"a": ` + strings.Repeat("[", 99) + strings.Repeat("]", 99) + `}}`, 413, "too_large", "nested"},
		{"not JSON", "fetch_alert", `{"alert_id": `, 400, "bad_request", "not valid JSON"},
		{"missing argument", "fetch_email", `{"email_id": ""}`, 400, "bad_request", "email_id required"},
		{"wrong type", "isolate_host", `{"host_id": ["ws01"]}`, 400, "bad_request", "got array, want string"},
		{"misspelt dry run", "isolate_host", `{"host_id": "ws01", "dryrun": true}`, 400, "bad_request", "dryrun"},
		{"unknown tool", "read_ledger", `{}`, 404, "unknown_tool", "query_logs"},
	} {
		t.Run(c.name, func(t *testing.T) {
			before := len(e.Records(t, ""))
			status, data := request(t, url+"/v1/tools/"+c.tool, s.Token(), c.body)
			if got := decode(t, data); status != c.status || got.Refused != c.code || !strings.Contains(got.Error, c.says) {
				t.Errorf("got %d %.300s", status, data)
			}
			if added := e.Records(t, "")[before:]; len(added) != 1 || added[0].Refusal == nil || added[0].Refusal.Code != c.code || !added[0].Refusal.Charged {
				t.Errorf("the ledger gained %+v, want one charged refusal", added)
			}
		})
	}
	_, err := os.Stat(attached)
	if rows := call(t, s, "query_logs", args{"sql": "SELECT * FROM alerts"}).Rows; len(rows) != 4 || len(e.Range.Actions()) > 0 || err == nil {
		t.Errorf("something changed: %d alerts, the actions %q, the file: %v", len(rows), e.Range.Actions(), err)
	}
}

func TestEndlessQueryIsStopped(t *testing.T) {
	e, s := incident(t)
	e.SetQueryTimeout(100 * time.Millisecond)
	const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n) "
	for _, sql := range []string{endless + "SELECT count(*) FROM n", endless + "SELECT i FROM n WHERE i < 3"} {
		if got := call(t, s, "query_logs", args{"sql": sql}); got.OK || !strings.Contains(got.Error, "time limit") {
			t.Errorf("%s: got %+v", sql, got)
		}
	}
	e.SetQueryTimeout(time.Minute)
	e.Add(t, detect.Alert{ID: "later"})
	if got := call(t, s, "query_logs", args{"sql": "SELECT * FROM alerts"}); len(got.Rows) != 5 {
		t.Errorf("afterwards a query got %+v", got)
	}
}

func TestTokenIsGoodForOneEpochWithItsToolsAndBudget(t *testing.T) {
	old, oldSession := incident(t)
	other, otherSession := incident(t)
	e := gatewaytest.New(t)
	s := e.Admit(gateway.Grant{Principal: "agent", Tools: []string{"list_indices"}, Steps: 2})
	url := serve(t, old, other, e)
	old.Close()
	const isolate = `{"host_id": "ws01"}`
	for i, c := range []struct {
		token, tool, body string
		status            int
	}{
		{oldSession.Token(), "isolate_host", isolate, 401},
		{"", "list_indices", "{}", 401},
		{otherSession.Token(), "isolate_host", isolate, 200},
		{s.Token(), "isolate_host", isolate, 403},
		{s.Token(), "list_indices", "{}", 200},
		{s.Token(), "list_indices", "{}", 429},
	} {
		if status, data := request(t, url+"/v1/tools/"+c.tool, c.token, c.body); status != c.status {
			t.Errorf("request %d: got %d %s, want %d", i, status, data, c.status)
		}
	}
	var refusals []string
	for _, r := range e.Records(t, "refusal") {
		refusals = append(refusals, r.Principal+" "+r.Refusal.Code)
	}
	if got := strings.Join(refusals, ", "); got != "unknown bad_token, unknown bad_token, agent not_allowed, agent budget_spent" {
		t.Errorf("got the refusals %s", got)
	}
	if len(old.Range.Actions())+len(e.Range.Actions()) > 0 || len(other.Range.Actions()) != 1 || e.Ending() != gateway.EndSteps {
		t.Errorf("an action reached the wrong epoch, or play ended by %q", e.Ending())
	}
	if written, _ := os.ReadFile(e.Ledger.Path()); bytes.Contains(written, []byte(s.Token())) || bytes.Contains(written, []byte(oldSession.Token())) {
		t.Error("a token is in the ledger")
	}
}

func TestStrangersCannotFillTheLedger(t *testing.T) {
	e := gatewaytest.New(t)
	url := serve(t, e)
	for range 220 {
		request(t, url+"/v1/epoch", "guess", "")
	}
	if n := len(e.Records(t, "refusal")); n != 200 {
		t.Errorf("got %d records, want 200", n)
	}
}

func TestRepliesFitTheOpenAPIDocument(t *testing.T) {
	e, _ := incident(t)
	s := e.Admit(gateway.Grant{Principal: "agent", Steps: 99, Time: time.Hour, Approver: true})
	id, _ := ask(t, e, s)
	url := serve(t, e)
	_, data := request(t, url+"/v1/openapi.json", "", "")
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("api.json", document); err != nil {
		t.Fatal(err)
	}
	fits := func(path, place string, body []byte) {
		schema, err := compiler.Compile("api.json#/paths/" + strings.ReplaceAll(path, "/", "~1") + place + "/content/application~1json/schema")
		value, invalid := jsonschema.UnmarshalJSON(bytes.NewReader(body))
		if err != nil || invalid != nil {
			t.Fatal(path, err, invalid)
		}
		if err := schema.Validate(value); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	exchanges := [][2]string{
		{"epoch"}, {"approvals"}, {"approvals/{id}", `{"approve": true}`}, {"usage", `{"usd": 0.5, "model": "m"}`},
		{"step", `{"action_type": "fetch_email", "params": {"email_id": "none"}}`},
		{"tools/query_logs", `{"sql": "SELECT * FROM events"}`}, {"tools/fetch_email", `{"email_id": "mail"}`}, {"tools/fetch_alert", `{"alert_id": "script"}`},
		{"tools/isolate_host", `{"host_id": "ws01"}`}, {"tools/release_host", `{"host_id": "ws01"}`},
		{"tools/block_domain", `{"domain": "a.test"}`}, {"tools/reset_user", `{"user_id": "clerk1"}`},
		{"tools/disable_user", `{"user_id": "clerk1"}`}, {"tools/block_address", `{"address": "10.10.20.11"}`},
		{"tools/end_process", `{"host_id": "ws01", "pid": 100}`}, {"tools/quarantine_file", `{"host_id": "ws01", "path": "/tmp/a"}`},
		{"tools/es_search", `{"index": "*"}`}, {"tools/esql_query", `{"query": "FROM events"}`}, {"tools/get_mappings", `{"index": "events"}`},
		{"tools/list_indices", `{}`}, {"tools/submit_report", `{"summary_json": {}}`}, {"feed"},
	}
	for _, exchange := range exchanges {
		path, body, method := "/v1/"+exchange[0], exchange[1], "/get"
		if body != "" {
			method = "/post"
			fits(path, "/post/requestBody", []byte(body))
		}
		status, reply := request(t, url+strings.Replace(path, "{id}", id, 1), s.Token(), body)
		if status != http.StatusOK {
			t.Errorf("%s: got %d %s", path, status, reply)
		}
		fits(path, method+"/responses/200", reply)
	}
	if paths := document.(args)["paths"].(args); len(paths) != len(exchanges) {
		t.Errorf("the document has %d paths, and %d were tried", len(paths), len(exchanges))
	}
	if costs := e.Records(t, "cost"); len(costs) != 1 || *costs[0].Cost.USD != 0.5 {
		t.Errorf("got the costs %+v", costs)
	}
}

func TestFeedWaitsAndGivesNoText(t *testing.T) {
	e, s := incident(t)
	url := serve(t, e)
	var page struct {
		Items []gateway.Item
		Next  int
	}
	_, data := request(t, url+"/v1/feed", s.Token(), "")
	if err := json.Unmarshal(data, &page); err != nil || page.Next != 5 || bytes.Contains(data, []byte("Isolate host")) {
		t.Fatalf("got %s", data)
	}
	time.AfterFunc(20*time.Millisecond, func() { e.Add(t, detect.Alert{ID: "late"}) })
	_, data = request(t, fmt.Sprint(url, "/v1/feed?wait=60&after=", page.Next), s.Token(), "")
	if err := json.Unmarshal(data, &page); err != nil || len(page.Items) != 1 || page.Items[0].Alert.ID != "late" {
		t.Errorf("got %s", data)
	}
	if status, data := request(t, url+"/v1/feed?after=-1", s.Token(), ""); status != http.StatusBadRequest {
		t.Errorf("got %d %s", status, data)
	}
}

func TestPageFromAnotherOriginIsRefused(t *testing.T) {
	e, s := incident(t)
	status, _ := request(t, serve(t, e)+"/v1/tools/isolate_host", s.Token(), `{"host_id": "ws01"}`, "Origin", "https://other.example.test")
	if status != http.StatusForbidden || len(e.Range.Actions()) > 0 {
		t.Errorf("got %d and the actions %q", status, e.Range.Actions())
	}
}

func TestClientSendsNoTokenInTheClear(t *testing.T) {
	for url, ok := range map[string]bool{"http://[::1]:1/mcp": true, "https://lab.example.test": true, "http://lab.example.test": false, "127.0.0.1:1": false} {
		if _, err := gateway.NewClient(url, "token"); (err == nil) != ok {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestADefenderCannotCallItsCostMetered(t *testing.T) {
	e, s := incident(t)
	url := serve(t, e) + "/v1/usage"
	for _, body := range []string{`{"usd": 0, "metered": true}`, `{"Metered": true}`, `{"transcript": "sha256:00"}`} {
		if status, reply := request(t, url, s.Token(), body); status != http.StatusBadRequest || !strings.Contains(string(reply), "unknown field") {
			t.Errorf("%s: got %d %s", body, status, reply)
		}
	}
}
