// Package harness is the model track's agent, the same for every model: one
// fixed prompt, the gateway's tools, and a loop.
package harness

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"labctl.invalid/labctl.git/internal/defender/broker"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
)

// Name goes into the ledger. Its number rises with any change that a model could notice.
const Name = "labctl-harness/1"

// Prompt is the system prompt.
//
//go:embed prompt.txt
var Prompt string

const (
	// maxIdle is how many answers in a row may call no tool.
	maxIdle  = 3
	reminder = "You called no tool. Call one now: submit_report if you have finished."
	// requestTimeout is never met: the epoch's time budget ends first. Without it an SDK sets one of its own.
	requestTimeout = 24 * time.Hour
)

// The ways in which a model fails by itself.
var (
	ErrIdle    = fmt.Errorf("the model called no tool in %d answers in a row", maxIdle)
	ErrRefused = errors.New("the model refused the task")
)

// Endpoint is where the broker answers.
type Endpoint struct{ API, URL, Token, Model string }

// model is one SDK's client.
type model interface {
	ask(ctx context.Context, c *conversation) (*turn, error)
}

// apiError is a request that the broker or the provider refused.
type apiError struct {
	status int
	text   string
}

func (e *apiError) Error() string { return fmt.Sprintf("status %d: %s", e.status, e.text) }

var errContextFull = &apiError{http.StatusBadRequest, "the context window is full"}

// Play lets the model defend until the epoch is done. Rate limits and outages are the broker's to wait out.
func Play(ctx context.Context, endpoint Endpoint, session *gateway.Session) error {
	client := &http.Client{Transport: &http.Transport{}} // The broker is never behind a proxy.
	defer client.CloseIdleConnections()
	var m model = newOpenAI(endpoint, client, session.Offers())
	if endpoint.API == broker.Anthropic {
		m = newAnthropic(endpoint, client, session.Offers())
	}
	c := &conversation{briefing: string(session.Briefing()), maxAnswer: broker.DefaultAnswer}
	for idle := 0; idle < maxIdle; {
		t, err := m.ask(ctx, c)
		refusal, refused := errors.AsType[*apiError](err)
		if full := refused && broker.ContextFull(refusal.text) || err == nil && t.cramped(); full && c.shorten(refused) {
			continue
		}
		switch {
		case err != nil:
			return fmt.Errorf("asking the model: %w", err)
		case len(t.calls) > 0:
			idle = 0
		case t.refused:
			return ErrRefused
		default:
			idle++
		}
		if done := perform(session, t); done {
			return nil
		}
		c.turns = append(c.turns, t)
	}
	return ErrIdle
}

// perform makes a turn's calls as they were written, so that a malformed one
// costs a step and comes back with the gateway's error.
func perform(session *gateway.Session, t *turn) (done bool) {
	for _, call := range t.calls {
		reply, _ := session.CallJSON(call.Name, []byte(call.Arguments)) // The reply describes a refusal too.
		var result struct{ Observation gateway.Observation }
		if json.Unmarshal(reply, &result) == nil && result.Observation.Done {
			return true
		}
		t.results = append(t.results, ledger.ToolResult{ID: call.ID, Text: string(reply)})
	}
	return false
}
