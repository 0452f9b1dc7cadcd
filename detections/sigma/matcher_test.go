package sigma_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/detections/sigma"
)

// storedAs returns events as a product stores them, by code that shares nothing with the layouts.
func storedAs(tb testing.TB, layout string, events []object) (docs []object) {
	p := newProduct(tb, layout)
	for _, event := range events {
		docs = append(docs, nest(p.store(event)))
	}
	return docs
}

// hitsOn returns, for each rule, the positions of the documents that the fast matcher gives it.
func hitsOn(l *sigma.Layout, rules []*sigma.Rule, docs []object) map[*sigma.Rule][]int {
	m, found := sigma.Layouts{l}.Matcher(rules), map[*sigma.Rule][]int{}
	for at, doc := range docs {
		for _, hit := range m.Match("", doc) {
			found[hit.Rule] = append(found[hit.Rule], at)
		}
	}
	return found
}

func TestMatcherFindsInStoredDocumentsWhatRulesMean(t *testing.T) {
	set := sigma.Parse(corpusFiles(t)...)
	_, recorded := recordedSamples(t, set)
	for _, name := range []string{"winlog", "wazuh", "defend"} {
		l := loadLayout(t, name)
		found, hits := hitsOn(l, set.Rules, storedAs(t, name, recorded)), 0
		for _, r := range compiling(l, set.Rules) {
			if name == "defend" && (r.LogSource != "windows/process_creation" || lacksAField(l, r)) {
				continue // Defend stores less of these
			}
			var want []int
			for at, event := range recorded {
				if belongsTo(r.LogSource, event) && matching(t, r, recorded[at:at+1]) != nil {
					want = append(want, at)
				}
			}
			if hits += len(want); !slices.Equal(found[r], want) {
				t.Errorf("%s in %s: found %v, want %v", r.Path, name, found[r], want)
			}
		}
		if hits < 100 {
			t.Errorf("only %d hits in %s", hits, name)
		}
	}
}

func TestMatcherKnowsEveryModifier(t *testing.T) {
	for _, name := range []string{"winlog", "wazuh"} {
		l := loadLayout(t, name)
		for _, c := range meanings {
			r := selecting(t, "windows/process_creation", regexp.MustCompile(`\bF([|:])`).ReplaceAllString(c.selection, "CommandLine$1"))
			var all []object
			for _, event := range eventsWith(t, "CommandLine", c.match+" "+c.miss) {
				if _, plain := event["CommandLine"].(string); plain {
					all = append(all, asSysmon(r.LogSource, event))
				}
			}
			if got, want := hitsOn(l, []*sigma.Rule{r}, storedAs(t, name, all))[r], matching(t, r, all); !slices.Equal(got, want) {
				t.Errorf("%s in %s: found %v, want %v", c.selection, name, got, want)
			}
		}
	}
}

// generated returns rules and events that often match, and more often nearly do.
func generated(tb testing.TB, seed uint64) (rules []*sigma.Rule, all []object) {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 17)), fields: []string{"CommandLine", "ParentCommandLine", "Image"}}
	for range 12 {
		g.words = append(g.words, g.text(2+g.IntN(4)))
	}
	for range 60 {
		event := object{"ProcessId": g.pick("4", "42", "43", "100", "420")}
		for _, field := range g.fields {
			if g.IntN(8) > 0 {
				event[field] = strings.Replace(g.near(), strings.Repeat("z", 1000), "", 1)
			}
		}
		all = append(all, asSysmon("windows/process_creation", event))
	}
	for range 400 {
		rules = append(rules, g.rule(tb, "windows"))
	}
	return rules, all
}

func TestMatcherAgreesOnGeneratedRules(t *testing.T) {
	for seed, name := range []string{"winlog", "wazuh", "defend"} {
		rules, all := generated(t, uint64(seed))
		l := loadLayout(t, name)
		found := hitsOn(l, rules, storedAs(t, name, all))
		for _, r := range compiling(l, rules) {
			if want := matching(t, r, all); !slices.Equal(found[r], want) {
				t.Errorf("%.300s in %s: found %v, want %v", r.Path, name, found[r], want)
			}
		}
	}
}

func TestMatcherKeepsLiteralsFromHidingAMatch(t *testing.T) {
	long := strings.Repeat("abcdefghij", 8)
	for selection, value := range map[string]string{
		`{CommandLine|re|i: 'desk'}`:                 "de\u017f\u212a",
		`{CommandLine|re|i: 'σ'}`:                    "ς",
		`{CommandLine|re: 'a(bc){0,2}d|^$'}`:         "ad",
		`{CommandLine|re: '(ab|)c'}`:                 "c",
		`{CommandLine|contains|windash: ' -a -b'}`:   "x /a –b",
		`{CommandLine|startswith: ` + long + `}`:     strings.ToUpper(long) + "!",
		`{CommandLine|contains|cased: 'É*Z'}`:        "xÉyZ",
		`{CommandLine: '**'}`:                        "x",
		`{CommandLine|endswith: ['bc', 'abc', 'c']}`: "ABC",
	} {
		r := selecting(t, "linux/process_creation", selection)
		doc := object{"event": object{"dataset": "labctl.process"}, "process": object{"command_line": value}}
		if hitsOn(loadLayout(t, "audit"), []*sigma.Rule{r}, []object{doc})[r] == nil {
			t.Errorf("%s misses %q", selection, value)
		}
	}
}

func TestMatcherRespectsIndexAndLayout(t *testing.T) {
	r := selecting(t, "linux/process_creation", `{Image|endswith: /id}`)
	layouts := sigma.Layouts{loadLayout(t, "defend"), loadLayout(t, "audit")}
	m := layouts.Matcher([]*sigma.Rule{r})
	var doc object
	check(t, json.Unmarshal([]byte(`{"host":{"os":{"type":"linux"}},"event":{"action":"exec"},"process":{"executable":"/bin/id"}}`), &doc))
	for index, want := range map[string][]sigma.Hit{
		"logs-endpoint.events.process-default": {{Rule: r, Layout: layouts[0]}},
		"logs-endpoint.events.file-default":    nil,
		"labctl-audit-demo":                    nil,
	} {
		if got := m.Match(index, doc); !slices.Equal(got, want) {
			t.Errorf("in %s: got %v, want %v", index, got, want)
		}
	}
}

func ExampleLayouts_Matcher() {
	set := parse(ruleText("linux/process_creation", `s: {Image|endswith: /id}, condition: s`))
	audit, _ := sigma.LoadLayout("audit")
	doc := map[string]any{"event.dataset": "labctl.process", "process": map[string]any{"executable": "/usr/bin/id"}}
	for _, hit := range (sigma.Layouts{audit}).Matcher(set.Rules).Match("labctl-audit-demo", doc) {
		fmt.Println(hit.Rule.Title, hit.Layout.Name())
	}
	// Output: Test audit
}
