package images

import (
	"bytes"
	"context"
	"embed"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/internal/guest/winstate"
	"labctl.invalid/labctl.git/inventory"
)

//go:embed windows
var windowsFiles embed.FS

const (
	windowsScripts = `C:\ProgramData\labctl\scripts\`
	// rebootStatus is the exit status with which a role script asks for a reboot; see lib.ps1.
	rebootStatus = 75
	// maxReboots is enough to leave one domain and join another after an interrupted run.
	maxReboots = 4
)

// windows is the system of Windows guests.
type windows struct{ *Guests }

// fields are a PowerShell script's input.
type fields = map[string]any

func windowsFile(name string) string { return embedded(windowsFiles, "windows/"+name) }

// powerShell returns the command that runs one of the role scripts with vars as
// its parameter. They travel as JSON on standard input, so they may hold secrets,
// which neither a command line nor script block logging then records.
func powerShell(script string, vars any) remote.Command {
	input, err := json.Marshal(fields{"Library": windowsFile("lib.ps1"), "Script": windowsFile(script), "Vars": vars})
	if err != nil {
		panic(err) // Callers pass plain data.
	}
	return remote.Command{
		Args:  []string{"powershell", "-NoProfile", "-NonInteractive", "-InputFormat", "None", "-EncodedCommand", utf16Base64(windowsFile("launch.ps1"))},
		Stdin: input,
	}
}

// utf16Base64 encodes text as PowerShell takes a command, and a directory a password.
func utf16Base64(text string) string {
	data, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(text))) // A slice of numbers cannot fail.
	return base64.StdEncoding.EncodeToString(data)
}

// windowsStep runs a role script, through as many reboots as it asks for. When
// the step runs, complete adds to vars what must stay out of the fingerprint.
func windowsStep(at stage, name, script string, vars fields, complete func(remote.Machine, fields) error) step {
	return step{at, name, powerShell(script, vars).Stdin, func(ctx context.Context, m remote.Machine) error {
		all := maps.Clone(vars)
		if complete != nil {
			if err := complete(m, all); err != nil {
				return err
			}
		}
		return runThroughReboots(ctx, m, powerShell(script, all))
	}}
}

func runThroughReboots(ctx context.Context, m remote.Machine, cmd remote.Command) error {
	for reboots := 0; ; reboots++ {
		result, err := m.Run(ctx, cmd)
		switch {
		case err != nil:
			return err
		case result.Status != rebootStatus:
			return result.Err()
		case reboots == maxReboots:
			return fmt.Errorf("the guest still asks for a reboot after %d", reboots)
		}
		if err := m.Reboot(ctx); err != nil {
			return fmt.Errorf("rebooting: %w", err)
		}
		if err := run(ctx, m, powerShell("rebooted.ps1", nil)); err != nil {
			return err
		}
	}
}

func (w windows) steps(host *inventory.Host) ([]step, error) {
	gateway := w.spec.NetworkOf(host.Addresses[0]).Gateway()
	vars := fields{"Name": host.Name, "Gateway": gateway, "Addresses": host.Addresses}
	base := windowsStep(stageBase, "naming the host", "base.ps1", vars, func(m remote.Machine, vars fields) error {
		var nics []fields
		for _, nic := range m.NICs() {
			nics = append(nics, fields{
				"MAC": strings.ReplaceAll(nic.MAC, ":", "-"), "Address": nic.Address.Addr(), "Bits": nic.Address.Bits(),
				"Management": nic.Network == remote.Management,
			})
		}
		vars["NICs"] = nics
		return nil
	})
	access := windowsStep(stageBase, "preparing SSH", "ssh.ps1", fields{}, nil)
	domain, member := w.in(host)
	steps := append([]step{access, base}, windows{domain}.domainSteps(member)...)
	for _, role := range catalog.RolesNamed(host.Roles) {
		if role.WindowsScript != "" {
			steps = append(steps, windowsStep(stageMember, "setting up the role "+role.Name, role.WindowsScript, fields{"Name": host.Name}, nil))
		}
	}
	return append(steps, step{stageMember, "logging on as " + winstate.Account, nil, switchAccount}), nil
}

// switchAccount reboots a guest whose connection is older than labctl's account.
// A new guest has rebooted for its name by now, and needs no more.
func switchAccount(ctx context.Context, m remote.Machine) error {
	name, err := output(ctx, m, remote.Command{Args: []string{"whoami.exe"}})
	if err != nil || strings.HasSuffix(strings.TrimSpace(string(name)), `\`+winstate.Account) {
		return err
	}
	return m.Reboot(ctx)
}

func (w windows) domainSteps(host *inventory.Host) []step {
	if !inDomain(host) {
		return nil
	}
	domain, first := w.spec.Domain, w.firstDC()
	vars := fields{"Domain": domain.Name, "NetBIOS": domain.NetBIOS, "FirstDC": first.Name + "." + domain.Name}
	shares := []inventory.Share{}
	for _, share := range domain.Shares {
		if share.Host == host.Name {
			shares = append(shares, share)
		}
	}
	share := windowsStep(stageMember, "making the shares", "shares.ps1", fields{"NetBIOS": domain.NetBIOS, "Shares": shares}, nil)
	if !host.Is(catalog.ServesDirectory) {
		return []step{windowsStep(stageMember, "joining the domain", "member.ps1", vars, w.addCredentials), share}
	}
	vars["Address"], vars["Gateway"] = host.Addresses[0], w.spec.NetworkOf(host.Addresses[0]).Gateway()
	if vars["First"] = host.Name == first.Name; host.Name != first.Name {
		return []step{windowsStep(stageReplica, "joining the domain as a controller", "dc.ps1", vars, w.addCredentials), share}
	}
	return []step{
		windowsStep(stageBase, "creating the domain", "dc.ps1", vars, w.addCredentials),
		windowsStep(stageBase, "filling the directory", "directory.ps1", fields{"Domain": domain}, w.addPasswords),
		share,
	}
}

func (w windows) addCredentials(_ remote.Machine, vars fields) error {
	var errs [2]error
	vars["Password"], errs[0] = w.Password(domainAdministrator)
	vars["RestorePassword"], errs[1] = w.secret("directory services restore mode")
	return errors.Join(errs[:]...)
}

func (w windows) addPasswords(_ remote.Machine, vars fields) (err error) {
	vars["Passwords"], err = w.passwords()
	return err
}

// runScript gives .cmd and .bat files to cmd.exe, and all else to PowerShell.
func (windows) runScript(ctx context.Context, m remote.Machine, name string, script []byte) error {
	path := windowsScripts + name
	args := []string{"cmd.exe", "/d", "/c", path}
	if extension := strings.ToLower(filepath.Ext(name)); extension == ".cmd" || extension == ".bat" {
		script = bytes.ReplaceAll(script, []byte("\n"), []byte("\r\n"))
	} else {
		if extension != ".ps1" {
			path += ".ps1"
		}
		// Without the mark, Windows PowerShell reads a file in the system's code page.
		script = append([]byte("\ufeff"), script...)
		args = []string{"powershell", "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-File", path}
	}
	if err := m.Put(ctx, path, 0o700, bytes.NewReader(script)); err != nil {
		return err
	}
	return run(ctx, m, remote.Command{Args: args})
}

func (windows) flush(ctx context.Context, m remote.Machine) error {
	return run(ctx, m, powerShell("flush.ps1", fields{}))
}

func (windows) mark(ctx context.Context, m remote.Machine, marker string) error {
	return run(ctx, m, powerShell("mark.ps1", fields{"Marker": marker}))
}

func (windows) setClock(ctx context.Context, m remote.Machine, now time.Time) error {
	return run(ctx, m, powerShell("set-clock.ps1", fields{"Milliseconds": now.UnixMilli()}))
}

// check also keeps what the guest says of its account and licence, for doctor and status.
func (w windows) check(ctx context.Context, m remote.Machine, marker, probe string) (time.Time, error) {
	domain, host := w.in(m.Host())
	vars := fields{"Marker": marker, "Probe": probe, "Controller": host.Is(catalog.ServesDirectory)}
	if inDomain(host) {
		vars["Domain"] = domain.spec.Domain.Name
	}
	printed, err := output(ctx, m, powerShell("check.ps1", vars))
	if err != nil {
		return time.Time{}, err
	}
	clock, answer, _ := bytes.Cut(printed, []byte("\n"))
	milliseconds, err := strconv.ParseInt(string(bytes.TrimSpace(clock)), 10, 64)
	if err != nil {
		return time.Time{}, fmt.Errorf("clock: %w", err)
	}
	now := time.UnixMilli(milliseconds)
	report, err := winstate.Parse(answer, now)
	if err != nil {
		return time.Time{}, err
	}
	for _, problem := range report.Problems(now) {
		progress.Printf(ctx, "%s: %s; labctl doctor says what to do", host.Name, problem.Detail)
	}
	return now, report.Save(w.stateDir, host.Name)
}

func (windows) forget(ctx context.Context, m remote.Machine, host string) error {
	return run(ctx, m, powerShell("forget.ps1", fields{"Name": host}))
}

func (windows) setPassword(ctx context.Context, m remote.Machine, user, password string) error {
	return run(ctx, m, powerShell("set-password.ps1", fields{"User": user, "Password": password}))
}

func (windows) disableUser(ctx context.Context, m remote.Machine, user string) error {
	return run(ctx, m, powerShell("disable-user.ps1", fields{"User": user}))
}

func (w windows) endLogons(ctx context.Context, m remote.Machine, user string) error {
	return run(ctx, m, powerShell("end-logons.ps1", fields{"Account": w.spec.Domain.NetBIOS + `\` + user}))
}
