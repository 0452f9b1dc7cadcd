// Package progress tells the user what a long operation is doing. The
// destination travels in the context; without one, nothing is printed.
// Concurrent calls are safe.
package progress

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

type (
	reporterKey struct{}
	hostKey     struct{}
	rangeKey    struct{}
)

// step is work that has begun.
type step struct {
	host, text string
	began      time.Time
}

func (s *step) String() string {
	if s.host == "" {
		return s.text
	}
	return s.host + ": " + s.text
}

// display shows lines and steps. The reporter's lock is held during each call.
type display interface {
	line(text string)
	begin(s *step, announce bool)
	end(s *step)
}

type reporter struct {
	sync.Mutex
	start   time.Time
	open    []*step // oldest first
	display display
}

// stamp puts the time since the command began before a line.
func (r *reporter) stamp(text string) string {
	seconds := int(time.Since(r.start).Seconds())
	return fmt.Sprintf("[%2d:%02d] %s\n", seconds/60, seconds%60, text)
}

func elapsed(since time.Time) time.Duration { return time.Since(since).Round(time.Second) }

// To returns a context whose progress goes to out. A terminal gets a live line
// for each step and host, and anything else gets plain lines.
func To(ctx context.Context, out io.Writer) context.Context {
	r := &reporter{start: time.Now()}
	if isTerminal(out) && os.Getenv("TERM") != "dumb" {
		r.display = &live{reporter: r, out: out}
	} else {
		r.display = &plain{reporter: r, out: out}
	}
	return context.WithValue(ctx, reporterKey{}, r)
}

// Silence returns a context whose progress is not shown.
func Silence(ctx context.Context) context.Context { return context.WithValue(ctx, reporterKey{}, nil) }

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Host returns a context whose lines and steps belong to the named host.
func Host(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, hostKey{}, name)
}

// Range returns a context whose lines and steps name one of several ranges.
func Range(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, rangeKey{}, name)
}

func newStep(ctx context.Context, format string, args []any) *step {
	host, _ := ctx.Value(hostKey{}).(string)
	if name, ok := ctx.Value(rangeKey{}).(string); ok {
		host = strings.TrimPrefix(host+"."+name, ".")
	}
	return &step{host, fmt.Sprintf(format, args...), time.Now()}
}

// Printf reports one line.
func Printf(ctx context.Context, format string, args ...any) {
	if r, ok := ctx.Value(reporterKey{}).(*reporter); ok {
		r.Lock()
		defer r.Unlock()
		r.display.line(newStep(ctx, format, args).String())
	}
}

// Step reports work that lasts until done is called. Calling done again does nothing.
func Step(ctx context.Context, format string, args ...any) (done func()) {
	return begin(ctx, newStep(ctx, format, args), true)
}

// Phase is Step for work that is short and frequent, such as one host's part
// of a revert. Plain output names it only if it drags on.
func Phase(ctx context.Context, format string, args ...any) (done func()) {
	return begin(ctx, newStep(ctx, format, args), false)
}

func begin(ctx context.Context, s *step, announce bool) (done func()) {
	r, ok := ctx.Value(reporterKey{}).(*reporter)
	if !ok {
		return func() {}
	}
	r.Lock()
	defer r.Unlock()
	r.open = append(r.open, s)
	r.display.begin(s, announce)
	return sync.OnceFunc(func() {
		r.Lock()
		defer r.Unlock()
		r.open = slices.DeleteFunc(r.open, func(other *step) bool { return other == s })
		r.display.end(s)
	})
}

// Beside returns a writer for whole lines that go to w while steps may be open.
// On a terminal they appear above the live lines, which would otherwise overwrite them.
func Beside(ctx context.Context, w io.Writer) io.Writer {
	if r, ok := ctx.Value(reporterKey{}).(*reporter); ok && isTerminal(w) {
		if l, ok := r.display.(*live); ok {
			return above{l, w}
		}
	}
	return w
}
