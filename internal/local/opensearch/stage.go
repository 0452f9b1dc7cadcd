package opensearch

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// OpenSearch refuses to run as root, and root's folders are usually closed to
// everyone else. Opening them would expose what else they hold. So whatever the
// node cannot reach waits in a stage under /var/tmp for as long as it runs.
const (
	nobody      = 65534
	nodeName    = "node"
	stageName   = "stage"
	stagePrefix = "/var/tmp/labctl-opensearch-"
)

// stage returns n as the user nobody can reach it. dir keeps a link to the stage.
func stage(dir string, n node) (node, error) {
	dataOpen, programOpen := reachable(dir), reachable(n.program.home()) && reachable(n.program.java())
	if dataOpen && programOpen {
		return n, nil
	}
	path, err := os.MkdirTemp(filepath.Split(stagePrefix))
	if err != nil {
		return node{}, err
	}
	if err := errors.Join(os.Symlink(path, filepath.Join(dir, stageName)), os.Chmod(path, 0o711)); err != nil {
		return node{}, err
	}
	if !programOpen {
		linked := filepath.Join(path, "program")
		if run("cp", "-al", n.program.root, linked) != nil { // Links cannot cross file systems.
			if err := errors.Join(os.RemoveAll(linked), run("cp", "-a", n.program.root, linked)); err != nil {
				return node{}, err
			}
		}
		n.program.root = linked
		if err := run("chmod", "-R", "a+rX", linked); err != nil {
			return node{}, err
		}
	}
	if dataOpen {
		return n, nil
	}
	staged := node{filepath.Join(path, nodeName), n.program}
	return staged, move(n.dir, staged.dir)
}

// unstage brings the data back from dir's stage, if it has one, and removes the stage.
func unstage(dir string) error {
	link := filepath.Join(dir, stageName)
	path, err := os.Readlink(link)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info, err := os.Lstat(path); err == nil && strings.HasPrefix(path, stagePrefix) && ownedByRoot(info) {
		if staged := filepath.Join(path, nodeName); exists(staged) {
			if err := move(staged, filepath.Join(dir, nodeName)); err != nil {
				return err
			}
		}
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return os.Remove(link)
}

func ownedByRoot(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && info.IsDir() && stat.Uid == 0
}

// move replaces the folder to with from. Across file systems, a failure leaves
// one of them whole and never half a folder under either name.
func move(from, to string) error {
	partial := to + ".partial"
	if err := errors.Join(os.RemoveAll(to), os.RemoveAll(partial)); err != nil {
		return err
	}
	if os.Rename(from, to) == nil {
		return nil
	}
	if err := run("cp", "-a", from, partial); err != nil {
		return err
	}
	if err := os.Rename(partial, to); err != nil {
		return err
	}
	if err := os.Rename(from, from+".partial"); err != nil {
		return err
	}
	return os.RemoveAll(from + ".partial")
}

// reachable reports whether every user may enter or run path and the folders above it.
func reachable(path string) bool {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return false
	}
	for _, path := range []string{path, resolved} {
		for ; path != filepath.Dir(path); path = filepath.Dir(path) {
			if info, err := os.Stat(path); err != nil || info.Mode()&0o001 == 0 {
				return false
			}
		}
	}
	return true
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func run(name string, args ...string) error {
	if out, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %.500s", name, err, bytes.TrimSpace(out))
	}
	return nil
}
