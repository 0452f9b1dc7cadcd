package images

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

func TestTheProgramsDigestFollowsOnlyWhatGoesIntoIt(t *testing.T) {
	files := map[string]string{
		"go.mod": "require (\n\tgolang.org/x/sys v0.1.0 // indirect\n\texample.test/cli v1.0.0\n)\n", "go.sum": "sums",
		"cmd/main.go": "program", "cmd/main_test.go": "checks",
	}
	digest := func(from, to string) string {
		source := fstest.MapFS{}
		for name, text := range files {
			source[name] = &fstest.MapFile{Data: []byte(strings.Replace(text, from, to, 1))}
		}
		return sourceDigest(source)
	}
	for from, matters := range map[string]bool{"v0.1.0": true, "program": true, "v1.0.0": false, "indirect": false, "sums": false, "checks": false} {
		if changed := digest(from, "other") != digest("", ""); changed != matters {
			t.Errorf("a change to %q changed the digest: %v", from, changed)
		}
	}
}

func TestProgramModulesAreThoseThatGoLinks(t *testing.T) {
	testenv.Tool(t, "go")
	cmd := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}", "../cmd/"+programName)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH=amd64")
	output, err := cmd.Output()
	if linked := slices.Compact(slices.Sorted(strings.FieldsSeq(string(output)))); err != nil || !slices.Equal(linked, programModules) {
		t.Errorf("go links %q (%v), and programModules has %q", linked, err, programModules)
	}
}
