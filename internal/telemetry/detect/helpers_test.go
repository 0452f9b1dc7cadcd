package detect

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/testutil/searchtest"
	"labctl.invalid/labctl.git/inventory"
)

type object = search.Object

func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		check(tb, err)
		return value
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// demoRange is the demo under another name, with the agent and the cluster.
func demoRange(tb testing.TB, name string, agent inventory.Agent, server inventory.Server) *inventory.Range {
	tb.Helper()
	r := must(inventory.Parse("range.yaml", must(inventory.Template("demo"))(tb)))(tb)
	r.Name, r.SIEM.Agent, r.SIEM.Search = name, agent, &server
	return r
}

func newStore(tb testing.TB, agent inventory.Agent) *Store {
	tb.Helper()
	return must(Open(demoRange(tb, searchtest.Name(tb), agent, searchtest.Server(tb))))(tb)
}

// throughProxy returns a store for the same range whose requests pass handle first.
func throughProxy(tb testing.TB, s *Store, handle func(w http.ResponseWriter, r *http.Request, cluster http.Handler)) *Store {
	tb.Helper()
	cluster := httputil.NewSingleHostReverseProxy(must(url.Parse(s.client.URL()))(tb))
	server := *s.rng.SIEM.Search
	cluster.Transport = &http.Transport{TLSClientConfig: must(server.TLS.Config())(tb)}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, cluster) }))
	tb.Cleanup(proxy.Close)
	r := *s.rng
	server.URL = proxy.URL
	r.SIEM.Search = &server
	return must(Open(&r))(tb)
}

// commandRule is a rule for Linux command lines that hold the word.
func commandRule(word string) string {
	return fmt.Sprintf(`title: Runs %[1]s
name: %[1]s
author: A. Writer
logsource: {product: linux, category: process_creation}
detection:
  selection: {CommandLine|contains: %[1]s}
  condition: selection
level: high
`, word)
}

func ruleFile(tb testing.TB, rules ...string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "rules.yml")
	check(tb, os.WriteFile(path, []byte(strings.Join(rules, "---\n")), 0o600))
	return path
}

// openEpoch loads the rules, by default the shipped ones, and opens an epoch.
func openEpoch(tb testing.TB, s *Store, rules ...string) *Epoch {
	tb.Helper()
	path := inventory.Shipped
	if len(rules) > 0 {
		path = ruleFile(tb, rules...)
	}
	must(s.LoadRules(tb.Context(), path))(tb)
	return must(s.OpenEpoch(tb.Context(), "e1"))(tb)
}

// process is the sensor's document for a program's start.
func process(id, commandLine string) object {
	name, _, _ := strings.Cut(commandLine, " ")
	return object{
		"@timestamp": time.Now().UTC(),
		"event":      object{"id": id, "dataset": "labctl.process", "action": "exec"},
		"process":    object{"executable": "/usr/bin/" + name, "command_line": commandLine},
		"user":       object{"name": "clerk1"},
	}
}

var testKey = IntakeKey("a key that only the tests use....")

func post(handler http.Handler, method, path, token, body string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+token)
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request)
	return recorder
}

func lines(docs ...object) string {
	var body strings.Builder
	for _, doc := range docs {
		json.NewEncoder(&body).Encode(doc)
	}
	return body.String()
}

// intakes holds one for each store, since a new one spends a request on its template.
var intakes sync.Map

// send posts documents as the host's sensor would.
func send(tb testing.TB, s *Store, host string, docs ...object) {
	tb.Helper()
	intake, _ := intakes.LoadOrStore(s, NewIntake(s.client, testKey))
	answer := post(intake.(http.Handler), http.MethodPost, "/v1/events", testKey.Token(s.rng.Name, host), lines(docs...))
	if want := fmt.Sprintf(`{"accepted":%d}`, len(docs)); strings.TrimSpace(answer.Body.String()) != want {
		tb.Fatalf("the intake answered %d %s", answer.Code, answer.Body)
	}
}

// poll returns the titles of the alerts that one call raises.
func poll(tb testing.TB, e *Epoch) []string {
	tb.Helper()
	var titles []string
	for _, alert := range must(e.Poll(tb.Context()))(tb) {
		titles = append(titles, alert.Title)
	}
	if warnings := e.Warnings(); len(warnings) > 0 {
		tb.Errorf("warnings: %q", warnings)
	}
	return titles
}

// count returns how many documents a defender finds in a table.
func count(tb testing.TB, e *Epoch, table Table) int {
	tb.Helper()
	var answer struct {
		Hits struct{ Total struct{ Value int } }
	}
	check(tb, json.Unmarshal(must(e.Search(tb.Context(), []byte(`{"size":0,"track_total_hits":true}`), table))(tb), &answer))
	return answer.Hits.Total.Value
}
