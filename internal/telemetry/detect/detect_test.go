package detect

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"labctl.invalid/labctl.git/internal/local/opensearch"
	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

// arrived is a sensor's document as the intake would have stored it at a given time.
func arrived(s *Store, doc object, at time.Time) search.Doc {
	doc["host"], doc["event"].(object)["ingested"] = object{"name": "ws01"}, at.UTC()
	return search.Doc{Index: s.sensorIndex(), Source: doc}
}

// wantOneAlertEach fails unless alerts names each of the n events exactly once, and all are stored.
func wantOneAlertEach(t *testing.T, e *Epoch, alerts []*Alert, n int) {
	t.Helper()
	events := map[string]bool{}
	for _, alert := range alerts {
		events[alert.EventIDs[0]] = true
	}
	if len(alerts) != n || len(events) != n || len(e.Alerts()) != n || count(t, e, Alerts) != n || len(e.Warnings()) > 0 {
		t.Errorf("%d alerts for %d events, %d listed, %d stored; want %d. Warnings: %q",
			len(alerts), len(events), len(e.Alerts()), count(t, e, Alerts), n, e.Warnings())
	}
}

func TestLateEventsAlertOnce(t *testing.T) {
	s := newStore(t, inventory.AgentSensor)
	e := openEpoch(t, s, commandRule("evil"))
	var alerts []*Alert
	for i, late := range []time.Duration{0, 0, time.Second, 30 * time.Second, 10 * time.Minute, 0} {
		doc := process(strconv.Itoa(i), "evil")
		doc["@timestamp"] = time.Now().AddDate(0, 0, -i)
		check(t, s.client.Put(t.Context(), arrived(s, doc, time.Now().Truncate(time.Second).Add(-late))))
		alerts = append(alerts, must(e.Poll(t.Context()))(t)...)
		wantOneAlertEach(t, e, alerts, i+1)
	}
}

func TestDeletedEventsHideNoNewOnes(t *testing.T) {
	s := newStore(t, inventory.AgentSensor)
	e := openEpoch(t, s, commandRule("evil"))
	send(t, s, "ws01", process("1", "evil"), process("2", "evil"))
	alerts := must(e.Poll(t.Context()))(t)
	all := search.Body(object{"query": object{"match_all": object{}}})
	check(t, s.client.Do(t.Context(), esapi.DeleteByQueryRequest{Index: []string{s.sensorIndex()}, Body: all, Refresh: new(true)}, nil))
	send(t, s, "ws01", process("3", "evil"))
	wantOneAlertEach(t, e, append(alerts, must(e.Poll(t.Context()))(t)...), 3)
}

func TestMoreThanTenThousandHits(t *testing.T) {
	s := newStore(t, inventory.AgentSensor)
	e := openEpoch(t, s, commandRule("evil"))
	const n = 10_500
	docs, now := make([]search.Doc, n+n/10), time.Now()
	for i := range docs {
		command := "evil"
		if i%11 == 0 {
			command = "good"
		}
		docs[i] = arrived(s, process(strconv.Itoa(i), command), now) // all in one instant
	}
	check(t, s.client.Put(t.Context(), docs...))
	wantOneAlertEach(t, e, must(e.Poll(t.Context()))(t), n)
}

// dropShard makes an answer look as it does when a shard has failed: 200, with fewer hits.
func dropShard(answer object) {
	responses, _ := answer["responses"].([]any)
	for _, response := range responses {
		dropShard(response.(object))
	}
	if hits, ok := answer["hits"].(object); ok {
		hits["hits"], hits["total"] = []any{}, object{"value": 0}
		answer["_shards"] = object{"total": 2, "successful": 1, "failed": 1}
	}
}

func TestFaultsAtEveryStageLoseAndRepeatNothing(t *testing.T) {
	direct := newStore(t, inventory.AgentSensor)
	var mu sync.Mutex
	random, faults, faulty := rand.New(rand.NewPCG(1, 2)), map[string]int{}, false
	s := throughProxy(t, direct, func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		mu.Lock()
		defer mu.Unlock()
		if !faulty || random.IntN(4) > 0 {
			cluster.ServeHTTP(w, r)
			return
		}
		stage := r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:]
		faults[stage]++
		done := httptest.NewRecorder()
		cluster.ServeHTTP(done, r)
		var answer object
		if json.Unmarshal(done.Body.Bytes(), &answer) != nil || !strings.HasSuffix(stage, "search") {
			http.Error(w, "the work was done and the answer lost", http.StatusBadGateway)
			return
		}
		dropShard(answer)
		json.NewEncoder(w).Encode(answer)
	})
	e := openEpoch(t, s, commandRule("evil"))
	setFaulty := func(on bool) { mu.Lock(); faulty = on; mu.Unlock() }
	setFaulty(true)
	var alerts []*Alert
	const rounds = 10
	for i := range rounds {
		send(t, direct, "ws01", process(fmt.Sprint(i, "a"), "evil"), process(fmt.Sprint(i, "b"), "good"), process(fmt.Sprint(i, "c"), "evil"))
		if alerts = append(alerts, must(e.Poll(t.Context()))(t)...); len(alerts) != 2*(i+1) {
			t.Fatalf("%d alerts after round %d", len(alerts), i+1)
		}
		alerts = append(alerts, must(e.Poll(t.Context()))(t)...) // This one makes the copies.
	}
	setFaulty(false)
	wantOneAlertEach(t, e, alerts, 2*rounds)
	if count(t, e, Events) != 3*rounds || len(e.Events()) != 3*rounds {
		t.Errorf("%d events stored, %d listed", count(t, e, Events), len(e.Events()))
	}
	if faults["_search"] == 0 || faults["_bulk"] == 0 {
		t.Errorf("some stage met no fault: %v", faults)
	}
}

