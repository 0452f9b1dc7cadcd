package catalog

import (
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Target is a kind of thing that response actions work on.
type Target struct {
	Name  string
	Param string // the tools' argument that names one
	Doc   string // describes that argument
	// Part is set for a thing on a host, whose name is HOST:PART. Tools also
	// take the two apart, as host_id and this argument.
	Part *Part
}

// Part is the argument that names a thing within its host.
type Part struct {
	Param, Doc string
	Type       string // in JSON Schema
}

// The targets.
var (
	Host    = &Target{Name: "host", Param: "host_id", Doc: "A host of the range, by name or address."}
	User    = &Target{Name: "user", Param: "user_id", Doc: "An account of the range's domain."}
	Domain  = &Target{Name: "domain", Param: "domain", Doc: "A DNS name."}
	Address = &Target{Name: "address", Param: "address", Doc: "An IPv4 address in one of the range's networks, or the one that outside names resolve to."}
	Process = &Target{
		Name: "process", Param: "process", Doc: "HOST:PID, in place of host_id and pid.",
		Part: &Part{Param: "pid", Type: "integer", Doc: "The process's id on that host."},
	}
	File = &Target{
		Name: "file", Param: "file", Doc: "HOST:PATH, in place of host_id and path.",
		Part: &Part{Param: "path", Type: "string", Doc: "The file's full path on that host."},
	}
)

// OnHost returns the name of a process or a file, such as ws01:1234.
func OnHost(host, part string) string { return host + ":" + part }

// SplitHost takes the name of a process or a file apart.
func SplitHost(target string) (host, part string) {
	host, part, _ = strings.Cut(target, ":")
	return host, part
}

// Spell returns the one spelling of a process's id or of a file's path on a
// Windows or a Linux host, or "" if part is none.
func (t *Target) Spell(part string, windows bool) string {
	if t == Process {
		if pid, err := strconv.ParseInt(strings.TrimSpace(part), 10, 32); err == nil && pid > 0 {
			return strconv.FormatInt(pid, 10)
		}
		return ""
	}
	switch {
	case len(part) > maxPath || !utf8.ValidString(part) || strings.ContainsFunc(part, unicode.IsControl):
	case !windows && path.IsAbs(part):
		return path.Clean(part)
	case windows && windowsPath.MatchString(part):
		return strings.ToUpper(part[:2]) + strings.ReplaceAll(path.Clean(strings.ReplaceAll(part[2:], `\`, "/")), "/", `\`)
	}
	return ""
}

const maxPath = 4095

// windowsPath leaves out shares, devices, streams and wildcards.
var windowsPath = regexp.MustCompile(`^[A-Za-z]:[\\/][^:*?"<>|]*$`)

// TargetError says why an action cannot be taken on the target that a defender
// chose, such as a process that has ended. It is no fault of the range, and
// nothing has been changed.
type TargetError string

func (e TargetError) Error() string { return string(e) }
