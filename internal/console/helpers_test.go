package console_test

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"labctl.invalid/labctl.git/internal/console"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/playbooks"
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// site is a console on a simulated range, whose evidence a test can add to.
type site struct {
	tb    testing.TB
	dir   string
	Range *epochtest.Range
	edits []func(*inventory.Scenario)
	wraps epoch.Range // stands in for Range, if set

	cookie   string // its name, if that is not the demo range's
	links    *console.Links
	server   *httptest.Server
	operator person
	stop     func()

	mu       sync.Mutex
	evidence *gatewaytest.Evidence // of the epoch in play
	conns    []net.Conn

	playedGuests
}

func newSite(tb testing.TB, edits ...func(*inventory.Scenario)) *site {
	s := &site{tb: tb, dir: tb.TempDir(), Range: epochtest.New(epochtest.Demo(tb)), edits: edits}
	s.serve("127.0.0.1:0")
	tb.Cleanup(func() { s.stop() })
	s.operator = s.invite("Olu", console.Operator)
	return s
}

// serve starts a server on the site's folder.
func (s *site) serve(address string) {
	scenarios, err := inventory.LoadScenarios(inventory.DemoScenario)
	check(s.tb, err)
	scenarios[0], err = scenarios[0].Bind(s.Range.Spec, 0)
	check(s.tb, err)
	for _, edit := range s.edits {
		edit(scenarios[0])
	}
	supervised, err := playbooks.Load("supervised")
	check(s.tb, err)
	s.links, err = console.OpenLinks(filepath.Join(s.dir, "links.json"))
	check(s.tb, err)
	c := console.New(console.Config{
		Spec: s.Range.Spec, Links: s.links, Dir: filepath.Join(s.dir, "run"), Key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)),
		Scenarios: scenarios, Playbooks: []*playbooks.Playbook{supervised}, Terminal: console.Operator, Cache: testenv.Cache(s.tb),
	})
	listener, err := net.Listen("tcp", address)
	check(s.tb, err)
	s.server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: c, ConnState: s.track}}
	s.server.Start()

	lab := s.Range.Lab()
	lab.Range = cmp.Or(s.wraps, lab.Range)
	watch := lab.Watch
	lab.Watch = func(ctx context.Context, id string) (epoch.Telemetry, error) {
		inner, err := watch(ctx, id)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.evidence = &gatewaytest.Evidence{}
		return &scripted{Telemetry: inner, evidence: s.evidence}, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { c.Run(ctx, lab, s) })
	s.stop = func() {
		s.server.Close()
		s.dropConnections()
		cancel()
		running.Wait()
		check(s.tb, s.links.Close())
	}
}

func (s *site) track(conn net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state == http.StateHijacked {
		s.conns = append(s.conns, conn)
	}
}

// dropConnections cuts every WebSocket without a word.
func (s *site) dropConnections() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.conns {
		conn.Close()
	}
}

func (s *site) Hosts(context.Context) (map[string]console.Machine, error) {
	machines := map[string]console.Machine{}
	for _, host := range s.Range.Spec.Hosts {
		machines[host.Name] = console.Machine{State: "running"}
	}
	return machines, nil
}

// Probe finds every agent but dc01's.
func (s *site) Probe(_ context.Context, host string) error {
	if host == "dc01" {
		return io.EOF
	}
	return nil
}

// scripted is telemetry that holds only what the test adds.
type scripted struct {
	epoch.Telemetry
	evidence *gatewaytest.Evidence

	mu     sync.Mutex
	polled int
}

func (t *scripted) Events() []*detect.Event { return t.evidence.Events() }
func (t *scripted) Emails() []*detect.Email { return t.evidence.Emails() }

// StoredIndices and StoredDocuments let the epoch be recorded, without the cluster's documents.
func (t *scripted) StoredIndices(context.Context) ([]detect.StoredIndex, error) { return nil, nil }

func (t *scripted) StoredDocuments(context.Context, detect.Table, []string) (map[string]detect.StoredDocument, error) {
	return nil, nil
}

// Alerts shows an alert only once it has been polled, as a detector does.
func (t *scripted) Alerts() []*detect.Alert {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.evidence.Alerts()[:t.polled]
}

// Poll returns the alerts but those of a flood, which would take the ledger long to sync.
func (t *scripted) Poll(context.Context) (raised []*detect.Alert, _ error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, alert := range t.evidence.Alerts()[t.polled:] {
		if t.polled++; alert.RuleID != "flood" {
			raised = append(raised, alert)
		}
	}
	return raised, nil
}

func (s *site) add(documents ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.evidence.Add(documents...)
}

// flood adds the alerts numbered from first up to end.
func (s *site) flood(first, end int) {
	for i := first; i < end; i++ {
		s.add(detect.Alert{ID: fmt.Sprint("a", i), RuleID: "flood", Title: fmt.Sprintf("Alert number %d.", i), Level: "low", Host: "ws01"})
	}
}

