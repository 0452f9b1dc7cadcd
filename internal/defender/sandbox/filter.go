package sandbox

import (
	"encoding/binary"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"
)

// syscallFilter returns a seccomp program against what namespaces leave open.
func syscallFilter() ([]byte, error) {
	arch, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !known {
		return nil, fmt.Errorf("there is no filter of system calls for %s", runtime.GOARCH)
	}
	const (
		// Offsets in struct seccomp_data.
		number, architecture, firstArgument, fourthArgument = 0, 4, 16, 40

		x32             = 0x40000000 // where a second set of calls begins on x86-64
		sharedAnonymous = unix.MAP_SHARED | unix.MAP_ANONYMOUS
	)
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	// A jump skips so many instructions if the loaded value is the given one, and so many if it is not.
	jump := func(value uint32, ifSo, ifNot uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: ifSo, Jf: ifNot}
	}
	allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	deny := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
	absent := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)} // Libraries then fall back.

	program := []unix.SockFilter{
		load(architecture), jump(arch, 1, 0), absent,
		load(number), {Code: unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K, K: x32, Jf: 1}, absent,
	}
	for _, call := range []uint32{
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_SYSLOG, // the user's keyrings and the kernel's log
		unix.SYS_MEMFD_CREATE, unix.SYS_MEMFD_SECRET, unix.SYS_SHMGET, unix.SYS_MSGGET, unix.SYS_SEMGET, // memory that no process is charged for
		unix.SYS_PTRACE, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PIDFD_GETFD, // a hold on bubblewrap's own process
		unix.SYS_IO_URING_SETUP, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, // ways around this filter, and into the kernel
	} {
		program = append(program, jump(call, 0, 1), absent)
	}
	program = append(program,
		// Not every kind of socket is confined to its network namespace.
		jump(unix.SYS_SOCKET, 0, 7), load(firstArgument),
		jump(unix.AF_UNIX, 4, 0), jump(unix.AF_INET, 3, 0), jump(unix.AF_INET6, 2, 0), jump(unix.AF_NETLINK, 1, 0), deny, allow,
		// Shared anonymous pages stay when they are unmapped in part, and are then charged to no process.
		jump(unix.SYS_MMAP, 0, 4), load(fourthArgument),
		unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: sharedAnonymous}, jump(sharedAnonymous, 0, 1), deny,
		allow)
	return binary.Append(nil, binary.NativeEndian, program)
}
