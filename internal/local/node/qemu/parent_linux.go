package qemu

import "syscall"

// tiedToParent ends a child when the node dies, however it dies, and keeps the
// terminal's Ctrl-C from reaching the child first.
func tiedToParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM, Setpgid: true}
}
