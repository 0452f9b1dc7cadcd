// Package e2e drives the built labctl, as a user would, on real VMs and a real
// OpenSearch. All its tests share one demo range, so none runs in parallel, and
// each leaves the range at its baseline.
//
// The range is built in a new LABCTL_HOME, which shares only the Debian image and the
// browser libraries with other tests, and removed at the end. To keep one between runs, name a folder
// for it in LABCTL_E2E_HOME.
package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/base/home"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

// bench is a built labctl, its home, and a working folder that holds range.yaml.
type bench struct{ program, home, dir string }

var (
	scratch string
	shared  struct {
		sync.Once
		*bench
		err     error
		reverts int // how often labctl revert has passed
	}
)

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "labctl-e2e-"); err != nil {
		panic(err)
	}
	status := m.Run()
	if shared.bench != nil && os.Getenv("LABCTL_E2E_HOME") == "" {
		if status != 0 {
			shared.printLogs()
		}
		if err := shared.tearDown(); err != nil {
			fmt.Println("FAIL:", err)
			status = 1
		}
	}
	_ = os.RemoveAll(scratch)
	os.Exit(status)
}

// sweep skips a test that is too long for make test, unless LABCTL_E2E_SWEEP is set.
func sweep(t *testing.T) {
	if os.Getenv("LABCTL_E2E_SWEEP") == "" {
		t.Skip("it takes emulated guests minutes; run make sweep")
	}
}

// demoRange returns the shared range, building it on first use.
func demoRange(tb testing.TB) *bench {
	tb.Helper()
	testenv.Tool(tb, "qemu-system-x86_64")
	testenv.Tool(tb, "mmdebstrap")
	shared.Do(func() {
		shared.bench = &bench{filepath.Join(scratch, "bin", "labctl"), os.Getenv("LABCTL_E2E_HOME"), scratch}
		shared.err = shared.setUp(testenv.Root(tb), testenv.Cache(tb))
	})
	if shared.err != nil {
		tb.Fatal(shared.err)
	}
	return shared.bench
}

func (b *bench) install(root string) error {
	install := exec.Command("go", "install", "./cmd/labctl")
	install.Dir, install.Env = root, append(os.Environ(), "GOBIN="+filepath.Dir(b.program))
	if output, err := install.CombinedOutput(); err != nil {
		return fmt.Errorf("go install: %w\n%s", err, output)
	}
	return nil
}

func (b *bench) setUp(root, cache string) error {
	if err := b.install(root); err != nil {
		return err
	}
	fresh := b.home == ""
	if fresh {
		b.home = filepath.Join(scratch, "home")
		for _, name := range []string{"images", "npm"} {
			own, kept := home.At(b.home).Cache, filepath.Join(cache, name)
			if err := errors.Join(os.MkdirAll(own, 0o755), os.MkdirAll(kept, 0o755), os.Symlink(kept, filepath.Join(own, name))); err != nil {
				return err
			}
		}
	}
	if err := b.try("init").err(); err != nil {
		return err
	}
	if fresh {
		if err := b.killUps(); err != nil {
			return err
		}
	}
	return b.try("up").err()
}

// tearDown also checks that down and local stop leave no VM and no process.
func (b *bench) tearDown() error {
	err := b.try("down", "--yes").err()
	if status := b.try("status", "--json"); strings.Contains(status.stdout, `"running"`) {
		err = errors.Join(err, fmt.Errorf("after down: %s", status.stdout))
	}
	err = errors.Join(err, b.try("local", "stop").err())
	if left := b.processes(); len(left) > 0 {
		err = errors.Join(err, fmt.Errorf("after local stop these still run: %v", left))
	}
	return err
}

// processes returns the command lines, by process id, of all that runs with this home in its environment or arguments.
func (b *bench) processes() map[string]string {
	found := map[string]string{}
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		environment, _ := os.ReadFile(filepath.Join(dir, "environ"))
		arguments, _ := os.ReadFile(filepath.Join(dir, "cmdline"))
		if bytes.Contains(environment, []byte("LABCTL_HOME="+b.home+"\x00")) || bytes.Contains(arguments, []byte(b.home+"/state/")) {
			found[filepath.Base(dir)] = strings.ReplaceAll(string(arguments), "\x00", " ")
		}
	}
	return found
}

// printLogs shows the end of each service's log and each VM's console.
func (b *bench) printLogs() {
	_ = filepath.WalkDir(filepath.Join(b.home, "state", "local"), func(path string, _ os.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".log") {
			data, _ := os.ReadFile(path)
			fmt.Printf("--- %s\n%s\n", path, data[max(0, len(data)-2000):])
		}
		return nil
	})
}

// command returns a labctl command line that has not been started.
func (b *bench) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, b.program, args...)
	cmd.Dir, cmd.Env = b.dir, append(os.Environ(), "LABCTL_HOME="+b.home)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 2 * time.Minute
	return cmd
}

type result struct {
	args           []string
	stdout, stderr string
	status         int
}

func (r result) err() error {
	if r.status == 0 {
		return nil
	}
	return fmt.Errorf("labctl %s: exit status %d\n%s%s", strings.Join(r.args, " "), r.status, r.stdout, r.stderr)
}

// try runs labctl to its end, whatever its status.
func (b *bench) try(args ...string) result {
	var stdout, stderr strings.Builder
	cmd := b.command(context.Background(), args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if testing.Verbose() {
		cmd.Stderr = io.MultiWriter(&stderr, os.Stderr)
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		stderr.WriteString(err.Error())
	}
	if args[0] == "revert" && cmd.ProcessState.ExitCode() == 0 {
		shared.reverts++
	}
	return result{args, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// run returns the standard output of a command line that must succeed.
func (b *bench) run(tb testing.TB, args ...string) string {
	tb.Helper()
	r := b.try(args...)
	if err := r.err(); err != nil {
		tb.Fatal(err)
	}
	return r.stdout
}

// shell runs a script in a host as its administrator.
func (b *bench) shell(host, script string) result {
	return b.try("exec", host, "--", "bash", "-c", script)
}

// revertAfter returns the range to its baseline when the test ends.
func (b *bench) revertAfter(tb testing.TB) {
	tb.Cleanup(func() {
		if err := b.try("revert").err(); err != nil {
			tb.Error(err)
		}
	})
}

// jsonLines decodes each line of a command's output.
func jsonLines[T any](tb testing.TB, output string) []T {
	tb.Helper()
	var values []T
	for line := range strings.Lines(output) {
		var value T
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			tb.Fatalf("%v in %q", err, line)
		}
		values = append(values, value)
	}
	return values
}

// eventually waits until holds does, for as long as an overloaded machine could need.
func eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting until %s", what)
		}
	}
}
