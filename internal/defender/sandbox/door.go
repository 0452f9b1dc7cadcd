package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// door is the controller's end of a socket to the sandbox's first program.
//
// The controller sends [orders] and then the agent's files. The answer is one
// byte with descriptors: the sandbox's /proc, its writable folders, and a
// listener for each port. The door closes before the agent starts.
type door struct{ *net.UnixConn }

// orders tell the sandbox's first program what to set up and become.
type orders struct {
	Line  string
	Env   []string
	Ports []int
	Limits
}

func (s *Sandbox) orders(c Command) orders {
	env := append([]string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + workDir, "LANG=C.UTF-8"}, c.Env...)
	return orders{c.Line, env, slices.Sorted(maps.Keys(c.Ports)), s.Limits}
}

func newDoor() (ours door, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return door{}, nil, os.NewSyscallError("socketpair", err)
	}
	file, theirs := os.NewFile(uintptr(fds[0]), "door"), os.NewFile(uintptr(fds[1]), "door")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return door{}, nil, errors.Join(err, theirs.Close())
	}
	return door{conn.(*net.UnixConn)}, theirs, nil
}

// inside is what the controller holds of a sandbox.
type inside struct {
	files     []*os.File
	memory    gauge
	listeners map[int]net.Listener
}

func (in *inside) close() {
	closeAll(in.files)
	for _, listener := range in.listeners {
		listener.Close()
	}
}

var errNotSetUp = errors.New("bubblewrap did not set it up")

// enter gives the sandbox its orders and files, and returns when the agent is about to start.
func (d door) enter(o orders, files *Files) (*inside, error) {
	encoded, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	if err := d.SetDeadline(time.Now().Add(startTimeout)); err != nil {
		return nil, err
	}
	if _, err := d.Write(append(encoded, '\n')); err != nil {
		return nil, errNotSetUp
	}
	if _, err := io.Copy(d, files.archive()); err != nil || d.CloseWrite() != nil {
		return nil, errNotSetUp
	}
	want := 1 + len(writable) + len(o.Ports)
	in := &inside{listeners: map[int]net.Listener{}}
	if in.files = d.receive(want); len(in.files) != want {
		in.close()
		return nil, errNotSetUp
	}
	in.memory = gauge{proc: in.files[0], folders: in.files[1 : 1+len(writable)]}
	for i, port := range o.Ports {
		listener, err := net.FileListener(in.files[1+len(writable)+i])
		if err != nil {
			in.close()
			return nil, fmt.Errorf("taking over port %d: %w", port, err)
		}
		in.listeners[port] = listener
	}
	return in, nil
}

// receive returns up to so many descriptors, or none if the other end has gone.
func (d door) receive(count int) (files []*os.File) {
	control := make([]byte, unix.CmsgSpace(4*count))
	_, length, _, _, err := d.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil
	}
	messages, _ := unix.ParseSocketControlMessage(control[:length]) // The kernel wrote them.
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "sandbox"))
		}
	}
	return files
}
