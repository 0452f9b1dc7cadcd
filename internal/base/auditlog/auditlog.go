// Package auditlog reads the records of one system call as auditd logs them,
// joined by spaces, which is how Wazuh keeps them in full_log.
package auditlog

import (
	"encoding/hex"
	"iter"
	"path"
	"regexp"
	"strings"
)

// fields yields the key and the value of each field in the records of one type.
// The kernel writes a value that holds a space or a quote in hexadecimal, so
// no value can pass for a field.
func fields(records, recordType string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		var within bool
		// The enriched format appends its own fields after a group separator.
		for field := range strings.FieldsFuncSeq(records, func(r rune) bool { return r == ' ' || r == 0x1d }) {
			key, value, _ := strings.Cut(field, "=")
			if key == "type" {
				within = value == recordType
			} else if within && !yield(key, value) {
				return
			}
		}
	}
}

// decode reads a value in quotes or in hexadecimal. Any other, such as (null), is empty.
func decode(value string) string {
	if strings.HasPrefix(value, `"`) {
		return strings.Trim(value, `"`)
	}
	decoded, _ := hex.DecodeString(value)
	return string(decoded)
}

// A long argument comes in numbered parts, as in a1[0] and a1[1].
var argumentKey = regexp.MustCompile(`^a\d+(?:\[(\d+)\])?$`)

// CommandLine returns the arguments of a program's start, joined by spaces.
func CommandLine(records string) string {
	var line strings.Builder
	for key, value := range fields(records, "EXECVE") {
		if m := argumentKey.FindStringSubmatch(key); m != nil {
			if m[1] == "" || m[1] == "0" {
				line.WriteByte(' ')
			}
			line.WriteString(decode(value))
		}
	}
	return strings.TrimPrefix(line.String(), " ")
}

// File returns the path that a call acted on, which for a rename is the new
// one. A relative path is joined to the working directory.
func File(records string) string {
	var name, file string
	for key, value := range fields(records, "PATH") {
		if key == "name" {
			name = decode(value)
		} else if key == "nametype" && value != "PARENT" && name != "" {
			file = name
		}
	}
	if file == "" {
		return ""
	}
	for key, value := range fields(records, "CWD") {
		if key == "cwd" && !path.IsAbs(file) {
			file = decode(value) + "/" + file
		}
	}
	return path.Clean(file)
}

// OfCommandLine returns a record from which CommandLine reads line.
func OfCommandLine(line string) string { return "type=EXECVE a0=" + hex.EncodeToString([]byte(line)) }

// OfFile returns a record from which File reads file.
func OfFile(file string) string {
	return "type=PATH name=" + hex.EncodeToString([]byte(file)) + " nametype=NORMAL"
}
