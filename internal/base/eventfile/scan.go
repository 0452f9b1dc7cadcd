package eventfile

import (
	"bufio"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"sync"

	"www.velocidex.com/golang/evtx"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

// Error is a fault at one event of a file.
type Error struct {
	Name  string
	Line  int // 0 in a file that is not text
	Event int // from 1
	Err   error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: event %d: %v", e.Name, e.Event, e.Err)
	}
	return fmt.Sprintf("%s:%d: event %d: %v", e.Name, e.Line, e.Event, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// piece is a part of a file that can be decoded by itself.
type piece struct {
	data []byte
	// decode passes each event to visit. On an error it gives the line, in a text.
	decode func(data []byte, e *Event, visit func()) (line int, err error)
}

const pieceBytes = 256 << 10

var buffers = sync.Pool{New: func() any { return new([pieceBytes]byte) }}

// job is a piece and what was found in it.
type job[T any] struct {
	piece
	done    chan struct{}
	events  int
	numbers []int // within the piece
	found   []T
	line    int
	err     error
}

// Scan reads a file of events, which may be gzipped, and returns how many it
// held before any error. Several workers, numbered from 0, call look side by side.
// What they keep goes to take, in the file's order and on the
// caller's goroutine, with the event's number from 1. Errors begin with name.
func Scan[T any](ctx context.Context, name string, r io.Reader, workers int,
	look func(worker int, e *Event) (found T, keep bool), take func(number int, found T) error) (events int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	var group sync.WaitGroup
	defer group.Wait()
	defer cancel()

	jobs, ordered := make(chan *job[T], 2*workers), make(chan *job[T], 2*workers)
	var readErr error
	go func() { // Nothing waits for it, as it may be stuck on a terminal.
		defer close(ordered)
		readErr = split(r, func(p piece) bool {
			j := &job[T]{piece: p, done: make(chan struct{})}
			return send(ctx, ordered, j) && send(ctx, jobs, j)
		})
	}()
	for worker := range workers {
		group.Go(func() {
			e := new(Event)
			for j, ok := receive(ctx, jobs); ok; j, ok = receive(ctx, jobs) {
				j.run(worker, e, look)
			}
		})
	}
	for j, ok := receive(ctx, ordered); ok; j, ok = receive(ctx, ordered) {
		if receive(ctx, j.done); ctx.Err() != nil {
			break
		}
		for i, found := range j.found {
			if err := take(events+j.numbers[i], found); err != nil {
				return events, fmt.Errorf("%s: %w", name, err)
			}
		}
		if events += j.events; j.err != nil {
			return events, &Error{name, j.line, events + 1, j.err}
		}
	}
	if ctx.Err() != nil {
		return events, ctx.Err()
	}
	if readErr != nil {
		return events, fmt.Errorf("%s: %w", name, readErr)
	}
	return events, nil
}

func (j *job[T]) run(worker int, e *Event, look func(int, *Event) (T, bool)) {
	j.line, j.err = j.decode(j.data, e, func() {
		j.events++
		if found, keep := look(worker, e); keep {
			j.numbers, j.found = append(j.numbers, j.events), append(j.found, found)
		}
	})
	if cap(j.data) == pieceBytes {
		buffers.Put((*[pieceBytes]byte)(j.data[:pieceBytes]))
	}
	close(j.done)
}

func send[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	case <-ctx.Done():
		return false
	}
}

func receive[T any](ctx context.Context, from <-chan T) (value T, ok bool) {
	select {
	case value, ok = <-from:
	case <-ctx.Done():
	}
	return value, ok
}

// split passes a file's pieces to yield until it returns false.
func split(r io.Reader, yield func(piece) bool) error {
	buffered := bufio.NewReader(r)
	if head, _ := buffered.Peek(2); string(head) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return err
		}
		buffered = bufio.NewReader(unzipped)
	}
	if head, _ := buffered.Peek(len(evtx.EVTX_HEADER_MAGIC)); string(head) == evtx.EVTX_HEADER_MAGIC {
		return splitEVTX(buffered, yield)
	}
	return splitJSON(yamlfile.TextReader(buffered), yield)
}
