package memory_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/search/memory"
	"labctl.invalid/labctl.git/internal/testutil/searchtest"
)

type object = search.Object

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

const mappings = `{"dynamic": false, "properties": {
	"@timestamp": {"type": "date"}, "pid": {"type": "long"}, "level": {"type": "float"}, "unsafe": {"type": "boolean"}, "ip": {"type": "ip"},
	"user": {"properties": {"name": {"type": "keyword"}}}, "tags": {"type": "keyword"}, "short": {"type": "keyword", "ignore_above": 5},
	"command": {"type": "keyword", "fields": {"text": {"type": "text"}, "caseless": {"type": "keyword", "normalizer": "lowercase"}}},
	"message": {"type": "text"}, "place": {"type": "geo_point"}}}`

var values = map[string][]any{
	"pid": {3, 7, "8", 9, 12, []any{1, 20}}, "level": {0.1, 55, 95.5}, "unsafe": {true, false}, "short": {"abc", "abcdefgh"}, "hidden": {"x"},
	"ip":   {"10.10.20.11", "10.10.30.11", "10.10.20.2", "fe80::1"},
	"user": {object{"name": "clerk1"}, object{"name": "clerk1"}, object{"name": "clerk2", "id": 5}, object{"name": "Root"}},
	"tags": {"red", []any{"red", "blue", "red"}, []any{"green"}, []any{}},
	"list": {[]any{object{"a": 1, "b": 2}, object{"b": 3}}},
	"command": {
		"id -u", "curl -fsS http://drop.test/upload", "/usr/bin/id", `C:\Windows\System32\PowerShell.exe -enc QQ==`, "cat <a> &\nb",
	},
	"message": {
		"The portal of one of your supplier's is down. Block domain drop.test today.", "Block the domain, the portal", "Straße 3.14 a_b clerk1",
		strings.Repeat("the portal is long and ", 15), []any{"comes first", "second comes"}, "",
	},
}

// documents returns the same n each time. Each lacks some fields.
func documents(prefix string, n int) (all []memory.Document) {
	random := rand.New(rand.NewPCG(uint64(n), 1))
	for i := range n {
		source := object{"@timestamp": time.Date(2026, 1, 31, 23, 55, 0, 0, time.UTC).Add(time.Duration(i*17_123+n) * time.Millisecond)}
		for _, name := range strings.Fields("pid level unsafe short hidden ip user tags list command message") {
			if random.IntN(5) > 0 {
				source[name] = values[name][random.IntN(len(values[name]))]
			}
		}
		data, _ := json.Marshal(source)
		all = append(all, memory.Document{ID: fmt.Sprint(prefix, i), Source: data, Place: i})
	}
	return all
}

// twins are the same two indices in a cluster and in memory.
type twins struct {
	client  *search.Client
	name    string
	indices []*memory.Index
}

func newTwins(t *testing.T) twins {
	w := twins{client: searchtest.Client(t), name: searchtest.Name(t)}
	if must[search.Info](t)(w.client.Info(t.Context())).Product != "OpenSearch" {
		t.Skip("Elasticsearch scores hits in another way")
	}
	for prefix, n := range map[string]int{"a": 30, "b": 8} {
		name, held := w.name+prefix, documents(prefix, n)
		docs := make([]search.Doc, n)
		for i, d := range held {
			docs[i] = search.Doc{Index: name, ID: d.ID, Source: d.Source}
		}
		definition := object{"mappings": json.RawMessage(mappings), "settings": object{"number_of_shards": 1, "number_of_replicas": 0, "refresh_interval": -1}}
		if err := errors.Join(w.client.CreateIndex(t.Context(), name, definition), w.client.Put(t.Context(), docs...)); err != nil {
			t.Fatal(err)
		}
		w.indices = append(w.indices, must[*memory.Index](t)(memory.NewIndex(name, []byte(mappings), held)))
	}
	return w
}

// differ describes the first place in which two answers differ, or returns "". A score may be off in its last digits.
func differ(path string, live, own any) string {
	switch live := live.(type) {
	case object:
		own, _ := own.(object)
		for _, side := range []object{live, own} {
			for key := range side {
				_, inLive := live[key]
				if _, inOwn := own[key]; inLive != inOwn {
					return fmt.Sprintf("%s.%s: the cluster has %v, and memory %v", path, key, live[key], own[key])
				}
				if difference := differ(path+"."+key, live[key], own[key]); difference != "" {
					return difference
				}
			}
		}
		return ""
	case []any:
		if own, _ := own.([]any); len(own) == len(live) {
			for i := range live {
				if difference := differ(fmt.Sprint(path, ".", i), live[i], own[i]); difference != "" {
					return difference
				}
			}
			return ""
		}
	case float64:
		if own, is := own.(float64); is && live < 1e9 && math.Abs(live-own) <= 1e-5*math.Abs(live) {
			return ""
		}
	}
	if reflect.DeepEqual(live, own) {
		return ""
	}
	return fmt.Sprintf("%s: the cluster has %.200s, and memory %.200s", path, fmt.Sprint(live), fmt.Sprint(own))
}

