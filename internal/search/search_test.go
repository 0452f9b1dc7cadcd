package search

import (
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"labctl.invalid/labctl.git/inventory"
)

// answering returns a client whose every request gets one answer.
func answering(t *testing.T, status int, body string) *Client {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		w.Write([]byte(body))
	}))
	t.Cleanup(server.Close)
	client, err := New(inventory.Server{URL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestInfoTellsTheProductsApart(t *testing.T) {
	for body, want := range map[string]string{
		`{"version":{"number":"8.19.0"},"tagline":"You Know, for Search"}`:     "Elasticsearch",
		`{"version":{"number":"3.5.0","distribution":"opensearch"}}`:           "OpenSearch",
		`{"version":{"number":"7.10.2"},"tagline":"The OpenSearch Project: "}`: "OpenSearch",
		`{"status":"some other API"}`:                                          "",
		`<html>`:                                                               "",
	} {
		if info, err := answering(t, 200, body).Info(t.Context()); info.Product != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %+v, %v", body, info, err)
		}
	}
}

func TestFailedAndPartialSearchesAreErrors(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
		transient  bool
	}{
		{200, `{"_shards":{"total":3,"successful":2,"failed":1,"failures":[{"reason":{"reason":"node left"}}]}}`, "1 of 3 shards failed: node left", true},
		{200, `{"_shards":{"total":3,"successful":2,"failed":0}}`, "1 of 3 shards failed", true},
		{200, `{"timed_out":true}`, "timed out", true},
		{400, `{"error":{"type":"circuit_breaking_exception","reason":"too large"}}`, "too large", true},
		{400, `{"error":{"type":"search_phase","reason":"all failed","root_cause":[{"type":"x","reason":"bad number"}]}}`, "bad number", false},
		{400, `{"error":{"type":"x","reason":"invalid","root_cause":[{"type":"x","reason":"invalid"}],"caused_by":{"reason":"parsing: no such type","caused_by":{"reason":"no such type"}}}}`,
			"invalid: parsing: no such type (400", false},
		{401, `Unauthorized`, "Unauthorized", false},
	} {
		client := answering(t, c.status, c.body)
		_, errSearch := client.Search(t.Context(), "i", Object{})
		for _, err := range []error{errSearch, client.Scan(t.Context(), "i", nil, nil)} {
			if err == nil || !strings.Contains(err.Error(), c.want) || Transient(err) != c.transient {
				t.Errorf("%s: got %v", c.body, err)
			}
		}
	}
}

func TestFullDiskInsideA200FailsTheWrite(t *testing.T) {
	client := answering(t, 200, `{"items":[{"create":{"status":201}},
		{"create":{"status":429,"error":{"type":"cluster_block_exception","reason":"disk usage exceeded flood-stage watermark"}}}]}`)
	if _, err := client.Append(t.Context(), []Doc{{Index: "i"}, {Index: "i"}}, false); err == nil || !strings.Contains(err.Error(), "disk usage") {
		t.Errorf("got %v", err)
	}
}

func TestCredentialsAndTrust(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Write([]byte(`{"version":{"number":"` + r.URL.Path + " " + r.Header.Get("Authorization") + `"}}`))
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	trust := inventory.TLS{CAFile: filepath.Join(t.TempDir(), "ca.pem")}
	if err := os.WriteFile(trust.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SEARCH_SECRET", "pw")
	secret := inventory.Secret{Env: "SEARCH_SECRET"}
	for want, settings := range map[string]inventory.Server{
		"/ Basic bWU6cHc=": {URL: server.URL, TLS: trust, User: "me", Password: secret},
		"/es/ APIKey pw":   {URL: server.URL + "/es/", TLS: trust, APIKey: secret},
		"":                 {URL: server.URL, APIKey: secret},
	} {
		client, err := New(settings)
		if err != nil {
			t.Fatal(err)
		}
		if info, err := client.Info(t.Context()); info.Version != want {
			t.Errorf("got %q, %v; want %q", info.Version, err, want)
		}
	}
}

func TestAnAnswerIsReadOnlyUpToItsLimit(t *testing.T) {
	endless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for {
			if _, err := w.Write(make([]byte, 4096)); err != nil {
				return
			}
		}
	}))
	defer endless.Close()
	client, err := New(inventory.Server{URL: endless.URL})
	if err != nil {
		t.Fatal(err)
	}
	if err := client.DoUpTo(t.Context(), esapi.SearchRequest{}, 1<<20, nil); !errors.Is(err, ErrTooLarge) || Transient(err) {
		t.Errorf("got %v", err)
	}
	var got []int
	if err := answering(t, 200, "[1,2]").DoUpTo(t.Context(), esapi.SearchRequest{}, 5, &got); err != nil || len(got) != 2 {
		t.Errorf("an answer of just the limit gave %v, %v", got, err)
	}
}
