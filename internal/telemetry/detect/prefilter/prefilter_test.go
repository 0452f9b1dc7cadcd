package prefilter

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/testutil/searchtest"
)

type object = map[string]any

func decode(tb testing.TB, text string) (value object) {
	tb.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	if text != mappings {
		decoder.UseNumber()
	}
	if err := decoder.Decode(&value); err != nil {
		tb.Fatal(err)
	}
	return value
}

func every(int) bool { return true }

const mappings = `{"dynamic": false, "properties": {
	"f": {"type": "keyword", "fields": {"lower": {"type": "keyword", "normalizer": "lowercase"}, "text": {"type": "text"}}},
	"short": {"type": "keyword", "ignore_above": 2}, "w": {"type": "wildcard"}, "n": {"type": "long"}, "alias": {"type": "alias", "path": "f"},
	"g": {"type": "keyword", "copy_to": "all"}, "all": {"type": "keyword"},
	"o": {"properties": {"k": {"type": "keyword"}}}}}`

func excluding(field, pattern string) string {
	return fmt.Sprintf(`{"bool":{"must_not":{"wildcard":{%q:{"value":%q,"case_insensitive":true}}}}}`, field, pattern)
}

func scripted(from string) string {
	return `{"script_score":{"query":{"match_all":{}},"script":{"params":{"from":[` + from + `],"patterns":[["a","b"],["","😀",""]]}}}}`
}

func TestCandidates(t *testing.T) {
	for _, c := range []struct {
		clause, doc string
		want        bool
	}{
		{`{"term":{"f":"1"}}`, `{"f":1}`, true},
		{`{"term":{"f":"1"}}`, `{"f":"11"}`, false},
		{`{"term":{"f":"x"}}`, `{"g":"x"}`, false},
		{`{"term":{"f.lower":"é"}}`, `{"f":["a","É"]}`, true},
		{`{"term":{"o.k":"x"}}`, `{"o.k":"x"}`, true},
		{`{"term":{"o.k":"x"}}`, `{"o":[{"k":"y"},{"k":"x"}]}`, true},
		{`{"terms":{"f":["a","b"]}}`, `{"f":"c"}`, false},
		{`{"exists":{"field":"f"}}`, `{"f":""}`, true},
		{`{"exists":{"field":"f"}}`, `{}`, false},
		{`{"exists":{"field":"o"}}`, `{"o":{"k":"x"}}`, true},
		{`{"prefix":{"f":"ab"}}`, `{"f":"cab"}`, false},
		{`{"wildcard":{"f":{"value":"*\\\\a.exe"}}}`, `{"f":"C:\\A.EXE"}`, true},
		{`{"wildcard":{"f":{"value":"*\\\\a.exe"}}}`, `{"f":"C:\\a.exe.txt"}`, false},
		{`{"wildcard":{"f":"*she*he*hers*"}}`, `{"f":"ushers"}`, true},
		{`{"regexp":{"f":".*[Aa]bc?(de|fg)+"}}`, `{"f":"abfg"}`, true},
		{`{"regexp":{"f":".*[Aa]bc?(de|fg)+"}}`, `{"f":"abc"}`, false},
		{`{"regexp":{"f":"a~b"}}`, `{"f":"ac"}`, true},
		{`{"bool":{"filter":{"term":{"f":"a"}},"should":{"term":{"g":"b"}}}}`, `{"f":"a"}`, true},
		{`{"bool":{"filter":{"term":{"f":"a"}},"should":{"term":{"g":"b"}},"minimum_should_match":1}}`, `{"f":"a"}`, false},
		{`{"bool":{"must_not":{"term":{"f":"a"}}}}`, `{"f":"A"}`, true},
		{`{"bool":{"must_not":{"exists":{"field":"short"}}}}`, `{"short":"ab"}`, false},
		{`{"bool":{"must_not":{"exists":{"field":"short"}}}}`, `{"short":"abc"}`, true},
		{`{"bool":{"must_not":{"exists":{"field":"unmapped"}}}}`, `{"unmapped":"a"}`, true},
		{excluding("f", "*.exe"), `{"f":["a","B.EXE"]}`, false},
		{excluding("f", "*.exe"), `{"f":"b.exe.txt"}`, true},
		{excluding("f", "k*"), `{"f":"\u212a"}`, true},
		{excluding("f", "a*b"), `{"f":"ab"}`, true},
		{excluding("f", "a?"), `{"f":"a"}`, true},
		{excluding("f", "*"+strings.Repeat("a", 40)), `{"f":"` + strings.Repeat("a", 30) + `"}`, true},
		{excluding("short", "a*"), `{"short":"abc"}`, true},
		{excluding("w", "a*"), `{"w":"abc"}`, true},
		{scripted(`{"paths":["f","g"]}`), `{"g":"AxB"}`, true},
		{scripted(`{"paths":["f","g"]}`), `{"g":"xaxb","f":"😀"}`, true},
		{scripted(`{"paths":["f","g"]}`), `{"g":"xaxb"}`, false},
		{scripted(`{"paths":["f"],"undo":[["x",""]]}`), `{"f":"xaxb"}`, true},
		{scripted(`{"paths":["o.*"]}`), `{"o":{"k":"ab"}}`, true},
		// The source says too little of these.
		{`{"term":{"f.text":"b"}}`, `{"f":"a b"}`, true},
		{`{"term":{"n":"1"}}`, `{"n":"01"}`, true},
		{`{"term":{"alias":"a"}}`, `{"f":"a"}`, true},
		{`{"term":{"all":"a"}}`, `{"g":"a"}`, true},
		{`{"fuzzy":{"f":"a"}}`, `{}`, true},
	} {
		matcher := New([]json.RawMessage{[]byte(c.clause)}).Matcher(decode(t, mappings), every)
		if got := len(matcher.Match(decode(t, c.doc))) == 1; got != c.want {
			t.Errorf("%s on %s: got %v", c.clause, c.doc, got)
		}
	}
}

