package app

import (
	"cmp"
	"fmt"
	"regexp"

	"labctl.invalid/labctl.git/internal/defender/broker"
	"labctl.invalid/labctl.git/internal/defender/track"
	"labctl.invalid/labctl.git/internal/ledger"
)

const modelPrefix = "model:"

var modelName = regexp.MustCompile(`^[\w/][\w./:@+-]{0,199}$`)

// Models says where a run's models are served, and what each may spend in an epoch.
type Models struct {
	URL, API, Key string
	MaxTokens     int64
	MaxUSD        float64
	PricesFile    string
}

func (m Models) load(name string) (*track.Metered, error) {
	if !modelName.MatchString(name) || name == ledger.Controller {
		return nil, fmt.Errorf("got the model %q, want its provider's name for it: up to 200 letters, digits and ._/:@+-, other than %q", name, ledger.Controller)
	}
	provider, err := broker.NewProvider(m.URL, m.API, name, m.Key)
	if err != nil {
		return nil, err
	}
	metered := &track.Metered{Provider: provider, Caps: broker.Caps{Tokens: cmp.Or(m.MaxTokens, track.DefaultTokens), USD: m.MaxUSD}}
	if m.PricesFile == "" {
		return metered, nil
	}
	prices, err := broker.LoadPrices(m.PricesFile)
	if err == nil {
		metered.PricesDigest = prices.Digest
		metered.Caps.Price, err = prices.Of(name)
	}
	return metered, err
}

// Ceiling is the most that a run's models can spend. It is zero if the run has no broker.
type Ceiling struct {
	Tokens int64
	USD    *float64 // nil without prices
	// Reruns is how many more times each of the epochs may be played.
	Reruns int
}

// Ceiling adds up the caps of the planned epochs.
func (r *Run) Ceiling() Ceiling {
	each := (len(r.Options.Scenarios) + len(r.Options.Tasks)) * r.Options.Repeats
	c := Ceiling{Reruns: r.Options.Reruns}
	usd := 0.0
	for _, model := range r.metered {
		c.Tokens += int64(each) * model.Caps.Tokens
		if model.Caps.Price != nil { // All have one, or none.
			usd, c.USD = usd+float64(each)*model.Caps.MostUSD(), &usd
		}
	}
	return c
}
