package detect

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/guest/probe"
	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/inventory"
)

func TestIntakeRefusals(t *testing.T) {
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "a secret of the cluster's", http.StatusServiceUnavailable)
	}))
	defer down.Close()
	intake := NewIntake(must(search.New(inventory.Server{URL: down.URL}))(t), testKey)
	token, event := testKey.Token("lab", "ws01"), lines(process("1", "id"))
	for _, c := range []struct {
		name, method, path, token, body string
		want                            int
	}{
		{"no token", "POST", "/v1/events", "", event, 401},
		{"another host's name", "POST", "/v1/events", strings.Replace(token, "ws01", "dc01", 1), event, 401},
		{"another range's name", "POST", "/v1/events", "x" + token, event, 401},
		{"another key", "POST", "/v1/events", IntakeKey("other").Token("lab", "ws01"), event, 401},
		{"reading", "GET", "/v1/events", token, "", 405},
		{"deleting", "DELETE", "/v1/events", token, "", 405},
		{"the cluster's API", "POST", "/_search", token, "", 404},
		{"too large", "POST", "/v1/events", token, strings.Repeat("x", maxIntakeBytes+1), 413},
		{"cluster down", "POST", "/v1/events", token, event, 503},
	} {
		if got := post(intake, c.method, c.path, c.token, c.body); got.Code != c.want || strings.Contains(got.Body.String(), "secret") {
			t.Errorf("%s: got %d %s, want %d", c.name, got.Code, got.Body, c.want)
		}
	}
}

func TestIntakeAppendsOnceUnderTheTokensHost(t *testing.T) {
	s := newStore(t, inventory.AgentSensor)
	claim := process("1", "first")
	claim["host.name"], claim["host"], claim["event.ingested"] = "dc01", object{"name": "dc01"}, "2001-01-01T00:00:00Z"
	misfit := process("3", "misfit")
	misfit["source"] = object{"ip": "no address"}
	body := lines(claim, process("1", "rewritten")) + "{broken\n\n{}\n" + lines(misfit, process("4", strings.Repeat("é", 40_000)))
	var got receipt
	answer := post(NewIntake(s.client, testKey), "POST", "/v1/events", testKey.Token(s.rng.Name, "ws01"), body)
	check(t, json.Unmarshal(answer.Body.Bytes(), &got))
	if got.Accepted != 3 || len(got.Rejected) != 3 || got.Rejected[3] == "" || got.Rejected[5] != "event.id is missing" || got.Rejected[6] == "" {
		t.Errorf("receipt %+v", got)
	}
	send(t, s, "eng01", process("1", "same id"))

	for want, query := range map[int]object{
		3: timeRange("event.ingested", "gte", time.Now().Add(-time.Hour)),
		2: {"term": object{"host.name": "ws01"}},
		1: {"term": object{"process.command_line": "first"}},
		0: {"term": object{"host.name": "dc01"}},
	} {
		if got := must(s.client.Search(t.Context(), s.sensorIndex(), object{"query": query}))(t); got.Total != want {
			t.Errorf("%v finds %d, want %d", query, got.Total, want)
		}
	}
}

func TestIntakeKeyIsMadeOnceAndKeptPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys", "intake")
	if first := must(LoadIntakeKey(path))(t); !bytes.Equal(first, must(LoadIntakeKey(path))(t)) {
		t.Error("the key changed")
	}
	if mode := must(os.Stat(path))(t).Mode(); mode != 0o600 {
		t.Errorf("mode %v", mode)
	}
	check(t, os.WriteFile(path, nil, 0o600))
	if _, err := LoadIntakeKey(path); err == nil {
		t.Error("an empty key was accepted")
	}
}

// wantNoProbe fails if the probe is found.
func wantNoProbe(t *testing.T, s *Store, host, word string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if err := s.AwaitProbe(ctx, host, word); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), host) {
		t.Errorf("awaiting %s: %v", host, err)
	}
}

func TestProbeNeedsThatHostAndThatWord(t *testing.T) {
	s, word := newStore(t, inventory.AgentSensor), probe.New()
	wantNoProbe(t, s, "ws01", word) // The index does not exist yet.
	send(t, s, "dc01", process("1", "true "+word))
	send(t, s, "ws01", process("2", "true "+probe.New()))
	wantNoProbe(t, s, "ws01", word)

	found := make(chan error)
	go func() { found <- s.AwaitProbe(t.Context(), "ws01", word) }()
	send(t, s, "ws01", process("3", "true "+word))
	check(t, <-found)
}
