package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// workDir is the agent's home and working folder.
const workDir = "/agent"

var (
	// system is all that a sandbox sees of this machine.
	system = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"}
	// notPrograms lie in system, but are where a site keeps its own source and settings.
	notPrograms = []string{"/usr/src", "/usr/local/src", "/usr/local/etc", "/usr/local/var"}
	// writable are the file systems in memory that the agent may write to.
	writable = []string{workDir, "/tmp", "/dev/shm"}
)

// The descriptors that bubblewrap is started with, in the order of [descriptors].
const (
	doorFD = 3 + iota
	programFD
	filterFD
	passwdFD
	hostsFD
)

// descriptors returns the files to start bubblewrap with. The caller closes them, also after an error.
func descriptors(door *os.File) ([]*os.File, error) {
	files := []*os.File{door}
	program, err := openProgram()
	if err != nil {
		return files, fmt.Errorf("opening labctl's own program: %w", err)
	}
	files = append(files, program)
	filter, err := syscallFilter()
	if err != nil {
		return files, err
	}
	for _, content := range []string{string(filter), "agent:x:1000:1000::" + workDir + ":/bin/sh\n", "127.0.0.1 localhost sandbox\n"} {
		file, err := inMemory(strings.NewReader(content))
		if err != nil {
			return files, err
		}
		files = append(files, file)
	}
	return files, nil
}

// openProgram returns this program as a file that the sandbox's user may run.
func openProgram() (*os.File, error) {
	program, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	if info, err := program.Stat(); err == nil && info.Mode()&0o555 == 0o555 {
		return program, nil
	}
	defer program.Close()
	return inMemory(program)
}

func inMemory(content io.Reader) (*os.File, error) {
	fd, err := unix.MemfdCreate("sandbox", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "sandbox")
	if _, err = io.Copy(file, content); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// arguments returns bubblewrap's. Anyone can read them, so they hold neither the command nor its environment.
func (s *Sandbox) arguments() []string {
	args := strings.Fields(`--unshare-user --unshare-pid --unshare-net --unshare-ipc --unshare-uts --unshare-cgroup-try --disable-userns
		--uid 1000 --gid 1000 --hostname sandbox --cap-drop ALL --new-session --die-with-parent --proc /proc --dev /dev`)
	for _, path := range system {
		if target, err := os.Readlink(path); err == nil && filepath.Dir(path) == "/" {
			args = append(args, "--symlink", target, path)
		} else {
			args = append(args, "--ro-bind-try", path, path)
		}
	}
	for _, path := range s.covered() {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			args = append(args, "--tmpfs", path, "--remount-ro", path)
		} else {
			args = append(args, "--ro-bind", "/dev/null", path)
		}
	}
	for _, path := range writable {
		args = append(args, "--size", strconv.Itoa(s.MemoryMiB<<20), "--tmpfs", path)
	}
	return append(args,
		"--dev-bind", "/dev/full", "/dev/zero", // It reads alike, but cannot be mapped as memory that no process is charged for.
		"--ro-bind-data", strconv.Itoa(passwdFD), "/etc/passwd", "--ro-bind-data", strconv.Itoa(hostsFD), "/etc/hosts",
		"--remount-ro", "/proc", // Or the agent could write to the memory of bubblewrap's process, which has no limits.
		"--remount-ro", "/dev", "--remount-ro", "/", "--chdir", workDir, "--seccomp", strconv.Itoa(filterFD),
		"--", fmt.Sprint("/proc/self/fd/", programFD), entryArgument)
}

// covered returns the private paths that the system's folders would show, labctl's program among them.
func (s *Sandbox) covered() (paths []string) {
	candidates := slices.Concat(s.Private, notPrograms, []string{"/proc/self/exe"})
	for _, pattern := range []string{"/usr/*bin/labctl*", "/usr/local/*bin/labctl*", "/*bin/labctl*"} {
		installed, _ := filepath.Glob(pattern)
		candidates = append(candidates, installed...)
	}
	for i, path := range candidates {
		candidates[i] = resolve(path)
	}
	slices.Sort(candidates) // A folder comes before what it holds.
	for _, path := range candidates {
		holds := func(folder string) bool { return within(path, folder) }
		if slices.ContainsFunc(system, holds) && !slices.ContainsFunc(paths, holds) {
			paths = append(paths, path)
		}
	}
	return paths
}

// resolve returns a path without links, or "" if there is nothing at it.
func resolve(path string) string {
	absolute, err := filepath.Abs(path)
	if err != nil || path == "" {
		return ""
	}
	resolved, _ := filepath.EvalSymlinks(absolute)
	return resolved
}

// within reports whether path is folder or lies below it.
func within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}
