package guestssh

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/term"

	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/internal/guest/remote"
)

// maxOutput bounds what Run keeps of each stream, since a guest is not trusted.
const maxOutput = 64 << 20

// Streams are a command's input and outputs. Any may be nil.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Columns and Rows, if set, ask for a terminal that the caller emulates.
	Columns, Rows int
	Term          string        // the default is vt100
	Resize        <-chan [2]int // later columns and rows
}

// Attach runs a command and returns its exit status. Without args it runs the
// login shell, on a terminal if Stdin is one.
func (g *Guest) Attach(ctx context.Context, args []string, streams Streams) (int, error) {
	if streams.Columns > 0 { // People's terminals stay open, and must not use up the sessions that commands wait for.
		g = New(g.target)
		defer g.Close()
	}
	select {
	case g.sessions <- struct{}{}:
		defer func() { <-g.sessions }()
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
	session, err := open(ctx, g, (*ssh.Client).NewSession)
	if err != nil {
		return 0, err
	}
	defer session.Close()
	stdout, stderr := &gate{out: streams.Stdout}, &gate{out: streams.Stderr}
	defer stdout.shut()
	defer stderr.shut()
	session.Stdout, session.Stderr = stdout, stderr
	if streams.Columns > 0 {
		if err := session.RequestPty(cmp.Or(streams.Term, "vt100"), streams.Rows, streams.Columns, nil); err != nil {
			return 0, fmt.Errorf("setting up the terminal: %w", err)
		}
	} else if terminal, ok := streams.Stdin.(*os.File); ok && len(args) == 0 && term.IsTerminal(int(terminal.Fd())) {
		restore, err := lend(int(terminal.Fd()), session)
		if err != nil {
			return 0, fmt.Errorf("setting up the terminal: %w", err)
		}
		defer restore()
	}
	ended := make(chan error, 1)
	go func() { ended <- g.drive(session, args, streams.Stdin) }()
	for resize := streams.Resize; ; {
		select {
		case size, open := <-resize:
			if open {
				_ = session.WindowChange(size[1], size[0]) // A broken session ends by itself.
			} else {
				resize = nil
			}
		case err := <-ended:
			if exit := new(ssh.ExitError); errors.As(err, &exit) {
				return exit.ExitStatus(), nil
			}
			return 0, err
		case <-ctx.Done():
			_ = session.Signal(ssh.SIGKILL)
			return 0, context.Cause(ctx)
		}
	}
}

// drive does not wait for stdin to end, which a terminal's never does.
func (g *Guest) drive(session *ssh.Session, args []string, stdin io.Reader) error {
	input, err := session.StdinPipe()
	if err != nil {
		return err
	}
	if len(args) == 0 {
		err = session.Shell()
	} else {
		err = session.Start(commandLine(args, g.target.Windows))
	}
	if err != nil {
		return err
	}
	go func() {
		if stdin != nil {
			_, _ = io.Copy(input, stdin) // a command need not read all its input
		}
		input.Close()
	}()
	return session.Wait()
}

// lend hands the local terminal to the session until restore is called.
func lend(fd int, session *ssh.Session) (restore func(), err error) {
	width, height, err := term.GetSize(fd)
	if err != nil {
		return nil, err
	}
	if err := session.RequestPty(cmp.Or(os.Getenv("TERM"), "xterm"), height, width, nil); err != nil {
		return nil, err
	}
	before, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	go func() {
		for range resized {
			if width, height, err := term.GetSize(fd); err == nil {
				_ = session.WindowChange(height, width)
			}
		}
	}()
	return func() {
		signal.Stop(resized)
		close(resized)
		_ = term.Restore(fd, before)
	}, nil
}

// Run runs a command and collects its output.
func (g *Guest) Run(ctx context.Context, cmd remote.Command) (remote.Result, error) {
	return g.collect(ctx, cmd.Args, bytes.NewReader(cmd.Stdin))
}

func (g *Guest) collect(ctx context.Context, args []string, stdin io.Reader) (remote.Result, error) {
	if len(args) == 0 {
		return remote.Result{}, errors.New("no command to run")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stdout, stderr := capped{full: cancel}, capped{full: cancel}
	status, err := g.Attach(ctx, args, Streams{Stdin: stdin, Stdout: &stdout, Stderr: &stderr})
	return remote.Result{Stdout: stdout.data, Stderr: stderr.data, Status: status}, cmp.Or(err, context.Cause(ctx))
}

// Put replaces a file whole. The guest counts the bytes, so a transfer that is
// cut off leaves the old file.
func (g *Guest) Put(ctx context.Context, path string, mode fs.FileMode, content io.Reader) error {
	sized, ok := content.(io.ReadSeeker)
	if !ok {
		data, err := io.ReadAll(content)
		if err != nil {
			return fmt.Errorf("writing %s: %w", path, err)
		}
		sized = bytes.NewReader(data)
	}
	size, err := remaining(sized)
	var result remote.Result
	if err == nil {
		result, err = g.collect(ctx, putCommand(path, mode, size, g.target.Windows), sized)
	}
	if err := cmp.Or(err, result.Err()); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

func remaining(s io.Seeker) (int64, error) {
	here, errHere := s.Seek(0, io.SeekCurrent)
	end, errEnd := s.Seek(0, io.SeekEnd)
	_, errBack := s.Seek(here, io.SeekStart)
	return end - here, cmp.Or(errHere, errEnd, errBack)
}

// Reboot returns once the guest has booted anew and accepts SSH.
func (g *Guest) Reboot(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, BootTimeout)
	defer cancel()
	identify, reboot := bootCommands(g.target.Windows)
	before, err := g.Run(ctx, identify)
	if err := cmp.Or(err, before.Err()); err != nil {
		return fmt.Errorf("reading the boot time: %w", err)
	}
	// The connection may die under the command, so only a refusal counts as failure.
	if result, err := g.Run(ctx, reboot); err == nil && result.Status != 0 && result.Status < 128 {
		return fmt.Errorf("rebooting: %w", result.Err())
	}
	for {
		g.Booting()
		now, err := g.Run(ctx, identify)
		if err == nil && now.Status == 0 && !bytes.Equal(now.Stdout, before.Stdout) {
			return nil
		}
		if ended := wait.For(ctx, time.Second); ended != nil {
			return fmt.Errorf("waiting for the reboot: %w", cmp.Or(err, ended))
		}
	}
}
