package node_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/local/node"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

func TestANodeKeepsItsIdentityAndItsFolderToItself(t *testing.T) {
	testenv.Tool(t, "qemu-system-x86_64")
	dir := t.TempDir()
	first := startSite(t, dir, "tcg").node
	if _, err := node.Start(t.Context(), node.Options{Dir: dir}); err == nil || !strings.Contains(err.Error(), "another one is running") {
		t.Errorf("a second node in one folder: got %v", err)
	}
	first.Close()
	before, after := first.Proxmox(), startSite(t, dir, "tcg").node.Proxmox()
	if before.TLS != after.TLS || before.Management.Jump.HostKey != after.Management.Jump.HostKey {
		t.Errorf("the identity changed from %+v to %+v", before, after)
	}
	if info, err := os.Stat(after.Token.File); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the token's file: %v, %v", info, err)
	}
}

func TestTheManualsCurlExampleWorks(t *testing.T) {
	testenv.Tool(t, "qemu-system-x86_64")
	testenv.Tool(t, "curl")
	manual, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "local-node.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(manual), "from that folder:\n\n```sh\n")
	example, _, _ = strings.Cut(example, "```")
	cmd := exec.CommandContext(t.Context(), "sh", "-c", example)
	cmd.Dir, cmd.Env = startSite(t, t.TempDir(), "tcg").dir, append(os.Environ(), "no_proxy=127.0.0.1")
	if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), `"node/local"`) {
		t.Errorf("got %s, %v", output, err)
	}
}

func TestStartSaysWhatIsWrong(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	if _, err := node.Start(t.Context(), node.Options{Dir: dir}); err == nil || !strings.Contains(err.Error(), "install QEMU") {
		t.Errorf("without QEMU: got %v", err)
	}
	if err := os.WriteFile(filepath.Join(dir, "token"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := node.Start(t.Context(), node.Options{Dir: dir}); err == nil || !strings.Contains(err.Error(), "token is damaged") {
		t.Errorf("with an empty token: got %v", err)
	}
}

// The test runs itself as the daemon. A VM's QEMU holds a lock on its disk, so
// the VM can start again only once the old process has gone.
func TestQEMUEndsWhenTheDaemonIsKilled(t *testing.T) {
	testenv.Tool(t, "qemu-system-x86_64")
	const variable = "LOCALNODE_TEST_DAEMON"
	if dir := os.Getenv(variable); dir != "" {
		startSite(t, dir, "tcg").Do("POST /nodes/local/qemu", object{"vmid": 100, "memory": 16, "scsi0": "local:1,format=qcow2", "start": 1})
		fmt.Println("running")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	dir := t.TempDir()
	daemon := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	daemon.Env = append(os.Environ(), variable+"="+dir)
	_, _ = daemon.StdinPipe()
	output, _ := daemon.StdoutPipe()
	if err := daemon.Start(); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(output).ReadString('\n')
	_ = daemon.Process.Kill()
	if _ = daemon.Wait(); line != "running\n" {
		t.Fatalf("the daemon said %q", line)
	}
	s := startSite(t, dir, "tcg")
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if _, err := s.Try("POST 100/status/start", nil); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}
