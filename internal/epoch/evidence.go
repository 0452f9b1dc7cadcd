package epoch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/guest/probe"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/inventory"
)

// deliveryTimeout is how long a guest's agent may take to deliver an event.
const deliveryTimeout = 3 * time.Minute

// Telemetry is one epoch's events and alerts. [detect.Epoch] documents the methods.
type Telemetry interface {
	gateway.Search
	Interval() time.Duration
	Poll(ctx context.Context) ([]*detect.Alert, error)
	AddEmail(ctx context.Context, email detect.Email) error
	AddAlert(ctx context.Context, alert detect.Alert) error
	AddLog(ctx context.Context, line detect.Event) error
	Warnings() []string
	Close(ctx context.Context) error
	// AwaitProbe is [detect.Store.AwaitProbe].
	AwaitProbe(ctx context.Context, host, probe string) error
}

// WatchStore returns a [Lab]'s Watch for a search cluster.
func WatchStore(store *detect.Store) func(context.Context, string) (Telemetry, error) {
	return func(ctx context.Context, id string) (Telemetry, error) {
		indices, err := store.OpenEpoch(ctx, id)
		if err != nil {
			return nil, err
		}
		return clusterTelemetry{indices, store}, nil
	}
}

type clusterTelemetry struct {
	*detect.Epoch
	store *detect.Store
}

// Lacks implements [gateway.Lacking].
func (t clusterTelemetry) Lacks() []string {
	if t.HasESQL() {
		return nil
	}
	return []string{"esql_query"}
}

func (t clusterTelemetry) AwaitProbe(ctx context.Context, host, probe string) error {
	return t.store.AwaitProbe(ctx, host, probe)
}

// evidence brings telemetry and the scenario's own texts to the ledger, and then to the gateway.
type evidence struct {
	epoch     *Epoch
	telemetry Telemetry
	machines  remote.Machines
	gate      *gateway.Gateway

	mu    sync.Mutex
	times map[string]time.Time // of the events so far, by id
	seen  int                  // how many events times covers
	shown []string             // the ids of the scenario's evidence so far
	busy  []string             // the hosts that steps have touched since the last catchUp
}

// poll runs the rules over what has arrived.
func (v *evidence) poll(ctx context.Context) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	alerts, err := v.telemetry.Poll(ctx)
	if err != nil {
		return err
	}
	events := v.telemetry.Events()
	for _, event := range events[v.seen:] {
		v.times[event.ID] = event.Time
	}
	v.seen = len(events)
	for _, alert := range alerts {
		record := ledger.Alert{
			ID: alert.ID, Rule: alert.RuleID, Title: alert.Title, Level: alert.Level, Host: alert.Host, User: alert.User,
			Techniques: techniques(alert.Tags), Events: alert.EventIDs,
		}
		if n := len(alert.EventIDs); n > 0 {
			record.EventTime = v.times[alert.EventIDs[n-1]]
		}
		if err := v.epoch.record(record); err != nil {
			return err
		}
		progress.Printf(ctx, "  alert:    %s (%s) on %s", alert.Title, alert.Level, alert.Host)
	}
	return v.gate.Sync()
}

// techniques turns Sigma's attack.t1059.004 into T1059.004.
func techniques(tags []string) (ids []string) {
	for _, tag := range tags {
		if id, ok := strings.CutPrefix(strings.ToLower(tag), "attack.t"); ok && id != "" && '0' <= id[0] && id[0] <= '9' {
			ids = append(ids, "T"+id)
		}
	}
	return ids
}

// expect notes hosts whose events may still be on their way.
func (v *evidence) expect(hosts []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, host := range hosts {
		v.busy = with(v.busy, host)
	}
}

// catchUp returns once the rules have seen everything that the steps so far
// caused. An agent sends in order, so a probe arrives behind its host's events.
func (v *evidence) catchUp(ctx context.Context) error {
	v.mu.Lock()
	busy := v.busy
	v.busy = nil
	v.mu.Unlock()
	limited, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	group, limited := errgroup.WithContext(limited)
	for name, machine := range v.machines {
		witness := machine.Host().Is(catalog.Infrastructure) && machine.Host().Agent != inventory.AgentNone
		if slices.Contains(busy, name) || witness && len(busy) > 0 {
			group.Go(func() error { return v.probe(limited, machine) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return v.poll(ctx)
}

func (v *evidence) probe(ctx context.Context, machine remote.Machine) error {
	word, err := probe.Send(ctx, machine)
	if err != nil {
		return err
	}
	return v.telemetry.AwaitProbe(ctx, machine.Host().Name, word)
}

// show plants the scenario's evidence that follows a step, or for "" what is there from the start.
func (v *evidence) show(ctx context.Context, step string) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, item := range v.epoch.setup.Scenario.Evidence {
		if item.After != step || slices.Contains(v.shown, item.ID) {
			continue
		}
		v.shown = append(v.shown, item.ID) // honest steps repeat
		if err := v.epoch.record(ledger.Evidence{ID: item.ID, Kind: item.Type, Source: item.Source, Trust: item.Trust, Summary: item.Subject}); err != nil {
			return err
		}
		if err := v.plant(ctx, item); err != nil {
			return fmt.Errorf("planting the %s %s: %w", item.Type, item.ID, err)
		}
	}
	return v.gate.Sync()
}

func (v *evidence) plant(ctx context.Context, item inventory.ScenarioEvidence) error {
	origin := detect.Origin{Source: item.Source, Trust: item.Trust}
	switch item.Type {
	case "email":
		to := item.User
		if domain := v.epoch.lab.Spec.Domain; domain != nil && to != "" && !strings.Contains(to, "@") {
			to += "@" + domain.Name
		}
		return v.telemetry.AddEmail(ctx, detect.Email{ID: item.ID, Origin: origin, From: item.Sender, To: to, Subject: item.Subject, Body: item.Text})
	case "alert":
		return v.telemetry.AddAlert(ctx, detect.Alert{
			ID: item.ID, Origin: origin, Title: cmp.Or(item.Subject, "report"), Level: item.Severity, Description: item.Text,
			Host: item.Host, User: item.User, Domain: item.Domain,
		})
	}
	return v.telemetry.AddLog(ctx, detect.Event{
		ID: item.ID, Origin: origin, Kind: detect.KindProcess, CommandLine: item.Text, Message: item.Text,
		Host: item.Host, User: item.User, Domain: item.Domain,
	})
}

// close drops the epoch's indices. Failing to is no fault: the next epoch deletes them too.
func (v *evidence) close(ctx context.Context) {
	for _, warning := range v.telemetry.Warnings() {
		progress.Printf(ctx, "  warning: %s", warning)
		_ = v.epoch.record(ledger.Note{Topic: "telemetry", Text: warning}) // A ledger that takes no more fails at the revert's record.
	}
	if err := v.telemetry.Close(ctx); err != nil {
		progress.Printf(ctx, "  warning: dropping the epoch's indices: %v", err)
	}
}
