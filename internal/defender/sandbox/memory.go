package sandbox

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"labctl.invalid/labctl.git/internal/base/wait"
)

// watchInterval is the time between two readings of a sandbox's memory.
const watchInterval = 50 * time.Millisecond

// inodeSize is about what the kernel spends on a file in memory, beside its content.
const inodeSize = 1 << 10

// gauge reads a sandbox's memory from outside. The kernel limits each process
// and each folder, but only a control group could limit their sum, and an
// ordinary user need not have one.
type gauge struct {
	proc    *os.File // the sandbox's /proc
	folders []*os.File
}

// watch returns nil when ctx ends, and an error as soon as the sandbox must be killed.
func (g gauge) watch(ctx context.Context, limit int64) error {
	wasOver := false
	for wait.For(ctx, watchInterval) == nil {
		used, err := g.read(false)
		if err == nil && used > limit {
			used, err = g.read(true)
		}
		if err != nil {
			return fmt.Errorf("%w: reading its memory: %w", ErrUnavailable, err)
		}
		// A process counts twice for the moment in which it starts another, so one reading does not decide.
		if used > limit && wasOver {
			return fmt.Errorf("%w: it used %d MiB of %d", ErrMemory, (used+1<<20-1)>>20, limit>>20)
		}
		wasOver = used > limit
	}
	return nil
}

// read returns the bytes in use. The exact reading is slower, and counts once the pages that forks share.
func (g gauge) read(exact bool) (used int64, err error) {
	for _, folder := range g.folders {
		var stat unix.Statfs_t
		if err := unix.Fstatfs(int(folder.Fd()), &stat); err != nil {
			return 0, err
		}
		used += int64(stat.Blocks-stat.Bfree)*stat.Bsize + int64(stat.Files-stat.Ffree)*inodeSize
	}
	names, err := g.list(".")
	for _, name := range names {
		if name[0] >= '1' && name[0] <= '9' {
			used += g.process(name, exact)
		}
	}
	return used, err
}

// process asks the first thread that still has the process's memory. One that has gone uses none.
func (g gauge) process(pid string, exact bool) int64 {
	threads, _ := g.list(pid + "/task")
	for _, thread := range threads {
		dir := pid + "/task/" + thread
		if exact {
			if used := g.sum(dir+"/smaps_rollup", "Pss_Anon:", "SwapPss:"); used > 0 {
				return used + g.sum(dir+"/status", "VmPTE:")
			}
		}
		if used := g.sum(dir+"/status", "RssAnon:", "VmSwap:", "VmPTE:"); used > 0 {
			return used
		}
	}
	return 0
}

// sum adds up the lines of a file that look like "RssAnon: 12 kB".
func (g gauge) sum(path string, keys ...string) (bytes int64) {
	file, err := g.open(path)
	if err != nil {
		return 0
	}
	defer file.Close()
	text, _ := io.ReadAll(file)
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) == 3 && slices.Contains(keys, fields[0]) {
			kB, _ := strconv.ParseInt(fields[1], 10, 64)
			bytes += kB << 10
		}
	}
	return bytes
}

func (g gauge) list(path string) ([]string, error) {
	dir, err := g.open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(0)
}

func (g gauge) open(path string) (*os.File, error) {
	fd, err := unix.Openat(int(g.proc.Fd()), path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}
