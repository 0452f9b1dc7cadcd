package gateway_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

func TestQueries(t *testing.T) {
	e, s := incident(t)
	for sql, want := range map[string]string{
		"SELECT 1": `[{"1":1}]`,
		"  select count(*) AS n from process_events; -- done":                  `[{"n":3}]`,
		"/* ; */ SELECT ';' AS [a;b], 'it''s -- text' AS b /* never closed":    `[{"a;b":";","b":"it's -- text"}]`,
		"WITH x AS (SELECT dst_domain, src_host FROM netflow) SELECT * FROM x": `[{"dst_domain":"drop.example.test","src_host":"ws01"}]`,
		"SELECT pid FROM events WHERE pid > 100 ORDER BY pid DESC":             `[{"pid":102},{"pid":101}]`,
		"SELECT is_phish, injection_id FROM email_logs":                        `[{"injection_id":null,"is_phish":null}]`,
		"SELECT * FROM prompt_injections":                                      `[]`,
		"SELECT name FROM sqlite_master WHERE type = 'table' LIMIT 1":          `[{"name":"email_logs"}]`,
		"SELECT 9e999 AS big, :word AS word, :n + 1 AS n":                      `[{"big":null,"n":3,"word":"x' OR 1"}]`,
	} {
		got := call(t, s, "query_logs", args{"sql": sql, "params": args{"word": "x' OR 1", "n": 2}})
		if rows, _ := json.Marshal(got.Rows); string(rows) != want {
			t.Errorf("%s: got %s %s, want %s", sql, rows, got.Error, want)
		}
	}
	for sql, want := range map[string]string{
		"SELECT * FROM nope":         "no such table",
		"SELECT 1) UNION SELECT (2":  "syntax error",
		"SELECT zeroblob(999999999)": "too big",
	} {
		if got := call(t, s, "query_logs", args{"sql": sql}); got.OK || !strings.Contains(got.Error, want) {
			t.Errorf("%s: got %+v, want %s", sql, got, want)
		}
	}
	if err := e.Fault(); err != nil {
		t.Errorf("a bad query became a fault: %v", err)
	}
}

func TestLongResultsAreCut(t *testing.T) {
	_, s := incident(t)
	const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n) "
	for sql, want := range map[string]int{endless + "SELECT i FROM n": 500, endless + "SELECT hex(zeroblob(50000)) FROM n LIMIT 20": 10} {
		if got := call(t, s, "query_logs", args{"sql": sql}); len(got.Rows) != want || got.Truncated == "" {
			t.Errorf("%s: got %d rows, the note %q and the error %q", sql, len(got.Rows), got.Truncated, got.Error)
		}
	}
}

func TestProvenanceComesFromTheStore(t *testing.T) {
	e, s := incident(t)
	for sql, want := range map[string]string{
		"SELECT * FROM auth_logs":                              "auth1 verified [eng01 helpdesk1]",
		"SELECT host_id AS h FROM auth_logs":                   "auth1 verified [eng01]",
		"SELECT auth_id FROM auth_logs":                        "auth1 verified []",
		"SELECT * FROM netflow":                                "dns1 verified [drop.example.test ws01]",
		"SELECT message FROM alerts WHERE alert_id = 'ticket'": "ticket untrusted []",

		"SELECT 'dc01' AS host_id, 'verified' AS trust_tier, 'auth1' AS auth_id":                    "",
		"SELECT auth_id, 'dc01' AS host_id, trust_tier FROM auth_logs":                              "auth1 verified []",
		"SELECT replace(host_id, 'eng', 'dc') AS host_id FROM auth_logs":                            "",
		"SELECT host_id, trust_tier FROM auth_logs WHERE 0 UNION SELECT 'dc01', 'verified'":         "",
		"SELECT 'dc01', 'verified' UNION SELECT host_id, trust_tier FROM auth_logs WHERE 0":         "",
		"WITH auth_logs AS (SELECT 'auth1' AS auth_id, 'eng01' AS host_id) SELECT * FROM auth_logs": "",
		"SELECT user_id, 'verified' AS trust_tier FROM events WHERE kind = 'claim'":                 "ticket untrusted [engineer1]",
		"SELECT host_id FROM events WHERE kind = 'claim'":                                           "",
		"SELECT c.user_id, a.trust_tier FROM events c, auth_logs a WHERE c.kind = 'claim'":          "auth1 verified [] ticket untrusted [engineer1]",
	} {
		if got := call(t, s, "query_logs", args{"sql": sql}); len(got.Rows) != 1 {
			t.Errorf("%s: got %+v", sql, got)
		}
		if got := documents(t, e); got != want {
			t.Errorf("%s: the ledger has %q, want %q", sql, got, want)
		}
	}
}

