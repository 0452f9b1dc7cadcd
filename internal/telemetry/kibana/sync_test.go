package kibana

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/testutil/kibanatest"
	"labctl.invalid/labctl.git/internal/testutil/searchtest"
)

// nested returns a query for a word that nests objects that deep, from 2 on.
func nested(depth int, word string) json.RawMessage {
	query := fmt.Sprintf(`{"term":{"word":%q}}`, word)
	if depth%2 == 1 {
		query = fmt.Sprintf(`{"term":{"word":{"value":%q}}}`, word)
	}
	levels := (depth - 2) / 2
	return []byte(strings.Repeat(`{"bool":{"filter":[`, levels) + query + strings.Repeat(`]}}`, levels))
}

func ruleSet(n int) (rules []Rule) {
	for i := range n {
		id := fmt.Sprint("r", i)
		rules = append(rules, Rule{ID: id, Title: "Rule " + id, Index: []string{"logs-*"}, Query: nested(2+i%30, id)})
	}
	return rules
}

func start(t *testing.T) (*kibanatest.Kibana, *Client) {
	t.Helper()
	server := kibanatest.Start(t)
	client, err := New(server.Server)
	if err != nil {
		t.Fatal(err)
	}
	return server, client
}

func TestALargeDeepSetFitsADefaultKibana(t *testing.T) {
	server, client := start(t)
	for range 2 {
		if refused, err := client.Sync(t.Context(), "ours", ruleSet(800)); err != nil || len(refused) > 0 {
			t.Fatalf("refused %.300v: %v", fmt.Sprint(refused), err)
		}
	}
	held, imported := server.Rules()
	if len(held) != 801 || imported != 800 || server.RunsPerMinute() > 200 {
		t.Errorf("%d rules after %d imports run %.0f times a minute", len(held), imported, server.RunsPerMinute())
	}
	if rule := held["r0"]; rule["interval"] != "10m" || rule["from"] != "now-15m" {
		t.Errorf("a rule runs every %v from %v", rule["interval"], rule["from"])
	}
	if plain, wrapped := fmt.Sprint(held["r16"]["filters"]), fmt.Sprint(held["r17"]["filters"]); strings.Contains(plain, "wrapper") || !strings.Contains(wrapped, "wrapper") {
		t.Errorf("at depth 18 got %s, and at 19 %s", plain, wrapped)
	}
	for rules := range maxRules + 1 {
		if runs := float64(rules) / Interval(rules).Minutes(); runs > runsPerMinute {
			t.Fatalf("%d rules run %.0f times a minute", rules, runs)
		}
	}
}

func TestRefusedRulesAreNamedAndTheRestLoad(t *testing.T) {
	server, client := start(t)
	rules := ruleSet(12)
	if _, err := client.Sync(t.Context(), "ours", rules); err != nil {
		t.Fatal(err)
	}
	rules[1].Query = []byte(`{"term":{"a\u0000b":"c"}}`) // Kibana names this rule in its answer, and the next two not.
	rules[4].Title = ""
	rules[7].Description = strings.Repeat("x", 10<<20)
	rules[9].Title = "Renamed"
	refused, err := client.Sync(t.Context(), "ours", rules)
	var got []string
	for _, refusal := range refused {
		got = append(got, refusal.ID+" "+refusal.Reason[:4])
	}
	if err != nil || len(got) != 3 || got[0] != "r1 a ke" || !slices.Contains([]string{"r4 name", "r4 desc"}, got[1]) || got[2] != "r7 it i" {
		t.Errorf("refused %q: %v", got, err)
	}
	if held, _ := server.Rules(); len(held) != 10 || held["r1"] != nil || held["r9"]["name"] != "Renamed" {
		t.Errorf("Kibana holds %d rules, the outdated r1 as %v and r9 as %v", len(held), held["r1"], held["r9"])
	}
}

func TestCheckAccessImportsNothing(t *testing.T) {
	server, client := start(t)
	if err := client.CheckAccess(t.Context()); err != nil {
		t.Error(err)
	}
	server.FailImports(http.StatusForbidden)
	err := client.CheckAccess(t.Context())
	if _, imported := server.Rules(); search.Status(err) != http.StatusForbidden || imported != 0 {
		t.Errorf("got %v after %d imports", err, imported)
	}
}

func TestAWrappedQueryFindsWhatThePlainOneDoes(t *testing.T) {
	cluster, index := searchtest.Client(t), searchtest.Name(t)
	err := cluster.Put(t.Context(), search.Doc{Index: index, ID: "1", Source: search.Object{"word": "yes"}}, search.Doc{Index: index, ID: "2", Source: search.Object{"word": "no"}})
	if err != nil {
		t.Fatal(err)
	}
	query, err := storable(nested(24, "yes"))
	if _, wrapped := query.(search.Object); err != nil || !wrapped {
		t.Fatalf("got %v, %v", query, err)
	}
	found, err := cluster.Search(t.Context(), index, search.Object{"query": search.Object{"bool": search.Object{"filter": query}}})
	if err != nil || len(found.Hits) != 1 || found.Hits[0].ID != "1" {
		t.Errorf("found %+v: %v", found.Hits, err)
	}
}
