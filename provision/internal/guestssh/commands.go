package guestssh

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"labctl.invalid/labctl.git/internal/guest/remote"
)

// plainWord matches what cmd.exe and PowerShell both pass on unchanged.
var plainWord = regexp.MustCompile(`^[A-Za-z0-9_./\\:=+-]+$`)

// commandLine spells args so that the login shell, which SSH always goes
// through, hands them to the program as they are.
func commandLine(args []string, windows bool) string {
	words := make([]string, len(args))
	plain := true
	for i, arg := range args {
		if windows {
			words[i] = windowsWord(arg)
			plain = plain && plainWord.MatchString(arg)
		} else {
			words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	if plain {
		return strings.Join(words, " ")
	}
	// No quoting is safe from both cmd.exe and PowerShell, so the words travel encoded.
	return strings.Join(powerShell(fmt.Sprintf(
		`$i=[Diagnostics.ProcessStartInfo]::new(%s,%s);$i.UseShellExecute=$false;$p=[Diagnostics.Process]::Start($i);$p.WaitForExit();exit $p.ExitCode`,
		powerShellString(args[0]), powerShellString(strings.Join(words[1:], " ")))), " ")
}

var (
	beforeQuote = regexp.MustCompile(`(\\*)"`)
	atEnd       = regexp.MustCompile(`(\\+)$`)
	quoteMark   = regexp.MustCompile(`['\x{2018}-\x{201B}]`) // PowerShell takes typographic ones too
)

// windowsWord quotes an argument by the rules of CommandLineToArgvW.
func windowsWord(arg string) string {
	if arg != "" && !strings.ContainsAny(arg, " \t\r\n\"") {
		return arg
	}
	return `"` + atEnd.ReplaceAllString(beforeQuote.ReplaceAllString(arg, `$1$1\"`), `$1$1`) + `"`
}

func powerShellString(text string) string {
	return "'" + quoteMark.ReplaceAllString(text, "$0$0") + "'"
}

// powerShell returns a command that runs script and leaves standard input to it.
func powerShell(script string) []string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(`$ErrorActionPreference='Stop';$ProgressPreference='SilentlyContinue';` + script)) {
		data = binary.LittleEndian.AppendUint16(data, unit)
	}
	return []string{"powershell", "-NoProfile", "-NonInteractive", "-InputFormat", "None", "-EncodedCommand", base64.StdEncoding.EncodeToString(data)}
}

const putScript = `set -e
[ -d "$1" ] || mkdir -p -- "$1"
umask 077
t=$1/.labctl.$$
if cat >"$t" && [ "$(wc -c <"$t")" -eq "$4" ] && chmod "$3" "$t" && mv -fT -- "$t" "$2"; then exit; fi
rm -f -- "$t"
echo 'the file was not replaced' >&2
exit 1`

const putScriptWindows = `$p=%s;$t=$p+'.labctl';[void][IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($p));` +
	`$f=[IO.File]::Create($t);[Console]::OpenStandardInput().CopyTo($f);$n=$f.Length;$f.Close();` +
	`if($n -ne %d){[IO.File]::Delete($t);throw 'the file was not replaced'};[IO.File]::Delete($p);[IO.File]::Move($t,$p)`

// putCommand stores size bytes of standard input as a file.
func putCommand(file string, mode fs.FileMode, size int64, windows bool) []string {
	if windows {
		return powerShell(fmt.Sprintf(putScriptWindows, powerShellString(file), size))
	}
	return []string{"sh", "-c", putScript, "put", path.Dir(file), file, fmt.Sprintf("%o", mode.Perm()), strconv.FormatInt(size, 10)}
}

// bootCommands print something that differs with each boot, and start another.
func bootCommands(windows bool) (identify, reboot remote.Command) {
	if windows {
		return remote.Command{Args: powerShell(`(Get-CimInstance Win32_OperatingSystem).LastBootUpTime.ToString('s')`)},
			remote.Command{Args: []string{"shutdown.exe", "/r", "/f", "/t", "0"}}
	}
	return remote.Command{Args: []string{"cat", "/proc/sys/kernel/random/boot_id"}}, remote.Command{Args: []string{"systemctl", "reboot"}}
}
