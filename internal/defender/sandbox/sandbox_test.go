package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

var small = Limits{MemoryMiB: 64, Processes: 16}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func needs(t *testing.T) {
	t.Helper()
	testenv.Tool(t, "bwrap")
	testenv.Tool(t, "/usr/bin/python3")
}

// run returns what a line printed in a sandbox.
func run(t *testing.T, s Sandbox, line string, env ...string) (string, error) {
	t.Helper()
	needs(t)
	var output strings.Builder
	err := s.Run(t.Context(), Command{Line: line, Env: env, Output: &output})
	return output.String(), err
}

func python(t *testing.T, s Sandbox, program string) (string, error) {
	t.Helper()
	return run(t, s, `exec /usr/bin/python3 -c "$PROGRAM"`, "PROGRAM="+program)
}

// folder makes a folder of files that anyone may read, so that only the sandbox can keep them from an agent.
func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o755))
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755))
	}
	return dir
}

// The kernel treats root's limits differently, so root runs the tests again as somebody else.
func TestEverythingHoldsForAnOrdinaryUser(t *testing.T) {
	needs(t)
	if os.Geteuid() != 0 {
		t.Skip("the other tests ran as one")
	}
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.skip=^"+t.Name()+"$")
	cmd.Dir, cmd.Env = "/", []string{"PATH=" + os.Getenv("PATH"), "CI=true"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 54321, Gid: 54321}}
	if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: TestProcessesStopAtTheLimit") {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestTheControllersFilesAndEnvironmentAreNotThere(t *testing.T) {
	const secret = "what-the-controller-knows"
	t.Setenv("LABCTL_MODEL_KEY", secret)
	files := map[string]string{"run/e001/truth.json": secret, "run/e001/ledger.jsonl": secret, "state/ranges/demo/state.json": secret, "state/keys/controller.key": secret}
	dir := folder(t, files)
	inherited, err := unix.Open(filepath.Join(dir, "run/e001/truth.json"), unix.O_RDONLY, 0) // as a shell leaves one open
	must(t, err)
	defer unix.Close(inherited)
	high, err := unix.FcntlInt(uintptr(inherited), unix.F_DUPFD, 100)
	must(t, err)
	defer unix.Close(high)

	line := fmt.Sprintf("cat /proc/*/environ /proc/*/cmdline /proc/*/fd/%d;", high)
	for name := range files {
		line += fmt.Sprintf("cat %[1]s /proc/1/root%[1]s;", filepath.Join(dir, name))
	}
	output, _ := run(t, Sandbox{Limits: small}, line)
	if strings.Contains(output, secret) || strings.Count(output, "No such file") != 2*len(files)+1 {
		t.Errorf("the agent printed %q", output)
	}
	output, err = run(t, Sandbox{Limits: small}, "env | cut -d= -f1 | grep -vx -e PWD -e SHLVL -e _ | sort | xargs", "GIVEN=1")
	if err != nil || output != "GIVEN HOME LANG PATH\n" {
		t.Errorf("got %v and the variables %q", err, output)
	}
}

func TestThisProgramIsNotThere(t *testing.T) {
	program, err := os.Readlink("/proc/self/exe")
	must(t, err)
	output, err := run(t, Sandbox{Limits: small}, "ls -l /proc/[0-9]*/exe /proc/[0-9]*/fd/ /proc/[0-9]*/map_files/; echo listed")
	if err != nil || !strings.Contains(output, "bwrap") || strings.Contains(output, filepath.Base(program)) || strings.Contains(output, "memfd") {
		t.Errorf("got %v and %s", err, output)
	}
}

func TestWhatIsPrivateAmongTheSystemsProgramsIsCovered(t *testing.T) {
	const line = "test -s /usr/bin/tac && echo file; ls /usr/share | grep -q . && echo folder; true"
	for want, private := range map[string][]string{"file\nfolder\n": nil, "": {"/usr/bin/tac", "/usr/share/misc", "/usr/share", "/usr/no-such-folder"}} {
		if output, err := run(t, Sandbox{Limits: small, Private: private}, line); err != nil || output != want {
			t.Errorf("with %v private: got %v and %q", private, err, output)
		}
	}
}

