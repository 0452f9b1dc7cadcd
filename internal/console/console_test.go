package console_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"labctl.invalid/labctl.git/internal/console"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
	"labctl.invalid/labctl.git/inventory"
)

const isolateWS01 = `{"host_id": "ws01"}`

func TestDeadLinksAreRefused(t *testing.T) {
	s := newSite(t)
	s.start("")
	_, expired, err := s.links.Issue("Eve", console.Operator, time.Nanosecond)
	check(t, err)
	revoked := s.invite("Rae", console.Operator)
	s.operator.must("DELETE /api/links/"+revoked.id, "")
	for name, p := range map[string]person{"missing": {site: s}, "made up": {site: s, secret: "GUESS"}, "expired": {site: s, secret: expired}, "revoked": revoked} {
		for _, request := range []string{"GET /", "GET /join/" + p.secret + "X", "GET /api/state", "POST /api/tools/isolate_host", "POST /v1/tools/isolate_host"} {
			if name != "missing" {
				request = strings.TrimSuffix(request, "X")
			}
			if status, _ := p.send(request, isolateWS01, "Authorization", "Bearer "+p.secret); status != http.StatusUnauthorized {
				t.Errorf("%s with a %s link got %d", request, name, status)
			}
		}
		if _, status := p.dial("/api/live"); status != http.StatusUnauthorized {
			t.Errorf("a WebSocket with a %s link got %d", name, status)
		}
	}
	if slices.Contains(s.Range.Log(), "Isolate ws01") {
		t.Error("ws01 was isolated")
	}
}

// awaitClose reads until the server hangs up.
func awaitClose(t *testing.T, conn *websocket.Conn) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for err := error(nil); err == nil; {
		_, _, err = conn.Read(ctx)
	}
	if ctx.Err() != nil {
		t.Error("the connection stayed open")
	}
}

func TestConnectionsEndWithTheirLink(t *testing.T) {
	s := newSite(t)
	s.start("")
	p := s.invite("Rae", console.Operator)
	live, _ := p.dial("/api/live")
	terminal, _ := p.dial("/api/terminal/ws01")
	s.operator.must("DELETE /api/links/"+p.id, "")
	awaitClose(t, live)
	awaitClose(t, terminal)

	_, brief, err := s.links.Issue("Eve", console.Observer, 300*time.Millisecond)
	check(t, err)
	if conn, _ := (person{site: s, secret: brief}).dial("/api/live"); conn != nil { // On a slow machine it has expired already.
		awaitClose(t, conn)
	}
}

func TestRoles(t *testing.T) {
	s := newSite(t)
	s.start("")
	s.add(gatewaytest.Incident()...)
	observer, analyst := s.invite("Obi", console.Observer), s.invite("Ana", console.Analyst)
	check(t, (&follower{person: observer}).until(4))
	for _, c := range []struct {
		request, body     string
		observer, analyst int
	}{
		{"POST /api/tools/fetch_alert", `{"alert_id": "script"}`, 200, 200},
		{"POST /api/tools/isolate_host", isolateWS01, 403, 200},
		{"POST /api/tools/isolate_host?epoch=e000", isolateWS01, 409, 409},
		{"POST /v1/tools/release_host", isolateWS01, 403, 200},
		{"POST /api/notes", `{"topic": "claim", "about": "script"}`, 403, 200},
		{"POST /api/notes", `{"topic": "noise", "about": "script"}`, 403, 400},
		{"POST /api/approvals/approval-1", `{"approve": true}`, 403, 400},
		{"POST /api/control/end", "", 403, 403},
		{"POST /api/links", `{"name": "Me", "role": "operator", "minutes": 5}`, 403, 403},
		{"DELETE /api/links/" + s.operator.id, "", 403, 403},
		{"GET /api/terminal/ws01", "", 403, 403},
		{"GET /api/debrief", "", 409, 409},
		{"GET /api/briefing", "", 200, 200},
	} {
		for p, want := range map[person]int{observer: c.observer, analyst: c.analyst} {
			if status, reply := p.send(c.request, c.body, "Authorization", "Bearer "+p.secret); status != want {
				t.Errorf("%s: got %d %s, want %d", c.request, status, reply, want)
			}
		}
	}
	if written := s.ledger(); strings.Contains(written, "Obi") || strings.Count(written, `"kind":"intent","principal":"Ana"`) != 3 || strings.Contains(written, analyst.secret) {
		t.Errorf("the ledger has:\n%s", written)
	}
}

