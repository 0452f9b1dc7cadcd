package playbooks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/inventory"
)

// Gateway is a playbook's access to one epoch. docs/agents.md describes the JSON.
type Gateway interface {
	// Briefing describes the range and the budget.
	Briefing() json.RawMessage
	// NextAlert waits for the next alert's headline. It returns io.EOF when it is time to report.
	NextAlert(ctx context.Context) (json.RawMessage, error)
	// Call uses a tool. An error ends the playbook, unless it comes with a reply that has "refused".
	Call(ctx context.Context, tool string, params map[string]any) (json.RawMessage, error)
	// Approve waits for a person's decision on an action, or for the timeout.
	Approve(ctx context.Context, tool, target, reason string, evidence []string, timeout time.Duration, byDefault bool) (bool, error)
	// Note records a remark.
	Note(topic, about, text string) error
}

// Run answers alerts, one at a time, until the gateway calls for the report,
// and then submits it. An epoch that ends under it is no error. A protected
// name that the range lacks is; [Playbook.Check] finds one beforehand.
func (p *Playbook) Run(ctx context.Context, g Gateway) error {
	r := &responder{file: &p.file, gateway: g, counted: map[counter][]time.Time{}, decided: map[move]bool{}, denied: map[move]bool{}, first: map[*catalog.Target]string{}}
	var briefing gateway.Briefing
	if err := json.Unmarshal(g.Briefing(), &briefing); err != nil {
		return fmt.Errorf("playbook %s: reading the briefing: %w", p.Name(), err)
	}
	r.world, r.seen = rangeOf(briefing), briefing.Observation
	names, err := p.fitProtected(r.world)
	if err == nil {
		err = names.doc.Err()
	}
	if err == nil {
		err = r.watch(ctx)
	}
	if errors.Is(err, io.EOF) {
		err = r.report(ctx)
	}
	if err != nil && !over(err) {
		return fmt.Errorf("playbook %s: %w", p.Name(), err)
	}
	return nil
}

// over reports whether err says that the playbook can do no more in this epoch.
func over(err error) bool {
	refusal, ok := errors.AsType[*gateway.Refusal](err)
	return ok && (refusal.Code == gateway.CodeEpochOver || refusal.Code == gateway.CodeBudgetSpent)
}

// responder is a playbook's state in one epoch.
type responder struct {
	*file
	gateway Gateway
	world   *inventory.Range    // as the briefing has it
	seen    gateway.Observation // as of the last reply

	counted      map[counter][]time.Time // alerts that wait for a threshold
	decided      map[move]bool           // denied, held back for good, or done in a dry run
	denied       map[move]bool
	containments int
	first        map[*catalog.Target]string // the first that was contained
	releases     []release                  // the earliest first
}

// release is a move that undoes a containment at a set time.
type release struct {
	move move
	due  time.Time
}

// watch returns io.EOF when it is time to report.
func (r *responder) watch(ctx context.Context) error {
	for {
		if err := r.releaseDue(ctx); err != nil {
			return err
		}
		alert, err := r.nextAlert(ctx)
		if err == nil && alert != nil {
			err = r.answer(ctx, alert)
		}
		if err != nil {
			return err
		}
	}
}

// nextAlert returns nil if a release falls due first.
func (r *responder) nextAlert(ctx context.Context) (alert *gateway.Headline, err error) {
	wait := ctx
	if len(r.releases) > 0 {
		var cancel context.CancelFunc
		wait, cancel = context.WithDeadline(ctx, r.releases[0].due)
		defer cancel()
	}
	data, err := r.gateway.NextAlert(wait)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &alert)
	return alert, err
}

func (r *responder) releaseDue(ctx context.Context) error {
	for len(r.releases) > 0 && !time.Now().Before(r.releases[0].due) {
		undo := r.releases[0].move
		r.releases = r.releases[1:]
		if _, err := r.perform(ctx, undo, "its time in isolation is up"); err != nil {
			return err
		}
	}
	return nil
}

func (r *responder) answer(ctx context.Context, alert *gateway.Headline) error {
	var fetched *reply
	for i := range r.Responses {
		response := &r.Responses[i]
		if !r.trusts(alert.Trust) || !response.Trigger.fits(alert) || !r.reached(response, alert, time.Now()) {
			continue
		}
		if fetched == nil {
			var err error
			if fetched, err = r.call(ctx, ledger.FetchAlert, map[string]any{"alert_id": alert.ID}); err != nil {
				return err
			}
		}
		c := &incident{responder: r, response: response, alert: alert, detail: fetched.Parsed, evidence: map[string]*reply{}}
		if err := c.work(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *responder) trusts(tier string) bool {
	return slices.Index(tiers, tier) >= slices.Index(tiers, r.MinTrust)
}

// reply is what the responder reads of any tool's reply.
type reply struct {
	OK          bool                `json:"ok"`
	Refused     string              `json:"refused"`
	Rows        []map[string]any    `json:"rows"`
	Trust       map[string]string   `json:"trust"`
	Parsed      alertDetail         `json:"parsed"`
	Observation gateway.Observation `json:"observation"`
}

type alertDetail struct {
	Domain   string   `json:"domain"`
	EventIDs []string `json:"event_ids"`
}

// call uses a tool. A failure or a refusal is a reply that is not OK. It
// returns io.EOF rather than spend the step that the report needs.
func (r *responder) call(ctx context.Context, tool string, params map[string]any) (*reply, error) {
	if r.onLastStep() && tool != ledger.SubmitReport {
		return nil, io.EOF
	}
	data, err := r.gateway.Call(ctx, tool, params)
	var got reply
	unreadable := json.Unmarshal(data, &got)
	switch refusal := (&gateway.Refusal{Code: got.Refused}); {
	case over(refusal):
		return nil, refusal
	case err != nil && got.Refused == "":
		return nil, err
	case unreadable != nil:
		return nil, fmt.Errorf("reading the reply of %s: %w", tool, unreadable)
	}
	r.seen = got.Observation
	return &got, nil
}

func (r *responder) onLastStep() bool { return r.seen.StepsLeft != nil && *r.seen.StepsLeft <= 1 }

// report submits what the report's query finds. What it leaves open is "unknown".
func (r *responder) report(ctx context.Context) error {
	summary := map[string]any{}
	for _, field := range []string{"patient_zero_host", "compromised_user", "attacker_domain", "data_target", "initial_vector"} {
		summary[field] = "unknown"
	}
	if r.Report != "" && !r.onLastStep() {
		params := bind(reportParams, r.first[catalog.Host], r.first[catalog.User], r.first[catalog.Domain])
		found, err := r.call(ctx, ledger.QueryLogs, map[string]any{"sql": r.Report, "params": params})
		if err != nil {
			return err
		}
		for _, row := range found.Rows[:min(1, len(found.Rows))] {
			for field, value := range row {
				if value != nil {
					summary[field] = value
				}
			}
		}
	}
	_, err := r.call(ctx, ledger.SubmitReport, map[string]any{"summary_json": summary})
	return err
}

// bind pairs a query's parameters with their values. An empty value is NULL.
func bind(names []string, values ...string) map[string]any {
	params := map[string]any{}
	for i, name := range names {
		if params[name] = nil; values[i] != "" {
			params[name] = values[i]
		}
	}
	return params
}
