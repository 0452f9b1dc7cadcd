package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/ledger"
)

// conversation is what the model is shown.
type conversation struct {
	briefing  string
	turns     []*turn
	dropped   bool  // earlier turns no longer fit
	maxAnswer int64 // in tokens
	calls     int   // how many there have been
}

// turn is one answer of the model's, and what came of it.
type turn struct {
	said    any // the answer, as its SDK sends it back
	refused bool
	// cutAt is after how many tokens the server cut the answer short, or 0.
	cutAt   int64
	calls   []ledger.ToolCall
	results []ledger.ToolResult
}

// cramped reports whether the answer met the end of the context. llama.cpp's server does not refuse such a request.
func (t *turn) cramped() bool { return t.cutAt > 0 && t.cutAt < leastAnswer }

func (c *conversation) opening() string {
	if c.dropped {
		return c.briefing + "\n\nYour earliest steps no longer fit in your context, and are left out."
	}
	return c.briefing
}

const (
	// stub is what is left of an old result, in bytes.
	stub    = 300
	cutMark = " [cut to fit your context]"
	// leastAnswer is the lowest limit on an answer that is worth asking with, in tokens.
	leastAnswer = 512
	// silence stands for an answer with nothing in it, which no API takes back.
	silence = "(no answer)"
)

// shorten makes room after a request that did not fit, and reports whether it could. It gives up, in
// this order: the older results, the older turns, the last results, the room for the answer and the last turn.
// A lower limit on the answer helps only if the request was refused.
func (c *conversation) shorten(refused bool) bool {
	older := c.turns[:len(c.turns)/2]
	switch {
	case cut(older, func(int) int { return stub }):
	case len(older) > 0:
		c.turns, c.dropped = c.turns[len(older):], true
	case cut(c.turns, func(length int) int { return max(stub, length/2) }):
	case refused && c.maxAnswer > leastAnswer:
		c.maxAnswer /= 2
	case len(c.turns) > 0:
		c.turns, c.dropped = nil, true
	default:
		return false
	}
	return true
}

// cut shortens the turns' results, and reports whether any was longer.
func cut(turns []*turn, keep func(length int) int) (changed bool) {
	for _, t := range turns {
		for i := range t.results {
			text := &t.results[i].Text
			if n := keep(len(*text)); n+len(cutMark) < len(*text) {
				*text, changed = strings.ToValidUTF8((*text)[:n], "")+cutMark, true
			}
		}
	}
	return changed
}

var notInAName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// add notes a call as the model wrote it. It returns the call in a form that an
// API takes back: with an id of its own, a plain name and an object as its arguments.
func (c *conversation) add(t *turn, call ledger.ToolCall) ledger.ToolCall {
	c.calls++
	if call.ID == "" || slices.ContainsFunc(t.calls, func(other ledger.ToolCall) bool { return other.ID == call.ID }) {
		call.ID = fmt.Sprint("labctl_", c.calls)
	}
	t.calls = append(t.calls, call)
	name := notInAName.ReplaceAllString(call.Name, "_")
	call.Name = cmp.Or(name[:min(len(name), 64)], "_")
	if !json.Valid([]byte(call.Arguments)) || !strings.HasPrefix(strings.TrimSpace(call.Arguments), "{") {
		call.Arguments = "{}"
	}
	return call
}
