package gateway

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/ledger"
)

// Server serves gateways over HTTP and MCP. It outlives epochs, and may hold
// several at once: a request's token picks its epoch.
type Server struct {
	handler http.Handler

	mu       sync.Mutex
	gateways []*Gateway
}

// NewServer returns a server with no epoch yet. It answers under /v1/ and at /mcp.
func NewServer() *Server {
	s := &Server{}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/openapi.json", func(w http.ResponseWriter, _ *http.Request) { WriteJSON(w, http.StatusOK, openAPI()) })
	for pattern, handle := range map[string]func(*Session, *http.Request) (any, error){
		"GET /v1/epoch":           func(s *Session, _ *http.Request) (any, error) { return s.Briefing(), nil },
		"POST /v1/tools/{tool}":   serveTool,
		"POST /v1/step":           serveStep,
		"GET /v1/feed":            serveFeed,
		"POST /v1/usage":          serveUsage,
		"GET /v1/approvals":       func(s *Session, _ *http.Request) (any, error) { return approvalList{s.gateway.Approvals()}, nil },
		"POST /v1/approvals/{id}": serveDecision,
	} {
		mux.Handle(pattern, s.authenticated(func(w http.ResponseWriter, r *http.Request, session *Session) {
			reply, err := handle(session, r)
			switch answered, _ := reply.(json.RawMessage); {
			case err == nil:
				WriteJSON(w, http.StatusOK, reply)
			case answered != nil:
				WriteJSON(w, Status(err), answered)
			default:
				WriteJSON(w, Status(err), errorFields(err))
			}
		}))
	}
	mux.Handle("/mcp", s.authenticated(serveMCP))
	s.handler = http.NewCrossOriginProtection().Handler(mux)
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.handler.ServeHTTP(w, r) }

// Attach serves an epoch until its gateway is closed.
func (s *Server) Attach(g *Gateway) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gateways = append(slices.DeleteFunc(slices.Clone(s.gateways), func(old *Gateway) bool { return old.life.Err() != nil }), g)
}

func (s *Server) authenticated(next func(http.ResponseWriter, *http.Request, *Session)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		gateways := s.gateways
		s.mu.Unlock()
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		for _, g := range gateways {
			if session := g.session(strings.TrimSpace(token)); session != nil && strings.EqualFold(scheme, "Bearer") {
				next(w, r, session)
				return
			}
		}
		if len(gateways) > 0 {
			_ = gateways[len(gateways)-1].turnAway(stranger, r.PathValue("tool"), errToken) // A failure to record shows in Fault.
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		WriteJSON(w, Status(errToken), errorFields(errToken))
	})
}

// WriteJSON sends a reply that no browser will take for anything else.
func WriteJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(append(encode(value), '\n')) // The client has gone.
}

// ReadBody returns a request's body, cut one byte past MaxBody so that an
// oversized one is seen as such without being read.
func ReadBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, MaxBody+1))
	if err != nil {
		return nil, refuse(CodeBadRequest, "reading the request: %v", err)
	}
	return body, nil
}

