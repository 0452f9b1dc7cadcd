package qemu

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/local/node/vnet"
)

// unplugWait is how long a guest gets to let go of a NIC.
const unplugWait = 15 * time.Second

// pluggedNIC is a NIC and its port on the switch.
type pluggedNIC struct {
	pve.NIC
	port *vnet.Port
}

func segmentOf(nic pve.NIC) vnet.Segment { return vnet.Segment{Bridge: nic.Bridge, VLAN: nic.VLAN} }

func (p *process) plug(nic pve.NIC, conn net.Conn) {
	p.nics[nic.Index] = &pluggedNIC{nic, p.network.Plug(conn, segmentOf(nic), nic.Firewall)}
}

// connect makes the process's NICs those that are wanted.
func (p *process) connect(ctx context.Context, wanted []pve.NIC) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, old := range p.nics {
		same := func(nic pve.NIC) bool { return nicDevice(nic) == nicDevice(old.NIC) }
		if slices.ContainsFunc(wanted, same) {
			continue
		}
		if err := p.removeNIC(ctx, old.NIC); err != nil {
			return err
		}
	}
	for _, nic := range wanted {
		change := p.moveNIC
		if p.nics[nic.Index] == nil {
			change = p.addNIC
		}
		if err := change(ctx, nic); err != nil {
			return err
		}
	}
	p.machine.NICs = wanted
	return nil
}

// moveNIC bounces the guest's link when the NIC changes its bridge or VLAN, as Proxmox does.
func (p *process) moveNIC(ctx context.Context, nic pve.NIC) error {
	plugged := p.nics[nic.Index]
	old := plugged.NIC
	plugged.NIC = nic
	plugged.port.Move(segmentOf(nic), nic.Firewall)
	if segmentOf(old) == segmentOf(nic) && old.LinkDown == nic.LinkDown {
		return nil
	}
	if err := p.setLink(ctx, nic, false); err != nil || nic.LinkDown {
		return err
	}
	return p.setLink(ctx, nic, true)
}

func (p *process) setLink(ctx context.Context, nic pve.NIC, up bool) error {
	return p.monitor.call(ctx, "set_link", object{"name": deviceID(nic), "up": up}, nil)
}

func (p *process) addNIC(ctx context.Context, nic pve.NIC) error {
	if err := checkNICs([]pve.NIC{nic}); err != nil {
		return err
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return err
	}
	defer theirs.Close()
	id := netdevID(nic)
	if err = p.monitor.sendFile(ctx, id, theirs); err == nil {
		err = p.monitor.call(ctx, "netdev_add", object{"type": "socket", "id": id, "fd": id}, nil)
	}
	if err == nil {
		err = p.human(ctx, "device_add "+nicDevice(nic))
	}
	if err != nil {
		ours.Close()
		_ = p.monitor.call(ctx, "netdev_del", object{"id": id}, nil) // It may not have come that far.
		return err
	}
	p.plug(nic, ours)
	return p.setLink(ctx, nic, !nic.LinkDown)
}

// removeNIC needs the guest's consent, and gives up after unplugWait.
func (p *process) removeNIC(ctx context.Context, nic pve.NIC) error {
	if err := p.monitor.call(ctx, "device_del", object{"id": deviceID(nic)}, nil); err != nil {
		return err
	}
	for deadline := time.Now().Add(unplugWait); ; time.Sleep(50 * time.Millisecond) {
		if p.monitor.call(ctx, "qom-list", object{"path": "/machine/peripheral/" + deviceID(nic)}, nil) != nil {
			break
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("error on hot-unplugging device '%s' - still busy in guest?", deviceID(nic))
		}
	}
	delete(p.nics, nic.Index)
	return p.monitor.call(ctx, "netdev_del", object{"id": netdevID(nic)}, nil)
}

func checkNICs(nics []pve.NIC) error {
	for _, nic := range nics {
		if nic.Index >= maxNICs {
			return fmt.Errorf("%s: the local node has PCI slots for net0 to net%d only", deviceID(nic), maxNICs-1)
		}
	}
	return nil
}