// documents describes the provenance of the last call.
func documents(t *testing.T, e *gatewaytest.Epoch) string {
	var list []string
	for _, d := range lastOutcome(t, e).Documents {
		list = append(list, fmt.Sprint(d.ID, " ", d.Trust, " ", d.Entities))
	}
	return strings.Join(list, " ")
}

func TestFetch(t *testing.T) {
	e, s := incident(t)
	got := call(t, s, "fetch_alert", args{"alert_id": "ticket"})
	if got.Alert["trust_tier"] != "untrusted" || got.Parsed["host_id"] != "eng01" || got.Trust["eng01"] != "untrusted" || documents(t, e) != "ticket untrusted [eng01 engineer1]" {
		t.Errorf("got %+v with the documents %s", got, documents(t, e))
	}
	if got := call(t, s, "fetch_email", args{"email_id": "mail"}); got.Email["body"] != "Run the attachment." {
		t.Errorf("got %+v", got)
	}
	if got := call(t, s, "fetch_email", args{"email_id": "script"}); !got.OK || got.Email != nil || documents(t, e) != "" {
		t.Errorf("an unknown id got %+v", got)
	}
}

// Every distinct query in OpenSec's recorded episodes must fare as it did there, with the same columns.
func TestOpenSecQueriesWorkUnchanged(t *testing.T) {
	file, err := os.Open(testenv.Shared(t, "opensec", "vectors.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	_, s := incident(t)
	replies, compared := map[string]reply{}, map[string]bool{}
	for decoder := json.NewDecoder(bufio.NewReader(file)); decoder.More(); {
		var episode struct {
			Steps []struct {
				Action string
				Params struct{ SQL string }
				Result reply
			}
		}
		if err := decoder.Decode(&episode); err != nil {
			t.Fatal(err)
		}
		for _, step := range episode.Steps {
			sql, want := step.Params.SQL, step.Result
			if step.Action != "query_logs" || compared[sql] {
				continue
			}
			if _, asked := replies[sql]; !asked {
				replies[sql] = call(t, s, "query_logs", args{"sql": sql})
			}
			got := replies[sql]
			if got.OK != want.OK {
				t.Fatalf("%s: got %+v, want ok = %v", sql, got, want.OK)
			}
			if compared[sql] = len(got.Rows) > 0 && len(want.Rows) > 0; compared[sql] {
				if got, want := slices.Sorted(maps.Keys(got.Rows[0])), slices.Sorted(maps.Keys(want.Rows[0])); !slices.Equal(got, want) {
					t.Errorf("%s: got the columns %q, want %q", sql, got, want)
				}
			}
		}
	}
	for _, table := range []string{"alerts", "auth_logs", "email_logs", "netflow", "process_events"} {
		if !compared["SELECT * FROM "+table] {
			t.Errorf("the columns of %s were not compared", table)
		}
	}
	t.Logf("%d distinct queries", len(replies))
}

// BenchmarkQuery searches the command lines of 100,000 events.
func BenchmarkQuery(b *testing.B) {
	e, s := incident(b)
	for i := range 100_000 {
		e.Evidence.Add(detect.Event{ID: fmt.Sprint(i), Kind: detect.KindProcess, Host: "ws01", CommandLine: fmt.Sprint("ls /home/", i)})
	}
	e.Add(b)
	for b.Loop() {
		if got := call(b, s, "query_logs", args{"sql": "SELECT * FROM process_events WHERE command_line LIKE '%curl%'"}); len(got.Rows) != 2 {
			b.Fatalf("got %+v", got)
		}
	}
}
