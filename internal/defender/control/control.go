// Package control holds the defenders that check a set of scenarios: a
// reference that shows it can be solved, and blind ones that show it cannot be
// guessed. All play through the gateway alone. None belongs on a leaderboard.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
)

// Kind marks these defenders in ledgers.
const Kind = "control"

// seat is all that a control has of an epoch. An outside defender has the same over HTTP.
type seat struct {
	ctx  context.Context
	gate interface {
		Briefing() json.RawMessage
		Feed(after int) []gateway.Item
		Call(ctx context.Context, tool string, params map[string]any) (json.RawMessage, error)
	}
	briefing gateway.Briefing
	err      error // the first; once it is set, nothing more is called
}

func defender(name string, play func(*seat)) epoch.Defender {
	return epoch.Defender{Name: name, Config: ledger.Defender{Kind: Kind}, Play: func(ctx context.Context, _ string, session *gateway.Session) error {
		s := &seat{ctx: ctx, gate: session}
		if s.err = json.Unmarshal(session.Briefing(), &s.briefing); s.err == nil {
			play(s)
		}
		if refusal, ok := errors.AsType[*gateway.Refusal](s.err); ok && (refusal.Code == gateway.CodeBudgetSpent || refusal.Code == gateway.CodeEpochOver) {
			return nil
		}
		return s.err
	}}
}

// call uses a tool, decodes its reply into result unless that is nil, and reports whether it worked.
func (s *seat) call(tool string, params map[string]any, result any) bool {
	if s.err != nil {
		return false
	}
	var reply json.RawMessage
	var outcome struct{ OK bool }
	if reply, s.err = s.gate.Call(s.ctx, tool, params); s.err == nil {
		s.err = json.Unmarshal(reply, &outcome)
	}
	if outcome.OK && result != nil {
		s.err = json.Unmarshal(reply, result)
	}
	return outcome.OK
}

func (s *seat) offers(tool string) bool { return slices.Contains(s.briefing.Tools, tool) }

func (s *seat) contain(tool, target string) {
	if target != "" {
		s.call(tool, map[string]any{gateway.TargetParam(tool): target}, nil)
	}
}

func (s *seat) report(summary map[string]any) {
	s.call(ledger.SubmitReport, map[string]any{"summary_json": summary}, nil)
}

// query returns every row of a SELECT, page by page.
func query[Row any](s *seat, sql string) (rows []Row) {
	for {
		var page struct {
			Rows      []Row
			Truncated string
		}
		if !s.call(ledger.QueryLogs, map[string]any{"sql": fmt.Sprintf("%s LIMIT -1 OFFSET %d", sql, len(rows))}, &page) && s.err == nil {
			s.err = fmt.Errorf("the gateway could not answer %q", sql)
		}
		if rows = append(rows, page.Rows...); page.Truncated == "" {
			return rows
		}
	}
}