// generator makes clauses and values from so few pieces that many pairs match.
type generator struct{ *rand.Rand }

func (g generator) pick(from ...string) string { return from[g.IntN(len(from))] }

func (g generator) text(most int, pieces ...string) (text string) {
	for range 1 + g.IntN(most) {
		text += g.pick(pieces...)
	}
	return text
}

func (g generator) value() string {
	return g.text(4, "a", "A", "b", "ab", "É", "é", `\`, "*", "|", "1")
}

func (g generator) clause(depth int) object {
	field := g.pick("f", "f", "f.lower", "f.text", "w", "alias", "all", "short")
	leaf := func(kind, value string) object {
		return object{kind: object{field: object{"value": value, "case_insensitive": g.IntN(2) == 0}}}
	}
	switch g.IntN(5 + 3*min(depth, 1)) {
	case 0:
		return leaf(g.pick("term", "prefix"), g.value())
	case 1:
		return leaf("wildcard", g.text(4, "a", "B", "é", "*", "*", "?", `\\`, `\*`))
	case 4:
		return object{"exists": object{"field": field}}
	case 2, 3:
		return leaf("regexp", g.text(5, "a", "b", "[Aa]", "[ab]", "[^a]", ".*", ".*", "(a|b1)", "(|a)", "()", "|", "?", "*", "+", "{0,2}", "{2}", `\d`, `\\`, `\|`, `"a*"`))
	}
	body := object{}
	for range 1 + g.IntN(2) {
		body[g.pick("must", "filter", "should", "should", "must_not")] = []any{g.clause(depth - 1), g.clause(depth - 1)}[:1+g.IntN(2)]
	}
	if g.IntN(3) == 0 {
		body["minimum_should_match"] = g.IntN(2)
	}
	return object{"bool": body}
}

func TestNoMatchOfTheClustersIsLeftOut(t *testing.T) {
	client, index, g := searchtest.Client(t), searchtest.Name(t), generator{rand.New(rand.NewPCG(5, 6))}
	if err := client.CreateIndex(t.Context(), index, object{"mappings": decode(t, mappings)}); err != nil {
		t.Fatal(err)
	}
	var clauses []json.RawMessage
	var requests []search.Request
	for i := range 900 {
		generated := g.clause(2)
		if i%3 == 0 {
			generated = object{"bool": object{"must_not": g.clause(i % 2)}}
		}
		clause, _ := json.Marshal(generated)
		clauses = append(clauses, clause)
		requests = append(requests, search.Request{Index: index, Body: object{"size": 100, "_source": false, "query": json.RawMessage(clause)}})
	}
	matcher := New(clauses).Matcher(decode(t, mappings), every)
	docs, named, total := make([]search.Doc, 100), map[string][]int{}, 0
	for i := range docs {
		source := object{"f": g.value(), "short": g.value(), g.pick("w", "g"): g.value()}
		docs[i] = search.Doc{Index: index, ID: strconv.Itoa(i), Source: source}
		named[docs[i].ID] = matcher.Match(source)
		total += len(named[docs[i].ID])
	}
	if err := client.Put(t.Context(), docs...); err != nil {
		t.Fatal(err)
	}
	results, err := client.MultiSearch(t.Context(), requests)
	if err != nil {
		t.Fatal(err)
	}
	matches := 0
	for clause, result := range results {
		for _, hit := range result.Hits {
			if matches++; !slices.Contains(named[hit.ID], clause) {
				i, _ := strconv.Atoi(hit.ID)
				t.Fatalf("%s matches %v and was left out", clauses[clause], docs[i].Source)
			}
		}
	}
	if pairs := len(clauses) * len(docs); matches < pairs/20 || total > pairs*9/10 {
		t.Errorf("of %d pairs, %d match and %d were named: the test shows little", pairs, matches, total)
	}
}

func FuzzPatterns(f *testing.F) {
	f.Add(`.*[Aa]b{2,}(c|\d)`, "abbc")
	f.Fuzz(func(t *testing.T, pattern, value string) {
		var clauses []json.RawMessage
		for _, clause := range []object{{"term": object{"f": value}}, {"regexp": object{"f": pattern}}, {"wildcard": object{"f": pattern}}} {
			data, _ := json.Marshal(clause)
			clauses = append(clauses, data)
		}
		if !slices.Contains(New(clauses).Matcher(decode(t, mappings), every).Match(object{"f": value}), 0) {
			t.Errorf("%q does not equal itself", value)
		}
	})
}
