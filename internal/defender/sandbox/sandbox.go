// Package sandbox runs an agent under bubblewrap, with the system's programs, a
// copy of the agent's own folder and nothing else of this machine.
//
// The sandbox has a network of its own with only loopback on it. Its first
// program is this one: it opens the ports, hands them out to the controller,
// and replaces itself with the agent. So the controller answers on those ports,
// and nothing of it stays inside.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// Limits hold for all the processes of a sandbox together.
type Limits struct {
	MemoryMiB int // what they use, and what their files take
	Processes int // each thread counts as one
}

// The defaults, and the least with which a shell starts.
var (
	DefaultLimits = Limits{MemoryMiB: 2048, Processes: 256}
	LeastLimits   = Limits{MemoryMiB: 32, Processes: 8}
)

// Sandbox describes the sandboxes of one agent. Each Run has a new one, and several may run at once.
type Sandbox struct {
	Limits
	// Files are copied to the working folder. They may be nil.
	Files *Files
	// Private names the controller's files and folders. One that lies among the system's programs is covered.
	Private []string
}

// Command is what runs in a sandbox.
type Command struct {
	Line string // for sh
	Env  []string
	// Ports are the only ways out: the controller answers these on the sandbox's 127.0.0.1.
	Ports  map[int]http.Handler
	Output io.Writer
}

var (
	// ErrUnavailable means that the sandbox could not be set up or watched. If it was not set up, the command has not run.
	ErrUnavailable = errors.New("the sandbox is not available")
	// ErrMemory means that the command was killed at its limit.
	ErrMemory = errors.New("the agent was stopped at its limit on memory")
)

// nobody is whom root runs a sandbox as: the kernel does not hold root to a limit on processes.
const nobody = 65534

// startTimeout bounds the setting up of a sandbox, which includes copying the agent's files.
const startTimeout = 2 * time.Minute

// Check sets up a sandbox and runs nothing in it.
func (s *Sandbox) Check(ctx context.Context) error {
	var output strings.Builder
	err := s.Run(ctx, Command{Line: "exit 0", Output: &output})
	if err != nil && output.Len() > 0 {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(output.String()))
	}
	return err
}

// Run runs a command until it exits or ctx ends. Nothing that it starts outlives it, or this program.
func (s *Sandbox) Run(ctx context.Context, c Command) error {
	runtime.LockOSThread() // bubblewrap dies with the thread that started it.
	defer runtime.UnlockOSThread()
	ctx, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	process, err := s.start(ctx, c.Output)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer process.door.Close()
	inside, err := process.door.enter(s.orders(c), s.Files)
	if err != nil {
		kill(nil)
		_ = process.wait() // Its output says more than its status.
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer inside.close()
	for port, listener := range inside.listeners {
		defer serve(listener, c.Ports[port]).Close()
	}
	watched := make(chan error, 1)
	go func() {
		err := inside.memory.watch(ctx, int64(s.MemoryMiB)<<20)
		kill(nil)
		watched <- err
	}()
	err = process.wait()
	kill(nil)
	if stopped := <-watched; stopped != nil {
		return stopped
	}
	return err
}

// process is bubblewrap, started.
type process struct {
	door door
	wait func() error // returns once the last process inside has let go of the output
}

func (s *Sandbox) start(ctx context.Context, output io.Writer) (_ *process, err error) {
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, errors.New("bwrap is not on the PATH; install bubblewrap 0.8 or later")
	}
	cmd := exec.CommandContext(ctx, bwrap, s.arguments()...)
	cmd.Env, cmd.Dir = []string{}, "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	door, theirs, err := newDoor()
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			door.Close()
		}
	}()
	cmd.ExtraFiles, err = descriptors(theirs)
	defer closeAll(cmd.ExtraFiles)
	if err != nil {
		return nil, err
	}
	// Always a pipe: a terminal or a log file could be opened again from inside, and read.
	printed, printer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer printer.Close()
	cmd.Stdout, cmd.Stderr = printer, printer
	if err = printer.Chmod(0o622); err == nil { // so that /dev/stderr opens for nobody
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, printed.Close())
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		defer printed.Close()
		if _, err := io.Copy(output, printed); err != nil {
			_, _ = io.Copy(io.Discard, printed) // The agent is not to blame for a broken log.
		}
	}()
	return &process{door, func() error {
		defer func() { <-copied }()
		return cmd.Wait()
	}}, nil
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
