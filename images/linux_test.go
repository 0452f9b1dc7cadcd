package images

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

func wantLines(t *testing.T, text string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(text, line+"\n") {
			t.Errorf("no line %q in:\n%s", line, text)
		}
	}
}

func TestFirewallAllowsTheDeclaredFlows(t *testing.T) {
	spec := newFakeRange(t, plantRange, nil).spec
	rules := firewall(spec)
	wantLines(t, rules,
		"ip saddr { 10.1.0.11 } ip daddr { 10.2.0.10 } tcp dport 502 goto allow",
		"ip saddr { 10.1.0.11 } ip daddr { 10.2.0.10 } udp dport 100-200 goto allow",
		"ip saddr { 10.1.0.11 } ip daddr { 10.2.0.10 } ip protocol icmp goto allow",
		"ip saddr 10.2.0.0/24 ip daddr 10.1.0.0/24 goto allow")
	if strings.Count(rules, "goto allow") != 4 || strings.Contains(rules, "masquerade") {
		t.Errorf("more is open than was declared:\n%s", rules)
	}
	spec.Flows = append(spec.Flows, inventory.Flow{From: "it", To: inventory.Outside})
	wantLines(t, firewall(spec), "ip saddr 10.1.0.0/24 ip daddr != $range goto allow", "ip saddr $range ip daddr != $range masquerade")
}

func TestDNSAsksNoOneButTheControllers(t *testing.T) {
	config := dnsConfig(newFakeRange(t, plantRange, nil).spec) + "\n"
	wantLines(t, config, "no-resolv", "address=/#/10.1.0.1", "server=/works.test/10.1.0.5", "server=/works.test/10.1.0.6",
		"host-record=desk.works.test,desk,10.1.0.11")
	if strings.Count(config, "server=") != 2 {
		t.Errorf("there are other servers in:\n%s", config)
	}
}

func TestSharesAreLimitedToTheirGroups(t *testing.T) {
	spec := newFakeRange(t, plantRange, nil).spec
	sections, _ := shareSections(spec.Domain, spec.Host("desk"))
	wantLines(t, sections, "[plans]", `valid users = "+WORKS\Plant Staff"`)
	if sections, _ := shareSections(spec.Domain, spec.Host("ad1")); sections != "" {
		t.Errorf("another host has %s", sections)
	}
}

func TestRoleScriptsParse(t *testing.T) {
	entries, _ := linuxFiles.ReadDir("linux")
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".sh" {
			continue
		}
		cmd := exec.Command("bash", "-n")
		cmd.Stdin = bytes.NewReader(bash(entry.Name()).Stdin)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %v: %s", entry.Name(), err, output)
		}
	}
}

func TestVariablesStayText(t *testing.T) {
	const text = "it's $(echo no) `echo no` \\ \"\n'"
	cmd := exec.Command("bash", "-s")
	cmd.Stdin = bytes.NewReader(append(bash("lib.sh", variables{"text": text}).Stdin, `printf %s "$text"`...))
	if output, err := cmd.Output(); err != nil || string(output) != text {
		t.Errorf("got %q, %v", output, err)
	}
}

func TestCheckScriptFindsAMarkerAndAStoppedService(t *testing.T) {
	dir := t.TempDir()
	for want, args := range map[string][]string{
		"marker:":                       {dir},
		"services: none is not running": {filepath.Join(dir, "gone"), "none"},
	} {
		output, err := exec.Command("sh", append([]string{"linux/check.sh", "probe"}, args...)...).CombinedOutput()
		if err == nil || !strings.Contains(string(output), want) {
			t.Errorf("got %s, %v, want %s", output, err, want)
		}
	}
}

func TestProgramBuildsFromItsEmbeddedSource(t *testing.T) {
	testenv.Tool(t, "go")
	cache := t.TempDir()
	t.Chdir(t.TempDir())
	built, err := loadProgram(t.Context(), cache)
	if err != nil {
		t.Fatal(err)
	}
	paths, _ := filepath.Glob(filepath.Join(cache, "programs", "*"))
	if _, err := readStaticProgram(paths[0]); err != nil {
		t.Error(err)
	}
	t.Setenv("PATH", "")
	if cached, err := loadProgram(t.Context(), cache); err != nil || !bytes.Equal(cached, built) {
		t.Errorf("the cached program needed Go: %v", err)
	}
	_, err = loadProgram(t.Context(), t.TempDir())
	wantError(t, err, "needs Go on the PATH")
}

func TestImageUsesThisMachinesDebianSourcesAndProxy(t *testing.T) {
	const security = "Debian bookworm-security main http://mirror.test/security/\n"
	got := aptSources(strings.Repeat("Debian bookworm main http://mirror.test/debian/\n", 2) + security +
		"Debian trixie main http://mirror.test/debian/\nVendor bookworm main http://vendor.test/\n")
	if want := []string{"deb http://mirror.test/debian/ bookworm main", "deb http://mirror.test/security/ bookworm-security main"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := aptSources(security); got != nil {
		t.Errorf("without the release itself: got %q", got)
	}
	const proxy = "Acquire::http::Proxy \"http://proxy.test\";\n"
	if got := aptProxies("APT \"\";\n" + proxy); got != proxy {
		t.Errorf("got %q", got)
	}
}

func TestImageBuildFailsClearlyAndThenResumes(t *testing.T) {
	cache, tools := t.TempDir(), t.TempDir()
	tar, err := exec.LookPath("tar")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", tools)
	_, err = BuildDebian(t.Context(), cache)
	wantError(t, err, "install the packages mmdebstrap, qemu-utils")

	install := func(name, script string) {
		if err := os.WriteFile(filepath.Join(tools, name), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	install("qemu-img", "")
	install("newuidmap", "")
	install("mmdebstrap", "echo half >&3; echo 'E: No space left on device'; exit 25")
	_, err = BuildDebian(t.Context(), cache)
	wantError(t, err, "No space left on device")
	if DebianDisk(cache).Built() {
		t.Fatal("a failed build left a disk")
	}

	install("apt-get", "echo Debian bookworm main http://ann:secret@mirror.test/")
	install("mmdebstrap", `case $* in *secret*) exit 1; esac; read -r source; test "$source" = "deb http://ann:secret@mirror.test/ bookworm main" && `+
		"test -f debian/disk.sh && test ! -e disk.qcow2 && echo whole >disk.qcow2 && : >samba.tar && "+tar+" -c samba.tar disk.qcow2 >&3")
	disk, err := BuildDebian(t.Context(), cache)
	if err != nil || !disk.Built() {
		t.Fatalf("got %v", err)
	}
	install("mmdebstrap", "exit 1")
	if again, err := BuildDebian(t.Context(), cache); err != nil || again != disk {
		t.Errorf("the cached disk was not used: %v", err)
	}
}
