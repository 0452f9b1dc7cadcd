package qemu

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"

	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/local/node/vnet"
)

// endWait is how long QEMU gets to write its disks out before it is killed.
const endWait = 10 * time.Second

// launching is all that starting a QEMU takes.
type launching struct {
	dir       string
	machine   pve.Machine
	accel     string
	snapshot  string // to resume from
	throwaway bool   // writes to the disks are dropped
	network   *vnet.Switch
}

// process is one QEMU.
type process struct {
	cmd     *exec.Cmd
	monitor *monitor
	agent   *agent
	network *vnet.Switch
	exited  chan struct{}

	mu      sync.Mutex // guards what follows
	machine pve.Machine
	nics    map[int]*pluggedNIC
}

// launch returns once the guest's CPUs run.
func launch(ctx context.Context, l launching) (*process, error) {
	p := &process{
		cmd: exec.Command(emulator, l.args()...), network: l.network,
		exited: make(chan struct{}), machine: l.machine, nics: map[int]*pluggedNIC{},
	}
	p.cmd.Dir, p.cmd.SysProcAttr = l.dir, tiedToParent()
	if err := p.spawn(l); err != nil {
		return nil, err
	}
	err := p.monitor.call(ctx, "qmp_capabilities", nil, nil)
	for _, nic := range l.machine.NICs {
		if err == nil && nic.LinkDown {
			err = p.setLink(ctx, nic, false)
		}
	}
	if err == nil {
		err = p.monitor.call(ctx, "cont", nil, nil)
	}
	if err != nil {
		p.end()
		complaint, _ := os.ReadFile(filepath.Join(l.dir, errorFile))
		return nil, fmt.Errorf("QEMU did not start: %s", cmp.Or(oneLine(string(complaint)), err.Error()))
	}
	return p, nil
}

// spawn makes the process's sockets and starts it. The sockets close when it
// ends, or at once if it does not start.
func (p *process) spawn(l launching) error {
	stderr, err := os.Create(filepath.Join(l.dir, errorFile))
	if err != nil {
		return err
	}
	defer stderr.Close()
	p.cmd.Stderr = stderr
	var ours []*net.UnixConn
	for range 2 + len(l.machine.NICs) {
		conn, theirs, failure := socketPair()
		if err = failure; err != nil {
			break
		}
		defer theirs.Close()
		ours, p.cmd.ExtraFiles = append(ours, conn), append(p.cmd.ExtraFiles, theirs)
	}
	if err == nil {
		err = p.run()
	}
	if err != nil {
		for _, conn := range ours {
			conn.Close()
		}
		return fmt.Errorf("starting QEMU: %w", err)
	}
	p.monitor, p.agent = newMonitor(ours[0]), newAgent(ours[1], l.machine.Agent)
	for i, nic := range l.machine.NICs {
		p.plug(nic, ours[2+i])
	}
	return nil
}

// run starts the command from a thread that lives as long as it does: the
// kernel sends the parent's death signal when that thread ends.
func (p *process) run() error {
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := p.cmd.Start()
		if started <- err; err == nil {
			_ = p.cmd.Wait() // Its complaints are in errorFile.
		}
	}()
	return <-started
}

func (p *process) alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// end returns once the process has gone.
func (p *process) end() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(endWait):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// socketPair returns our end of a new connection, and the end for QEMU.
func socketPair() (*net.UnixConn, *os.File, error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "node"), os.NewFile(uintptr(fds[1]), "qemu")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return conn.(*net.UnixConn), theirs, nil
}
