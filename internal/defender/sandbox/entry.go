package sandbox

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// entryArgument makes this program the first one of a sandbox.
const entryArgument = "--become-the-sandboxed-agent"

// prlimit sets the limits after this program has gone, whose own threads and heap might not fit in them.
const prlimit = "/usr/bin/prlimit"

func init() {
	if len(os.Args) == 2 && os.Args[1] == entryArgument {
		fmt.Fprintln(os.Stderr, "in the sandbox:", becomeAgent())
		os.Exit(1)
	}
}

// becomeAgent is the other side of [door.enter]. It returns only if it fails.
func becomeAgent() error {
	door := os.NewFile(doorFD, "door")
	defer door.Close()
	input := bufio.NewReader(door)
	var o orders
	line, err := input.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &o)
	}
	if err != nil {
		return fmt.Errorf("reading the orders: %w", err)
	}
	if err := unpack(input, workDir); err != nil {
		return fmt.Errorf("copying the agent's files: %w", err)
	}
	if _, err := io.Copy(io.Discard, input); err != nil {
		return err
	}
	if err := unix.Access(prlimit, unix.X_OK); err != nil {
		return fmt.Errorf("%s, from util-linux: %w", prlimit, err)
	}
	fds, err := openForController(o.Ports)
	if err != nil {
		return err
	}
	if err := closeAllOnExec(); err != nil {
		return err
	}
	if err := unix.Sendmsg(doorFD, []byte{0}, unix.UnixRights(fds...), nil, 0); err != nil {
		return fmt.Errorf("handing out the ports: %w", err)
	}
	return syscall.Exec(prlimit, []string{
		"prlimit", "--core=0", fmt.Sprint("--nproc=", o.Processes), fmt.Sprint("--data=", o.MemoryMiB<<20), "--", "/bin/sh", "-c", o.Line,
	}, o.Env)
}

func openForController(ports []int) (fds []int, err error) {
	for _, path := range append([]string{"/proc"}, writable...) {
		fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY, 0)
		if err != nil {
			return nil, fmt.Errorf("opening %s: %w", path, err)
		}
		fds = append(fds, fd)
	}
	for _, port := range ports {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		if err == nil {
			err = unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port})
		}
		if err == nil {
			err = unix.Listen(fd, maxConnections)
		}
		if err != nil {
			return nil, fmt.Errorf("listening on port %d: %w", port, err)
		}
		fds = append(fds, fd)
	}
	return fds, nil
}

// closeAllOnExec keeps from the agent this program's file, and whatever labctl's own parent left open.
func closeAllOnExec() error {
	open, err := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
	return err
}
