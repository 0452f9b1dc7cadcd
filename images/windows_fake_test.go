package images

import (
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
	// one lets one script run at a time, as they share a PowerShell and the directory's file.
	one     sync.Mutex
	jobs    *json.Encoder
	results *json.Decoder
	// cutOff makes reboots fail, as when labctl is interrupted just before one.
	cutOff bool
}

// jobLoop runs launch.ps1 once for each line of input, because starting PowerShell
// takes longer than any of the scripts.
const jobLoop = `$out = [Console]::Out
while ($line = [Console]::In.ReadLine()) {
    $request = $line | ConvertFrom-Json -AsHashtable
    $request.Env.Keys | ForEach-Object { Set-Item "env:$_" $request.Env[$_] }
    $stdout, $stderr = [IO.StringWriter]::new(), [IO.StringWriter]::new()
    [Console]::SetOut($stdout); [Console]::SetError($stderr)
    & ./launch.ps1 $request.Input | ForEach-Object { $stdout.WriteLine($_) }
    $out.WriteLine((ConvertTo-Json -Compress @{ Stdout = "$stdout"; Stderr = "$stderr"; Status = $LASTEXITCODE }))
}`

func pwsh(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), testenv.Tool(t, "pwsh"), args...)
	cmd.Env = append(os.Environ(), "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off")
	return cmd
}

func newWindowsSite(t *testing.T) *windowsSite {
	cmdlets, err := os.ReadFile("testdata/fake-windows.ps1")
	must(t, err)
	s := &windowsSite{t: t, dir: t.TempDir(), cmdlets: string(cmdlets)}
	mustWrite(t, filepath.Join(s.dir, "directory.json"), "{}")
	mustWrite(t, filepath.Join(s.dir, "launch.ps1"),
		strings.Replace(windowsFile("launch.ps1"), "[IO.StreamReader]::new([Console]::OpenStandardInput()).ReadToEnd()", "$args[0]", 1))
	cmd := pwsh(t, "-NoProfile", "-NonInteractive", "-InputFormat", "None", "-Command", jobLoop)
	cmd.Dir, cmd.Stderr = s.dir, os.Stderr
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The test's context kills it.
	s.jobs, s.results = json.NewEncoder(in), json.NewDecoder(out)
	return s
}

// clone is a host's state at its first boot.
const clone = `{"Name": "template", "Role": 0, "Shares": {}, "AfterReboot": {}, "Users": {"Administrator": {}},
	"License": {"Description": "Windows(R) Operating System, TIMEBASED_EVAL channel", "LicenseStatus": 1, "GracePeriodRemaining": 144030}}`

// set replaces the keys of a host's state that the JSON has. It makes the host if need be.
func (s *windowsSite) set(host, changes string) {
	path, machine := filepath.Join(s.dir, host, "machine.json"), map[string]any{}
	state, err := os.ReadFile(path)
	if err != nil {
		state = []byte(clone)
		mustWrite(s.t, filepath.Join(s.dir, host, "ProgramData", "ssh", "sshd_config"), "#SyslogFacility AUTH\n#LogLevel INFO\n")
	}
	must(s.t, errors.Join(json.Unmarshal(state, &machine), json.Unmarshal([]byte(changes), &machine)))
	state, _ = json.Marshal(machine)
	mustWrite(s.t, path, string(state))
}

// load returns a range whose Windows hosts are the site's. They keep their state between loads.
func (s *windowsSite) load(text string) *fakeRange {
	r := newFakeRange(s.t, text, nil)
	r.agent = ownSensor{r.Guests} // which leaves out a vendor's enrolment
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
	return os.WriteFile(g.path("rebooted"), nil, 0o600)
}

func (g windowsGuest) Run(_ context.Context, command remote.Command) (remote.Result, error) {
	g.site.one.Lock()
	defer g.site.one.Unlock()
	g.site.set(g.host.Name, "{}")
	job := map[string]any{"Library": "", "Script": `"desk\$env:USERNAME".ToLower()`}
	if command.Args[0] != "whoami.exe" {
		if err := json.Unmarshal(command.Stdin, &job); err != nil {
			return remote.Result{}, err
		}
	}
	job["Library"] = g.site.cmdlets + job["Library"].(string)
	input, _ := json.Marshal(job)
	err := g.site.jobs.Encode(fields{"Input": string(input), "Env": fields{
		"ProgramData": g.path("ProgramData"), "SystemDrive": g.path("C"), "SystemRoot": g.path("C/Windows"), "ProgramFiles": os.Getenv("ProgramFiles"),
		"FAKE_LOG": g.path("log"), "FAKE_REBOOTED": g.path("rebooted"),
		"FAKE_MACHINE": g.path("machine.json"), "FAKE_DIRECTORY": filepath.Join(g.site.dir, "directory.json"),
	}})
	var result struct {
		Stdout, Stderr string
		Status         int
	}
	if err == nil {
		err = g.site.results.Decode(&result)
	}
	return remote.Result{Stdout: []byte(result.Stdout), Stderr: []byte(result.Stderr), Status: result.Status}, err
}
