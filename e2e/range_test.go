package e2e

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/provision"
)

// killUps begins the shared range with runs of up that are killed part way,
// so that every other test is also a test of recovery from kill -9.
func (b *bench) killUps() error {
	for _, moment := range []string{`preparing 5 VMs`, `dc01: .*(domain|forest)`} {
		cmd := b.command(context.Background(), "up")
		stderr, err := cmd.StderrPipe()
		if err != nil {
			return err
		}
		if err := cmd.Start(); err != nil {
			return err
		}
		pattern, said, reached := regexp.MustCompile(moment), "", false
		for lines := bufio.NewScanner(stderr); !reached && lines.Scan(); {
			said, reached = said+lines.Text()+"\n", pattern.Match(lines.Bytes())
		}
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if !reached {
			return fmt.Errorf("up ended before it said %s:\n%s", moment, said)
		}
	}
	return nil
}

func (b *bench) hosts(tb testing.TB) map[string]provision.HostStatus {
	tb.Helper()
	hosts := map[string]provision.HostStatus{}
	for _, h := range jsonLines[provision.Status](tb, b.run(tb, "status", "--json"))[0].Hosts {
		hosts[h.Name] = h
	}
	return hosts
}

func (b *bench) reaches(from string, address any) bool {
	return b.shell(from, fmt.Sprintf("ping -c 1 -w 4 %v", address)).status == 0
}

