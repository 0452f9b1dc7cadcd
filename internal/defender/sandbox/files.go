package sandbox

import (
	"archive/tar"
	"bufio"
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/ledger"
)

// Files are an agent's own, as they were when the run began.
type Files struct {
	// Digest pins their names, contents and which of them may be run.
	Digest string

	tar  *os.File // it has no name, so nothing is left of it after a crash
	size int64
}

// Pack copies a folder of up to limit bytes. Links are copied as links. It refuses
// a folder that holds any of the private paths, a run, a signing key or labctl.
func Pack(dir string, private []string, limit int64) (_ *Files, err error) {
	root := resolve(dir)
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder", dir)
	}
	for _, path := range private {
		if found := resolve(path); found != "" && within(found, root) {
			return nil, notTheAgents(path)
		}
	}
	file, err := os.CreateTemp("", "labctl-agent-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			file.Close()
		}
	}()
	if err := os.Remove(file.Name()); err != nil {
		return nil, err
	}
	sum := sha256.New()
	archive := tar.NewWriter(io.MultiWriter(file, sum))
	left := limit
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		header, err := describe(path, entry)
		if err != nil {
			return err
		}
		if left -= header.Size + inodeSize; left < 0 {
			return fmt.Errorf("%s holds more than the sandbox's %d MiB of memory", dir, limit>>20)
		}
		header.Name = strings.TrimPrefix(path, root+"/")
		return add(archive, header, path)
	})
	if err == nil {
		err = archive.Close()
	}
	if err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	return &Files{fmt.Sprintf("sha256:%x", sum.Sum(nil)), file, size}, err
}

func notTheAgents(path string) error {
	return fmt.Errorf("it holds %s, which an agent must not read; give the agent a folder of its own", path)
}

// describe leaves out times and owners, so that they do not change the digest.
func describe(path string, entry fs.DirEntry) (*tar.Header, error) {
	info, err := entry.Info()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return &tar.Header{Typeflag: tar.TypeDir, Mode: 0o755}, nil
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(path)
		return &tar.Header{Typeflag: tar.TypeSymlink, Linkname: target}, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file, a folder or a link", path)
	case slices.Contains([]string{ledger.LedgerFile, ledger.TruthFile, ledger.RecordingFile, "controller.key"}, info.Name()), isLabctl(path):
		return nil, notTheAgents(path)
	case info.Mode()&0o100 != 0:
		return &tar.Header{Typeflag: tar.TypeReg, Mode: 0o755, Size: info.Size()}, nil
	}
	return &tar.Header{Typeflag: tar.TypeReg, Mode: 0o644, Size: info.Size()}, nil
}

// isLabctl reports whether a file is a program built from this module, or the go.mod of its source.
func isLabctl(path string) bool {
	own, ok := debug.ReadBuildInfo()
	if !ok {
		return false
	}
	if filepath.Base(path) == "go.mod" {
		text, _ := os.ReadFile(path) // Copying it reports the error.
		return strings.HasPrefix(string(text), "module "+own.Main.Path+"\n")
	}
	other, err := buildinfo.ReadFile(path)
	return err == nil && other.Main.Path == own.Main.Path
}

func add(archive *tar.Writer, header *tar.Header, path string) error {
	if err := archive.WriteHeader(header); err != nil || header.Typeflag != tar.TypeReg {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.CopyN(archive, file, header.Size); err != nil {
		return fmt.Errorf("copying %s: %w", path, err)
	}
	return nil
}

// Close releases the copy. It may be called on nil.
func (f *Files) Close() error {
	if f == nil {
		return nil
	}
	return f.tar.Close()
}

func (f *Files) archive() io.Reader {
	if f == nil {
		return strings.NewReader("")
	}
	return bufio.NewReader(io.NewSectionReader(f.tar, 0, f.size))
}

// unpack writes what [Pack] made into a folder.
func unpack(from io.Reader, dir string) error {
	for archive := tar.NewReader(from); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch path := filepath.Join(dir, header.Name); header.Typeflag {
		case tar.TypeDir:
			err = os.Mkdir(path, 0o755)
		case tar.TypeSymlink:
			err = os.Symlink(header.Linkname, path)
		default:
			var file *os.File
			if file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(header.Mode)); err == nil {
				_, err = io.Copy(file, archive)
				err = errors.Join(err, file.Close())
			}
		}
		if err != nil {
			return err
		}
	}
}
