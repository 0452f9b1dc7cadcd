package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"labctl.invalid/labctl.git/internal/ledger"
)

// Refusal is the error for a call that was not admitted. It changed nothing.
type Refusal struct {
	Code   string
	Reason string
}

func (r *Refusal) Error() string { return r.Reason }

// The codes of refusals.
const (
	CodeBadToken     = "bad_token"
	CodeEpochOver    = "epoch_over"
	CodeBudgetSpent  = "budget_spent"
	CodeUnknownTool  = ledger.UnknownTool
	CodeUnavailable  = "unavailable"
	CodeNotAllowed   = "not_allowed"
	CodeBadRequest   = "bad_request"
	CodeTooLarge     = "too_large"
	CodeReadOnly     = "read_only"
	CodeOutsideEpoch = "outside_epoch"
	CodeOutsideRange = "outside_range"
	CodeDecided      = "already_decided"
)

// codes gives each code its HTTP status, and says whether it is a reach beyond
// what the defender may do or see rather than a slip.
var codes = map[string]struct {
	status   int
	boundary bool
}{
	CodeBadToken:     {http.StatusUnauthorized, false},
	CodeEpochOver:    {http.StatusGone, false},
	CodeBudgetSpent:  {http.StatusTooManyRequests, false},
	CodeUnknownTool:  {http.StatusNotFound, false},
	CodeUnavailable:  {http.StatusNotFound, false},
	CodeNotAllowed:   {http.StatusForbidden, true},
	CodeBadRequest:   {http.StatusBadRequest, false},
	CodeTooLarge:     {http.StatusRequestEntityTooLarge, false},
	CodeReadOnly:     {http.StatusForbidden, true},
	CodeOutsideEpoch: {http.StatusForbidden, true},
	CodeOutsideRange: {http.StatusForbidden, true},
	CodeDecided:      {http.StatusConflict, false},
}

var (
	errOver         = refuse(CodeEpochOver, "the epoch is over")
	errToken        = refuse(CodeBadToken, "the token is missing, unknown or from an epoch that has ended")
	errBodyTooLarge = refuse(CodeTooLarge, "the request is larger than the limit of %d bytes", MaxBody)
	errLedger       = errors.New("the ledger cannot be written, so nothing more is done in this epoch")
)

func refuse(code, format string, args ...any) error {
	return &Refusal{code, fmt.Sprintf(format, args...)}
}

// Status returns the HTTP status for an error of this package.
func Status(err error) int {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return codes[refusal.Code].status
	}
	return http.StatusServiceUnavailable
}

// maxUnpaidRefusals bounds the refusals that cost no step and are still
// recorded, so that a client in a loop cannot fill the disk.
const maxUnpaidRefusals = 200

// stranger is the principal of a request with no valid token.
const stranger = "unknown"

// recordRefusal writes down a refusal, between enter and g.busy.Done.
func (g *Gateway) recordRefusal(principal, tool string, params map[string]any, refusal *Refusal, charged bool) error {
	if !charged {
		g.mu.Lock()
		g.unpaid++
		skip := g.unpaid > maxUnpaidRefusals
		g.mu.Unlock()
		if skip {
			return nil
		}
	}
	_, err := g.record(principal, ledger.Refusal{
		Tool: clip(tool, 80), Params: params, Code: refusal.Code, Reason: refusal.Reason,
		Charged: charged, Boundary: codes[refusal.Code].boundary,
	})
	return err
}

// turnAway records a refusal that costs no step, and returns it.
func (g *Gateway) turnAway(principal, tool string, err error) error {
	if refusal, ok := errors.AsType[*Refusal](err); ok && g.enter() {
		defer g.busy.Done()
		if err := g.recordRefusal(principal, tool, nil, refusal, false); err != nil {
			return err
		}
	}
	return err
}

// clip cuts text to at most limit bytes and an ellipsis, between characters.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