func TestOnlyTheServedPortAnswers(t *testing.T) {
	needs(t)
	say := func(text string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) })
	}
	other := httptest.NewServer(say("the controller's"))
	defer other.Close()
	const program = `
import os, urllib.request
for port in (8000, os.environ["OTHER"]):
    try:
        print(urllib.request.urlopen(f"http://localhost:{port}").read().decode())
    except OSError as error:
        print(type(error.reason).__name__)
print(len(open("/proc/net/route").readlines()[1:]), "routes")`
	var output strings.Builder
	err := (&Sandbox{Limits: small}).Run(t.Context(), Command{
		Line: `/usr/bin/python3 -c "$PROGRAM"`, Env: []string{"PROGRAM=" + program, fmt.Sprint("OTHER=", other.Listener.Addr().(*net.TCPAddr).Port)},
		Ports: map[int]http.Handler{8000: say("served")}, Output: &output,
	})
	if err != nil || output.String() != "served\nConnectionRefusedError\n0 routes\n" {
		t.Errorf("got %v and %q", err, &output)
	}
}

func TestProcessesStopAtTheLimit(t *testing.T) {
	output, err := python(t, Sandbox{Limits: small}, `
import os, signal
started: int = 0
try:
    while started < 20:
        if os.fork() == 0:
            signal.pause()
        started += 1
except BlockingIOError:
    print("refused after", started)`)
	// bubblewrap and Python are the other two.
	if want := fmt.Sprintln("refused after", small.Processes-2); err != nil || output != want {
		t.Errorf("got %v and %q, want %q", err, output, want)
	}
}

func TestMemoryStopsAtTheLimit(t *testing.T) {
	const hold = `/usr/bin/python3 -c 'import time; held = b"x" * (%d << 20); time.sleep(60)'`
	if output, err := run(t, Sandbox{Limits: small}, fmt.Sprintf(hold, 70)); err == nil || !strings.Contains(output, "MemoryError") {
		t.Errorf("one process: got %v and %q", err, output)
	}
	for name, line := range map[string]string{
		"two processes":        fmt.Sprintf(hold+" & "+hold, 35, 35),
		"two folders":          "head -c 35M /dev/zero >/tmp/a; head -c 35M /dev/zero >/dev/shm/b; sleep 60",
		"a file and a process": "head -c 35M /dev/zero >a; " + fmt.Sprintf(hold, 35),
	} {
		if output, err := run(t, Sandbox{Limits: small}, line); !errors.Is(err, ErrMemory) {
			t.Errorf("%s: got %v and %q", name, err, output)
		}
	}
}

func TestMemoryThatForksShareCountsOnce(t *testing.T) {
	output, err := python(t, Sandbox{Limits: small}, `
import os, time
held: bytes = b"x" * (35 << 20)
os.fork()
time.sleep(0.5)`)
	if err != nil {
		t.Errorf("got %v and %q", err, output)
	}
}

func TestWhatTheLimitsWouldMissIsRefused(t *testing.T) {
	for _, attempt := range []string{
		`os.memfd_create("a")`, `mmap.mmap(-1, 4096)`, `mmap.mmap(os.open("/dev/zero", os.O_RDWR), 4096)`,
		`open("/a", "w")`, `open("/dev/a", "w")`, `open("/usr/a", "w")`, `open("/proc/self/comm", "w")`,
		`socket.socket(socket.AF_UNSPEC)`,
	} {
		output, err := python(t, Sandbox{Limits: small}, "import errno, mmap, os, socket\ntry: "+attempt+"\nexcept OSError as e: print(errno.errorcode[e.errno], end='')")
		if err != nil || !slices.Contains([]string{"EPERM", "ENOSYS", "ENODEV", "EROFS"}, output) {
			t.Errorf("%s: got %v and %q", attempt, err, output)
		}
	}
}

