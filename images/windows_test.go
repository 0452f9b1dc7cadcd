package images

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/internal/guest/winstate"
)

const windowsRange = `version: 1
name: corp
networks: [{name: it, cidr: 10.1.0.0/24}]
domain:
  name: corp.test
  ous: [Staff/Finance, Staff/Old]
  groups: [Finance]
  users:
    - {name: ann, full_name: "Ann O'Neil $(é)", ou: Staff/Finance, groups: [Finance]}
    - {name: bob, ou: Staff/Old}
  shares: [{name: plans, host: desk, groups: [Finance]}]
proxmox:
  {url: "https://127.0.0.1:1", token_id: a@pve!b, token: {env: UNUSED}, storage: local, bridge: vmbr0, vlans: 1000-1099,
   management: {bridge: vmbr1, cidr: 10.254.0.0/22}}
siem:
  agent: wazuh
  search: {url: "https://127.0.0.1:1"}
  wazuh: {version: 4.14.1, manager: 10.254.0.2, api: {url: "https://127.0.0.1:1", user: a, password: {env: UNUSED}}}
hosts:
  - {name: gw, roles: [router]}
  - {name: ad1, roles: [dc], os: windows-2022, address: 10.1.0.5}
  - {name: desk, roles: [member], os: windows-11, address: 10.1.0.11}
`

const corp = ",DC=corp,DC=test"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAWindowsDomainsLife(t *testing.T) {
	s := newWindowsSite(t)
	r := s.load(windowsRange)
	t.Run("an interrupted set-up resumes with its reboot", func(t *testing.T) {
		s.cutOff = true
		wantError(t, r.Configure(t.Context(), r.all, []string{"ad1"}), "ad1: naming the host: rebooting")
		s.cutOff = false
		must(t, r.Configure(t.Context(), r.all, []string{"ad1", "desk"}))
		s.wantChanges("ad1", "logon Administrator", "address 1 10.1.0.5/24", "route 10.1.0.1", "set DisablePasswordChange", "rename ad1", "reboot",
			"logon labctl", "forest corp.test CORP", "reboot", "logon labctl", "add OU=Finance,OU=Staff"+corp, "password ann", "display ann Ann O'Neil $(é)",
			"enlist CN=ann,OU=Finance,OU=Staff"+corp+" in CN=Finance,CN=Users"+corp)
		s.wantChanges("desk", "rename desk", "reboot", "add CN=desk,CN=Computers"+corp, "reboot", "logon labctl", `share plans CORP\Finance`)
	})
	t.Run("an edit changes only what it must", func(t *testing.T) {
		r = s.load(strings.NewReplacer("    - {name: bob, ou: Staff/Old}\n", "", ", Staff/Old", "", "ou: Staff/Finance, groups: [Finance]", "ou: Staff/Finance").Replace(windowsRange))
		must(t, r.Configure(t.Context(), r.all, []string{"ad1"}))
		all := s.wantChanges("ad1", "delist CN=ann,OU=Finance,OU=Staff"+corp+" from CN=Finance,CN=Users"+corp,
			"remove CN=bob,OU=Old,OU=Staff"+corp, "remove OU=Old,OU=Staff"+corp)
		for _, change := range append(all, s.changes("desk")...) {
			if verb, _, _ := strings.Cut(change, " "); slices.Contains([]string{"reboot", "add", "address", "route", "leave"}, verb) || change == "remove OU=Staff"+corp {
				t.Errorf("needless change: %s", change)
			}
		}
	})
	t.Run("a revert's checks", func(t *testing.T) { checkWindowsRevert(t, s, r) })
	t.Run("the finer responses", func(t *testing.T) { checkWindowsResponses(t, s, r); s.changes("desk") })
	t.Run("a reset ends the user's processes", func(t *testing.T) { checkWindowsReset(t, s, r) })
	t.Run("a member with a stale machine password fails its check", func(t *testing.T) {
		s.set("desk", `{"StalePassword": true}`)
		wantError(t, r.Check(t.Context(), r.all["desk"], ""), "Trust Verification Status = 86")
		s.set("desk", `{"StalePassword": false}`)
		must(t, r.Check(t.Context(), r.all["desk"], ""))
	})
	t.Run("a member whose account is gone joins again", func(t *testing.T) {
		must(t, windows{r.Guests}.forget(t.Context(), r.all["ad1"], "desk"))
		wantError(t, r.Check(t.Context(), r.all["desk"], ""), "ERROR_NO_TRUST_SAM_ACCOUNT")
		must(t, r.Configure(t.Context(), r.all, []string{"desk"}))
		s.wantChanges("desk", "leave", "reboot", "add CN=desk,CN=Computers"+corp, "reboot")
	})
	t.Run("a second controller needs the right password", func(t *testing.T) {
		r = s.load(windowsRange + "  - {name: ad2, roles: [dc], os: windows-2022, address: 10.1.0.6}\n")
		kept := r.stateDir
		r.stateDir = t.TempDir()
		wantError(t, r.Configure(t.Context(), r.all, []string{"ad2"}), "ad2: joining the domain as a controller: exit status 1: The user name or password is incorrect")
		r.stateDir = kept
		must(t, r.Configure(t.Context(), r.all, []string{"ad2"}))
		s.wantChanges("ad2", "replica corp.test", "reboot", "logon labctl")
	})
	t.Run("a range from before labctl's account gains it", func(t *testing.T) { checkWindowsUpgrade(t, s, r) })
}