// start begins an epoch whose intruder takes one step and then waits.
func (s *site) start(playbook string) {
	s.tb.Helper()
	s.operator.await(`"phase":"idle"`)
	s.operator.must("POST /api/control/start", fmt.Sprintf(`{"playbook": %q, "pause_seconds": 3600}`, playbook))
	s.operator.await(`"phase":"playing"`)
}

// end ends the epoch in play, and returns its id once it is sealed.
func (s *site) end() string {
	s.tb.Helper()
	s.operator.must("POST /api/control/end", "")
	s.operator.await(`"phase":"idle"`)
	return between(s.operator.must("GET /api/state", ""), `"epoch":"`, `"`)
}

// restart stops the server, and starts another at its address.
func (s *site) restart() {
	address := s.server.Listener.Addr().String()
	s.stop()
	s.serve(address)
}

// ledger returns the first epoch's ledger.
func (s *site) ledger() string {
	paths, _ := filepath.Glob(filepath.Join(s.dir, "run", "e001*", "ledger.jsonl"))
	data, err := os.ReadFile(paths[0])
	check(s.tb, err)
	return string(data)
}

// person is somebody with a link.
type person struct {
	site       *site
	id, secret string
}

func (s *site) invite(name string, role console.Role) person {
	link, secret, err := s.links.Issue(name, role, time.Hour)
	check(s.tb, err)
	return person{s, link.ID, secret}
}

func (p person) link() string { return p.site.server.URL + console.JoinPath(p.secret) }

func (p person) header(extra []string) http.Header {
	header := http.Header{"Cookie": {cmp.Or(p.site.cookie, "labctl-demo") + "=" + p.secret}}
	for i := 0; i < len(extra); i += 2 {
		header.Set(extra[i], extra[i+1])
	}
	return header
}

// send makes a request such as "GET /api/state", with pairs of further headers.
func (p person) send(request, body string, headers ...string) (int, string) {
	p.site.tb.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequest(method, p.site.server.URL+path, strings.NewReader(body))
	check(p.site.tb, err)
	r.Header, r.Close = p.header(headers), true
	response, err := http.DefaultTransport.RoundTrip(r)
	check(p.site.tb, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	check(p.site.tb, err)
	return response.StatusCode, string(reply)
}

func (p person) must(request, body string) string {
	p.site.tb.Helper()
	status, reply := p.send(request, body)
	if status != http.StatusOK {
		p.site.tb.Fatalf("%s: got %d %s", request, status, reply)
	}
	return reply
}

// await waits until the person's state holds a text.
func (p person) await(text string) {
	p.site.tb.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(5 * time.Millisecond) {
		if state := p.must("GET /api/state", ""); strings.Contains(state, text) {
			return
		} else if time.Now().After(deadline) {
			p.site.tb.Fatalf("the state never had %s: %s", text, state)
		}
	}
}

// dial opens a WebSocket, or returns the status with which it was refused.
func (p person) dial(path string, headers ...string) (*websocket.Conn, int) {
	conn, response, err := websocket.Dial(context.Background(), p.site.server.URL+path, &websocket.DialOptions{HTTPHeader: p.header(headers)}) //nolint:bodyclose // Dial closes it.
	if err != nil && response == nil {
		p.site.tb.Error(err)
		return nil, 0
	}
	if conn != nil {
		conn.SetReadLimit(-1)
		p.site.tb.Cleanup(func() { _ = conn.CloseNow() })
	}
	return conn, response.StatusCode
}

// follower reads the live feed as a page does, but keeps any repeats.
type follower struct {
	person
	stream string
	after  int
	alerts []string
}

// until connects, reads until it has n alerts, and hangs up.
func (f *follower) until(n int) error {
	conn, status := f.dial(fmt.Sprintf("/api/live?stream=%s&after=%d", f.stream, f.after))
	if conn == nil {
		return fmt.Errorf("the connection was refused with %d", status)
	}
	defer func() { _ = conn.CloseNow() }()
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	defer cancel()
	for first := true; first || len(f.alerts) < n; first = false {
		_, data, err := conn.Read(ctx)
		if err != nil {
			return err
		}
		// Decoding 50 viewers' JSON would take most of the package's time. The browser tests parse it.
		parts := strings.Split(string(data), `{"seq":`)
		if stream := between(parts[0], `"stream":"`, `"`); stream != f.stream {
			f.stream, f.after, f.alerts = stream, 0, nil
		}
		for _, item := range parts[1:] {
			if f.after, err = strconv.Atoi(between(item, "", ",")); err != nil {
				return err
			}
			if id := between(item, `"alert":{"id":"`, `"`); id != "" {
				f.alerts = append(f.alerts, id)
			}
		}
	}
	return nil
}

// between returns what follows the first start, up to the next end.
func between(text, start, end string) string {
	_, text, _ = strings.Cut(text, start)
	text, _, _ = strings.Cut(text, end)
	return text
}
