package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"labctl.invalid/labctl.git/internal/ledger"
)

// The states of an approval.
const (
	Requested = "requested"
	Approved  = "approved"
	Denied    = "denied"
)

// ErrNeedless ends a request for an action that somebody else has taken meanwhile.
var ErrNeedless = errors.New("the action is in force already")

// Approval is a request for a person's decision on one action.
type Approval struct {
	ID        string    `json:"id"`
	Requester string    `json:"requester"`
	Tool      string    `json:"tool"`
	Target    string    `json:"target"`
	Reason    string    `json:"reason"`
	Evidence  []string  `json:"evidence"` // the ids of an alert and its events
	Deadline  time.Time `json:"deadline"`
	Default   string    `json:"default"` // the decision at the deadline

	Decision string `json:"decision"`
	By       string `json:"by,omitempty"`
	TimedOut bool   `json:"timed_out,omitempty"`
	Comment  string `json:"comment,omitempty"`
}

// approval is an Approval in progress, guarded by the gateway's mu.
type approval struct {
	Approval
	params  map[string]any
	claimed bool          // somebody's decision is being recorded, or has been
	decided chan struct{} // closed once that is done
}

func decision(approve bool) string {
	if approve {
		return Approved
	}
	return Denied
}

// Approve asks for a person's decision on a call of a tool, and waits for it.
// After the timeout the answer is byDefault. If play ends first, it is no.
// Asking costs no step, and does not make the call.
func (s *Session) Approve(ctx context.Context, tool, target, reason string, evidence []string, timeout time.Duration, byDefault bool) (bool, error) {
	g, t := s.gateway, findTool(tool)
	if t == nil || !t.acts {
		return false, unknownTool(tool, s.offered())
	}
	if !g.enter() {
		return false, errOver
	}
	defer g.busy.Done()
	a := &approval{params: map[string]any{TargetParam(tool): target}, decided: make(chan struct{}), Approval: Approval{
		Requester: s.grant.Principal, Tool: tool, Target: target, Reason: reason, Evidence: append([]string{}, evidence...),
		Deadline: time.Now().Add(timeout).UTC(), Default: decision(byDefault), Decision: Requested,
	}}
	if err := g.request(a); err != nil {
		return false, err
	}
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	// Each of these loses, without harm, to a person who has just decided.
	select {
	case <-a.decided:
	case <-timer.C:
		_, _ = g.recordDecision(a, ledger.Controller, a.Default, "", true)
	case <-g.done:
		_, _ = g.recordDecision(a, ledger.Controller, Denied, "the epoch ended first", false)
	case <-ctx.Done():
		_, _ = g.recordDecision(a, ledger.Controller, Denied, "the request was withdrawn", false)
	}
	<-a.decided
	return a.Decision == Approved, ctx.Err()
}

// request numbers an approval, records it and shows it.
func (g *Gateway) request(a *approval) error {
	g.asking.Lock()
	defer g.asking.Unlock()
	a.ID = fmt.Sprintf("approval-%d", len(g.Approvals())+1)
	if _, err := g.record(a.Requester, ledger.Approval{ID: a.ID, Tool: a.Tool, Params: a.params, Decision: Requested, Comment: a.Reason}); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.approvals = append(g.approvals, a)
	g.feed.add(Item{Kind: KindApproval, Principal: a.Requester, Approval: new(a.Approval)})
	return nil
}

// Approvals returns every request so far, oldest first.
func (g *Gateway) Approvals() []Approval {
	g.mu.Lock()
	defer g.mu.Unlock()
	list := make([]Approval, len(g.approvals))
	for i, a := range g.approvals {
		list[i] = a.Approval
	}
	return list
}

// Decide answers a request. The first decision wins; later ones are refused.
func (s *Session) Decide(id string, approve bool, comment string) (Approval, error) {
	g, principal := s.gateway, s.grant.Principal
	if !g.enter() {
		return Approval{}, errOver
	}
	defer g.busy.Done()
	g.mu.Lock()
	approvals := g.approvals
	g.mu.Unlock()
	var err error
	switch i := slices.IndexFunc(approvals, func(a *approval) bool { return a.ID == id }); {
	case !s.grant.Approver:
		err = refuse(CodeNotAllowed, "%s may not decide approvals", principal)
	case i < 0:
		err = refuse(CodeBadRequest, "there is no approval %q in this epoch", clip(id, 80))
	case len(comment) > maxNote:
		err = refuse(CodeTooLarge, "the comment has %d bytes; the limit is %d", len(comment), maxNote)
	default:
		return g.recordDecision(approvals[i], principal, decision(approve), comment, false)
	}
	return Approval{}, g.turnAway(principal, "decide_approval", err)
}

// recordDecision records a decision, unless another came first. One that cannot be
// recorded counts as a denial.
func (g *Gateway) recordDecision(a *approval, principal, decision, comment string, timedOut bool) (Approval, error) {
	g.mu.Lock()
	late := a.claimed
	a.claimed = true
	g.mu.Unlock()
	if late {
		<-a.decided
		return a.Approval, refuse(CodeDecided, "%s was already %s by %s", a.ID, a.Decision, a.By)
	}
	defer close(a.decided)
	_, err := g.record(principal, ledger.Approval{ID: a.ID, Tool: a.Tool, Params: a.params, Decision: decision, TimedOut: timedOut, Comment: comment})
	if err != nil {
		decision = Denied
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	a.Decision, a.By, a.Comment, a.TimedOut = decision, principal, comment, timedOut
	g.feed.add(Item{Kind: KindApproval, Principal: principal, Approval: new(a.Approval)})
	return a.Approval, err
}