func checkWindowsUpgrade(t *testing.T, s *windowsSite, r *fakeRange) {
	hosts := []string{"ad1", "ad2", "desk"}
	must(t, runPowerShell(t, r.all["ad1"], `$Directory.Remove("CN=labctl,CN=Users,$Root")
		Remove-ADGroupMember -Identity $DomainAdmins -Members "CN=labctl,CN=Users,$Root"`))
	wantAccount := func(want string) {
		t.Helper()
		for _, host := range hosts {
			must(t, r.Check(t.Context(), r.all[host], ""))
			if report, err := winstate.Load(r.stateDir, host); err != nil || report.Account != want {
				t.Errorf("%s: got %+v, %v, want the account %s", host, report, err, want)
			}
		}
	}
	for _, host := range hosts {
		s.set(host, `{"Session": null, "Users": {"Administrator": {}}}`)
	}
	wantAccount("Administrator")
	must(t, r.Configure(t.Context(), r.all, hosts))
	wantAccount("labctl")
}

// runPowerShell runs text as a role script.
func runPowerShell(t *testing.T, m remote.Machine, text string) error {
	input, _ := json.Marshal(fields{"Library": "", "Script": text})
	return run(t.Context(), m, remote.Command{Args: []string{"powershell"}, Stdin: input})
}

func TestSSHLogonsReachTheEventLog(t *testing.T) {
	s := newWindowsSite(t)
	r := s.load(windowsRange + "  - {name: solo, os: windows-11, address: 10.1.0.12}\n")
	s.set("solo", `{"Name": "solo", "Users": {"labctl": {"enabled": true, "administrator": true}}}`)
	config := filepath.Join(s.dir, "solo", "ProgramData", "ssh", "sshd_config")
	mustWrite(t, config, "Port 22\r\nsyslogfacility LOCAL0\r\n LogLevel=ERROR\r\n")
	must(t, r.Configure(t.Context(), r.all, []string{"solo"}))
	s.wantChanges("solo", "wevtutil set-log OpenSSH/Operational /enabled:true", "reboot")
	if got, _ := os.ReadFile(config); string(got) != "Port 22\n# syslogfacility LOCAL0\n#  LogLevel=ERROR\n" {
		t.Errorf("sshd_config is now %q", got)
	}
}

func TestACheckRecordsTheLicenceAndWarnsOfItsEnd(t *testing.T) {
	s := newWindowsSite(t)
	r := s.load(windowsRange + "  - {name: solo, os: windows-11, address: 10.1.0.12}\n")
	s.set("solo", `{"Session": "labctl"}`)
	for _, c := range []struct {
		state, want string
		warns       bool
	}{
		{`{}`, "has 100 days left", false},
		{`{"License": {"Description": "TIMEBASED_EVAL", "LicenseStatus": 5, "GracePeriodRemaining": 0}}`, "so it shuts down every hour", true},
		{`{"License": null}`, "unknown", false},
	} {
		s.set("solo", c.state)
		var said strings.Builder
		must(t, r.Check(progress.To(t.Context(), &said), r.all["solo"], ""))
		report, err := winstate.Load(r.stateDir, "solo")
		must(t, err)
		if got := report.License.Describe(time.Now()); !strings.Contains(got, c.want) || strings.Contains(said.String(), c.want) != c.warns {
			t.Errorf("%s: recorded %q and printed %q", c.state, got, &said)
		}
	}
}

func TestTheLauncherPassesOnInputAndStatus(t *testing.T) {
	cmd := pwsh(t, powerShell("mark.ps1", nil).Args[1:]...)
	cmd.Stdin = strings.NewReader(`{"Library": "$known = 1", "Script": "param($Vars) if ($Vars.Name -ceq [char]0xe9) { exit (74 + $known) }", "Vars": {"Name": "é"}}`)
	if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != rebootStatus {
		t.Errorf("got %s: %s", cmd.ProcessState, output)
	}
}

