package guestssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestAShellBorrowsTheTerminal(t *testing.T) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skipf("needs a pseudo-terminal: %v", err)
	}
	defer keyboard.Close()
	fd := int(keyboard.Fd())
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	if err := errors.Join(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0), unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: 100, Row: 30})); err != nil {
		t.Fatal(err)
	}
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	before, _ := unix.IoctlGetTermios(fd, unix.TCGETS)
	fmt.Fprintln(keyboard, "exit 5")
	g, _ := startGuest(t)
	var out bytes.Buffer
	status, err := g.Attach(t.Context(), nil, Streams{Stdin: terminal, Stdout: &out})
	if err != nil || status != 5 || out.String() != "terminal 100x30\n" {
		t.Errorf("got %q, the status %d and %v", &out, status, err)
	}
	if after, _ := unix.IoctlGetTermios(fd, unix.TCGETS); *after != *before {
		t.Error("the terminal's modes were not restored")
	}
}

func TestAnEmulatedTerminalIsResized(t *testing.T) {
	g, _ := startGuest(t)
	in, keyboard := io.Pipe()
	resize := make(chan [2]int)
	go func() {
		resize <- [2]int{50, 10}
		resize <- [2]int{60, 20} // The first has been sent once this is taken.
		close(resize)
		fmt.Fprintln(keyboard, "exit")
	}()
	var out bytes.Buffer
	_, err := g.Attach(t.Context(), nil, Streams{Stdin: in, Stdout: &out, Columns: 80, Rows: 24, Resize: resize})
	if err != nil || !bytes.HasPrefix(out.Bytes(), []byte("terminal 80x24\nnow 50x10\n")) {
		t.Errorf("got %q and %v", &out, err)
	}
}

func TestOpenTerminalsHoldUpNoCommand(t *testing.T) {
	g, _ := startGuest(t)
	for range maxSessions {
		idle, _ := io.Pipe()
		screen, out := io.Pipe()
		defer screen.Close()
		defer idle.Close()
		go func() { _, _ = g.Attach(t.Context(), nil, Streams{Stdin: idle, Stdout: out, Columns: 80, Rows: 24}) }()
		_, _ = screen.Read(make([]byte, 100))
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err := g.Attach(ctx, []string{"true"}, Streams{}); err != nil {
		t.Error(err)
	}
}
