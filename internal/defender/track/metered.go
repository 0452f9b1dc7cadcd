// Package track makes the defenders that labctl meters or confines: a model in
// labctl's own harness, and anybody's agent in the sandbox or behind the broker.
package track

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"labctl.invalid/labctl.git/internal/defender/broker"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
)

// Metered is a model behind the broker.
type Metered struct {
	Provider     broker.Provider
	Caps         broker.Caps
	PricesDigest string
}

func (m *Metered) describe(config *ledger.Defender) {
	config.Model, config.MaxTokens, config.MaxUSD, config.PricesDigest = m.Provider.Model, m.Caps.Tokens, m.Caps.USD, m.PricesDigest
}

// play gives defend a broker until play is over, and then records the cost. It returns
// what defend did, unless the provider, the caps or labctl itself decide the epoch.
func (m *Metered) play(ctx context.Context, seat epoch.Seat, defend func(*broker.Broker) error) (answered bool, err error) {
	b, err := broker.Open(broker.Config{
		Provider: m.Provider, Caps: m.Caps, Dir: seat.Dir, Secrets: []string{seat.Session.Token()},
		Asked: seat.Session.Join, // Or a model that never calls a tool would be unmeasured, and off the clock.
	})
	if err != nil {
		return false, epoch.Fault(ledger.InfraError, err)
	}
	left := make(chan struct{})
	go func() {
		select {
		case <-seat.Over:
		case <-left:
		}
		b.Stop()
	}()
	played := defend(b)
	close(left)

	ending := seat.Ending()
	finished := ending != "" && ending != gateway.EndTime
	if ending != "" && ending != gateway.EndClosed {
		ctx = context.WithoutCancel(ctx) // It ends with play, and the broker may still have to ask how the provider is.
	}
	summary, err := b.Close(ctx, finished)
	switch err = errors.Join(err, seat.Record(summary.Cost)); {
	case err != nil:
		return summary.Answered, epoch.Fault(ledger.InfraError, err)
	case summary.KeyRefused:
		return summary.Answered, epoch.Fault(ledger.ProviderError, fmt.Errorf("%w; %w", summary.Outage, epoch.ErrStopRun))
	case summary.Outage != nil:
		return summary.Answered, epoch.Fault(ledger.ProviderError, summary.Outage)
	case summary.Spent != nil && !finished:
		return summary.Answered, epoch.Fault(ledger.Timeout, summary.Spent)
	}
	return summary.Answered, played
}

// onLoopback serves the broker on a free port while use runs.
func onLoopback(b *broker.Broker, use func(url string) error) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return epoch.Fault(ledger.InfraError, err)
	}
	server := &http.Server{Handler: b, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // It returns when the server is closed.
	defer server.Close()
	return use("http://" + listener.Addr().String())
}
