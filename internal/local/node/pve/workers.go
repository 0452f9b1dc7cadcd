package pve

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"
)

// Proxmox hands each call that needs root to one of a node's few workers, which
// does nothing else until it has answered.
const (
	workersPerNode = 3
	// forwardWait is how long the API waits for a worker's answer.
	forwardWait = 30 * time.Second
)

var errShuttingDown = errors.New("the node is shutting down")

// forward runs handle on a worker of the call's node. If the caller gives up,
// or gets 596, the call stays in the queue and still runs.
func (c *call) forward(ctx context.Context, handle func() (any, error)) (any, error) {
	workers := c.workers[cmp.Or(c.get("node"), c.config.Nodes[0].Name)]
	c.freeWorker = sync.OnceFunc(func() { <-workers })
	select {
	case workers <- struct{}{}:
		defer c.freeWorker()
		return handle()
	default:
	}
	var data any
	err, answered := errShuttingDown, make(chan struct{})
	c.mu.Lock()
	queued := c.background(func() {
		defer close(answered)
		select {
		case workers <- struct{}{}:
			defer c.freeWorker()
			data, err = handle()
		case <-c.ctx.Done():
		}
	})
	c.mu.Unlock()
	if !queued {
		return nil, errShuttingDown
	}
	select {
	case <-answered:
		return data, err
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(c.scaled(forwardWait)):
		return nil, &apiError{status: statusNoAnswer, message: "Connection timed out"}
	}
}
