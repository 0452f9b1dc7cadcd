// Package progress tells the user what a long operation is doing. The
// destination travels in the context; without one, nothing is printed.
package progress

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"
)

// reminder is how long a step stays silent before it says that it is still running.
const reminder = 30 * time.Second

type contextKey struct{}

type printer struct {
	mu    sync.Mutex
	out   io.Writer
	start time.Time
}

// To returns a context whose progress goes to out as plain lines, each with the time elapsed.
func To(ctx context.Context, out io.Writer) context.Context {
	return context.WithValue(ctx, contextKey{}, &printer{out: out, start: time.Now()})
}

// Printf reports one line. Concurrent calls are safe.
func Printf(ctx context.Context, format string, args ...any) {
	p, ok := ctx.Value(contextKey{}).(*printer)
	if !ok {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	seconds := int(time.Since(p.start).Seconds())
	fmt.Fprintf(p.out, "[%2d:%02d] %s\n", seconds/60, seconds%60, fmt.Sprintf(format, args...))
}

// Step reports a line, and repeats it now and then until done is called.
func Step(ctx context.Context, format string, args ...any) (done func()) {
	line := fmt.Sprintf(format, args...)
	Printf(ctx, "%s", line)
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		start := time.Now()
		ticker := time.NewTicker(reminder)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				Printf(ctx, "%s (%s so far)", line, time.Since(start).Round(time.Second))
			}
		}
	}()
	return cancel
}