// search returns the local search cluster's answer to a GET.
func (b *bench) search(tb testing.TB, path string) string {
	tb.Helper()
	url := jsonLines[struct{ Search string }](tb, b.run(tb, "local", "start", "--json"))[0].Search
	response, err := http.Get(url + path)
	if err != nil {
		tb.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

// logOn connects to a share from ws01 as a domain user.
func (b *bench) logOn(tb testing.TB, server, share string) {
	tb.Helper()
	cmd := b.command(tb.Context(), "exec", "ws01", "--", "smbclient", "-A", "/dev/stdin", "-c", "pwd", "//"+server+".corp.range.test/"+share)
	cmd.Stdin = strings.NewReader("domain = CORP\nusername = clerk1\npassword = " + b.run(tb, "password", "clerk1"))
	if output, err := cmd.CombinedOutput(); err != nil {
		tb.Fatalf("logging on to %s: %v\n%s", server, err, output)
	}
}

func TestUpAfterKillsGivesARangeThatVerifies(t *testing.T) {
	b := demoRange(t)
	b.run(t, "verify")
	b.run(t, "doctor")
	hosts := b.hosts(t)
	if ws := hosts["ws01"]; len(hosts) != 5 || ws.State != "running" || ws.Address.String() != "10.10.20.11" {
		t.Errorf("status: %+v", hosts)
	}
	for _, command := range []string{"plan", "up"} {
		if output := b.run(t, command, "--json"); output != `{"changes":[]}`+"\n" {
			t.Errorf("a second %s: %s", command, output)
		}
	}
}

func TestExecPassesArgumentsAndStatusAsTheyAre(t *testing.T) {
	b := demoRange(t)
	const awkward = `a b; $(id) 'c' "d" *`
	if got := b.run(t, "exec", "WS01", "--", "printf", "%s", awkward); got != awkward {
		t.Errorf("got %q", got)
	}
	if r := b.shell("ws01", "hostname; exit 7"); r.status != 7 || r.stdout != "ws01\n" {
		t.Errorf("got %+v", r)
	}
}

func TestIsolationCutsTheNetworkAndKeepsTelemetry(t *testing.T) {
	b := demoRange(t)
	b.revertAfter(t)
	hosts := b.hosts(t)
	dc := hosts["dc01"].Address
	if !b.reaches("ws01", dc) {
		t.Fatal("ws01 does not reach dc01 at the baseline")
	}
	b.run(t, "isolate", "ws01")
	b.run(t, "isolate", "eng01")
	if b.reaches("ws01", dc) || !b.hosts(t)["ws01"].Isolated {
		t.Error("ws01 is not isolated")
	}
	if b.reaches("ws01", hosts["eng01"].Address) || b.reaches("ws01", hosts["eng01"].Management) {
		t.Error("two isolated hosts reach each other")
	}
	word := strings.ToLower(rand.Text())
	b.run(t, "exec", "ws01", "--", "/bin/true", word)
	eventually(t, "the isolated host's event is searchable", func() bool {
		return strings.Contains(b.search(t, "/labctl-audit-demo/_search?q=process.args:"+word), word)
	})
	if r := b.try("verify"); r.status != 1 || !strings.Contains(r.stderr, "ws01") {
		t.Errorf("verify with ws01 isolated: %+v", r)
	}

	b.run(t, "release", "eng01")
	eventually(t, "the released eng01 reaches dc01", func() bool { return b.reaches("eng01", dc) })
	b.run(t, "revert")
	if !b.reaches("ws01", dc) || b.hosts(t)["ws01"].Isolated {
		t.Error("ws01 is still isolated after the revert")
	}
	b.run(t, "ledger", "verify", filepath.Join(b.home, "state", "ranges", "demo", "operator.jsonl"))
}

func TestRevertUndoesAFileAProcessAndASetpoint(t *testing.T) {
	b := demoRange(t)
	b.revertAfter(t)
	const look = `cat /etc/motd; systemctl is-active leftover; labctl-guest modbus read 10.10.40.10 0`
	before := b.shell("eng01", look).stdout
	err := b.shell("eng01", `echo changed >/etc/motd && systemd-run --unit leftover sleep 1d && labctl-guest modbus write 10.10.40.10 0 70`).err()
	if during := b.shell("eng01", look).stdout; err != nil || during != "changed\nactive\n70\n" {
		t.Fatalf("the changes gave %q, %v", during, err)
	}
	b.run(t, "revert")
	if after := b.shell("eng01", look).stdout; after != before || !strings.HasSuffix(after, "inactive\n50\n") {
		t.Errorf("before %q, after %q", before, after)
	}
	b.logOn(t, "dc01", "public")
}

// The reverts of earlier tests count.
func TestDomainLogonSurvivesTenReverts(t *testing.T) {
	b := demoRange(t)
	b.revertAfter(t)
	b.logOn(t, "eng01", "IPC$")
	b.run(t, "revert")
	for shared.reverts < 10 {
		b.run(t, "revert")
	}
	b.logOn(t, "eng01", "IPC$")
}

func TestOnlyEng01ReachesThePLC(t *testing.T) {
	b := demoRange(t)
	const poll = "mbpoll -0 -1 -o 3 -r 0 10.10.40.10"
	if r := b.shell("eng01", poll); r.status != 0 || !regexp.MustCompile(`\[0\]:\s+50`).MatchString(r.stdout) {
		t.Errorf("from eng01: %+v", r)
	}
	if r := b.shell("ws01", poll); r.status == 0 || !strings.Contains(r.stderr, "Connection") {
		t.Errorf("from ws01: %+v", r)
	}
}

func TestAnsibleAndSSHUseThePrintedInventory(t *testing.T) {
	ansible, ssh := testenv.Tool(t, "ansible"), testenv.Tool(t, "ssh")
	b := demoRange(t)
	b.revertAfter(t)
	dir := t.TempDir()
	for name, format := range map[string]string{"hosts.yaml": "ansible", "ssh_config": "ssh"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(b.run(t, "inventory", "--format", format)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	ping := exec.CommandContext(t.Context(), ansible, "all", "-i", filepath.Join(dir, "hosts.yaml"), "-m", "ping", "-T", "120")
	ping.Env = append(os.Environ(), "LC_ALL=C.UTF-8", "ANSIBLE_SSH_ARGS=-o ControlMaster=no", "ANSIBLE_PIPELINING=true")
	if output, err := ping.CombinedOutput(); err != nil || strings.Count(string(output), `"pong"`) != 5 {
		t.Errorf("ansible: %v\n%s", err, output)
	}
	output, err := exec.CommandContext(t.Context(), ssh, "-F", filepath.Join(dir, "ssh_config"), "plc01", "hostname").CombinedOutput()
	if err != nil || string(output) != "plc01\n" {
		t.Errorf("ssh: %v\n%s", err, output)
	}
}
