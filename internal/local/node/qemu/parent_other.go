//go:build !linux

package qemu

import "syscall"

// tiedToParent leaves a child in the node's process group, as only Linux has a parent's death signal.
func tiedToParent() *syscall.SysProcAttr { return nil }