func TestTruthWaitsForTheSeal(t *testing.T) {
	s := newSite(t)
	s.start("")
	analyst := s.invite("Ana", console.Analyst)
	s.operator.await("run_script")
	for _, request := range []string{"GET /api/state", "GET /v1/epoch", "GET /v1/feed"} {
		status, reply := analyst.send(request, "", "Authorization", "Bearer "+analyst.secret)
		if status != http.StatusOK || strings.Contains(reply, inventory.DemoScenario) || strings.Contains(reply, "run_script") {
			t.Errorf("%s gave an analyst %d %s", request, status, reply)
		}
	}
	s.add(gatewaytest.Incident()...)
	for !strings.Contains(analyst.must("POST /api/tools/query_logs", `{"sql": "SELECT * FROM events"}`), "proc1") {
		time.Sleep(5 * time.Millisecond)
	}
	analyst.must("POST /api/tools/isolate_host", isolateWS01)
	s.invite("Ben", console.Analyst).must("POST /api/tools/submit_report", `{"summary_json": {}}`)
	analyst.await(`"debrief":true`)
	debrief := analyst.must("GET /api/debrief", "")
	for _, want := range []string{`"success":true`, `"defender":"team"`, `"comparable":true`, `"patient_zero_host":"ws01"`, `"principal":"Ana","title":"isolate_host ws01"`, `"principal":"Ben"`} {
		if !strings.Contains(debrief, want) {
			t.Errorf("the debrief lacks %s: %s", want, debrief)
		}
	}
}

func TestOtherOriginsAreRefused(t *testing.T) {
	s := newSite(t)
	s.start("")
	for _, header := range [][]string{{"Origin", "https://other.example.test"}, {"Origin", "http://127.0.0.1:1"}, {"Origin", "null"}, {"Sec-Fetch-Site", "same-site"}} {
		for _, request := range []string{"GET /api/state", "POST /api/tools/isolate_host", "POST /api/control/end"} {
			if status, _ := s.operator.send(request, isolateWS01, header...); status != http.StatusForbidden {
				t.Errorf("%s with %q got %d", request, header, status)
			}
		}
		for _, path := range []string{"/api/live", "/api/terminal/ws01"} {
			if _, status := s.operator.dial(path, header...); status != http.StatusForbidden {
				t.Errorf("the WebSocket %s with %q got %d", path, header, status)
			}
		}
	}
	if _, status := s.operator.dial("/api/live", "Origin", s.server.URL); status != http.StatusSwitchingProtocols {
		t.Errorf("the console's own origin got %d", status)
	}
}

func TestOneOrderAtATime(t *testing.T) {
	s := newSite(t)
	s.start("")
	for request, want := range map[string]int{"start": 409, "revert": 409, "pause": 200, "explode": 404} {
		if status, reply := s.operator.send("POST /api/control/"+request, ""); status != want {
			t.Errorf("%s: got %d %s, want %d", request, status, reply, want)
		}
	}
	s.operator.await(`"paused":true`)
	terminal, _ := s.operator.dial("/api/terminal/ws01")
	s.operator.await(`"comparable":false`)
	s.operator.must("POST /api/control/end", "")
	awaitClose(t, terminal)
	s.operator.await(`"phase":"idle"`)
	if written := s.ledger(); !strings.Contains(written, `"kind":"terminal","principal":"Olu"`) || !strings.Contains(written, `"kind":"seal"`) {
		t.Errorf("the ledger has:\n%s", written)
	}
	s.Range.Fail("Revert", os.ErrDeadlineExceeded)
	s.operator.must("POST /api/control/revert", "")
	s.operator.await(`"problem":"i/o timeout"`)
	s.start("")
	s.operator.await(`"epoch":"e002`)
}

// watchFlood has viewers follow a flood of alerts, each losing its connection half way.
func watchFlood(tb testing.TB, s *site, viewers, alerts int) {
	var watching sync.WaitGroup
	for i := range viewers {
		f := follower{person: s.invite(fmt.Sprint("viewer ", i), console.Observer)}
		watching.Go(func() {
			for _, n := range []int{alerts / 2, alerts} {
				if err := f.until(n); err != nil {
					tb.Error(err)
				}
			}
			for i, id := range f.alerts {
				if id != fmt.Sprint("a", i) {
					tb.Errorf("alert %d is %s", i, id)
					return
				}
			}
		})
	}
	s.flood(0, alerts)
	watching.Wait()
}

func TestViewersGetEachAlertOnce(t *testing.T) {
	s, alerts := newSite(t), 10_000
	if testing.Short() {
		alerts = 1200
	}
	s.start("")
	watchFlood(t, s, 50, alerts)
}

// BenchmarkFlood measures how long 10,000 alerts take to reach 50 viewers, who share the machine.
func BenchmarkFlood(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		s := newSite(b)
		s.start("")
		b.StartTimer()
		watchFlood(b, s, 50, 10_000)
	}
}

func TestRestartAfterACrash(t *testing.T) {
	s := newSite(t)
	s.start("")
	s.add(gatewaytest.Incident()...)
	f := follower{person: s.invite("Ana", console.Analyst)}
	check(t, f.until(4))
	before, unsealed := slices.Clone(f.alerts), s.ledger()
	s.stop()
	paths, _ := filepath.Glob(filepath.Join(s.dir, "run", "*", "ledger.jsonl"))
	check(t, os.Remove(paths[0]))
	check(t, os.WriteFile(paths[0], []byte(unsealed), 0o600)) // as kill -9 would have left it

	s.serve("127.0.0.1:0")
	f.await(`"debrief":true`)
	check(t, f.until(4))
	if debrief := f.must("GET /api/debrief", ""); !slices.Equal(f.alerts, before) || !strings.Contains(debrief, `"status":"infra_error"`) {
		t.Errorf("got the alerts %q after %q, and the debrief %s", f.alerts, before, debrief)
	}
	s.start("")
}
