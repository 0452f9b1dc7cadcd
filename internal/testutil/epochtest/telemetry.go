package epochtest

import (
	"context"
	"fmt"
	"path"
	"strings"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
)

// telemetry makes a process event of each command, and has one rule: a script in Downloads is a high alert.
type telemetry struct {
	gatewaytest.Evidence

	mu      sync.Mutex
	pending []*detect.Alert // not yet polled
}

func (r *Range) watch(context.Context, string) (epoch.Telemetry, error) {
	t := &telemetry{}
	return t, r.change("Watch", "", func() { r.telemetry = t })
}

func (r *Range) observe(host, user, line string) {
	r.mu.Lock()
	t := r.telemetry
	r.mu.Unlock()
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	event := detect.Event{
		ID: fmt.Sprint("event-", len(t.Events())+1), Time: time.Now().UTC(), Origin: detect.Origin{Source: "telemetry", Trust: detect.Verified},
		Kind: detect.KindProcess, Host: host, User: user, ProcessName: path.Base(strings.Fields(line)[0]), CommandLine: line,
	}
	if domain := namedDomain.FindStringSubmatch(line); domain != nil {
		event.Domain = domain[1]
	}
	t.Add(event)
	if strings.Contains(line, "Downloads") {
		t.pending = append(t.pending, &detect.Alert{
			ID: "alert-on-" + event.ID, Time: event.Time, Origin: detect.Origin{Source: "detector", Trust: detect.Verified},
			RuleID: "downloaded-script", Title: "Script run from Downloads", Level: "high", Tags: []string{"attack.execution", "attack.t1204.002"},
			Host: host, User: user, Domain: event.Domain, EventIDs: []string{event.ID},
		})
	}
}

func (t *telemetry) Poll(context.Context) ([]*detect.Alert, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	raised := t.pending
	for _, alert := range raised {
		t.Add(*alert)
	}
	t.pending = nil
	return raised, nil
}

func (t *telemetry) AddLog(_ context.Context, e detect.Event) error   { t.Add(e); return nil }
func (t *telemetry) AddAlert(_ context.Context, a detect.Alert) error { t.Add(a); return nil }
func (t *telemetry) AddEmail(_ context.Context, e detect.Email) error { t.Add(e); return nil }

func (t *telemetry) Interval() time.Duration                          { return 5 * time.Millisecond }
func (t *telemetry) Warnings() []string                               { return nil }
func (t *telemetry) Close(context.Context) error                      { return nil }
func (t *telemetry) AwaitProbe(context.Context, string, string) error { return nil }