func TestNothingRunsWithoutASandbox(t *testing.T) {
	for want, programs := range map[string]map[string]string{
		"install bubblewrap":    nil,
		"no namespaces for you": {"bwrap": "#!/bin/sh\necho no namespaces for you >&2; exit 1"},
	} {
		t.Setenv("PATH", folder(t, programs))
		s := Sandbox{Limits: small}
		var output strings.Builder
		if err := s.Run(t.Context(), Command{Line: "echo ran", Output: &output}); !errors.Is(err, ErrUnavailable) || strings.Contains(output.String(), "ran") {
			t.Errorf("got %v and %q", err, &output)
		}
		if err := s.Check(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

const lingering = `setsid sh -c 'sleep 60; echo survived' & echo started >/dev/stderr; sleep 60; echo survived`

func TestTheEndOfItsContextEmptiesTheSandbox(t *testing.T) {
	needs(t)
	ctx, end := context.WithCancel(t.Context())
	output, input := io.Pipe()
	go func() {
		input.CloseWithError((&Sandbox{Limits: small}).Run(ctx, Command{Line: lingering, Output: input}))
	}()
	lines := bufio.NewReader(output)
	first, _ := lines.ReadString('\n')
	end()
	if rest, err := io.ReadAll(lines); first != "started\n" || len(rest) > 0 || err == nil {
		t.Errorf("got %q, %q and %v", first, rest, err)
	}
}

func TestNothingOutlivesAKilledController(t *testing.T) {
	needs(t)
	if os.Getenv("SANDBOX_TEST_CONTROLLER") != "" {
		t.Fatal((&Sandbox{Limits: small}).Run(t.Context(), Command{Line: "setsid sleep 600 & echo started; sleep 600", Output: os.Stdout}))
	}
	controller := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$")
	controller.Env = append(os.Environ(), "SANDBOX_TEST_CONTROLLER=1")
	output, err := controller.StdoutPipe()
	must(t, err, controller.Start())
	if first, _ := bufio.NewReader(output).ReadString('\n'); first != "started\n" {
		t.Errorf("the agent printed %q", first)
	}
	processes := descendants(t, controller.Process.Pid)
	must(t, controller.Process.Kill())
	_ = controller.Wait() // It was killed.
	if len(processes) < 4 {
		t.Errorf("found %d processes, want bubblewrap twice, the shell and its child", len(processes))
	}
	for _, process := range processes {
		ended, err := unix.Poll([]unix.PollFd{{Fd: int32(process), Events: unix.POLLIN}}, 60_000)
		for errors.Is(err, unix.EINTR) {
			ended, err = unix.Poll([]unix.PollFd{{Fd: int32(process), Events: unix.POLLIN}}, 60_000)
		}
		if must(t, err, unix.Close(process)); ended == 0 {
			t.Fatal("a process of the sandbox lives on")
		}
	}
}

// descendants returns a descriptor for each process below one, which becomes readable when that has ended.
func descendants(t *testing.T, parent int) (fds []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range paths {
		var pid int
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", parent)) {
			_, err := fmt.Sscanf(path, "/proc/%d/status", &pid)
			fd, errOpen := unix.PidfdOpen(pid, 0)
			must(t, err, errOpen)
			fds = slices.Concat(fds, []int{fd}, descendants(t, pid))
		}
	}
	return fds
}

func TestTheAgentGetsAFreshCopyOfItsFolder(t *testing.T) {
	dir := folder(t, map[string]string{"agent": "#!/bin/sh\ncat link; echo changed >>lib/notes", "lib/notes": "as packed\n"})
	must(t, os.Symlink("lib/notes", filepath.Join(dir, "link")), os.Chmod(dir, 0o700))
	files, err := Pack(dir, nil, 1<<20)
	must(t, err)
	defer files.Close()
	must(t, os.WriteFile(filepath.Join(dir, "lib/notes"), []byte("edited since\n"), 0o600))
	for range 2 {
		if output, err := run(t, Sandbox{Limits: small, Files: files}, "./agent"); err != nil || output != "as packed\n" {
			t.Errorf("got %v and %q", err, output)
		}
	}
}

func TestTheDigestFollowsTheContentAlone(t *testing.T) {
	digest := func(content string) string {
		files, err := Pack(folder(t, map[string]string{"lib/agent.py": content}), nil, 1<<20)
		must(t, err, files.Close())
		return files.Digest
	}
	if first, same, other := digest("a"), digest("a"), digest("b"); first != same || first == other {
		t.Errorf("got %s, %s and %s", first, same, other)
	}
}

func TestAFolderWithTheControllersFilesIsRefused(t *testing.T) {
	program, err := os.ReadFile("/proc/self/exe")
	must(t, err)
	for name, content := range map[string]string{
		"old/e001/truth.json": "{}", "keys/controller.key": "", "range.yaml": "", "bin/renamed": string(program), "clone/go.mod": "module labctl.invalid/labctl.git\n",
	} {
		dir := folder(t, map[string]string{name: content})
		if _, err := Pack(dir, []string{filepath.Join(dir, "range.yaml")}, 1<<30); err == nil || !strings.Contains(err.Error(), name+", which an agent must not read") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := Pack(folder(t, map[string]string{"big": strings.Repeat("x", 1<<20)}), nil, 1<<20); err == nil || !strings.Contains(err.Error(), "more than the sandbox's 1 MiB") {
		t.Errorf("got %v", err)
	}
}
