package images

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

// windowsSite runs the role scripts in real PowerShell, against the cmdlets of testdata/fake-windows.ps1.
type windowsSite struct {
	t       *testing.T
	dir     string
	cmdlets string
	// one lets one script run at a time, as they share the directory's file.
	one sync.Mutex
	// cutOff makes reboots fail, as when labctl is interrupted just before one.
	cutOff bool
}

func newWindowsSite(t *testing.T) *windowsSite {
	testenv.Tool(t, "pwsh")
	cmdlets, err := os.ReadFile("testdata/fake-windows.ps1")
	if err != nil {
		t.Fatal(err)
	}
	s := &windowsSite{t: t, dir: t.TempDir(), cmdlets: string(cmdlets)}
	mustWrite(t, filepath.Join(s.dir, "directory.json"), "{}")
	return s
}

// load returns a range whose Windows hosts are the site's. They keep their state between loads.
func (s *windowsSite) load(text string) *fakeRange {
	r := newFakeRange(s.t, text, nil)
	r.agent = ownSensor{} // which leaves out a vendor's enrolment
	r.stateDir = filepath.Join(s.dir, "state")
	for i, host := range r.spec.Hosts {
		if host.OS.Windows() {
			r.all[host.Name] = windowsGuest{site: s, host: &r.spec.Hosts[i]}
		}
	}
	return r
}

// changes returns, and forgets, what has been done to a host.
func (s *windowsSite) changes(host string) []string {
	path := filepath.Join(s.dir, host, "log")
	log, _ := os.ReadFile(path)
	os.Remove(path)
	return strings.Split(strings.TrimSpace(string(log)), "\n")
}

// wantChanges checks that the host's changes include these, in this order.
func (s *windowsSite) wantChanges(host string, want ...string) (all []string) {
	s.t.Helper()
	all = s.changes(host)
	rest := all
	for _, change := range want {
		i := slices.Index(rest, change)
		if i < 0 {
			s.t.Fatalf("%s: %q is missing or out of order in:\n%s", host, change, strings.Join(all, "\n"))
		}
		rest = rest[i+1:]
	}
	return all
}

type windowsGuest struct {
	remote.Machine
	site *windowsSite
	host *inventory.Host
}

func (g windowsGuest) Host() *inventory.Host { return g.host }

func (g windowsGuest) NICs() []remote.NIC {
	return []remote.NIC{
		{MAC: "02:00:00:00:ab:00", Address: netip.MustParsePrefix("10.254.0.10/22"), Network: remote.Management},
		{MAC: "02:00:00:00:ab:01", Address: netip.PrefixFrom(g.host.Addresses[0], 24), Network: "it"},
	}
}

func (g windowsGuest) path(name string) string { return filepath.Join(g.site.dir, g.host.Name, name) }

func (g windowsGuest) Reboot(context.Context) error {
	if g.site.cutOff {
		return context.Canceled
	}
	log, _ := os.ReadFile(g.path("log"))
	return os.WriteFile(g.path("log"), append(log, "reboot\n"...), 0o600)
}

func (g windowsGuest) Run(ctx context.Context, command remote.Command) (remote.Result, error) {
	g.site.one.Lock()
	defer g.site.one.Unlock()
	if _, err := os.Stat(g.path("machine.json")); err != nil {
		mustWrite(g.site.t, g.path("machine.json"), `{"Name": "template", "Role": 0, "Shares": {}}`)
	}
	var job map[string]any
	if err := json.Unmarshal(command.Stdin, &job); err != nil {
		return remote.Result{}, err
	}
	job["Library"] = g.site.cmdlets + job["Library"].(string)
	input, _ := json.Marshal(job)

	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "pwsh", command.Args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &stdout, &stderr
	cmd.Env = append(os.Environ(), "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off",
		"ProgramData="+g.path("ProgramData"), "SystemDrive="+g.path("C"), "FAKE_LOG="+g.path("log"),
		"FAKE_MACHINE="+g.path("machine.json"), "FAKE_DIRECTORY="+filepath.Join(g.site.dir, "directory.json"))
	err := cmd.Run()
	if _, ended := errors.AsType[*exec.ExitError](err); ended {
		err = nil
	}
	return remote.Result{Stdout: stdout.Bytes(), Stderr: stderr.Bytes(), Status: cmd.ProcessState.ExitCode()}, err
}
