package images

import (
	"bytes"
	"context"
	"crypto/sha256"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	labctl "labctl.invalid/labctl.git"
	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/internal/base/progress"
)

const programName = "labctl-guest"

// programDigest identifies the source of labctl-guest, without its tests.
var programDigest = sync.OnceValue(func() string {
	sum := sha256.New()
	// Embedded files are always readable.
	_ = fs.WalkDir(labctl.GuestSource, ".", func(path string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() && !strings.HasSuffix(path, "_test.go") && !strings.Contains(path, "/testdata/") {
			data, _ := labctl.GuestSource.ReadFile(path)
			fmt.Fprintf(sum, "%s %d\n%s", path, len(data), data)
		}
		return nil
	})
	return hex.EncodeToString(sum.Sum(nil))
})

// loadProgram returns labctl-guest for linux/amd64. It prefers a build of the
// embedded source, which cannot be stale, to the file beside labctl.
func loadProgram(ctx context.Context, cache string) ([]byte, error) {
	cached := filepath.Join(cache, "programs", programName+"-"+programDigest()[:12])
	if program, err := os.ReadFile(cached); err == nil {
		return program, nil
	}
	program, errBuild := buildProgram(ctx)
	if errBuild == nil {
		return program, atomicfile.Write(cached, program, 0o755)
	}
	self, errBeside := os.Executable()
	if errBeside == nil {
		program, errBeside = readStaticProgram(filepath.Join(filepath.Dir(self), programName))
	}
	if errBeside != nil {
		return nil, fmt.Errorf("%s needs Go on the PATH, or a static linux/amd64 build beside labctl: %w", programName, errors.Join(errBuild, errBeside))
	}
	return program, nil
}

func buildProgram(ctx context.Context) ([]byte, error) {
	defer progress.Step(ctx, "building %s", programName)()
	dir, err := os.MkdirTemp("", programName)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, labctl.GuestSource); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", programName, "./cmd/"+programName)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH=amd64", "GOAMD64=v1", "GOWORK=off", "GOFLAGS=-mod=readonly")
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("go build: %w %s", err, bytes.TrimSpace(output))
	}
	return os.ReadFile(filepath.Join(dir, programName))
}

func readStaticProgram(path string) ([]byte, error) {
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil || file.Machine != elf.EM_X86_64 ||
		slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return nil, fmt.Errorf("%s is not a static linux/amd64 program", path)
	}
	return program, nil
}
