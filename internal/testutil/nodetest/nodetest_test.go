package nodetest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// outcome is a test that notes how it ends.
type outcome struct {
	testing.TB
	cleanups []func()
	ending   string
}

func (o *outcome) Cleanup(f func()) { o.cleanups = append(o.cleanups, f) }
func (o *outcome) Skipf(text string, a ...any) {
	o.ending = cmp.Or(o.ending, "skip: "+fmt.Sprintf(text, a...))
}
func (o *outcome) Fatalf(text string, a ...any) { o.ending = "fail: " + fmt.Sprintf(text, a...) }

func TestRequestsThatNoSchemaCheckedAreReported(t *testing.T) {
	checkout := filepath.Join(t.TempDir(), "labctl")
	if err := errors.Join(os.Mkdir(checkout, 0o700), os.WriteFile(filepath.Join(checkout, "go.mod"), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	t.Chdir(checkout)
	ask := func(c *Cluster) { c.Client().Do("GET /version", nil) }
	for name, test := range map[string]struct {
		ci   string
		use  func(*Cluster)
		want string
	}{
		"a request":       {"", ask, "skip"},
		"a request in CI": {"true", ask, "fail"},
		"no request":      {"true", func(*Cluster) {}, ""},
		"no need":         {"true", func(c *Cluster) { c.SkipSchemas(); ask(c) }, ""},
	} {
		t.Setenv("CI", test.ci)
		o := &outcome{TB: t}
		test.use(Start(o, Options{}))
		for _, cleanup := range slices.Backward(o.cleanups) {
			cleanup()
		}
		if got, reason, _ := strings.Cut(o.ending, ":"); got != test.want || got != "" && !strings.Contains(reason, "Proxmox's schemas") {
			t.Errorf("%s: the test ends with %q, want %q and the reason", name, o.ending, test.want)
		}
	}
}
