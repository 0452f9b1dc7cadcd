// Package gateway is the one path by which defenders see and change a range.
//
// Playbooks, people and remote defenders all hold a [Session]. Each call is
// admitted, announced in the ledger, performed, read back and recorded, in that
// order. A [Gateway] lasts one epoch; a [Server] puts successive ones behind
// HTTP and MCP.
package gateway

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/telemetry/recording"
	"labctl.invalid/labctl.git/inventory"
)

// Ledger takes an epoch's records. Append returns the record's number once it is on disk.
type Ledger interface {
	Append(principal string, body ledger.Body) (int, error)
}

// Range carries out response actions. Apply may be repeated, and returns the
// state that it read back afterwards, in words. An error is a fault of the
// infrastructure: the gateway passes only names that the range knows.
type Range interface {
	Apply(ctx context.Context, action *catalog.Action, target string) (string, error)
}

// Search is an epoch's evidence, as a [detect.Epoch] holds it. The lists only grow.
type Search interface {
	Events() []*detect.Event
	Alerts() []*detect.Alert
	Emails() []*detect.Email

	Index(table detect.Table) string
	Search(ctx context.Context, body json.RawMessage, tables ...detect.Table) (json.RawMessage, error)
	Mapping(ctx context.Context, tables ...detect.Table) (json.RawMessage, error)
	ESQL(ctx context.Context, query string) (json.RawMessage, error)
}

// Lacking is a [Search] on which some tools cannot work. The gateway does not offer them.
type Lacking interface {
	// Lacks names those tools. The list does not change during an epoch.
	Lacks() []string
}

// Config is what a gateway needs for one epoch.
type Config struct {
	Epoch     string // defenders see it, so it must not give the scenario away
	Briefing  string // the task, for remote defenders and people
	Inventory *inventory.Range
	Records   inventory.ScenarioRecords
	Ledger    Ledger
	Range     Range
	Search    Search
	// Past is set if Search is a recording. Its rows are then stamped as they were in the recorded epoch.
	Past *recording.Header

	// AfterStep puts the epoch in lockstep. It runs after each step of the
	// defender but the report, and before the reply. Steps count from 1. It may
	// add evidence and call LastCall. An error is a fault of the infrastructure.
	AfterStep func(ctx context.Context, step int) error
}

// Gateway serves one epoch. Its methods are safe for concurrent use.
type Gateway struct {
	config Config
	store  *store
	feed   *feed

	// life outlasts a caller, so that a dropped connection cannot leave an
	// action half done. Close ends it.
	life   context.Context
	cancel context.CancelFunc
	busy   sync.WaitGroup // work that may still write to the ledger
	turn   sync.Mutex     // held while the range changes, and for a whole step in lockstep
	asking sync.Mutex     // held while an approval is numbered and recorded
	done   chan struct{}

	// reading ends as Close begins, which so waits for no query or search.
	reading     context.Context
	stopReading context.CancelCauseFunc
	searching   chan struct{} // holds a token while a defender's search is in the cluster

	mu          sync.Mutex
	sessions    map[[sha256.Size]byte]*Session
	approvals   []*approval
	containment Containment
	steps       int
	unpaid      int    // refusals recorded that cost no step
	ending      string // why play is over, or ""
	lastCall    bool
	closed      bool
	fault       error
}

// New opens a gateway. The caller must Close it.
func New(config Config) (*Gateway, error) {
	view, err := openView()
	if err != nil {
		return nil, fmt.Errorf("opening the SQL view of the epoch: %w", err)
	}
	g := &Gateway{config: config, store: newStore(config, view), feed: newFeed(), done: make(chan struct{}), sessions: map[[sha256.Size]byte]*Session{}}
	g.store.add(recordEntries(config.Inventory, config.Records, g.store.opened))
	g.takeInPast()
	g.life, g.cancel = context.WithCancel(context.Background())
	g.reading, g.stopReading = context.WithCancelCause(g.life)
	g.searching = make(chan struct{}, 1)
	return g, nil
}

// Epoch returns the epoch's id.
func (g *Gateway) Epoch() string { return g.config.Epoch }

// The reasons for which play ends.
const (
	EndReport = "report"
	EndSteps  = "step_budget"
	EndTime   = "time_budget"
	EndClosed = "closed"
)

// Done is closed when play is over: a report is in, every session's budget is
// spent, or the gateway is closed.
func (g *Gateway) Done() <-chan struct{} { return g.done }

// Ending returns why play is over, or "" while it is not.
func (g *Gateway) Ending() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.ending
}

// LastCall says that no more evidence will come. Playbooks then work off their
// alerts and report. Other defenders are not told.
func (g *Gateway) LastCall() {
	g.sync()
	g.mu.Lock()
	g.lastCall = true
	g.mu.Unlock()
	g.feed.wake()
}

// Fault returns the first failure of the range, the cluster or the ledger. An
// epoch with a fault says nothing about its defender.
func (g *Gateway) Fault() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.fault
}

// Close ends play, stops queries, waits for actions and kills every token. Once it
// returns, the gateway neither touches the range nor writes to the ledger.
// Evidence and the feed stay readable. It may be repeated.
func (g *Gateway) Close() {
	g.mu.Lock()
	again := g.closed
	g.closed = true
	g.endLocked(EndClosed)
	g.mu.Unlock()
	g.stopReading(errors.New("the epoch ended before the answer was ready"))
	g.busy.Wait()
	if !again {
		g.cancel()
		g.store.close()
	}
}

func (g *Gateway) endLocked(reason string) {
	if g.ending != "" {
		return
	}
	g.ending = reason
	close(g.done)
	for _, s := range g.sessions {
		if s.clock != nil {
			s.clock.Stop()
		}
	}
	g.feed.add(Item{Kind: KindEnd, Text: reason})
}

// enter reserves the right to write to the ledger, until g.busy.Done.
func (g *Gateway) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.busy.Add(1)
	}
	return !g.closed
}

// fail notes a fault of the infrastructure.
func (g *Gateway) fail(err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.fault == nil {
		g.fault = err
	}
}

// record appends to the ledger, between enter and g.busy.Done.
func (g *Gateway) record(principal string, body ledger.Body) (int, error) {
	seq, err := g.config.Ledger.Append(principal, body)
	if err != nil {
		g.fail(fmt.Errorf("writing to the ledger: %w", err))
		return 0, errLedger
	}
	return seq, nil
}

// Record appends a record that is no tool call, such as an operator's note.
func (g *Gateway) Record(principal string, body ledger.Body) error {
	if !g.enter() {
		return errOver
	}
	defer g.busy.Done()
	_, err := g.record(principal, body)
	return err
}
