package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"testing"
)

func TestForwardCarriesHalfClosesAndOutlivesARefusal(t *testing.T) {
	listen := func() net.Listener {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { listener.Close() })
		return listener
	}
	guest, local := listen(), listen()
	go func() { // It speaks first, and last once its input has ended.
		for conn, err := guest.Accept(); err == nil; conn, err = guest.Accept() {
			fmt.Fprint(conn, "hello ")
			heard, _ := io.ReadAll(conn)
			fmt.Fprintf(conn, "%q", heard)
			conn.Close()
		}
	}()
	ctx, stop := context.WithCancel(t.Context())
	refusals, ended := make(chan error, 1), make(chan error)
	refusals <- errors.New("refused")
	close(refusals)
	go func() {
		ended <- forward(ctx, local, func(context.Context) (net.Conn, error) {
			if err := <-refusals; err != nil {
				return nil, err
			}
			return net.Dial("tcp", guest.Addr().String())
		})
	}()
	dial := func() *net.TCPConn {
		conn, err := net.DialTCP("tcp", nil, local.Addr().(*net.TCPAddr))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	if got, _ := io.ReadAll(dial()); len(got) > 0 {
		t.Errorf("a refused connection got %q", got)
	}
	conn := dial()
	fmt.Fprint(conn, "\x00\xff\r\nCookie: labctl-demo=KEY")
	_ = conn.CloseWrite()
	if got, err := io.ReadAll(conn); string(got) != `hello "\x00\xff\r\nCookie: labctl-xxxx=xxx"` {
		t.Errorf("got %s and %v", got, err)
	}
	_, _ = dial().Read(make([]byte, 1)) // This one is still open at the end.
	if stop(); <-ended != nil {
		t.Error("to be stopped is a failure")
	}
}
