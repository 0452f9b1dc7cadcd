package qemu

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"testing"
)

// guestSide is the far end of an agent's port.
type guestSide struct {
	*os.File
	lines *bufio.Scanner
}

func newAgentPair(t *testing.T) (*agent, guestSide) {
	ours, theirs, err := socketPair()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { theirs.Close() })
	return newAgent(ours, true), guestSide{theirs, bufio.NewScanner(theirs)}
}

func (g guestSide) next() (msg message) {
	g.lines.Scan()
	_ = json.Unmarshal(bytes.TrimLeft(g.lines.Bytes(), "\xff"), &msg)
	return msg
}

func TestStaleAndBrokenAnswersGoToNobody(t *testing.T) {
	a, guest := newAgentPair(t)
	go func() {
		sync := guest.next()
		fmt.Fprintf(guest, "{\"return\": {\"half\xff{\"return\": 1, \"id\": %d}\n", sync.ID)
		call := guest.next()
		fmt.Fprintf(guest, "not JSON\n{\"return\": 5, \"id\": %d}\n{\"return\": 7, \"id\": %d}\n", sync.ID, call.ID)
		fmt.Fprintf(guest, "{\"error\": {\"desc\": \"no such pid\"}, \"id\": %d}\n", guest.next().ID)
		guest.next()
		guest.Close()
	}()
	var got int
	if err := a.call(t.Context(), "guest-get-time", nil, &got); err != nil || got != 7 {
		t.Errorf("got %d, %v, want 7", got, err)
	}
	if err := a.call(t.Context(), "guest-exec-status", nil, nil); err == nil || err.Error() != "no such pid" {
		t.Errorf("got %v, want the agent's error", err)
	}
	if err := a.call(t.Context(), "guest-info", nil, nil); !errors.Is(err, errGone) {
		t.Errorf("got %v, want %v", err, errGone)
	}
}

func TestACallThatWasGivenUpIsFollowedByASync(t *testing.T) {
	a, guest := newAgentPair(t)
	ctx, giveUp := context.WithCancel(t.Context())
	after := make(chan string, 1)
	go func() {
		fmt.Fprintf(guest, "{\"return\": 1, \"id\": %d}\n", guest.next().ID)
		guest.next()
		giveUp()
		after <- guest.next().Execute
		guest.Close()
	}()
	if err := a.call(ctx, "guest-info", nil, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want it cancelled", err)
	}
	_ = a.call(t.Context(), "guest-info", nil, nil)
	if got := <-after; got != "guest-sync-delimited" {
		t.Errorf("the next message was %q", got)
	}
}
