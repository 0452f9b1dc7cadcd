package intruder

import (
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/internal/testutil/simclock"
	"labctl.invalid/labctl.git/inventory"
)

// stalledGuest never answers a logon. Its connections to other hosts end as onward says.
type stalledGuest struct {
	remote.Machine
	onward func(context.Context) error
}

func (stalledGuest) Run(context.Context, remote.Command) (remote.Result, error) {
	key, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	return remote.Result{Stdout: ssh.MarshalAuthorizedKey(key)}, err
}

func (g stalledGuest) Dial(ctx context.Context, address string) (net.Conn, error) {
	if !strings.HasPrefix(address, "127.0.0.1:") {
		if err := g.onward(ctx); err != nil {
			return nil, err
		}
	}
	conn, _ := net.Pipe()
	return conn, nil
}

func TestOnlyALogonWithoutADirectoryIsGivenUpEarly(t *testing.T) {
	refused := func(context.Context) error { return &ssh.OpenChannelError{Reason: ssh.ConnectionFailed} }
	tests := map[string]struct {
		os     inventory.OS
		onward func(context.Context) error
		want   error
		after  time.Duration
	}{
		"no route":          {inventory.Debian12, refused, errNoDirectory, 4 * time.Second},
		"a silent network":  {inventory.Debian12, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, errNoDirectory, 12 * time.Second},
		"a slow guest":      {inventory.Debian12, func(context.Context) error { return nil }, errSilence, 48 * time.Second},
		"no way to ask":     {inventory.Debian12, func(context.Context) error { return io.EOF }, errSilence, 48 * time.Second},
		"Windows, no route": {inventory.Windows11, refused, errSilence, 48 * time.Second},
	}
	for name, tt := range tests {
		file, _ := inventory.Template("demo")
		spec, err := inventory.Parse("range.yaml", file)
		if err != nil {
			t.Fatal(err)
		}
		spec.Host("ws01").OS = tt.os
		simclock.Test(t, func(t *testing.T) {
			actor := NewActor(World{
				Range: spec, Machines: remote.Machines{"ws01": stalledGuest{onward: tt.onward}},
				Password: func(string) (string, error) { return "secret", nil },
			})
			act, err := actor.Do(t.Context(), inventory.ScenarioStep{Do: inventory.ActionLogon, Host: "ws01", User: "clerk1"})
			if took := time.Since(act.Started); err != nil || !errors.Is(act.Err, tt.want) || took != tt.after {
				t.Errorf("%s: after %s the step ended with %v, and the range with %v", name, took, act.Err, err)
			}
		})
	}
}