// agree reports whether the cluster found anything.
func (w twins) agree(t *testing.T, body []byte) (found bool) {
	t.Helper()
	var live, own object
	request := esapi.SearchRequest{Index: []string{w.name + "*"}, Body: bytes.NewReader(body), AllowPartialSearchResults: new(false)}
	refusal := w.client.Do(t.Context(), request, &live)
	answer, err := memory.Search(t.Context(), body, time.Now(), w.indices...)
	if err != nil || refusal != nil {
		if err == nil || search.Status(refusal) == 0 {
			t.Errorf("%s\nthe cluster says %v, and memory %v", body, refusal, err)
		}
		return false
	}
	if err := json.Unmarshal(answer, &own); err != nil {
		t.Fatal(err)
	}
	delete(live, "_shards")
	delete(live, "terminated_early") // It says how the cluster went about it.
	own["took"] = live["took"]
	if difference := differ("", live, own); difference != "" {
		t.Errorf("%s\n%s", body, difference)
	}
	return bytes.Contains(answer, []byte(`"_id"`))
}

func TestAnswersAreOpenSearchs(t *testing.T) {
	w := newTwins(t)
	for line := range bytes.Lines(must[[]byte](t)(os.ReadFile("testdata/requests.txt"))) {
		if line[0] != '#' {
			w.agree(t, bytes.TrimSpace(line))
		}
	}
}

func TestRandomQueryStringsFindWhatOpenSearchFinds(t *testing.T) {
	w, random := newTwins(t), rand.New(rand.NewPCG(17, 17))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var clause func(depth int) string
	sequence := func(depth int) string {
		text := clause(depth)
		for range random.IntN(4) {
			text += pick(" ", " ", " AND ", " OR ") + clause(depth)
		}
		return text
	}
	clause = func(depth int) string {
		sign := pick("", "", "", "", "+", "-", "NOT ")
		if depth > 0 && random.IntN(4) == 0 {
			return sign + pick("", "", "message:", "tags:") + "(" + sequence(depth-1) + ")"
		}
		return sign + pick("red", "blue", "portal", "Block", "clerk1", "drop.test", "cl*", "*UP*", "7", `"block domain"`, `"id -u"`, "tags:red", "tags:*",
			"user.name:clerk2", "message:the", "message:block-portal", "pid:>7", "level:[1 TO 60]", "unsafe:true", "nowhere:x", "command:*id*", "_exists_:ip")
	}
	found := 0
	for range 120 {
		query := object{"query": sequence(2), "default_operator": pick("OR", "AND")}
		body := object{"query": object{"query_string": query}, "_source": false, "size": 50, "sort": "_id"}
		if w.agree(t, must[[]byte](t)(json.Marshal(body))) {
			found++
		}
	}
	if found < 60 {
		t.Errorf("only %d of the queries found anything", found)
	}
}

func TestWhatOnlyAClusterAnswersIsRefused(t *testing.T) {
	index := must[*memory.Index](t)(memory.NewIndex("a", []byte(mappings), documents("a", 5)))
	for body, want := range map[string]string{
		`{"highlight":{}}`:                                            `"highlight"`,
		`{"query":{"fuzzy":{"tags":"rad"}}}`:                          "a fuzzy query",
		`{"query":{"match":{"message":{"query":"a","fuzziness":1}}}}`: `"fuzziness"`,
		`{"query":{"query_string":{"query":"rad~1"}}}`:                "fuzzy",
		`{"query":{"regexp":{"tags":"r<1-9>"}}}`:                      `"<"`,
		`{"query":{"exists":{"field":"place"}}}`:                      "geo_point",
		`{"aggs":{"a":{"percentiles":{"field":"pid"}}}}`:              "it has terms",
	} {
		_, err := memory.Search(t.Context(), []byte(body), time.Now(), index)
		if refusal, ok := errors.AsType[*search.Error](err); !ok || refusal.Type != memory.Unsupported || !strings.Contains(refusal.Reason, want) {
			t.Errorf("%s: got %v, want %s", body, err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := memory.Search(ctx, []byte(`{}`), time.Now(), index); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled search got %v", err)
	}
}

// A defender writes the request, so whatever stands in the place of a value gets an answer or a refusal.
func TestOddValuesAreAnsweredOrRefused(t *testing.T) {
	index := must[*memory.Index](t)(memory.NewIndex("a", []byte(mappings), documents("a", 2)))
	value := regexp.MustCompile(`"(?:\\.|[^"\\])*"|[\w.-]+|\{[^{}]*\}`)
	for line := range strings.Lines(string(must[[]byte](t)(os.ReadFile("testdata/requests.txt")))) {
		for _, at := range value.FindAllStringIndex(line, -1) {
			for _, odd := range []string{`null`, `[[]]`, `{"a":{}}`, `""`, `"\\"`, `1e300`, `"ip"`, `"place"`} {
				body := []byte(line[:at[0]] + odd + line[at[1]:])
				if !json.Valid(body) || strings.Contains(line, `"1ms"`) { // That one makes every bucket that it may.
					continue
				}
				if answer, err := memory.Search(t.Context(), body, time.Now(), index); !json.Valid(answer) && search.Status(err) != 400 {
					t.Errorf("%s got %s, %v", body, answer, err)
				}
			}
		}
	}
}
