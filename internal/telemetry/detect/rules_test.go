package detect

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/inventory"
)

// active returns the ids of the rules that a new process would run.
func active(t *testing.T, s *Store) string {
	t.Helper()
	var ids []string
	for id := range must(must(Open(s.rng))(t).activeRules(t.Context()))(t).rules {
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

func TestLoadIsIdempotentAndRemovesWhatIsGone(t *testing.T) {
	s := newStore(t, inventory.AgentSensor)
	first := must(s.LoadRules(t.Context(), ruleFile(t, commandRule("a"), commandRule("b"), commandRule("c"))))(t)
	before := must(s.readManifest(t.Context()))(t)
	again := must(s.LoadRules(t.Context(), ruleFile(t, commandRule("a"), commandRule("b"), commandRule("c"))))(t)
	if after := must(s.readManifest(t.Context()))(t); first.Added != 3 || again.Added != 0 || again.Digest != first.Digest || *after.SeqNo != *before.SeqNo {
		t.Errorf("first %+v, again %+v", first, again)
	}

	foreign := strings.Replace(commandRule("w"), "linux", "windows", 1)
	unmapped := strings.Replace(commandRule("u"), "CommandLine", "NoSuchField", 1)
	got := must(s.LoadRules(t.Context(), ruleFile(t, commandRule("a"), strings.Replace(commandRule("b"), "high", "low", 1), commandRule("d"), foreign, unmapped)))(t)
	if got.Added != 1 || got.Changed != 1 || got.Removed != 1 || got.Digest == first.Digest || active(t, s) != "a b d" {
		t.Errorf("got %+v, active %q", got, active(t, s))
	}
	if len(got.Skipped) != 2 || !got.Skipped[0].Foreign || got.Skipped[1].Foreign || !strings.Contains(got.Skipped[1].Reason, "NoSuchField") {
		t.Errorf("skipped %+v", got.Skipped)
	}
	if stored := must(s.client.Search(t.Context(), s.rulesIndex(), object{"query": object{"match": object{"rule.author": "writer"}}}))(t); stored.Total != 3 {
		t.Errorf("%d stored rules credit their author, want 3", stored.Total)
	}
}

func TestLoadTakesWhatIsUsableAndListsTheRest(t *testing.T) {
	s := newStore(t, inventory.AgentSensor)
	got := must(s.LoadRules(t.Context(), ruleFile(t,
		strings.Replace(commandRule("untidy"), "level: high", "level: High", 1),
		commandRule("numbered")+"id: 7\n",
		strings.Replace(commandRule("broken"), "condition: selection", "condition: other", 1),
		commandRule("twice"), strings.Replace(commandRule("twice"), "contains: twice", "contains: again", 1),
		"name: A pipeline\ntransformations: []\n",
	)))(t)
	if active(t, s) != "7 twice untidy" || len(got.Skipped) != 2 || !got.Skipped[0].Invalid || !strings.Contains(got.Skipped[1].Reason, "the same id or name") {
		t.Errorf("active %q, skipped %+v", active(t, s), got.Skipped)
	}
	for _, want := range []string{"pySigma pipeline", `level "High" is read as "high"`, "is not a UUID", "duplicate name"} {
		if !strings.Contains(strings.Join(got.Warnings, "\n"), want) {
			t.Errorf("no warning %q in %q", want, got.Warnings)
		}
	}
	e := must(s.OpenEpoch(t.Context(), "e1"))(t)
	send(t, s, "ws01", process("1", "untidy"), process("2", "again"))
	if alerts := must(e.Poll(t.Context()))(t); len(alerts) != 1 || alerts[0].Level != "high" {
		t.Errorf("alerts %s", must(json.Marshal(alerts))(t))
	}
}

func TestFailedLoadLeavesTheEarlierSet(t *testing.T) {
	direct := newStore(t, inventory.AgentSensor)
	must(direct.LoadRules(t.Context(), ruleFile(t, commandRule("old"))))(t)
	placeholders := filepath.Join(t.TempDir(), "placeholders.yml")
	check(t, os.WriteFile(placeholders, []byte("placeholders: {a: b}"), 0o600))
	for want, path := range map[string]string{
		"rules.yml":          ruleFile(t, strings.Replace(commandRule("b"), "condition: selection", "condition: other", 1)),
		"placeholders.yml:1": placeholders,
		"none of the":        ruleFile(t, strings.Replace(commandRule("w"), "linux", "windows", 1)),
		"missing":            "missing",
	} {
		if _, err := direct.LoadRules(t.Context(), path); err == nil || !strings.Contains(err.Error(), want) || active(t, direct) != "old" {
			t.Errorf("want %q: got %v", want, err)
		}
	}

	// The cluster goes away before each request of a load in turn.
	var allowed atomic.Int32
	s := throughProxy(t, direct, func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if allowed.Add(-1) < 0 {
			http.Error(w, "gone", http.StatusBadGateway)
			return
		}
		cluster.ServeHTTP(w, r)
	})
	path := ruleFile(t, commandRule("a"), commandRule("b"))
	for n := int32(0); ; n++ {
		allowed.Store(n)
		_, err := s.LoadRules(t.Context(), path)
		if now := active(t, direct); now == "a b" && n > 3 {
			break
		} else if now != "old" || err == nil {
			t.Fatalf("after %d requests the set is %q: %v", n, now, err)
		}
	}
}

func TestConcurrentLoadsLeaveOneWholeSet(t *testing.T) {
	s := newStore(t, inventory.AgentSensor)
	must(s.LoadRules(t.Context(), ruleFile(t, commandRule("old"))))(t)
	var group sync.WaitGroup
	for _, name := range []string{"a", "b", "c"} {
		path := ruleFile(t, commandRule(name+"1"), commandRule(name+"2"))
		group.Go(func() {
			if _, err := s.LoadRules(t.Context(), path); err != nil && !strings.Contains(err.Error(), "another load") {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if got := active(t, s); !slices.Contains([]string{"a1 a2", "b1 b2", "c1 c2"}, got) {
		t.Errorf("active: %q", got)
	}
}

func TestNoEpochRunsRulesThatAnotherProcessLoaded(t *testing.T) {
	s := newStore(t, inventory.AgentSensor)
	must(s.LoadRules(t.Context(), ruleFile(t, commandRule("mine"))))(t)
	must(must(Open(s.rng))(t).LoadRules(t.Context(), ruleFile(t, commandRule("theirs"))))(t)
	if _, err := s.OpenEpoch(t.Context(), "e1"); !errors.Is(err, errRulesReplaced) {
		t.Errorf("got %v", err)
	}
}

func TestStoredVersionsOpenAndANewerIsRefused(t *testing.T) {
	s := newStore(t, inventory.AgentSensor)
	for version := 1; version <= rulesVersion; version++ {
		check(t, s.client.DeleteIndices(t.Context(), s.rulesIndex()))
		check(t, s.createRulesIndex(t.Context()))
		var sample map[string]json.RawMessage
		check(t, json.Unmarshal(must(os.ReadFile(fmt.Sprintf("testdata/rules-v%d.json", version)))(t), &sample))
		for id, source := range sample {
			check(t, s.client.Put(t.Context(), search.Doc{Index: s.rulesIndex(), ID: id, Source: source}))
		}
		s := must(Open(s.rng))(t)
		if version == 1 { // It lacks the rules' source. Every command that opens an epoch loads the rules first.
			_, err := s.OpenEpoch(t.Context(), "e1")
			if loaded := must(s.LoadRules(t.Context(), ruleFile(t, commandRule("evil"))))(t); !errors.Is(err, errOlderRules) || loaded.Changed != 1 {
				t.Errorf("got %v, and then %+v", err, loaded)
			}
		}
		e := must(s.OpenEpoch(t.Context(), "e1"))(t)
		send(t, s, "ws01", process(fmt.Sprint(version), "evil"))
		if got := poll(t, e); !slices.Equal(got, []string{"Runs evil"}) {
			t.Errorf("version %d: alerts %q", version, got)
		}
	}

	newer := esapi.IndexRequest{Index: s.rulesIndex(), DocumentID: manifestID, Body: search.Body(object{"version": rulesVersion + 1})}
	check(t, s.client.Do(t.Context(), newer, nil))
	if _, err := s.LoadRules(t.Context()); err == nil || !strings.Contains(err.Error(), "upgrade labctl") {
		t.Errorf("got %v", err)
	}
}

func TestRangeFileExtendsTheLayout(t *testing.T) {
	dir, demo := t.TempDir(), string(must(inventory.Template("demo"))(t))
	mapping := "version: 1\nsources:\n  - {for: linux/process_creation, fields: {Invocation: process.command_line}}\n"
	check(t, os.WriteFile(filepath.Join(dir, "site.yml"), []byte(mapping), 0o600))
	declare := func(mappings string) (*inventory.Range, error) {
		return inventory.Parse(filepath.Join(dir, "range.yaml"), []byte(strings.Replace(demo, "agent: sensor", "mappings: "+mappings, 1)))
	}
	if _, err := declare("{audti: site.yml}"); err == nil || !strings.Contains(err.Error(), "siem.mappings.audti") {
		t.Errorf("a misspelt layout: %v", err)
	}
	s := newStore(t, inventory.AgentSensor)
	s.rng.SIEM.Mappings = must(declare("{Audit: site.yml}"))(t).SIEM.Mappings
	e := openEpoch(t, s, strings.Replace(commandRule("evil"), "CommandLine", "Invocation", 1))
	send(t, s, "ws01", process("1", "evil"))
	if got := poll(t, e); len(got) != 1 {
		t.Errorf("alerts %q", got)
	}
}

func TestFiltersAndPlaceholdersOfOtherFilesApply(t *testing.T) {
	s, dir := newStore(t, inventory.AgentSensor), t.TempDir()
	for name, text := range map[string]string{
		"rule.yml":         strings.Replace(commandRule("evil"), "contains: evil", "expand|contains: '%words%'", 1),
		"foreign.yml":      strings.Replace(commandRule("other"), "process_creation", "nothing_collected", 1),
		"filter.yml":       "title: F\nlogsource: {product: linux}\nfilter: {rules: [evil, other], s: {CommandLine|contains: allowed}, condition: not s}",
		"placeholders.yml": "version: 1\nplaceholders: {words: [wicked]}",
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	must(s.LoadRules(t.Context(), dir))(t)
	check(t, os.RemoveAll(dir))
	e := must(must(Open(s.rng))(t).OpenEpoch(t.Context(), "e1"))(t)
	send(t, s, "ws01", process("1", "wicked"), process("2", "wicked allowed"))
	if got := poll(t, e); len(got) != 1 {
		t.Errorf("alerts %q", got)
	}
}

func TestARuleMayLieAtAShippedOnesPath(t *testing.T) {
	s, shipped := newStore(t, inventory.AgentSensor), must(readRules(nil))(t).Rules
	original := shipped[slices.IndexFunc(shipped, func(r *sigma.Rule) bool { return strings.Contains(r.Path, "linux_discovery") })]
	t.Chdir(t.TempDir())
	check(t, errors.Join(os.Mkdir(filepath.Dir(original.Path), 0o700), os.WriteFile(original.Path, []byte(commandRule("evil")), 0o600)))
	must(s.LoadRules(t.Context(), inventory.Shipped, original.Path))(t)
	e := must(s.OpenEpoch(t.Context(), "e1"))(t)
	send(t, s, "ws01", process("1", "ip neigh"), process("2", "evil"))
	if got := poll(t, e); !slices.Equal(got, []string{original.Title, "Runs evil"}) {
		t.Errorf("alerts %q", got)
	}
}

func TestOwnRulesAddToTheShipped(t *testing.T) {
	shipped := must(readRules(nil))(t)
	both := must(readRules([]string{ruleFile(t, commandRule("own")), inventory.Shipped}))(t)
	if len(shipped.Rules) < 25 || len(both.Rules) != len(shipped.Rules)+1 {
		t.Errorf("%d shipped, %d with one more", len(shipped.Rules), len(both.Rules))
	}
}
