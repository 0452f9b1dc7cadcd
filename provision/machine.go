package provision

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision/internal/guestssh"
	"labctl.invalid/labctl.git/provision/internal/pve"
)

// machine is a guest, reached over SSH or through its agent.
type machine struct {
	*guestssh.Guest
	host *inventory.Host
	nics []NIC
	// vm follows the VM from node to node.
	vm atomic.Pointer[pve.VM]
	// mark identifies the VM.
	mark mark
}

func (m *machine) String() string        { return m.host.Name }
func (m *machine) Host() *inventory.Host { return m.host }
func (m *machine) NICs() []NIC           { return m.nics }

func (m *machine) Agent(ctx context.Context, cmd Command) (Result, error) {
	v := &vm{VM: *m.vm.Load(), mark: m.mark}
	if err := v.reread(ctx); err != nil {
		return Result{}, err
	}
	result, err := v.Exec(ctx, cmd)
	if err != nil {
		return result, fmt.Errorf("asking the guest agent: %w", err)
	}
	return result, nil
}

func (m *machine) readFile(ctx context.Context, path string) (string, error) {
	text, err := m.vm.Load().ReadFile(ctx, path)
	if pve.Off(err) || pve.Gone(err) {
		return "", guestssh.ErrNotRunning
	}
	return text, err
}

func (r *Range) hostKeyDir() string { return filepath.Join(r.dir, "host-keys") }

func (r *Range) hostKeyFile(v *vm) string { return filepath.Join(r.hostKeyDir(), strconv.Itoa(v.ID)) }

// machine returns the one machine of a VM, so that its connection is shared.
func (r *Range) machine(v *vm) (*machine, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.machines[v.mark.Host]
	if m == nil || m.mark.VMID != v.ID {
		key, err := guestssh.LoadKey(r.keyFile(), false)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s holds no SSH key for the guests: %w", r.dir, ErrNotUp)
		} else if err != nil {
			return nil, err
		}
		if m != nil {
			m.Close()
		}
		host := r.spec.Host(v.mark.Host)
		m = &machine{host: host, nics: r.nics(host, v.ID), mark: v.mark}
		m.Guest = guestssh.New(guestssh.Target{
			Network: r.network, Address: netip.AddrPortFrom(m.nics[0].Address.Addr(), 22).String(), Windows: host.OS.Windows(),
			Key: key, HostKeyFile: r.hostKeyFile(v), ReadFile: m.readFile,
		})
		r.machines[host.Name] = m
	}
	place := v.VM
	m.vm.Store(&place)
	return m, nil
}

// disconnect closes the connection to a VM's guest, if there is one.
func (r *Range) disconnect(v *vm) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m := r.machines[v.mark.Host]; m != nil {
		m.Close()
	}
}

// forget drops what is known of a VM that has been removed.
func (r *Range) forget(v *vm) {
	r.disconnect(v)
	_ = os.Remove(r.hostKeyFile(v)) // a stale key would be replaced at its first mismatch
}

func (r *Range) machinesOf(vms []*vm) (Machines, error) {
	all := Machines{}
	for _, v := range vms {
		m, err := r.machine(v)
		if err != nil {
			return nil, err
		}
		all[v.mark.Host] = m
	}
	return all, nil
}

// Machines returns every host's guest. Each connects when it is first used.
func (r *Range) Machines(ctx context.Context) (Machines, error) {
	_, c, err := r.look(ctx)
	if err != nil {
		return nil, err
	}
	vms, err := r.members(c)
	if err != nil {
		return nil, err
	}
	return r.machinesOf(vms)
}

// Session is a command whose input and output are streams. Any of them may be nil.
type Session struct {
	// Args reach the program as they are. Without them the login shell runs,
	// on a terminal if Stdin is one.
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Columns and Rows, if set, give the session a terminal of that size
	// whatever Stdin is.
	Columns, Rows int
	// Term is that terminal's type. The default is vt100.
	Term string
	// Resize brings its later sizes, as columns and rows.
	Resize <-chan [2]int
}

// Attach runs a session as the host's administrator and returns its exit status.
func (r *Range) Attach(ctx context.Context, host string, session Session) (int, error) {
	v, err := r.locate(ctx, host)
	if err != nil {
		return 0, err
	}
	if power, err := v.State(ctx); err == nil && power != pve.Running {
		return 0, fmt.Errorf("%s is %s: %w", v, power, ErrNotUp)
	}
	m, err := r.machine(v)
	if err != nil {
		return 0, err
	}
	status, err := m.Attach(ctx, session.Args, guestssh.Streams{
		Stdin: session.Stdin, Stdout: session.Stdout, Stderr: session.Stderr, Columns: session.Columns, Rows: session.Rows,
		Term: session.Term, Resize: session.Resize,
	})
	if err != nil {
		return 0, fmt.Errorf("%s: %w", v, err)
	}
	return status, nil
}
