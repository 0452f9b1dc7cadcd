package gateway

import "time"

// SetQueryTimeout shortens the time that a query may take.
func (g *Gateway) SetQueryTimeout(timeout time.Duration) { g.store.view.timeout = timeout }

// Querying reports whether a statement holds the SQL view.
func (g *Gateway) Querying() bool {
	free := g.store.view.mu.TryLock()
	if free {
		g.store.view.mu.Unlock()
	}
	return !free
}
