package qemu

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	pingWait = 3 * time.Second
	// freshFor is how long an answer stands in for a ping. Under emulation a
	// ping costs as much as the call that follows it.
	freshFor   = time.Second
	freezeWait = time.Minute
)

// agent is a client of the QEMU guest agent.
type agent struct {
	channel    *monitor
	configured bool
	// calls is held for reading by each call, and for writing while RAM is saved.
	calls sync.RWMutex
	// heard is when the agent last answered. Zero means that its stream may hold half a message.
	heard atomic.Int64
}

func newAgent(conn *net.UnixConn, configured bool) *agent {
	return &agent{channel: newMonitor(conn), configured: configured}
}

// forget makes the next call find the start of a message again.
func (a *agent) forget() { a.heard.Store(0) }

func (a *agent) call(ctx context.Context, command string, args, result any) error {
	if !a.configured {
		return errors.New("no guest agent is configured")
	}
	a.calls.RLock()
	defer a.calls.RUnlock()
	var err error
	switch heard := a.heard.Load(); {
	case command == "guest-ping" && result == nil && time.Since(time.Unix(0, heard)) < freshFor:
		return nil
	case heard == 0:
		err = a.synchronize(ctx)
	}
	if err == nil {
		err = a.channel.call(ctx, command, args, result)
	}
	if ctx.Err() != nil {
		a.forget()
	} else if err == nil {
		a.heard.Store(time.Now().UnixNano())
	}
	return err
}

func (a *agent) synchronize(ctx context.Context) error {
	return a.channel.exchange(ctx, message{Execute: "guest-sync-delimited", Arguments: object{"id": 1}, prefix: []byte{delimiter}}, nil)
}

func (a *agent) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pingWait)
	defer cancel()
	return a.call(ctx, "guest-ping", nil, nil)
}

// shutdown asks the guest to power off. The agent does not answer that.
func (a *agent) shutdown(ctx context.Context) error {
	if err := a.ping(ctx); err != nil {
		return err
	}
	a.forget()
	return a.channel.send(message{Execute: "guest-shutdown"})
}

// undisturbed runs work with no call under way, so that saved RAM holds no
// command that would run again at each rollback.
func (a *agent) undisturbed(work func() error) error {
	a.calls.Lock()
	defer a.calls.Unlock()
	return work()
}

// frozen runs work with the guest's file systems frozen, or without that if the agent cannot.
func (a *agent) frozen(ctx context.Context, work func() error) error {
	if a.ping(ctx) != nil {
		return work()
	}
	tell := func(command string) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), freezeWait)
		defer cancel()
		return a.call(ctx, command, nil, nil)
	}
	_ = tell("guest-fsfreeze-freeze")
	return errors.Join(work(), tell("guest-fsfreeze-thaw"))
}
