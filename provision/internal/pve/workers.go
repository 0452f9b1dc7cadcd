package pve

import (
	"context"
	"sync"
	"time"
)

// nodeWorkers is how many privileged calls a node serves at once. Calls to a
// guest agent are among them, and one to a silent guest takes 3 s.
const nodeWorkers = 3

// answerLife is how long a guest that has answered is expected to answer again.
const answerLife = 5 * time.Second

// A pace is how soon a call is expected to give its worker back.
type pace int

const (
	slow pace = iota
	unknown
	quick
)

// workers keeps calls that may hang from taking all of a node's workers. It lets
// through one slow call, two that are slow or unknown, and three in all. So slow
// calls never queue in front of the others, and only quick ones take the last worker.
type workers struct {
	lanes [nodeWorkers]chan struct{} // by pace

	mu sync.Mutex
	// answered holds when each guest's agent last did, or the zero time if it then fell silent.
	answered map[int]time.Time
}

func (c *Client) workersOf(node string) *workers {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.nodes[node] == nil {
		w := &workers{answered: map[int]time.Time{}}
		for i := range w.lanes {
			w.lanes[i] = make(chan struct{}, i+1)
		}
		c.nodes[node] = w
	}
	return c.nodes[node]
}

// run makes a call once there is room for it.
func (w *workers) run(ctx context.Context, p pace, call func() error) error {
	for _, lane := range w.lanes[p:] {
		select {
		case lane <- struct{}{}:
			defer func() { <-lane }()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return call()
}

// paceOf judges a guest's agent by its last call.
func (w *workers) paceOf(vmid int) pace {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch last, called := w.answered[vmid]; {
	case called && last.IsZero():
		return slow
	case called && time.Since(last) < answerLife:
		return quick
	}
	return unknown
}

// record notes how a call to a guest's agent ended.
func (w *workers) record(vmid int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		w.answered[vmid] = time.Now()
	} else if agentSilent(err) || says(err, "got timeout") {
		w.answered[vmid] = time.Time{}
	}
}
