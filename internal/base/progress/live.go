package progress

import (
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// maxIdleRows is the number of rows past which a host that has nothing to do loses its row.
const maxIdleRows = 16

// live keeps a row for each open step and each host at the foot of a terminal.
// The rows go when the last step ends, so that a command's answer prints as usual.
type live struct {
	*reporter
	out   io.Writer
	board *mpb.Progress // nil while no step is open
	rows  map[any]*row  // by host name, or by step
}

type row struct {
	bar  *mpb.Bar
	step atomic.Pointer[step] // nil while the host has nothing to do
}

func (l *live) line(text string) {
	_, _ = above{l, l.out}.writer().Write([]byte(l.stamp(text))) // Work goes on when nobody reads about it.
}

func rowKey(s *step) any {
	if s.host != "" {
		return s.host
	}
	return s
}

func (l *live) begin(s *step, _ bool) {
	if l.board == nil {
		l.board = mpb.New(mpb.WithOutput(l.out), mpb.WithAutoRefresh(), mpb.WithRefreshRate(250*time.Millisecond))
		l.rows = map[any]*row{}
	}
	if r := l.rows[rowKey(s)]; r != nil {
		r.step.Store(s)
		return
	}
	r := &row{}
	r.step.Store(s)
	text := decor.Any(func(decor.Statistics) string { return describe(s.host, r.step.Load()) })
	// Add fails once the terminal has gone, and then nobody needs the row.
	if r.bar, _ = l.board.Add(0, nil, mpb.PrependDecorators(text)); r.bar != nil {
		l.rows[rowKey(s)] = r
	}
}

func describe(host string, s *step) string {
	switch {
	case s == nil:
		return fmt.Sprintf("%7s   %-15s idle", "", host)
	case host == "":
		return fmt.Sprintf("%7s %s", elapsed(s.began), s.text)
	}
	return fmt.Sprintf("%7s   %-15s %s", elapsed(s.began), host, s.text)
}

func (l *live) end(s *step) {
	if r := l.rows[rowKey(s)]; r != nil {
		outer := l.phaseOf(s.host)
		if r.step.Store(outer); outer == nil && (s.host == "" || len(l.rows) > maxIdleRows) {
			r.bar.Abort(true)
			delete(l.rows, rowKey(s))
		}
	}
	if len(l.open) == 0 {
		for _, r := range l.rows {
			r.bar.Abort(true)
		}
		l.board.Wait()
		l.board, l.rows = nil, nil
	}
	if s.host == "" {
		l.line(fmt.Sprintf("%s (%s)", s, elapsed(s.began)))
	}
}

// phaseOf returns the host's newest open step, or nil.
func (l *live) phaseOf(host string) *step {
	for _, s := range slices.Backward(l.open) {
		if host != "" && s.host == host {
			return s
		}
	}
	return nil
}

// above writes over the rows while there are any, and otherwise to out.
type above struct {
	live *live
	out  io.Writer
}

func (a above) writer() io.Writer {
	if a.live.board != nil {
		return a.live.board
	}
	return a.out
}

func (a above) Write(text []byte) (int, error) {
	a.live.Lock()
	defer a.live.Unlock()
	return a.writer().Write(text)
}
