package labctl

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

var publicPackages = []string{".", "detections/sigma", "images", "inventory", "playbooks", "provision", "scorer"}

// aliased holds the internal packages whose types the release exports under an
// alias, each with its place today. apidiff knows such a type by its package's
// path alone, so the release's copy is moved there and compared too.
var aliased = map[string]string{"internal/remote": "internal/guest/remote"}

func TestTheReleasedAPIStillHolds(t *testing.T) {
	release, paths := testenv.ReleaseSource(t), publicPackages
	for from, to := range aliased {
		movePackage(t, release, from, to)
		paths = append(paths, to)
	}
	released, current := loadTypes(t, release, paths), loadTypes(t, ".", paths)
	for i, path := range paths {
		for _, change := range apidiff.Changes(released[i], current[i]).Changes {
			if !change.Compatible {
				t.Errorf("%s: %s", path, change.Message)
			}
		}
	}
}

func movePackage(t *testing.T, root, from, to string) {
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, []byte(strings.ReplaceAll(string(text), "/"+from+`"`, "/"+to+`"`)), 0o600)
	})
	if err == nil {
		err = os.Rename(filepath.Join(root, from), filepath.Join(root, to))
	}
	if err != nil {
		t.Fatal(err)
	}
}

// loadTypes compiles packages of the module in dir, and reads what they export.
func loadTypes(t *testing.T, dir string, paths []string) []*types.Package {
	args := []string{"list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}
	for _, path := range paths {
		args = append(args, "./"+path)
	}
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = dir, t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	compiled := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	reader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	packages := make([]*types.Package, len(paths))
	for i, path := range paths {
		if packages[i], err = reader.Import(filepath.Join(module, path)); err != nil {
			t.Fatal(err)
		}
	}
	return packages
}
