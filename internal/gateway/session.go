package gateway

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"labctl.invalid/labctl.git/internal/ledger"
)

// Grant says what one principal may do in one epoch.
type Grant struct {
	Principal string
	Tools     []string      // nil allows all, and an empty list none
	Steps     int           // 0 sets no limit
	Time      time.Duration // from the session's first request; 0 sets no limit
	Approver  bool          // may decide approvals
	Bypass    bool          // may open terminals and desktops
}

// Session is one principal's access to one epoch.
type Session struct {
	gateway *Gateway
	grant   Grant
	token   string
	joined  chan struct{}

	usageReports atomic.Int32

	// Guarded by gateway.mu.
	steps     int
	deadline  time.Time
	clock     *time.Timer
	announced int // how much of the feed observations have covered
	handed    int // how much of the feed NextAlert has covered
}

// Admit opens a session.
func (g *Gateway) Admit(grant Grant) *Session {
	s := &Session{gateway: g, grant: grant, token: "labctl_" + rand.Text(), joined: make(chan struct{})}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.sessions[sha256.Sum256([]byte(s.token))] = s
	return s
}

// session finds a token's session, or returns nil.
func (g *Gateway) session(token string) *Session {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil
	}
	return g.sessions[sha256.Sum256([]byte(token))]
}

// Token returns the secret that stands for s over HTTP and MCP.
func (s *Session) Token() string { return s.token }

func (s *Session) allows(tool string) bool {
	return s.grant.Tools == nil || slices.Contains(s.grant.Tools, tool)
}

// lacks reports whether the epoch's evidence cannot serve a tool.
func (g *Gateway) lacks(tool string) bool {
	evidence, ok := g.config.Search.(Lacking)
	return ok && slices.Contains(evidence.Lacks(), tool)
}

// offered lists the tools that work in this epoch and that the session may use.
func (s *Session) offered() []string {
	return slices.DeleteFunc(ToolNames(), func(name string) bool { return !s.allows(name) || s.gateway.lacks(name) })
}

// Joined is closed at the session's first request.
func (s *Session) Joined() <-chan struct{} { return s.joined }

// Join counts a request that the defender made elsewhere, such as to its model.
func (s *Session) Join() {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	s.joinLocked()
}

// joinLocked notes a request. The first one starts the time budget.
func (s *Session) joinLocked() {
	select {
	case <-s.joined:
		return
	default:
		close(s.joined)
	}
	g := s.gateway
	if s.grant.Time <= 0 || g.ending != "" {
		return
	}
	s.deadline = time.Now().Add(s.grant.Time)
	s.clock = time.AfterFunc(s.grant.Time, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.endIfSpentLocked()
	})
}

// spentLocked returns the budget that has run out, as a reason to end, or "".
func (s *Session) spentLocked() string {
	switch {
	case s.grant.Steps > 0 && s.steps >= s.grant.Steps:
		return EndSteps
	case s.clock != nil && !time.Now().Before(s.deadline):
		return EndTime
	}
	return ""
}

// endIfSpentLocked ends play when nobody who has tools can use them any more.
func (g *Gateway) endIfSpentLocked() {
	reason := ""
	for _, s := range g.sessions {
		if s.grant.Tools != nil && len(s.grant.Tools) == 0 {
			continue
		}
		if reason = s.spentLocked(); reason == "" {
			return
		}
	}
	if reason != "" {
		g.endLocked(reason)
	}
}

// charge takes one step from the budget and returns its number in the epoch.
func (s *Session) charge() (int, error) {
	g := s.gateway
	g.mu.Lock()
	defer g.mu.Unlock()
	s.joinLocked()
	switch spent := s.spentLocked(); {
	case g.ending == EndReport:
		return 0, refuse(CodeEpochOver, "the epoch is over: the report is in")
	case spent == EndSteps:
		return 0, refuse(CodeBudgetSpent, "the budget of %d steps is spent", s.grant.Steps)
	case spent == EndTime:
		return 0, refuse(CodeBudgetSpent, "the time budget of %s is spent", s.grant.Time)
	case g.ending != "":
		return 0, errOver
	}
	s.steps++
	g.steps++
	return g.steps, nil
}