func checkWindowsRevert(t *testing.T, s *windowsSite, r *fakeRange) {
	desk := r.all["desk"]
	must(t, windows{}.setClock(t.Context(), desk, time.Date(2031, 2, 3, 4, 0, 0, 0, time.UTC)))
	s.wantChanges("desk", "clock 2031-02-03")
	must(t, r.Flush(t.Context(), desk))
	if got := s.changes("desk"); !slices.Equal(got, []string{"flush C"}) {
		t.Errorf("got the changes %q, want only C: flushed", got)
	}
	must(t, r.Mark(t.Context(), desk, "one"))
	wantError(t, r.Check(t.Context(), desk, "one"), "marker-one outlived the revert")
	before := time.Now().Truncate(time.Millisecond)
	clock, err := windows{r.Guests}.check(t.Context(), r.all["ad1"], "one", "probe")
	if err != nil || clock.Before(before) || clock.After(time.Now()) {
		t.Errorf("got the time %v, %v", clock, err)
	}
}

func checkWindowsReset(t *testing.T, s *windowsSite, r *fakeRange) {
	const processes = `{"Processes": [{"Id": 1, "UserName": "CORP\\anna"}, {"Id": 2, "UserName": "CORP\\Ann", "Stubborn": STUBBORN}]}`
	s.set("desk", strings.Replace(processes, "STUBBORN", "false", 1))
	must(t, r.ResetUser(t.Context(), r.all, "ann"))
	s.wantChanges("ad1", "password ann", "expire ann in 1970")
	if got := s.changes("desk"); !slices.Equal(got, []string{"stop 2"}) {
		t.Errorf("got the changes %q, want only ann's process stopped", got)
	}
	s.set("desk", strings.Replace(processes, "STUBBORN", "true", 1))
	wantError(t, windows{r.Guests}.endLogons(t.Context(), r.all["desk"], "ann"), `ending the processes and sessions of CORP\ann`)
}

func TestWindowsCommandLinesAreShortAndAlike(t *testing.T) {
	const cmdLimit = 8191
	line := strings.Join(powerShell("member.ps1", fields{"Password": "secret"}).Args, " ")
	if len(line) > cmdLimit || line != strings.Join(powerShell("mark.ps1", nil).Args, " ") {
		t.Errorf("the command line depends on its input, or its %d characters are too many for cmd.exe", len(line))
	}
}

func TestUsersScriptsAreStoredAsWindowsReadsThem(t *testing.T) {
	r := newFakeRange(t, windowsRange, nil)
	for name, want := range map[string][2]string{"a.ps1": {"\ufeffé\n", "powershell"}, "a.CMD": {"é\r\n", "cmd.exe"}} {
		r.calls = nil
		must(t, windows{}.runScript(t.Context(), r.all["desk"], name, []byte("é\n")))
		put, ran := r.calls[0], r.calls[1].args
		if put.input != want[0] || ran[0] != want[1] || ran[len(ran)-1] != put.args[1] {
			t.Errorf("%s: stored %q as %s and ran %q", name, put.input, put.args[1], ran)
		}
	}
}

// parseScripts prints each syntax error, and each operator that Windows PowerShell 5.1 lacks.
const parseScripts = `[int]$count = 0
foreach ($file in Get-ChildItem -Recurse -Filter *.ps1) {
    $tokens = $problems = $null
    $null = [Management.Automation.Language.Parser]::ParseFile($file.FullName, [ref]$tokens, [ref]$problems)
    $newer = $tokens | Where-Object Kind -In AndAnd, OrOr, QuestionMark, QuestionQuestion, QuestionQuestionEquals, QuestionDot, QuestionLBracket
    @($problems) + @($newer) | Where-Object { $_ } | ForEach-Object { "${file}:$($_.Extent.StartLineNumber): $($_.Message)$($_.Kind)" }
    if ([IO.File]::ReadAllBytes($file.FullName) -gt 127) { "${file}: not ASCII" }
    $count++
}
"parsed $count"`

func TestPowerShellParsesEveryScript(t *testing.T) {
	parse := func(dir string) string {
		cmd := pwsh(t, "-NoProfile", "-NonInteractive", "-Command", parseScripts)
		cmd.Dir = dir
		output, _ := cmd.CombinedOutput()
		return string(output)
	}
	if report := parse("."); !strings.HasPrefix(report, "parsed ") || report == "parsed 0\n" {
		t.Error(report)
	}
	broken := t.TempDir()
	mustWrite(t, filepath.Join(broken, "a.ps1"), "$a ?? 1\nif (")
	if report := parse(broken); !strings.Contains(report, "a.ps1:1: QuestionQuestion") || !strings.Contains(report, "a.ps1:2: ") {
		t.Errorf("a broken script gave: %s", report)
	}
}
