package node

import (
	"fmt"
	"os"
	"syscall"
)

// hostMemory returns the machine's RAM in bytes, or 0 if it cannot be told.
func hostMemory() int64 {
	var kibibytes int64
	info, _ := os.ReadFile("/proc/meminfo")
	_, _ = fmt.Sscanf(string(info), "MemTotal: %d kB", &kibibytes)
	return kibibytes << 10
}

// diskSpace measures the file system that holds dir.
func diskSpace(dir string) (total, free int64) {
	var stat syscall.Statfs_t
	if syscall.Statfs(dir, &stat) != nil {
		return 0, 0
	}
	block := uint64(stat.Bsize)
	return int64(stat.Blocks * block), int64(stat.Bavail * block)
}
