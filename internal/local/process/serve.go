package process

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"github.com/gofrs/flock"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
)

// Body is a service's work. It calls ready once, with what [Registry.Find]
// should return, and runs until ctx ends.
type Body func(ctx context.Context, config json.RawMessage, ready func(info any) error) error

// Serve is the started process's side of [Registry.Ensure]. in and out are its
// standard input and output. The process must exit when Serve returns.
func Serve(ctx context.Context, in io.Reader, out io.Writer, body Body) (err error) {
	signal.Ignore(syscall.SIGPIPE) // The starter may be gone before the answer.
	defer func() {
		if err != nil {
			_ = json.NewEncoder(out).Encode(answer{err.Error()})
		}
	}()
	var o order
	if err := json.NewDecoder(in).Decode(&o); err != nil {
		return fmt.Errorf("reading the service's settings: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if o.Tethered {
		go func() {
			_, _ = io.Copy(io.Discard, in)
			cancel()
		}()
	}

	r := Registry{o.Dir}
	path := r.path(o.Name, ".json")
	publish := func(info json.RawMessage) error {
		data, _ := json.Marshal(record{recordVersion, os.Getpid(), info}) // info is JSON already
		return atomicfile.Write(path, data, 0o600)
	}
	// A stale record goes first, so that it is never seen beside a held lock.
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	lock := flock.New(r.path(o.Name, ".lock"))
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return err
	}
	defer lock.Close()
	defer os.Remove(path)
	if err := publish(nil); err != nil {
		return err
	}
	return body(ctx, o.Config, func(info any) error {
		data, err := json.Marshal(info)
		if err == nil {
			err = publish(data)
		}
		if err == nil {
			_ = json.NewEncoder(out).Encode(answer{}) // Nobody may be listening.
		}
		return err
	})
}
