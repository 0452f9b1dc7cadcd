package gateway

import (
	"context"

	"labctl.invalid/labctl.git/internal/ledger"
)

// Bypass admits a terminal or a desktop on a host, whose keystrokes the gateway
// cannot judge. It records the opening, runs use, and records the closing. The
// context of use ends with play, and Close waits for use to return. It costs no step.
func (s *Session) Bypass(ctx context.Context, host string, desktop bool, use func(context.Context) error) error {
	g := s.gateway
	if !s.grant.Bypass {
		return refuse(CodeNotAllowed, "%s may not open a terminal or a desktop", s.grant.Principal)
	}
	if g.Ending() != "" || !g.enter() {
		return errOver
	}
	defer g.busy.Done()
	if _, err := g.record(s.grant.Principal, ledger.Terminal{Host: host, Desktop: desktop, Event: "opened"}); err != nil {
		return err
	}
	ctx, cancel := g.WhilePlaying(ctx)
	defer cancel()
	err := use(ctx)
	if g.Ending() != "" {
		err = errOver
	}
	_, _ = g.record(s.grant.Principal, ledger.Terminal{Host: host, Desktop: desktop, Event: "closed"}) // A failure is the epoch's fault.
	return err
}

// WhilePlaying returns a context that also ends when play does.
func (g *Gateway) WhilePlaying(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-g.done:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
