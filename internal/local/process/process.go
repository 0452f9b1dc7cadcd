// Package process keeps labctl's background processes: at most one of each
// name, found again by later commands and ended by its process id.
//
// A service holds a file lock for as long as it lives, so a record whose lock
// is free is stale and its process id is never signalled.
package process

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

const (
	recordVersion = 1
	pollInterval  = 25 * time.Millisecond
	stopTimeout   = time.Minute
)

// Registry is a folder of services' locks, records and logs.
type Registry struct{ Dir string }

// record is what a running service publishes. It lasts only as long as the process.
type record struct {
	Version int             `json:"version"`
	PID     int             `json:"pid"`
	Info    json.RawMessage `json:"info,omitempty"` // absent until it is ready
}

// Spec says how to start a service.
type Spec struct {
	Name string
	// Command runs a program that calls [Serve].
	Command []string
	// Config reaches the service through a pipe, and so stays off its command line.
	Config any
	// Tethered ends the service when this process ends, however that happens.
	Tethered bool
}

// order is what a new process is told on its standard input.
type order struct {
	Dir, Name string
	Config    json.RawMessage
	Tethered  bool
}

// answer is the new process's one reply.
type answer struct{ Error string }

func (r Registry) path(name, extension string) string { return filepath.Join(r.Dir, name+extension) }

// Log returns the path of a service's output.
func (r Registry) Log(name string) string { return r.path(name, ".log") }

func (r Registry) alive(name string) (bool, error) {
	lock := flock.New(r.path(name, ".lock"), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free && err == nil, errors.Join(err, lock.Close())
}

// read returns the record of a live service, or else the zero record.
func (r Registry) read(name string) (rec record, err error) {
	if alive, err := r.alive(name); !alive {
		return rec, err
	}
	data, err := os.ReadFile(r.path(name, ".json"))
	if errors.Is(err, fs.ErrNotExist) {
		return rec, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &rec)
	}
	if err != nil {
		return rec, fmt.Errorf("reading %s: %w", r.path(name, ".json"), err)
	}
	return rec, nil
}

// Find reports whether a service is ready, and if so reads what it published into info.
func (r Registry) Find(name string, info any) (bool, error) {
	rec, err := r.read(name)
	if err != nil || rec.Info == nil {
		return false, err
	}
	if rec.Version != recordVersion {
		return false, fmt.Errorf("another version of labctl started the %s service; run 'labctl local stop'", name)
	}
	return true, json.Unmarshal(rec.Info, info)
}

// Running lists the live services in the order of their names.
func (r Registry) Running() ([]string, error) {
	entries, err := os.ReadDir(r.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if name, isLock := strings.CutSuffix(entry.Name(), ".lock"); isLock {
			if alive, err := r.alive(name); err != nil {
				return nil, err
			} else if alive {
				names = append(names, name)
			}
		}
	}
	return names, nil
}

// Ensure returns once the service is ready, and says whether this call started
// it. Concurrent callers share one start. A start that fails or is cancelled
// leaves no process.
func (r Registry) Ensure(ctx context.Context, spec Spec, info any) (started bool, err error) {
	if err := os.MkdirAll(r.Dir, 0o700); err != nil {
		return false, err
	}
	turn := flock.New(r.path(spec.Name, ".turn"))
	if _, err := turn.TryLockContext(ctx, pollInterval); err != nil {
		return false, err
	}
	defer turn.Close()
	for {
		if ready, err := r.Find(spec.Name, info); ready || err != nil {
			return started, err
		}
		if started {
			return false, fmt.Errorf("the %s service ended at once; see %s", spec.Name, r.Log(spec.Name))
		}
		// One that is alive but not ready is ending, or its starter was killed.
		if err := r.Stop(spec.Name); err != nil {
			return false, err
		}
		if err := r.start(ctx, spec); err != nil {
			return false, err
		}
		started = true
	}
}

func (r Registry) start(ctx context.Context, spec Spec) error {
	config, err := json.Marshal(spec.Config)
	if err != nil {
		return err
	}
	log, err := os.Create(r.Log(spec.Name))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(spec.Command[0], spec.Command[1:]...)
	cmd.Stderr = log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	orders, errIn := cmd.StdinPipe()
	answers, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut, cmd.Start()); err != nil {
		return fmt.Errorf("starting the %s service: %w", spec.Name, err)
	}
	keep := context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })
	var reply answer
	if json.NewEncoder(orders).Encode(order{r.Dir, spec.Name, config, spec.Tethered}) != nil || json.NewDecoder(answers).Decode(&reply) != nil {
		reply.Error = fmt.Sprintf("the %s service ended before it was ready; see %s", spec.Name, log.Name())
	}
	if keep() && reply.Error == "" {
		// Waiting also holds the pipe open that a tethered service watches.
		go func() { _ = cmd.Wait() }()
		return nil
	}
	_ = cmd.Wait() // The reply or the log holds the cause.
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errors.New(reply.Error)
}

// Stop asks a service to end, kills it if it will not, and returns once it is
// gone. Stopping one that is not running does nothing.
func (r Registry) Stop(name string) error {
	asked := false
	for start := time.Now(); time.Since(start) < 2*stopTimeout; time.Sleep(pollInterval) {
		if alive, err := r.alive(name); !alive {
			return err
		}
		rec, err := r.read(name)
		switch {
		case err != nil:
			return err
		case rec.PID <= 0:
		case !asked:
			asked = syscall.Kill(rec.PID, syscall.SIGTERM) == nil
		case time.Since(start) > stopTimeout:
			_ = syscall.Kill(rec.PID, syscall.SIGKILL) // The lock tells whether it worked.
		}
	}
	return fmt.Errorf("the %s service would not end; its process id is in %s", name, r.path(name, ".json"))
}