// Observation is where the epoch stands for one session. It comes with every reply.
type Observation struct {
	Step        int         `json:"step"`
	StepsLeft   *int        `json:"steps_left"`   // nil without a limit
	SecondsLeft *int        `json:"seconds_left"` // nil without a limit
	NewAlerts   []string    `json:"new_alerts"`   // since the session's last reply
	NewEmails   []string    `json:"new_emails"`
	Containment Containment `json:"containment"`
	Done        bool        `json:"done"`
}

// observe describes the epoch. With consume, the alerts and emails that it
// lists are not listed again.
func (s *Session) observe(consume bool) Observation {
	g := s.gateway
	g.mu.Lock()
	defer g.mu.Unlock()
	s.joinLocked()
	o := Observation{
		Step: g.steps, NewAlerts: []string{}, NewEmails: []string{},
		Containment: g.containment.clone(), Done: g.ending != "" || s.spentLocked() != "",
	}
	if s.grant.Steps > 0 {
		o.StepsLeft = new(s.grant.Steps - s.steps)
	}
	if s.clock != nil {
		o.SecondsLeft = new(max(0, int(time.Until(s.deadline).Seconds())))
	}
	items, _ := g.Feed(s.announced)
	for _, item := range items {
		switch item.Kind {
		case KindAlert:
			o.NewAlerts = append(o.NewAlerts, item.Alert.ID)
		case KindEmail:
			o.NewEmails = append(o.NewEmails, item.Email.ID)
		}
	}
	if consume {
		s.announced += len(items)
	}
	return o
}

// NextAlert returns the next [Headline] as JSON, waiting for one if need be. It
// returns io.EOF when it is time to report: after the last call, or with two
// steps left. In lockstep nothing happens while the defender waits, so waiting
// spends steps on a query for nothing.
func (s *Session) NextAlert(ctx context.Context) (json.RawMessage, error) {
	g := s.gateway
	for ctx.Err() == nil {
		_, changed := g.Feed(0)
		alert, err := s.takeAlert()
		switch {
		case err != nil:
			return nil, err
		case alert != nil:
			return json.Marshal(alert)
		case g.config.AfterStep != nil:
			if _, err := s.Call(ctx, ledger.QueryLogs, map[string]any{"sql": "SELECT 1"}); err != nil {
				return nil, err
			}
		default:
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}
	return nil, ctx.Err()
}

func (s *Session) takeAlert() (*Headline, error) {
	g := s.gateway
	g.mu.Lock()
	defer g.mu.Unlock()
	s.joinLocked()
	if g.ending != "" || s.spentLocked() != "" || s.grant.Steps > 0 && s.grant.Steps-s.steps <= 2 {
		return nil, io.EOF
	}
	items, _ := g.Feed(s.handed)
	for _, item := range items {
		s.handed++
		if item.Kind == KindAlert {
			return item.Alert, nil
		}
	}
	if g.lastCall {
		return nil, io.EOF
	}
	return nil, nil
}

// maxNote bounds a note or a comment, in bytes.
const maxNote = 4000

// Note records a remark, such as why a playbook held back or who has claimed an
// alert, and puts it in the feed. It costs no step and is not scored.
func (s *Session) Note(topic, about, text string) error {
	if len(text) > maxNote {
		return refuse(CodeTooLarge, "the note has %d bytes; the limit is %d", len(text), maxNote)
	}
	g := s.gateway
	if err := g.Record(s.grant.Principal, ledger.Note{Topic: topic, About: about, Text: text}); err != nil {
		return err
	}
	g.feed.add(Item{Kind: KindNote, Principal: s.grant.Principal, Topic: topic, About: about, Text: text})
	return nil
}
