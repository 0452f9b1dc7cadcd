// Command labctl builds defensive cyber ranges on Proxmox, runs epochs on them
// and scores the defenders.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"labctl.invalid/labctl.git/internal/base/progress"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A second signal ends labctl at once. The delay is for wrappers that pass one on twice.
	context.AfterFunc(ctx, func() { time.AfterFunc(2*time.Second, stop) })
	status := run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

// The exit statuses of the command contract.
const (
	statusFailed = 1
	statusUsage  = 2
)

// exitError ends the program with a status of its own. A nil err prints nothing.
type exitError struct {
	status int
	err    error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }
func (e exitError) Unwrap() error { return e.err }

// badUsage marks err as a fault in the arguments or in a file that they name.
func badUsage(err error) error {
	if err == nil {
		return nil
	}
	return exitError{statusUsage, err}
}

// run carries out one command line and returns its exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	c := &cli{}
	root := newRootCommand(c)
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	c.addCompletion(root)
	cmd, err := root.ExecuteContextC(progress.To(ctx, stderr))
	if err == nil {
		return 0
	}
	if !c.started {
		fmt.Fprintf(stderr, "labctl: %v\nSee '%s --help'.\n", err, cmd.CommandPath())
		return statusUsage
	}
	exit := exitError{statusFailed, err}
	errors.As(err, &exit)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		fmt.Fprintln(stderr, "labctl: interrupted")
	} else if exit.err != nil {
		fmt.Fprintf(stderr, "labctl: %v\n", err)
	}
	return exit.status
}
