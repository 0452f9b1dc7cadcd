package pve

import (
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/local/node/firewall"
)

// firewallCycle is how often a node reads the firewall's files and applies them.
const firewallCycle = 10 * time.Second

// ports is a VM's side of the node's network.
type ports struct {
	enforced firewall.Settings // as the last cycle found them
	due      bool              // the next cycle has something to apply
	busy     bool              // the backend is being told of the VM's NICs
	idle     *sync.Cond
}

// portsOf returns a VM's ports. Those of a VM that was there from the start have its settings in force.
func (c *Cluster) portsOf(vm *VM) *ports {
	if c.ports[vm.ID] == nil {
		c.ports[vm.ID] = &ports{enforced: vm.Firewall, idle: sync.NewCond(&c.mu)}
	}
	return c.ports[vm.ID]
}

// plug describes a VM in full to tell, which runs unlocked, unless the node
// cannot plug its NICs in. Calls for one VM take turns, so that the backend
// never gets an older description after a newer.
func (c *Cluster) plug(vm *VM, tell func(Machine) error) error {
	p := c.portsOf(vm)
	for p.busy {
		p.idle.Wait()
	}
	m := hardware(vm)
	for i, nic := range m.NICs {
		err := c.checkPort(c.node(vm.Node), nic)
		if err == nil && nic.filtered && !c.config.FirewallOff {
			m.NICs[i].Firewall, err = firewall.Compile(p.enforced, nic.Index, nic.MAC)
		}
		if err != nil {
			return err
		}
	}
	p.busy = true
	err := c.unlocked(func() error { return tell(m) })
	p.busy = false
	p.idle.Broadcast()
	return err
}

// connect brings a VM's ports into line with its configuration, if it runs.
func (c *Cluster) connect(vm *VM) error {
	return c.plug(vm, func(m Machine) error {
		if !c.backend.Running(m.VMID) {
			return nil
		}
		return c.backend.Connect(c.ctx, m)
	})
}

// setFirewall stores a VM's settings at once, and leaves them to the next cycle to apply.
func (c *Cluster) setFirewall(vm *VM, settings firewall.Settings) {
	p := c.portsOf(vm)
	if vm.Firewall = settings; p.due {
		return
	}
	p.due = true
	c.after(c.untilNext(firewallCycle), func() {
		if p.due = false; c.state.VMs[vm.ID] != vm {
			return
		}
		if p.enforced = vm.Firewall; c.connect(vm) != nil && c.backend.Running(vm.ID) {
			c.setFirewall(vm, vm.Firewall)
		}
	})
}
