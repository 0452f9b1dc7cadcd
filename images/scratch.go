package images

import (
	"os"

	"golang.org/x/sys/unix"
)

// scratchDir returns where to unpack a Debian system that is thrown away
// afterwards. dpkg and Samba wait for the disk at every step, so memory takes
// half the time, and is used if it has room and $TMPDIR names no other place.
func scratchDir() string {
	const (
		memory = "/dev/shm"
		room   = 4 << 30
		noExec = 8 // ST_NOEXEC
	)
	var fs unix.Statfs_t
	if os.Getenv("TMPDIR") == "" && unix.Statfs(memory, &fs) == nil && fs.Bavail*uint64(fs.Bsize) >= room && fs.Flags&noExec == 0 {
		return memory
	}
	return os.TempDir()
}
