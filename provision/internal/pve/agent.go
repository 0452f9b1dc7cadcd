package pve

import (
	"context"
	"fmt"
	"net/http"
	"time"
	"unicode/utf8"

	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/internal/guest/remote"
)

// maxAgentInput is the most that Proxmox passes to a command's standard input.
const maxAgentInput = 64 << 10

// AwaitAgent returns once the guest agent answers.
func (v VM) AwaitAgent(ctx context.Context, patience time.Duration) error {
	for start := time.Now(); ; {
		err := v.client.send(ctx, http.MethodPost, v.path("/agent/ping"), nil, nil)
		if err == nil || !passing(err) && !agentSilent(err) {
			return err
		}
		if time.Since(start) > patience {
			return fmt.Errorf("the guest agent has not answered in %s: %w", patience, err)
		}
		if err := wait.For(ctx, pollPause(start)); err != nil {
			return err
		}
	}
}

// guestBytes undoes Proxmox's passing on of each byte as one Latin-1 character.
func guestBytes(text string) []byte {
	data := make([]byte, 0, len(text))
	for _, char := range text {
		if char > 0xff {
			return []byte(text)
		}
		data = append(data, byte(char))
	}
	return data
}

// ReadFile returns a small text file from the guest.
func (v VM) ReadFile(ctx context.Context, path string) (string, error) {
	var file struct{ Content string }
	err := v.client.get(ctx, v.path("/agent/file-read"), Params{"file": path}, &file)
	return file.Content, err
}

// Exec runs a command through the guest agent, at most once. The agent cannot
// kill it, so it runs on if ctx ends.
func (v VM) Exec(ctx context.Context, cmd remote.Command) (remote.Result, error) {
	if len(cmd.Stdin) > maxAgentInput || !utf8.Valid(cmd.Stdin) {
		return remote.Result{}, fmt.Errorf("the guest agent takes only text as input, up to %d bytes", maxAgentInput)
	}
	params := Params{"command": cmd.Args}
	if len(cmd.Stdin) > 0 {
		params["input-data"] = string(cmd.Stdin)
	}
	var process struct{ PID Number }
	start := func() error { return v.client.send(ctx, http.MethodPost, v.path("/agent/exec"), params, &process) }
	err := start()
	if agentSilent(err) { // Proxmox pings first, so the command has not run.
		if err = v.AwaitAgent(ctx, time.Minute); err == nil {
			err = start()
		}
	}
	if err != nil {
		return remote.Result{}, err
	}
	for start := time.Now(); ; {
		var status struct {
			Exited, ExitCode, Signal Number
			Out                      string `json:"out-data"`
			Err                      string `json:"err-data"`
		}
		if err := v.client.get(ctx, v.path("/agent/exec-status"), Params{"pid": process.PID}, &status); err != nil {
			return remote.Result{}, err
		}
		if status.Signal != 0 {
			status.ExitCode = 128 + status.Signal
		}
		if status.Exited != 0 {
			return remote.Result{Stdout: guestBytes(status.Out), Stderr: guestBytes(status.Err), Status: int(status.ExitCode)}, nil
		}
		// The guest logs each poll, so eager polling would slow the command down.
		if err := wait.For(ctx, min(max(time.Since(start)/3, 100*time.Millisecond), 2*time.Second)); err != nil {
			return remote.Result{}, err
		}
	}
}
