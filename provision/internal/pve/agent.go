package pve

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/encoding/charmap"

	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/internal/guest/remote"
)

// maxAgentInput is the most that Proxmox passes to a command's standard input.
const maxAgentInput = 64 << 10

// agentRecovery is how long a command waits for an agent that has fallen silent.
const agentRecovery = time.Minute

// askAgent makes one call to the guest agent, within the node's limit.
func (v VM) askAgent(ctx context.Context, method, command string, params Params, reply any) error {
	node := v.client.workersOf(v.Node)
	p := node.paceOf(v.ID)
	if command == "ping" && p == unknown { // only a guest that may be booting is pinged
		p = slow
	}
	return node.run(ctx, p, func() error {
		err := v.client.send(ctx, method, v.path("/agent/"+command), params, reply)
		node.record(v.ID, err)
		return err
	})
}

func (v VM) readAgent(ctx context.Context, command string, query Params, reply any) error {
	return retry(ctx, readAttempts, func() error { return v.askAgent(ctx, http.MethodGet, command, query, reply) })
}

// despiteSilence repeats a call once a silent agent is back. Proxmox pings the
// agent before it passes a call on, so the first one has had no effect.
func (v VM) despiteSilence(ctx context.Context, call func() error) error {
	err := call()
	if agentSilent(err) {
		if err = v.AwaitAgent(ctx, agentRecovery); err == nil {
			err = call()
		}
	}
	return err
}

// AwaitAgent returns once the guest agent answers.
func (v VM) AwaitAgent(ctx context.Context, timeout time.Duration) error {
	for start := time.Now(); ; {
		err := v.askAgent(ctx, http.MethodPost, "ping", nil, nil)
		if err == nil || !transient(err) && !agentSilent(err) {
			return err
		}
		if time.Since(start) > timeout {
			return fmt.Errorf("the guest agent has not answered in %s: %w", timeout, err)
		}
		if err := wait.For(ctx, pollPause(start)); err != nil {
			return err
		}
	}
}

// agentText writes each byte as one Latin-1 character. Proxmox passes such
// characters to the guest as single bytes, and refuses all others.
func agentText(data []byte) string {
	text, _ := charmap.ISO8859_1.NewDecoder().Bytes(data) // every byte is a character
	return string(text)
}

// guestBytes undoes [agentText] for a command's output, which Proxmox sends in the same way.
func guestBytes(text string) ([]byte, error) {
	return charmap.ISO8859_1.NewEncoder().Bytes([]byte(text))
}

// ReadFile returns a small text file from the guest.
func (v VM) ReadFile(ctx context.Context, path string) (string, error) {
	var file struct{ Content string }
	err := v.readAgent(ctx, "file-read", Params{"file": path}, &file)
	return file.Content, err
}

// Exec runs a command through the guest agent, at most once. The agent cannot
// kill it, so it runs on if ctx ends.
func (v VM) Exec(ctx context.Context, cmd remote.Command) (remote.Result, error) {
	if len(cmd.Stdin) > maxAgentInput {
		return remote.Result{}, fmt.Errorf("the input has %d bytes, and the guest agent takes up to %d", len(cmd.Stdin), maxAgentInput)
	}
	for _, arg := range cmd.Args {
		if strings.ContainsFunc(arg, func(char rune) bool { return char > unicode.MaxASCII }) {
			return remote.Result{}, fmt.Errorf("the argument %q is not ASCII, which Proxmox does not pass to the guest agent intact: send it as input", arg)
		}
	}
	params := Params{"command": cmd.Args}
	if len(cmd.Stdin) > 0 {
		params["input-data"] = agentText(cmd.Stdin)
	}
	var process struct{ PID Number }
	err := v.despiteSilence(ctx, func() error { return v.askAgent(ctx, http.MethodPost, "exec", params, &process) })
	if err != nil {
		return remote.Result{}, err
	}
	for start := time.Now(); ; {
		var status struct {
			Exited, ExitCode, Signal Number
			Out                      string `json:"out-data"`
			Err                      string `json:"err-data"`
		}
		poll := func() error { return v.readAgent(ctx, "exec-status", Params{"pid": process.PID}, &status) }
		if err := v.despiteSilence(ctx, poll); err != nil {
			return remote.Result{}, err
		}
		if status.Signal != 0 {
			status.ExitCode = 128 + status.Signal
		}
		if status.Exited != 0 {
			stdout, outErr := guestBytes(status.Out)
			stderr, errErr := guestBytes(status.Err)
			return remote.Result{Stdout: stdout, Stderr: stderr, Status: int(status.ExitCode)}, cmp.Or(outErr, errErr)
		}
		// The guest logs each poll, so eager polling would slow the command down.
		if err := wait.For(ctx, min(max(time.Since(start)/3, 100*time.Millisecond), 2*time.Second)); err != nil {
			return remote.Result{}, err
		}
	}
}
