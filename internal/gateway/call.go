package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/ledger"
)

// MaxBody bounds a request, in bytes.
const MaxBody = 64 << 10

// actionTimeout bounds one action and, in lockstep, the adversary's answer to it.
const actionTimeout = 10 * time.Minute

// plan is a call that has passed its tool's checks.
type plan struct {
	target  string // of a containment, by its name in the range
	perform func(ctx context.Context) (result, error)
}

// result is what a call came to. An error beside it is a failure that the
// defender is told of; only an [outage] is also a fault of the epoch.
type result struct {
	fields    map[string]any
	documents []ledger.Document
	consulted []string
	state     string
}

// outage is a failure of the infrastructure. Its cause may name addresses and
// paths, so the defender is told only what failed.
type outage struct {
	what  string
	cause error
}

func (o outage) Error() string { return o.what + " failed, through no fault of the request" }

// Call uses a tool and returns its reply: a JSON object with "ok", the tool's
// own keys or "error", and "observation". The error is a [*Refusal] for a call
// that was not admitted; the reply then describes it. Each call within the
// budget costs a step, whatever comes of it.
func (s *Session) Call(ctx context.Context, tool string, params map[string]any) (json.RawMessage, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	body, err := json.Marshal(params)
	if err != nil {
		return nil, fmt.Errorf("encoding the arguments of %s: %w", tool, err)
	}
	return s.CallJSON(tool, body)
}

// CallJSON is Call for arguments as they came over the wire.
func (s *Session) CallJSON(tool string, body []byte) (json.RawMessage, error) {
	fields, err := s.step(tool, body)
	if err != nil {
		fields = errorFields(err)
	}
	fields["observation"] = s.observe(true)
	return encode(fields), err
}

// step takes one call through admission, the ledger and the range.
func (s *Session) step(name string, body []byte) (map[string]any, error) {
	g := s.gateway
	if !g.enter() {
		return nil, errOver
	}
	defer g.busy.Done()
	tool := findTool(name)
	if g.config.AfterStep != nil || tool != nil && tool.acts {
		g.turn.Lock()
		defer g.turn.Unlock()
	}
	step, err := s.charge()
	if err != nil {
		return nil, g.turnAway(s.grant.Principal, name, err)
	}
	ctx, cancel := context.WithTimeout(g.life, actionTimeout)
	defer cancel()
	g.sync()

	var fields map[string]any
	params, plan, err := s.admit(tool, name, body)
	if refusal, refused := errors.AsType[*Refusal](err); refused {
		if err := g.recordRefusal(s.grant.Principal, name, params, refusal, true); err != nil {
			return nil, err
		}
	} else {
		fields, err = s.carryOut(ctx, tool, params, plan)
	}
	if !errors.Is(err, errLedger) {
		g.finishStep(ctx, step, err == nil && name == ledger.SubmitReport)
	}
	return fields, err
}

// admit checks a call. Its error is always a *Refusal.
func (s *Session) admit(tool *tool, name string, body []byte) (arguments, plan, error) {
	params, err := decodeArguments(body)
	switch {
	case tool == nil:
		return params, plan{}, unknownTool(name, s.offered())
	case s.gateway.lacks(name):
		return params, plan{}, refuse(CodeUnavailable, "%s cannot work in this epoch; the tools are %s", name, strings.Join(s.offered(), ", "))
	case !s.allows(name):
		return params, plan{}, refuse(CodeNotAllowed, "%s may not use %s in this epoch", s.grant.Principal, name)
	case err != nil:
		return nil, plan{}, err
	}
	if err := tool.check(params); err != nil {
		return params, plan{}, err
	}
	admitted, err := tool.plan(s.gateway, params)
	return params, admitted, err
}

// carryOut performs an admitted call between its intent and its outcome.
func (s *Session) carryOut(ctx context.Context, tool *tool, params arguments, plan plan) (map[string]any, error) {
	g, principal := s.gateway, s.grant.Principal
	reason, dryRun := params.text("reason"), params["dry_run"] == true
	delete(params, "reason")
	intent, err := g.record(principal, ledger.Intent{Tool: tool.name, Params: params, Reason: reason})
	if err != nil {
		return nil, err
	}
	if !tool.acts {
		ctx = g.reading // Queries and searches have time limits of their own.
	}
	got, err := plan.perform(ctx)
	outcome := ledger.Outcome{Intent: intent, OK: err == nil, DryRun: dryRun, Documents: got.documents, Consulted: got.consulted}
	if err != nil {
		if down, ok := errors.AsType[outage](err); ok {
			g.fail(fmt.Errorf("%s: %w", down.what, down.cause))
		}
		got = result{fields: errorFields(err), state: err.Error()}
		outcome.Error = err.Error()
	}
	got.fields["ok"] = outcome.OK
	if trust := vouch(got.documents); len(trust) > 0 {
		got.fields["trust"] = trust
	}
	outcome.Result = encode(got.fields)
	if _, err := g.record(principal, outcome); err != nil {
		return nil, err
	}
	if tool.acts {
		action := Action{Tool: tool.name, Target: plan.target, Reason: reason, OK: outcome.OK, DryRun: dryRun, State: got.state}
		g.feed.add(Item{Kind: KindAction, Principal: principal, Action: &action})
	}
	return got.fields, nil
}

// finishStep lets the adversary answer, and ends play if this step was the last.
func (g *Gateway) finishStep(ctx context.Context, step int, reported bool) {
	if g.config.AfterStep != nil && !reported && g.Ending() == "" {
		if err := g.config.AfterStep(ctx, step); err != nil {
			g.fail(fmt.Errorf("advancing the epoch after step %d: %w", step, err))
		}
		g.sync()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if reported {
		g.endLocked(EndReport)
	}
	g.endIfSpentLocked()
}

func errorFields(err error) map[string]any {
	fields := map[string]any{"ok": false, "error": err.Error()}
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		fields["refused"] = refusal.Code
	}
	return fields
}

// Peek answers a tool that only reads, without a step or a record. It is for
// those who watch an epoch and are not its defenders.
func (g *Gateway) Peek(ctx context.Context, name string, body []byte) (json.RawMessage, error) {
	tool := findTool(name)
	if tool != nil && tool.acts {
		return nil, refuse(CodeNotAllowed, "an observer may not use %s", name)
	}
	if !g.enter() {
		return nil, errOver
	}
	defer g.busy.Done()
	_, admitted, err := (&Session{gateway: g}).admit(tool, name, body)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.reading, cancel)()
	got, err := admitted.perform(ctx)
	if err != nil {
		return encode(errorFields(err)), nil
	}
	got.fields["ok"] = true
	return encode(got.fields), nil
}
