package guestssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

func startGuest(t *testing.T) (*Guest, *server) {
	key, _ := newKey(t)
	s := startServer(t, key.PublicKey())
	g := New(Target{
		Network: &Network{}, Address: s.address, Key: key, HostKeyFile: filepath.Join(t.TempDir(), "host"),
		ReadFile: func(context.Context, string) (string, error) {
			return Line(s.hostKey.PublicKey()) + " root@guest\n", nil
		},
	})
	t.Cleanup(g.Close)
	return g, s
}

func expectOutput(t *testing.T, g *Guest, want string, args ...string) {
	t.Helper()
	if result, err := g.Run(t.Context(), remote.Command{Args: args}); err != nil || string(result.Stdout) != want {
		t.Errorf("%q: got %q and the error %v, want %q", args, result.Stdout, err, want)
	}
}

func TestWindowsIsEnteredAsLabctlOnceThatAccountExists(t *testing.T) {
	for unknown, want := range map[string]string{"": "labctl", "labctl": "Administrator"} {
		g, s := startGuest(t)
		s.mu.Lock()
		g.target.Windows, s.unknown = true, unknown
		s.mu.Unlock()
		if l, err := g.connected(t.Context()); err != nil {
			t.Error(err)
		} else if got := l.client.User(); got != want {
			t.Errorf("logged on as %s, want %s", got, want)
		}
	}
}