// DecodeBody reads a request's JSON object into a struct, and refuses keys that it lacks.
func DecodeBody(r *http.Request, into any) error {
	body, err := ReadBody(r)
	if err != nil {
		return err
	}
	object, err := decodeArguments(body)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(strings.NewReader(string(encode(object))))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return refuse(CodeBadRequest, "the request: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

func serveTool(s *Session, r *http.Request) (any, error) {
	body, err := ReadBody(r)
	if err != nil {
		return nil, err
	}
	return s.CallJSON(r.PathValue("tool"), body)
}

// serveStep takes an action in OpenSec's shape.
func serveStep(s *Session, r *http.Request) (any, error) {
	body, err := ReadBody(r)
	if err != nil {
		return nil, err
	}
	action, err := decodeArguments(body)
	if err != nil {
		return nil, s.gateway.turnAway(s.grant.Principal, "", err)
	}
	return s.CallJSON(action.text("action_type"), encode(action["params"]))
}

// maxWait bounds how long a request waits for the feed, and maxItems how much of it a reply holds.
const (
	maxWait  = 60
	maxItems = 1000
)

// feedPage is the reply of GET /v1/feed.
type feedPage struct {
	Items []Item `json:"items"`
	Next  int    `json:"next"`
	Done  bool   `json:"done"`
}

func serveFeed(s *Session, r *http.Request) (any, error) {
	var after, wait int
	for name, into := range map[string]*int{"after": &after, "wait": &wait} {
		if text := r.URL.Query().Get(name); text != "" {
			var err error
			if *into, err = strconv.Atoi(text); err != nil || *into < 0 {
				return nil, refuse(CodeBadRequest, "%s: got %q, want a whole number", name, clip(text, 80))
			}
		}
	}
	ctx, cancel := context.WithTimeout(r.Context(), time.Duration(min(wait, maxWait))*time.Second)
	defer cancel()
	for {
		done := s.observe(false).Done
		items, changed := s.gateway.Feed(after)
		if len(items) > 0 || done || ctx.Err() != nil {
			items = append([]Item{}, items[:min(len(items), maxItems)]...)
			return feedPage{items, after + len(items), done}, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// usageBody is the body of POST /v1/usage: the part of a [ledger.Cost] that a defender may declare.
type usageBody struct {
	USD          *float64 `json:"usd,omitempty"`
	InputTokens  *int64   `json:"input_tokens,omitempty"`
	OutputTokens *int64   `json:"output_tokens,omitempty"`
	Model        string   `json:"model,omitempty"`
	Harness      string   `json:"harness,omitempty"`
	PromptDigest string   `json:"prompt_digest,omitempty"`
}

func serveUsage(s *Session, r *http.Request) (any, error) {
	var u usageBody
	if err := DecodeBody(r, &u); err != nil {
		return nil, err
	}
	cost := ledger.Cost{USD: u.USD, InputTokens: u.InputTokens, OutputTokens: u.OutputTokens, Model: u.Model, Harness: u.Harness, PromptDigest: u.PromptDigest}
	return map[string]any{"ok": true}, s.reportUsage(cost)
}

// maxUsageReports bounds how often a session may report its usage.
const maxUsageReports = 1000

// reportUsage records what a defender says that it is and has cost so far.
func (s *Session) reportUsage(cost ledger.Cost) error {
	negative := func(n *int64) bool { return n != nil && *n < 0 }
	switch {
	case cost.USD != nil && *cost.USD < 0, negative(cost.InputTokens), negative(cost.OutputTokens):
		return refuse(CodeBadRequest, "a cost cannot be negative")
	case len(cost.Model)+len(cost.Harness)+len(cost.PromptDigest) > maxNote:
		return refuse(CodeTooLarge, "model, harness and prompt_digest may have %d bytes together", maxNote)
	case s.usageReports.Add(1) > maxUsageReports:
		return refuse(CodeBudgetSpent, "usage was already reported %d times", maxUsageReports)
	}
	return s.gateway.Record(s.grant.Principal, cost)
}

// approvalList is the reply of GET /v1/approvals.
type approvalList struct {
	Approvals []Approval `json:"approvals"`
}

// decisionBody is the body of POST /v1/approvals/{id}.
type decisionBody struct {
	Approve *bool  `json:"approve"`
	Comment string `json:"comment,omitempty"`
}

// DecideRequest applies the decision in a request's body to the approval that its path names.
func (s *Session) DecideRequest(r *http.Request) (Approval, error) {
	var d decisionBody
	if err := DecodeBody(r, &d); err != nil {
		return Approval{}, err
	}
	if d.Approve == nil {
		return Approval{}, refuse(CodeBadRequest, "approve required: true or false")
	}
	return s.Decide(r.PathValue("id"), *d.Approve, d.Comment)
}

func serveDecision(s *Session, r *http.Request) (any, error) { return s.DecideRequest(r) }
