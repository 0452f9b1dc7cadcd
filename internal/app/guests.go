package app

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"sync"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/base/splice"
	"labctl.invalid/labctl.git/internal/console"
	"labctl.invalid/labctl.git/provision"
)

func (w watched) Shell(ctx context.Context, host string, t console.Terminal) error {
	_, err := w.Attach(ctx, host, provision.Session{
		Stdin: t, Stdout: t, Stderr: t, Term: "xterm-256color", Columns: t.Size[0], Rows: t.Size[1], Resize: t.Resize,
	})
	return err
}

// Forward serves a port of a host on loopback until ctx ends. It first tells
// listening the address, which has the same port if that is free.
func (l *Lab) Forward(ctx context.Context, host string, port int, listening func(address string) error) error {
	address := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
	// The command shows that the host is up. Its port may well open later.
	if _, err := l.Attach(ctx, host, provision.Session{Args: []string{"hostname"}}); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		if listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return err
		}
	}
	defer listener.Close()
	if err := listening(listener.Addr().String()); err != nil {
		return err
	}
	progress.Printf(ctx, "forwarding to port %d of %s; stop it with Ctrl-C", port, host)
	return forward(ctx, listener, func(ctx context.Context) (net.Conn, error) {
		conn, err := l.Dial(ctx, host, address)
		if err != nil {
			return nil, fmt.Errorf("connecting to port %d of %s: %w", port, host, err)
		}
		return conn, nil
	})
}

// forward joins each connection to one that dial makes. It returns once all are closed.
func forward(ctx context.Context, listener net.Listener, dial func(context.Context) (net.Conn, error)) error {
	var open sync.WaitGroup
	defer open.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { listener.Close() })
	for {
		client, err := listener.Accept()
		if err != nil && ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		open.Go(func() {
			defer client.Close()
			guest, err := dial(ctx)
			if err != nil {
				progress.Printf(ctx, "%v", err)
				return
			}
			defer context.AfterFunc(ctx, func() { client.Close(); guest.Close() })()
			splice.Join(console.HideCookies(client.(*net.TCPConn)), guest)
		})
	}
}
