package probe

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"labctl.invalid/labctl.git/internal/guest"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/inventory"
)

// thisMachine runs a guest's commands here, with the inbox in another place.
type thisMachine struct {
	remote.Machine
	inbox string
}

func (thisMachine) Host() *inventory.Host {
	return &inventory.Host{Name: "plc01", OS: inventory.Debian12}
}

func (m thisMachine) Run(ctx context.Context, c remote.Command) (remote.Result, error) {
	c.Args[slices.Index(c.Args, guest.ProbeInbox)] = m.inbox
	out, err := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...).Output()
	return remote.Result{Stdout: out}, err
}

func TestTheSensorIsAwaitedOnlyWhereItHasAnInbox(t *testing.T) {
	m := thisMachine{inbox: filepath.Join(t.TempDir(), "inbox")}
	sent, err := Send(t.Context(), m)
	if word, inbox := Word(sent); err != nil || inbox || word != sent {
		t.Fatalf("without an inbox: got %q, %v", sent, err)
	}
	if err := os.WriteFile(m.inbox, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	again := sent
	for range 2 {
		if again, err = Repeat(t.Context(), m, again); err != nil {
			t.Fatal(err)
		}
	}
	lines, _ := os.ReadFile(m.inbox)
	if word, inbox := Word(again); !inbox || word != sent || string(lines) != sent+"\n"+sent+"\n" {
		t.Errorf("got %q, and the inbox holds %q", again, lines)
	}
}
