package intruder

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/inventory"
)

const modbusPort = 502

// system is how steps are taken on one operating system.
//
// A step is typed into a shell, so telemetry shows the programs that it starts
// and nothing of labctl's. If it works it leaves an empty file as a receipt,
// which still says so when containment has cut the connection.
type system struct {
	shell string // reads statements from its standard input, in the user's home folder
	frame string // what is typed, around a {step}
	// script returns one statement that sets variables and runs a command of any shape.
	script func(variables map[string]string, command string) string

	checkin            string // the line with which a dropped script calls its domain
	canaries, receipts string // folders

	// The administrator runs these, the second with a path after it.
	printHostKey, exists []string
}

func systemOf(host *inventory.Host) *system {
	if host.OS.Windows() {
		return &windows
	}
	return &linux
}

var linux = system{
	shell:        "exec bash",
	frame:        "{ {step}; } </dev/null && : >{receipt}\n",
	checkin:      "curl -fsS --max-time 5 http://{domain}/checkin",
	canaries:     "/srv/restricted/",
	receipts:     "/dev/shm/",
	printHostKey: []string{"cat", "/etc/ssh/ssh_host_ed25519_key.pub"},
	exists:       []string{"test", "-e"},
	script:       bashScript,
}

var windows = system{
	shell: "powershell.exe -NoProfile -NonInteractive -Command -",
	frame: `try { {step}; if ($LASTEXITCODE) { exit $LASTEXITCODE }; [IO.File]::WriteAllText('{receipt}', ''); exit 0 } ` +
		`catch { [Console]::Error.WriteLine($_); exit 1 }` + "\n",
	checkin:      "curl.exe -fsS --max-time 5 http://{domain}/checkin",
	canaries:     `C:\Restricted\`,
	receipts:     `C:\Windows\Temp\`,
	printHostKey: []string{"cmd.exe", "/c", "type", `C:\ProgramData\ssh\ssh_host_ed25519_key.pub`},
	exists:       []string{"cmd.exe", "/c", "type"},
	script:       powerShellScript,
}

// bashScript quotes each part, so that a comment or an open quote in the command cannot swallow the frame.
func bashScript(variables map[string]string, command string) string {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	var script strings.Builder
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		fmt.Fprintf(&script, "%s=%s; ", name, quote(variables[name]))
	}
	return script.String() + "eval " + quote(command)
}

// powerShellScript percent-encodes each part. PowerShell reads its input line
// by line in the console's code page, and takes typographic quotes for quotes.
func powerShellScript(variables map[string]string, command string) string {
	quote := func(text string) string { return "[Uri]::UnescapeDataString('" + url.PathEscape(text) + "')" }
	var script strings.Builder
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		fmt.Fprintf(&script, "$%s = %s; ", name, quote(variables[name]))
	}
	return script.String() + "$ErrorActionPreference = 'Stop'; . ([scriptblock]::Create(" + quote(command) + "))"
}

// peers are the hosts that a step's command may name.
type peers struct {
	plc netip.Addr
	dc  string // a domain controller's full name
}

// input returns what is typed for a step. The names that fill its placeholders
// need no quoting, since a scenario that loads has only letters, digits, '.',
// '_' and '-' in them. Its arguments are any text, so they go into variables.
func (s *system) input(step inventory.ScenarioStep, to peers, receipt string) string {
	entry := step.Entry()
	names := map[string]string{
		"file": step.File, "canary": s.canaries + step.File, "domain": step.Domain, "account": step.Account,
		"value": strconv.Itoa(cmp.Or(step.Value, entry.DefaultValue)), "plc": to.plc.String(), "dc": to.dc,
	}
	if step.Domain != "" {
		names["checkin"] = strings.Replace(s.checkin, "{domain}", step.Domain, 1)
	}
	command := catalog.Placeholder.ReplaceAllStringFunc(entry.Command(s == &windows), func(placeholder string) string {
		return names[strings.Trim(placeholder, "{ }")]
	})
	if entry.Path != "" { // a shipped command is one line of ASCII, and is typed as it is
		variables := map[string]string{}
		for name := range entry.Arguments {
			variables["arg_"+name] = *(*step.With)[name]
		}
		command = s.script(variables, command)
	}
	return strings.NewReplacer("{step}", command, "{receipt}", receipt).Replace(s.frame)
}
