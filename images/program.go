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

// programModules are the modules that labctl-guest links. A test holds the list to what go finds.
var programModules = []string{
	"github.com/elastic/go-libaudit/v2", "github.com/goburrow/serial", "github.com/google/uuid", "github.com/gopcua/opcua",
	"github.com/kballard/go-shellquote", "github.com/simonvetter/modbus", "golang.org/x/sync", "golang.org/x/sys",
}

var programDigest = sync.OnceValue(func() string { return sourceDigest(labctl.GuestSource) })

// sourceDigest identifies what goes into labctl-guest: its own files without
// the tests, and the versions of its modules. The rest of go.mod and go.sum is
// left out, or a new dependency of labctl's would renew every baseline.
func sourceDigest(source fs.FS) string {
	sum := sha256.New()
	// Embedded files are always readable.
	_ = fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, _ error) error {
		if entry.IsDir() || path == "go.sum" || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "/testdata/") {
			return nil
		}
		data, _ := fs.ReadFile(source, path)
		if path == "go.mod" {
			data = []byte(strings.Join(moduleVersions(string(data)), "\n"))
		}
		fmt.Fprintf(sum, "%s %d\n%s", path, len(data), data)
		return nil
	})
	return hex.EncodeToString(sum.Sum(nil))
}

// moduleVersions returns the lines of a go.mod that name one of programModules.
func moduleVersions(goMod string) []string {
	var versions []string
	for line := range strings.Lines(goMod) {
		line, _, _ = strings.Cut(line, "//")
		words := strings.Fields(line)
		if i := slices.IndexFunc(words, func(word string) bool { return slices.Contains(programModules, word) }); i >= 0 {
			versions = append(versions, strings.Join(words[i:], " "))
		}
	}
	slices.Sort(versions)
	return versions
}

// BuildProgram puts labctl-guest into the cache folder ahead of need. Without
// it, [Guests.Configure] builds the program when the first guest waits for it.
func BuildProgram(ctx context.Context, cache string) error {
	_, err := loadProgram(ctx, cache)
	return err
}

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
