package broker

import (
	"context"
	"fmt"
	"math"
	"sync"
)

// Caps bound what one epoch may spend.
type Caps struct {
	Tokens int64   // input and output together
	USD    float64 // 0 sets no cap of its own
	Price  *Price  // nil if it is unknown
}

// MostUSD is the most that an epoch can cost. It needs a price.
func (c Caps) MostUSD() float64 {
	most := max(c.Price.ceiling(c.Tokens, 0), c.Price.ceiling(0, c.Tokens))
	if c.USD > 0 {
		return min(most, c.USD)
	}
	return most
}

// leastAnswer is the smallest limit on an answer that every API takes, in tokens.
const leastAnswer = 16

// amount is a part of the caps.
type amount struct {
	tokens int64
	usd    float64
}

func (a amount) plus(b amount) amount { return amount{a.tokens + b.tokens, a.usd + b.usd} }

// hold is the most that a request under way can come to.
type hold struct{ input, output int64 }

// meter keeps an epoch within its caps. A request is sent only if the most that it can come to still fits.
type meter struct {
	caps  Caps
	price Price // zero if it is unknown

	mu       sync.Mutex
	spent    amount
	holds    map[*hold]bool
	released chan struct{} // closed when a hold ends
}

// newMeter returns a meter that keeps a hold back for the broker's own use.
func newMeter(caps Caps, keptBack hold) *meter {
	m := &meter{caps: caps, holds: map[*hold]bool{}, released: make(chan struct{})}
	if caps.Price != nil {
		m.price = *caps.Price
	}
	m.spent = m.most(keptBack)
	return m
}

func (m *meter) most(h hold) amount {
	return amount{h.input + h.output, m.price.ceiling(h.input, h.output)}
}

// reserve holds room for a request, and shortens its answer if it must. It
// first waits for other requests if their holds are in the way. The error is [ErrSpent], or ctx's.
func (m *meter) reserve(ctx context.Context, input, output int64) (*hold, error) {
	for {
		h, released, err := m.tryReserve(input, output)
		if released == nil {
			return h, err
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (m *meter) tryReserve(input, output int64) (*hold, <-chan struct{}, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	taken := m.spent.plus(m.most(hold{input: input}))
	for h := range m.holds {
		taken = taken.plus(m.most(*h))
	}
	room, tightest := m.caps.Tokens-taken.tokens, fmt.Sprint(m.caps.Tokens, " tokens")
	if left := m.caps.USD - taken.usd; m.caps.USD > 0 && left < m.price.ceiling(0, max(room, 0)) {
		room, tightest = 0, fmt.Sprint("$", m.caps.USD)
		if left > 0 {
			room = int64(math.Floor(left / m.price.ceiling(0, 1)))
		}
	}
	switch {
	case room < output && len(m.holds) > 0:
		return nil, m.released, nil
	case room < min(output, leastAnswer):
		return nil, nil, fmt.Errorf("%w: this request could take the epoch past its cap of %s", ErrSpent, tightest)
	}
	h := &hold{input, min(output, room)}
	m.holds[h] = true
	return h, nil, nil
}

// release ends a hold. Without the provider's count all of it is spent.
func (m *meter) release(h *hold, used usage, counted bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if counted {
		m.spent = m.spent.plus(amount{used.input + used.output, m.price.of(used)})
	} else {
		m.spent = m.spent.plus(m.most(*h))
	}
	delete(m.holds, h)
	close(m.released)
	m.released = make(chan struct{})
}