func TestClusterRestartLosesAndRepeatsNothing(t *testing.T) {
	testenv.Long(t, "OpenSearch")
	config := opensearch.Config{Dir: t.TempDir(), Cache: testenv.Cache(t)}
	server := must(opensearch.Start(t.Context(), config))(t)
	defer func() { check(t, server.Stop()) }()
	config.Port = must(strconv.Atoi(must(url.Parse(server.URL))(t).Port()))(t)
	s := must(Open(demoRange(t, "restart", inventory.AgentSensor, inventory.Server{URL: server.URL})))(t)
	e := openEpoch(t, s, commandRule("evil"))
	send(t, s, "ws01", process("1", "evil"))
	alerts := must(e.Poll(t.Context()))(t)
	send(t, s, "ws01", process("2", "evil"))
	check(t, e.collector.collect(t.Context())) // read, and neither copied nor alerted on
	send(t, s, "ws01", process("3", "evil"))
	check(t, server.Stop())

	brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := e.Poll(brief); err == nil || !strings.Contains(err.Error(), server.URL) {
		t.Errorf("while the cluster is down: %v", err)
	}
	polled := make(chan error)
	go func() {
		more, err := e.Poll(t.Context())
		alerts = append(alerts, more...)
		polled <- err
	}()
	server = must(opensearch.Start(t.Context(), config))(t)
	check(t, <-polled)
	wantOneAlertEach(t, e, alerts, 3)
}

func TestCorrelationFiresOnceAcrossPolls(t *testing.T) {
	s := newStore(t, inventory.AgentSensor)
	e := openEpoch(t, s, commandRule("knock"), `title: Three knocks
name: three
correlation: {type: event_count, rules: [knock], group-by: [Computer], timespan: 1h, condition: {gte: 3}}
level: critical
`)
	for i, host := range []string{"ws01", "eng01", "ws01", "eng01"} {
		send(t, s, host, process(strconv.Itoa(i), "knock"))
		if got := poll(t, e); len(got) > 0 {
			t.Fatalf("event %d raised %q", i, got)
		}
	}
	send(t, s, "ws01", process("last", "knock"))
	alerts := must(e.Poll(t.Context()))(t)
	if len(alerts) != 1 || alerts[0].Title != "Three knocks" || alerts[0].Host != "ws01" || len(alerts[0].EventIDs) != 3 {
		t.Fatalf("alerts %s", must(json.Marshal(alerts))(t))
	}
	if got := poll(t, e); len(got) > 0 {
		t.Errorf("again: %q", got)
	}
}

func TestAnAlertDoesNotWaitForTheCopyButASearchDoes(t *testing.T) {
	direct := newStore(t, inventory.AgentSensor)
	var writes atomic.Int32
	s := throughProxy(t, direct, func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if strings.HasSuffix(r.URL.Path, "_bulk") {
			writes.Add(1)
		}
		cluster.ServeHTTP(w, r)
	})
	e := openEpoch(t, s, commandRule("evil"))
	for i, read := range []func(event string) bool{
		func(event string) bool {
			return strings.Contains(string(must(e.Search(t.Context(), []byte(`{}`), Events))(t)), event)
		},
		func(event string) bool {
			return strings.Contains(string(must(e.Search(t.Context(), []byte(`{}`), Alerts))(t)), event)
		},
		func(event string) bool {
			must(e.StoredIndices(t.Context()))(t)
			return must(s.client.Search(t.Context(), e.Index(Events), object{"query": object{"ids": object{"values": event}}}))(t).Total == 1
		},
	} {
		send(t, direct, "ws01", process(strconv.Itoa(i), "evil"))
		writes.Store(0)
		alerts := must(e.Poll(t.Context()))(t)
		if len(alerts) != 1 || writes.Load() > 0 || len(e.Events()) != i+1 {
			t.Fatalf("%d alerts and %d events after %d writes", len(alerts), len(e.Events()), writes.Load())
		}
		if !read(alerts[0].EventIDs[0]) {
			t.Errorf("way %d does not find the alert's event", i)
		}
	}

	send(t, direct, "ws01", process("last", "evil"))
	poll(t, e)
	check(t, e.Close(t.Context()))
	_, _ = e.Search(t.Context(), []byte(`{}`)) // Whatever it answers, it must write nothing.
	if left := must(s.client.Indices(t.Context(), e.prefix+"*"))(t); len(left) > 0 {
		t.Errorf("a late search brought back %q", left)
	}
}

func TestSearchesBesidePollsSeeEveryAlertSoFar(t *testing.T) {
	s := newStore(t, inventory.AgentSensor)
	e := openEpoch(t, s, commandRule("evil"))
	const rounds = 20
	raised := make(chan int, rounds)
	var searching sync.WaitGroup
	defer searching.Wait()
	defer close(raised)
	searching.Go(func() {
		for n := range raised {
			brief, cancel := context.WithTimeout(t.Context(), time.Duration(n)*time.Millisecond)
			_, _ = e.Search(brief, []byte(`{}`)) // A defender gives up in the middle of a write.
			cancel()
			answer, err := e.Search(t.Context(), []byte(`{"size":100,"_source":false}`), Alerts, Events)
			if text := string(answer); err != nil || strings.Count(text, `"alert-`) < n || strings.Count(text, `"evt-`) < 2*n {
				t.Errorf("after %d alerts: %v, %s", n, err, text)
			}
		}
	})
	for i := range rounds {
		send(t, s, "ws01", process(fmt.Sprint(i, "a"), "evil"), process(fmt.Sprint(i, "b"), "good"))
		poll(t, e)
		raised <- len(e.Alerts())
	}
}
