package epoch

import (
	"context"
	"errors"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
)

// Seat is what labctl's own side of a defender has in one epoch. None of it is for the defender itself but Session.
type Seat struct {
	Epoch   string
	Session *gateway.Session
	// Dir is the folder of the ledger and the ground truth.
	Dir string
	// Over is closed when the defender can do no more, which may be long before its context ends.
	Over <-chan struct{}
	// Ending returns the gateway's reason why play is over, or "".
	Ending func() string
	// Record appends to the ledger as the controller, until PlaySeated returns.
	Record func(ledger.Body) error
}

// Fault is what PlaySeated returns to give the epoch a [ledger.Failure] with
// that status. Unlike any other error, it counts even if play had ended already.
func Fault(status string, err error) error { return defenderFault{status, err} }

// ErrStopRun is wrapped in a [Fault] to say that every later epoch would fail alike. The run then begins no more.
var ErrStopRun = errors.New("the run stops here")

func (p *play) seated(ctx context.Context, id string, session *gateway.Session) error {
	err := p.setup.Defender.PlaySeated(ctx, Seat{Epoch: id, Session: session, Dir: p.Dir(), Over: p.over, Ending: p.gate.Ending, Record: p.record})
	if _, ok := errors.AsType[defenderFault](err); ok {
		p.verdict = err
	}
	return err
}
