// Package console serves the browser console in which people work an epoch.
//
// The console adds no way to act on a range but the terminal and the desktop:
// all else goes through the epoch's gateway, under each person's name. Pages come from
// the binary, and follow the gateway's feed over a WebSocket.
package console

import (
	"context"
	"crypto/ed25519"
	"embed"
	"io/fs"
	"net/http"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/playbooks"
)

//go:embed web
var web embed.FS

// Site is what the console asks of a range outside any epoch's rules.
type Site interface {
	// Hosts reads each host's power state and whether it is isolated.
	Hosts(ctx context.Context) (map[string]Machine, error)
	// Probe returns once a fresh event of the host's sensor or vendor agent is searchable.
	Probe(ctx context.Context, host string) error
	Guests
}

// Machine is a host's VM as the hypervisor reports it.
type Machine struct {
	State    string
	Isolated bool
}

// Config is what a console serves.
type Config struct {
	Spec  *inventory.Range
	Links *Links
	// Dir holds the epochs' ledgers, which Key signs.
	Dir string
	Key ed25519.PrivateKey
	// Scenarios, bound to the range, and Playbooks are what an operator may choose from.
	Scenarios []*inventory.Scenario
	Playbooks []*playbooks.Playbook
	// Replays are tasks on recordings of Spec. If there are any, they are all that an operator may choose from.
	Replays []*epoch.Task
	// Terminal is the least role that may open a terminal or a desktop. "" allows nobody.
	Terminal Role
	// Cache is labctl's cache folder, which keeps their libraries.
	Cache string
}

// Console is the handler of the pages, their API and the gateway's own routes.
type Console struct {
	config   Config
	gateways *gateway.Server
	handler  http.Handler
	orders   chan func(context.Context) // work on the range, which Run does one piece at a time
	recheck  chan struct{}              // asks for a fresh look at the hosts
	history  history

	mu      sync.Mutex
	changed chan struct{}
	lab     *epoch.Lab // nil until Run
	site    Site
	series  *epoch.Series // opened with the first epoch, since that reverts the range
	round   *round        // the epoch in play, or the last one; nil before the first
	busy    string        // what the range is occupied with, or ""
	problem string        // why the last order failed
	health  map[string]health
	plant   *epoch.Plant // as read between epochs
	gauge   *gauge
	viewers map[*Link]int

	withheld string    // the epoch whose answers stay closed, because other teams are still playing its scenario
	reverted time.Time // when the last order ended, if it was a revert that worked
}

// New returns a console that says that the range is being prepared, until Run is called.
func New(config Config) *Console {
	c := &Console{
		gauge:  gaugeOf(config.Spec),
		config: config, gateways: gateway.NewServer(), orders: make(chan func(context.Context), 1), recheck: make(chan struct{}, 1),
		changed: make(chan struct{}), busy: phaseOpening, health: map[string]health{}, viewers: map[*Link]int{},
	}
	assets, _ := fs.Sub(web, "web") // The folder is embedded above.
	mux := http.NewServeMux()
	mux.Handle("GET /assets/", http.StripPrefix("/assets/", http.FileServerFS(assets)))
	mux.HandleFunc("GET /{$}", c.servePage)
	mux.HandleFunc("GET /join/{secret}", c.join)
	mux.Handle("/v1/", c.asGateway())
	mux.Handle("/mcp", c.asGateway())
	mux.Handle("GET /api/live", c.allow(Observer, c.serveLive))
	c.routeGuests(mux)
	for _, route := range []struct {
		pattern string
		least   Role
		handle  func(*Link, *http.Request) (any, error)
	}{
		{"GET /api/state", Observer, func(link *Link, _ *http.Request) (any, error) { return c.state(link), nil }},
		{"GET /api/briefing", Observer, c.serveBriefing},
		{"GET /api/debrief", Observer, c.serveDebrief},
		{"GET /api/epochs", Observer, c.serveHistory},
		{"GET /api/epochs/{id}/debrief", Observer, c.servePastDebrief},
		{"GET /api/epochs/{id}/briefing", Observer, c.servePastBriefing},
		{"POST /api/epochs/{id}/tools/{tool}", Observer, c.servePastTool},
		{"POST /api/tools/{tool}", Observer, c.serveTool},
		{"GET /api/impact", Analyst, c.serveImpact},
		{"POST /api/notes", Analyst, c.serveNote},
		{"POST /api/approvals/{id}", Analyst, c.serveDecision},
		{"POST /api/control/{order}", Operator, c.serveControl},
		{"POST /api/links", Operator, c.serveIssue},
		{"DELETE /api/links/{id}", Operator, c.serveRevoke},
	} {
		mux.Handle(route.pattern, c.allow(route.least, answer(route.handle)))
	}
	c.routeIntruder(mux)
	c.handler = mux
	return c
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	// xterm.js writes styles, and noVNC draws images from data.
	header.Set("Content-Security-Policy", "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	c.handler.ServeHTTP(w, r)
}

// Run works the range for the console until ctx ends. An epoch in play is then
// reverted and sealed as unmeasured before Run returns. Replays need no site.
func (c *Console) Run(ctx context.Context, lab *epoch.Lab, site Site) {
	c.update(func() { c.lab, c.site = lab, site })
	defer c.history.closeEvidence(0)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	if !c.replaying() {
		watcher.Go(func() { c.watchHosts(ctx) })
	}
	c.finishOrder(c.recall(ctx))
	for {
		select {
		case order := <-c.orders:
			order(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// update changes the console's state and tells every page.
func (c *Console) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	close(c.changed)
	c.changed = make(chan struct{})
}

// current returns the latest round, and a channel that is closed at the next update.
func (c *Console) current() (*round, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.round, c.changed
}

// notify tells every page to look again.
func (c *Console) notify() { c.update(func() {}) }
