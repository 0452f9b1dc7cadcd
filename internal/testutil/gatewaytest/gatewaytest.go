// Package gatewaytest gives tests a real gateway and a real ledger over the
// demo range's inventory, with the guests and the cluster replaced by lists in memory.
package gatewaytest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/inventory"
)

// Epoch is a gateway with what stands behind it.
type Epoch struct {
	*gateway.Gateway
	Range    *Range
	Evidence *Evidence
	Ledger   *ledger.Writer
}

// Demo returns the demo range.
func Demo(tb testing.TB) *inventory.Range {
	tb.Helper()
	data, err := inventory.Template("demo")
	must(tb, err)
	spec, err := inventory.Parse("range.yaml", data)
	must(tb, err)
	return spec
}

// New opens an epoch that closes with the test. The options may change its configuration.
func New(tb testing.TB, options ...func(*gateway.Config)) *Epoch {
	tb.Helper()
	dir := tb.TempDir()
	key, err := ledger.ControllerKey(dir)
	must(tb, err)
	e := &Epoch{Range: &Range{}, Evidence: &Evidence{}}
	e.Ledger, err = ledger.OpenJournal(filepath.Join(dir, "ledger.jsonl"), "demo", key)
	must(tb, err)
	config := gateway.Config{Epoch: "e001", Briefing: "Defend the range.", Inventory: Demo(tb), Ledger: e.Ledger, Range: e.Range, Search: e.Evidence}
	for _, option := range options {
		option(&config)
	}
	e.Gateway, err = gateway.New(config)
	must(tb, err)
	tb.Cleanup(func() {
		e.Close()
		_ = e.Ledger.Close() // A test may have closed it.
	})
	return e
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Add makes events, alerts and emails known. Origin defaults to verified telemetry.
func (e *Epoch) Add(tb testing.TB, documents ...any) {
	tb.Helper()
	e.Evidence.Add(documents...)
	must(tb, e.Sync())
}

// Records returns the ledger's records of one kind, or of all for "".
func (e *Epoch) Records(tb testing.TB, kind string) []ledger.Record {
	tb.Helper()
	data, err := os.ReadFile(e.Ledger.Path())
	must(tb, err)
	var records []ledger.Record
	for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
		var record ledger.Record
		must(tb, json.Unmarshal(line, &record))
		if kind == "" || record.Kind == kind {
			records = append(records, record)
		}
	}
	return records
}

// Await returns the first item of the feed that is wanted, waiting for it if need be.
func (e *Epoch) Await(tb testing.TB, wanted func(gateway.Item) bool) gateway.Item {
	tb.Helper()
	for limit := time.After(time.Minute); ; {
		items, changed := e.Feed(0)
		if i := slices.IndexFunc(items, wanted); i >= 0 {
			return items[i]
		}
		select {
		case <-changed:
		case <-limit:
			tb.Fatalf("the item never came; the feed has %d others", len(items))
		}
	}
}

// Range notes what is done to it.
type Range struct {
	// Before, if set, runs first in each action, and may fail it.
	Before func(action string) error

	mu      sync.Mutex
	actions []string
}

// Actions lists what took effect, such as "isolate ws01".
func (r *Range) Actions() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.actions)
}

func (r *Range) do(action string) (string, error) {
	if r.Before != nil {
		if err := r.Before(action); err != nil {
			return "", err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.actions = append(r.actions, action)
	return "read back: " + action, nil
}

// Apply implements [gateway.Range].
func (r *Range) Apply(_ context.Context, action *catalog.Action, target string) (string, error) {
	return r.do(strings.ToLower(action.Verb) + " " + target)
}

// Evidence implements [gateway.Search] with a cluster that is out of reach.
type Evidence struct {
	mu     sync.Mutex
	events []*detect.Event
	alerts []*detect.Alert
	emails []*detect.Email
}

// Add appends values of the types detect.Event, detect.Alert and detect.Email.
func (e *Evidence) Add(documents ...any) {
	e.mu.Lock()
	defer e.mu.Unlock()
	fill := func(origin *detect.Origin, at *time.Time) {
		if origin.Trust == "" {
			*origin = detect.Origin{Source: "telemetry", Trust: ledger.Verified}
		}
		if at.IsZero() {
			*at = time.Now()
		}
	}
	for _, document := range documents {
		switch d := document.(type) {
		case detect.Event:
			fill(&d.Origin, &d.Time)
			e.events = append(e.events, &d)
		case detect.Alert:
			fill(&d.Origin, &d.Time)
			e.alerts = append(e.alerts, &d)
		case detect.Email:
			fill(&d.Origin, &d.Time)
			e.emails = append(e.emails, &d)
		}
	}
}

func snapshot[T any](e *Evidence, list *[]T) []T {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clip(*list)
}

// Events implements [gateway.Search].
func (e *Evidence) Events() []*detect.Event { return snapshot(e, &e.events) }

// Alerts implements [gateway.Search].
func (e *Evidence) Alerts() []*detect.Alert { return snapshot(e, &e.alerts) }

// Emails implements [gateway.Search].
func (e *Evidence) Emails() []*detect.Email { return snapshot(e, &e.emails) }

// Index implements [gateway.Search].
func (e *Evidence) Index(table detect.Table) string { return "epoch." + string(table) }

var errNoCluster = errors.New("this test has no cluster")

// Search implements [gateway.Search].
func (e *Evidence) Search(context.Context, json.RawMessage, ...detect.Table) (json.RawMessage, error) {
	return nil, errNoCluster
}

// Mapping implements [gateway.Search].
func (e *Evidence) Mapping(context.Context, ...detect.Table) (json.RawMessage, error) {
	return nil, errNoCluster
}

// ESQL implements [gateway.Search].
func (e *Evidence) ESQL(context.Context, string) (json.RawMessage, error) { return nil, errNoCluster }
