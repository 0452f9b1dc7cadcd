package keeper

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// scattering starts processes in a session of their own and as orphans, and then says so.
// They hold its output, so that ends only when the last of them has. Left alone, they say "survived".
const scattering = `linger='sleep 60; echo survived'; setsid sh -c "$linger" & (setsid sh -c "trap '' TERM; $linger" &); echo started; `

func TestNothingOutlivesAKilledController(t *testing.T) {
	if os.Getenv("KEEPER_TEST_CONTROLLER") != "" {
		t.Fatal(Run(t.Context(), scattering+`sh -c "$linger"`, os.Environ(), os.Stdout, time.Hour))
	}
	controller := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	controller.Env = append(os.Environ(), "KEEPER_TEST_CONTROLLER=1")
	output, err := controller.StdoutPipe()
	if err == nil {
		err = controller.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewReader(output)
	if first, _ := lines.ReadString('\n'); first != "started\n" {
		t.Errorf("the command printed %q", first)
	}
	if err := controller.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	if rest, _ := io.ReadAll(lines); len(rest) > 0 {
		t.Errorf("after the kill: %q", rest)
	}
	_ = controller.Wait() // It was killed.
}

func TestNothingOutlivesTheCommand(t *testing.T) {
	var output strings.Builder
	if err := Run(t.Context(), scattering+"exit 0", os.Environ(), &output, time.Hour); err != nil || output.String() != "started\n" {
		t.Errorf("got %v and %q", err, &output)
	}
}

func TestACommandThatWillNotStopIsKilled(t *testing.T) {
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	defer input.Close()
	ctx, end := context.WithCancel(t.Context())
	go func() {
		_, _ = output.Read(make([]byte, 1)) // The trap is set.
		end()
	}()
	if err := Run(ctx, "trap '' TERM; echo; sleep 60", os.Environ(), input, time.Millisecond); err == nil || err.Error() != "signal: killed" {
		t.Errorf("got %v", err)
	}
}
