package detect

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/testutil/kibanatest"
	"labctl.invalid/labctl.git/inventory"
)

func TestKibanaFollowsTheActiveSet(t *testing.T) {
	s, kibana := newStore(t, inventory.AgentDefend), kibanatest.Start(t)
	s.rng.SIEM.Kibana = &kibana.Server
	id := func(rule string) string { return "labctl:" + s.rng.Name + ":defend:" + rule }
	want := func(rules, imports int) map[string]object {
		t.Helper()
		held, imported := kibana.Rules()
		if len(held) != rules+1 || imported != imports {
			t.Fatalf("Kibana holds %d rules after %d imports, want %d after %d", len(held), imported, rules+1, imports)
		}
		return held
	}
	for range 2 {
		if loaded := must(s.LoadRules(t.Context(), ruleFile(t, commandRule("r0"), commandRule("r1"))))(t); loaded.Kibana != 2 {
			t.Errorf("loaded %+v", loaded)
		}
	}
	rule := want(2, 2)[id("r0")]
	if got := fmt.Sprintln(rule["author"], rule["severity"], rule["index"]); got != "[A. Writer] high [logs-endpoint.events.process-"+s.rng.Name+"]\n" {
		t.Errorf("the rule has %s", got)
	}

	kibana.FailImports(http.StatusInternalServerError)
	if _, err := s.LoadRules(t.Context(), ruleFile(t, commandRule("r2"))); err == nil || active(t, s) != "r0 r1" {
		t.Errorf("after %v these are active: %s", err, active(t, s))
	}
	want(2, 2)

	kibana.FailImports(http.StatusRequestEntityTooLarge)
	var said strings.Builder
	loaded := must(s.LoadRules(progress.To(t.Context(), &said), ruleFile(t, commandRule("r0"), commandRule("r2"))))(t)
	if want(1, 2); loaded.Rules != 2 || loaded.Kibana != 1 || !strings.Contains(said.String(), `Kibana refused the rule "Runs r2"`) {
		t.Errorf("loaded %+v, and said %q", loaded, said.String())
	}
	check(t, s.Remove(t.Context()))
	want(0, 2)
}

func TestSigmaHQFitsADefaultKibana(t *testing.T) {
	s, kibana := newStore(t, inventory.AgentDefend), kibanatest.Start(t)
	s.rng.SIEM.Kibana = &kibana.Server
	entries, _, err := s.compile(must(readRules([]string{Corpus(t)}))(t))
	check(t, err)
	held, refused, err := s.loadKibana(t.Context(), entries)
	if err != nil || held < 2000 || len(refused) > 0 || kibana.RunsPerMinute() > 200 {
		t.Errorf("%d rules run %.0f times a minute; refused %v: %v", held, kibana.RunsPerMinute(), refused, err)
	}
	rules, _ := kibana.Rules()
	t.Logf("%d rules, %d of them wrapped, run %.0f times a minute", held, strings.Count(fmt.Sprint(rules), "map[wrapper:"), kibana.RunsPerMinute())
}
