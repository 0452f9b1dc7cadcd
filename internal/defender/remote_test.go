package defender

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"
	"testing"
)

func TestACommandLeavesNoProcessBehind(t *testing.T) {
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	ctx, end := context.WithCancel(t.Context())
	go func() {
		defer input.Close()
		_ = RunCommand(ctx, `(trap '' TERM; echo "$LABCTL_EPOCH"; sleep 3600) & wait`, Invitation{Epoch: "e001"}, input)
	}()
	lines := bufio.NewReader(output)
	if first, _ := lines.ReadString('\n'); first != "e001\n" {
		t.Errorf("the command printed %q", first)
	}
	end()
	if _, err := io.ReadAll(lines); err != nil { // the pipe ends only when its last holder has
		t.Error(err)
	}
}

func TestACommandThatFailsSaysSo(t *testing.T) {
	if err := RunCommand(t.Context(), "exit 3", Invitation{}, io.Discard); err == nil || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("got %v", err)
	}
}

func TestACommandHasTheEnvironmentButForTheProvidersKey(t *testing.T) {
	t.Setenv(KeyVariable, "the-providers-key")
	t.Setenv("AGENT_SETTING", "kept")
	var output strings.Builder
	err := RunCommand(t.Context(), "env; cat /proc/$PPID/environ", Invitation{}, &output)
	if leaked, kept := strings.Contains(output.String(), "the-providers-key"), strings.Contains(output.String(), "AGENT_SETTING=kept"); err != nil || leaked || !kept {
		t.Errorf("got %v; it has the key: %t, and the setting: %t", err, leaked, kept)
	}
}
