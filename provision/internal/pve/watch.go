package pve

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// The bounds of the time between two polls.
const (
	shortestPoll = 15 * time.Millisecond
	longestPoll  = 2 * time.Second
)

// pollPause is a twentieth of the time waited so far, so what is quick is
// noticed at once and what is slow costs few requests.
func pollPause(start time.Time) time.Duration {
	return min(max(time.Since(start)/20, shortestPoll), longestPoll)
}

// watch lets all who wait for one node's tasks share their polls.
//
// The node's list of running tasks is one small file and needs no worker. The
// list of ended ones would give their results too, but Proxmox parses its whole
// archive for that, whatever the limit. So each result is asked for once.
type watch struct {
	mu      sync.Mutex
	waiters map[*waiter]bool
	// listed is when the last list was asked for, and listing is set until it arrives.
	listed  time.Time
	listing bool
	// soonest holds, by type, how long the node's next task will probably run at least.
	soonest map[string]time.Duration
}

// waiter is one wait for one task.
type waiter struct {
	upid, kind string
	// start begins the wait, and due is the first moment at which a poll is worth its cost.
	start, due time.Time
	// running is when the task was last known to run.
	running time.Time
	// unlisted gets a signal when a list lacks the task.
	unlisted chan struct{}
}

// ForgetTaskTimes makes the next tasks be polled from their start. Within one
// command, a node's earlier tasks tell when to begin polling its later ones.
func (c *Client) ForgetTaskTimes() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.watches)
}

func (c *Client) watchOf(node string) *watch {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watches[node] == nil {
		c.watches[node] = &watch{waiters: map[*waiter]bool{}, soonest: map[string]time.Duration{}}
	}
	return c.watches[node]
}

// await returns a task's exit status. Only the task's own status ends the wait:
// a list merely says when to ask for it.
func (c *Client) await(ctx context.Context, upid string) (string, error) {
	fields := strings.Split(upid, ":")
	if len(fields) < 8 {
		return "", fmt.Errorf("want a task ID, got %q", upid)
	}
	node, w := fields[1], c.watchOf(fields[1])
	t := w.join(upid, fields[5])
	defer w.leave(t)
	for time.Since(t.start) < taskTimeout {
		pause, list := w.turn(t)
		switch {
		case list:
			asked := time.Now()
			tasks, err := c.Running(ctx, node)
			if w.share(asked, tasks, err); err == nil {
				continue
			}
		case pause > 0:
			select {
			case <-ctx.Done():
				return "", context.Cause(ctx)
			case <-time.After(pause):
				continue
			case <-t.unlisted:
			}
		}
		asked := time.Now()
		var task struct{ Status, ExitStatus string }
		if err := c.get(ctx, nodePath(node, "/tasks/%s/status", url.PathEscape(upid)), nil, &task); err != nil {
			return "", fmt.Errorf("waiting for task %s: %w", upid, err)
		}
		if w.note(t, asked, task.Status == "stopped"); task.Status == "stopped" {
			return task.ExitStatus, nil
		}
	}
	return "", fmt.Errorf("task %s is still running after %s", upid, taskTimeout)
}

func (w *watch) join(upid, kind string) *waiter {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	t := &waiter{upid: upid, kind: kind, start: now, due: now.Add(w.soonest[kind]), unlisted: make(chan struct{}, 1)}
	w.waiters[t] = true
	return t
}

func (w *watch) leave(t *waiter) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.waiters, t)
}

// turn says what a waiter does next: pause, fetch the list for all, or else ask
// for its own status. That is the better poll while no other task is due.
func (w *watch) turn(t *waiter) (pause time.Duration, list bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(t.unlisted) > 0 {
		<-t.unlisted
		return 0, false
	}
	next, now, interval := t.due, time.Now(), pollPause(t.start)
	if len(w.waiters) > 2 { // a poll that serves many can be afforded more often
		interval = max(interval*2/3, shortestPoll)
	}
	if !t.running.IsZero() {
		next = later(next, t.running.Add(interval))
	}
	if pause = min(next.Sub(now), longestPoll-now.Sub(later(t.start, t.running))); pause > 0 {
		return pause, false
	}
	for other := range w.waiters {
		list = list || other != t && !other.due.After(now) && len(other.unlisted) == 0
	}
	switch {
	case !list:
		return 0, false
	case w.listing:
		return interval, false
	}
	if pause = interval - now.Sub(w.listed); pause > 0 {
		return pause, false
	}
	w.listed, w.listing = now, true
	return 0, true
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// share tells a list to those whose tasks had started when it was asked for.
func (w *watch) share(asked time.Time, tasks []Task, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listing = false
	for t := range w.waiters {
		switch {
		case err != nil || t.start.After(asked):
		case slices.ContainsFunc(tasks, func(task Task) bool { return task.UPID == t.upid }):
			t.running = later(t.running, asked)
		case len(t.unlisted) == 0:
			t.unlisted <- struct{}{}
		}
	}
}

// note records a task's own status. The guess for the next task of its type rises
// slowly, never past what was seen, and falls fast if this one ended before it was due.
func (w *watch) note(t *waiter, asked time.Time, stopped bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case !stopped:
		t.running = later(t.running, asked)
	case t.running.Before(t.due):
		w.soonest[t.kind] = min(asked.Sub(t.start), t.due.Sub(t.start)) * 4 / 5
	default:
		ran := t.running.Sub(t.start)
		w.soonest[t.kind] = min(ran, cmp.Or(t.due.Sub(t.start)*11/10, ran))
	}
}