var awkward = []string{"", "a b", "it's", `"q"`, "$HOME", "`id`", "%PATH%", "a;b&c|d", "*", `back\`, `two words\`, `\"`, "line\nbreak", "\u2019é"}

func TestArgumentsArriveAsTheyAre(t *testing.T) {
	g, _ := startGuest(t)
	expectOutput(t, g, "<"+strings.Join(awkward, "><")+">", append([]string{"printf", "<%s>"}, awkward...)...)
	result, err := g.Run(t.Context(), remote.Command{Args: []string{"sh", "-c", "cat >&2; exit 7"}, Stdin: []byte("in")})
	if err != nil || result.Status != 7 || string(result.Stderr) != "in" {
		t.Errorf("got %+v, %v", result, err)
	}
}

// PowerShell on Linux splits a process's arguments by Windows' rules.
func TestWindowsCommandsUnderPowerShell(t *testing.T) {
	pwsh := testenv.Tool(t, "pwsh")
	run := func(args []string, stdin string) (string, error) {
		cmd := exec.CommandContext(t.Context(), pwsh, strings.Fields(commandLine(args, true))[1:]...)
		cmd.Stdin, cmd.Env = strings.NewReader(stdin), append(cmd.Environ(), "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off")
		out, err := cmd.Output()
		return string(out), err
	}
	out, err := run(append([]string{"sh", "-c", `printf '<%s>' "$@"; cat; exit 3`, "sh"}, awkward...), "input")
	if want := "<" + strings.Join(awkward, "><") + ">input"; out != want || fmt.Sprint(err) != "exit status 3" {
		t.Errorf("got %q and %v, want %q and the status 3", out, err, want)
	}
	path := filepath.Join(t.TempDir(), "new folder", "it's $x")
	_, err = run(putCommand(path, 0, 3, true), "a\x00\xff")
	if data, _ := os.ReadFile(path); err != nil || string(data) != "a\x00\xff" {
		t.Errorf("the file holds %q; %v", data, err)
	}
}

func TestOneConnectionIsSharedAndReplaced(t *testing.T) {
	g, s := startGuest(t)
	var wg sync.WaitGroup
	for range 3 * maxSessions {
		wg.Go(func() { expectOutput(t, g, "hi\n", "echo", "hi") })
	}
	wg.Wait()
	s.hangUp()
	expectOutput(t, g, "again\n", "echo", "again")
	g.Close()
	<-g.current().ready
	if got := s.logonCount(); got != 3 {
		t.Errorf("%d logons, want one at first, one after the hang-up and one after the rollback", got)
	}
}

func TestOnlyTheAgentsHostKeyIsTrusted(t *testing.T) {
	g, s := startGuest(t)
	other, _ := newKey(t)
	if err := os.WriteFile(g.target.HostKeyFile, []byte(Line(other.PublicKey())), 0o600); err != nil {
		t.Fatal(err)
	}
	expectOutput(t, g, "relearned\n", "echo", "relearned")

	g.target.ReadFile = func(context.Context, string) (string, error) { return Line(other.PublicKey()), nil }
	if _, err := g.attempt(t.Context(), true); err == nil || !strings.Contains(err.Error(), "host key mismatch") || s.logonCount() != 1 {
		t.Errorf("a server with another key: %v, after %d logons", err, s.logonCount())
	}
	g.Close()
	g.target.ReadFile = func(context.Context, string) (string, error) { return "", ErrNotRunning }
	if _, err := g.Run(t.Context(), remote.Command{Args: []string{"true"}}); !errors.Is(err, ErrNotRunning) {
		t.Errorf("a stopped VM: %v", err)
	}
}

func TestJumpHost(t *testing.T) {
	g, _ := startGuest(t)
	key, keyFile := newKey(t)
	jump := startServer(t, key.PublicKey())
	settings := &inventory.Jump{Address: jump.address, User: "jump", KeyFile: keyFile, HostKey: Line(key.PublicKey())}
	g.target.Network.Jump = settings
	defer g.target.Network.Close()
	if err := g.target.Network.LogOn(t.Context()); err == nil || jump.logonCount() != 0 {
		t.Fatalf("a jump host with another key: %v", err)
	}
	settings.HostKey = Line(jump.hostKey.PublicKey())
	expectOutput(t, g, "through\n", "echo", "through")
	jump.hangUp()
	expectOutput(t, g, "again\n", "echo", "again")
	if got := jump.logonCount(); got != 2 {
		t.Errorf("%d logons to the jump host, want 2", got)
	}
}

func TestDial(t *testing.T) {
	g, s := startGuest(t)
	conn, err := g.Dial(t.Context(), s.address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if banner, _ := io.ReadAll(io.LimitReader(conn, 4)); string(banner) != "SSH-" {
		t.Errorf("read %q", banner)
	}
}

// shortFile ends before the size that it reports.
type shortFile struct {
	io.Reader
	io.Seeker
}

func TestPutReplacesAFileWholeOrNotAtAll(t *testing.T) {
	g, _ := startGuest(t)
	path := filepath.Join(t.TempDir(), "new folder", "it's")
	if err := g.Put(t.Context(), path, 0o640, iotest.OneByteReader(strings.NewReader("first"))); err != nil {
		t.Fatal(err)
	}
	if err := g.Put(t.Context(), path, 0o600, shortFile{strings.NewReader("sec"), strings.NewReader("second")}); err == nil {
		t.Error("a transfer that was cut off succeeded")
	}
	expectOutput(t, g, "first640\nit's\n", "sh", "-c", `cat "$0"; stat -c %a "$0"; ls -A "${0%/*}"`, path)
}

func TestRunEndsWithItsContextOrTooMuchOutput(t *testing.T) {
	g, _ := startGuest(t)
	ctx, cancel := context.WithCancel(t.Context())
	started, out := io.Pipe()
	go func() { _, _ = started.Read(make([]byte, 8)); cancel() }()
	if _, err := g.Attach(ctx, []string{"sh", "-c", "echo; exec sleep 600"}, Streams{Stdout: out}); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	_, err := g.Run(t.Context(), remote.Command{Args: []string{"head", "-c", fmt.Sprint(maxOutput + 1), "/dev/zero"}})
	if err == nil || !strings.Contains(err.Error(), "more than 64 MiB") {
		t.Errorf("endless output: %v", err)
	}
}

func TestAShellDoesNotWaitForItsInputToEnd(t *testing.T) {
	g, _ := startGuest(t)
	open, feed := io.Pipe()
	defer feed.Close()
	var out bytes.Buffer
	status, err := g.Attach(t.Context(), nil, Streams{Stdin: io.MultiReader(strings.NewReader("echo hi; exit 4\n"), open), Stdout: &out, Columns: 80, Rows: 24})
	if err != nil || status != 4 || out.String() != "terminal 80x24\nhi\n" {
		t.Errorf("got %q, the status %d and %v", &out, status, err)
	}
}

func TestRebootWaitsForANewBoot(t *testing.T) {
	g, s := startGuest(t)
	var asked, reboots atomic.Int32
	s.mu.Lock()
	s.played = func(command string, out io.Writer) bool { // every command, so that none reaches this machine
		if strings.Contains(command, "boot_id") {
			fmt.Fprint(out, asked.Add(1) > 2)
		} else {
			reboots.Add(1)
			s.hangUp()
		}
		return true
	}
	s.mu.Unlock()
	if err := g.Reboot(t.Context()); err != nil || asked.Load() != 3 || reboots.Load() != 1 {
		t.Errorf("%v, after %d looks and %d reboots", err, asked.Load(), reboots.Load())
	}
}
