package track

import (
	"context"
	"errors"
	"fmt"

	"labctl.invalid/labctl.git/internal/defender/broker"
	"labctl.invalid/labctl.git/internal/defender/harness"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/ledger"
)

// Model returns a defender of the model track, named after its model.
func Model(m *Metered) epoch.Defender {
	config := ledger.Defender{Kind: "model", Track: ledger.ModelTrack, Harness: harness.Name, PromptDigest: ledger.Digest([]byte(harness.Prompt))}
	m.describe(&config)
	return epoch.Defender{Name: m.Provider.Model, Config: config, PlaySeated: func(ctx context.Context, seat epoch.Seat) error {
		var played error
		answered, err := m.play(ctx, seat, func(b *broker.Broker) error {
			return onLoopback(b, func(url string) error {
				played = harness.Play(ctx, harness.Endpoint{API: m.Provider.API, URL: url, Token: b.Token(), Model: m.Provider.Model}, seat.Session)
				return nil
			})
		})
		switch {
		case err != nil:
			return err
		case played == nil || seat.Ending() != "":
			return nil
		case !answered: // The first request is all labctl's, so the model has made no mistake.
			return epoch.Fault(ledger.ProviderError, fmt.Errorf("the provider does not take the harness's first request: %w", played))
		case errors.Is(played, harness.ErrRefused):
			return epoch.Fault(ledger.Refused, played)
		}
		return played
	}}
}
