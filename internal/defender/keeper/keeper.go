// Package keeper runs a command so that nothing it starts outlives it, or this program.
//
// A copy of this program stands between the two. It adopts the command's
// orphans, and holds a pipe whose other end closes however this program ends.
package keeper

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// name is the keeper's argv[0]. It leaves out "labctl", so that whoever kills labctl by name spares its keepers.
const name = "agent-keeper"

// The keeper's two further descriptors.
const (
	lifelineFD = 3 // a byte asks the command to stop, and the end kills it
	reportFD   = 4 // takes the reason why the command failed
)

func init() {
	if len(os.Args) == 2 && os.Args[0] == name {
		if err := keep(os.Args[1]); err != nil {
			fmt.Fprint(os.NewFile(reportFD, "report"), err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}

// Run runs a line of sh. Once ctx has ended the command has grace to exit, is
// then sent SIGTERM, and after grace again is killed. Whatever it started is killed when it exits.
func Run(ctx context.Context, line string, env []string, output io.Writer, grace time.Duration) error {
	theirs, lifeline, err := os.Pipe()
	if err != nil {
		return err
	}
	defer lifeline.Close()
	report, reporter, err := os.Pipe()
	if err != nil {
		return errors.Join(err, theirs.Close())
	}
	defer report.Close()
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{name, line}, Env: env, Stdout: output, Stderr: output,
		ExtraFiles: []*os.File{theirs, reporter}, SysProcAttr: &syscall.SysProcAttr{Setpgid: true}, WaitDelay: grace,
	}
	if err := errors.Join(cmd.Start(), theirs.Close(), reporter.Close()); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { // Both fail if the command has exited meanwhile.
		time.AfterFunc(grace, func() { _, _ = lifeline.Write([]byte{0}) })
		time.AfterFunc(2*grace, func() { _ = lifeline.Close() })
	})()
	if err = cmd.Wait(); cmd.ProcessState.Success() {
		return nil
	}
	if reason, _ := io.ReadAll(report); len(reason) > 0 {
		return errors.New(string(reason))
	}
	return err
}

// keep is the keeper's whole life.
func keep(line string) error {
	runtime.LockOSThread() // Pdeathsig follows the thread.
	syscall.CloseOnExec(lifelineFD)
	syscall.CloseOnExec(reportFD)
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("adopting the command's orphans: %w", err)
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	cmd := exec.Command("sh", "-c", line)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		for lifeline := os.NewFile(lifelineFD, "lifeline"); ; {
			if _, err := lifeline.Read(make([]byte, 1)); err != nil {
				stop <- syscall.SIGKILL
				return
			}
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) // fails only if it has just exited
		}
	}()
	go func() {
		<-stop
		_ = cmd.Process.Kill() // likewise
	}()
	defer killOrphans()
	return await(cmd.Process.Pid)
}

// await waits for one child, and meanwhile reaps the orphans that exit.
func await(child int) error {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case errors.Is(err, syscall.EINTR), err == nil && pid != child:
		case err != nil:
			return err
		case status.Signaled():
			return fmt.Errorf("signal: %s", status.Signal())
		case status.ExitStatus() != 0:
			return fmt.Errorf("exit status %d", status.ExitStatus())
		default:
			return nil
		}
	}
}

// killOrphans kills this process's children until it has none. Each that dies leaves its own to it.
// One that may not be killed, such as a command under sudo, is left.
func killOrphans() {
	for {
		var killed []int
		for _, pid := range children() {
			if syscall.Kill(pid, syscall.SIGKILL) == nil {
				killed = append(killed, pid)
			}
		}
		if len(killed) == 0 {
			return
		}
		for _, pid := range killed {
			_, _ = syscall.Wait4(pid, nil, 0, nil) // If this is interrupted, the next round finds the child again.
		}
	}
}

func children() (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	self := strconv.Itoa(os.Getpid())
	for _, path := range paths {
		stat, _ := os.ReadFile(path) // "pid (name) state parent ...", or nothing if it has gone
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 && string(fields[1]) == self {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}
