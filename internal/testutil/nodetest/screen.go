package nodetest

import (
	"context"
	"errors"
	"io"
	"net"

	"labctl.invalid/labctl.git/internal/base/rfb"
)

// Screen asks for the password as QEMU does, and then sends back whatever it gets.
func (b *guests) Screen(_ context.Context, vmid int, password string) (net.Conn, error) {
	var shows bool
	if b.with(vmid, func(g *Guest) { shows = g.running && g.Screen }); !shows {
		return nil, errors.New("the VM is stopped or has no display")
	}
	ours, theirs := net.Pipe()
	go func() {
		defer ours.Close()
		if rfb.Admit(ours, password) == nil {
			_, _ = io.Copy(ours, ours)
		}
	}()
	return theirs, nil
}
