package qemu

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"labctl.invalid/labctl.git/internal/local/node/pve"
)

// Screen connects to a VM's VNC server. That listens nowhere, and is handed each viewer's socket.
func (b *Backend) Screen(ctx context.Context, vmid int, password string) (net.Conn, error) {
	p := b.process(vmid)
	if p == nil {
		return nil, fmt.Errorf("VM %d is not running", vmid)
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, step := range []message{
		{Execute: "set_password", Arguments: object{"protocol": "vnc", "password": password}},
		{Execute: "expire_password", Arguments: object{"protocol": "vnc", "time": "+" + strconv.Itoa(int(pve.PasswordLife.Seconds()))}},
		{Execute: "getfd", Arguments: object{"fdname": "viewer"}, file: theirs},
		{Execute: "add_client", Arguments: object{"protocol": "vnc", "fdname": "viewer"}},
	} {
		if err := p.monitor.exchange(ctx, step, nil); err != nil {
			ours.Close()
			return nil, fmt.Errorf("connecting to the screen of VM %d: %w", vmid, err)
		}
	}
	return ours, nil
}
