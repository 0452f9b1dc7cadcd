// Package sensor turns what happens in a Linux guest into events, and ships
// them to labctl's intake. Its sources are kernel audit, the kernel's log of
// the router's firewall, and the logs of dnsmasq and Samba.
package sensor

import (
	"encoding/hex"
	"log"
	"maps"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/elastic/go-libaudit/v2/auparse"

	"labctl.invalid/labctl.git/internal/guestd/ecs"
)

// The keys of the audit rules.
const (
	keyExec  = "labctl-exec"
	keyRead  = "labctl-read"
	keyWrite = "labctl-write"
)

// translator makes events of the kernel's audit records.
type translator struct {
	report func(ecs.Event)

	mu        sync.Mutex
	system    system
	processes processTable
	users     map[string]string // names by uid
}

func newTranslator(sys system, report func(ecs.Event)) *translator {
	return &translator{report: report, system: sys, processes: processTable{system: sys}, users: map[string]string{}}
}

// EventsLost implements libaudit.Stream.
func (t *translator) EventsLost(count int) { log.Printf("the kernel lost %d audit events", count) }

// ReassemblyComplete implements libaudit.Stream.
func (t *translator) ReassemblyComplete(records []*auparse.AuditMessage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if event := t.translate(records); event != nil {
		t.report(event)
	}
}

// syscallEvent gathers the records of one system call.
type syscallEvent struct {
	at     time.Time
	key    string
	fields map[string]string
	cwd    string
	paths  []map[string]string
	args   []string
}

func (t *translator) translate(records []*auparse.AuditMessage) ecs.Event {
	var call syscallEvent
	for _, record := range records {
		if record.RecordType == auparse.AUDIT_EXECVE {
			call.args = appendArguments(call.args, record.RawData)
			continue
		}
		fields, err := record.Data()
		if err != nil {
			continue
		}
		switch record.RecordType {
		case auparse.AUDIT_USER_START, auparse.AUDIT_USER_AUTH:
			return t.logon(record, fields)
		case auparse.AUDIT_SYSCALL:
			call.at, call.fields = record.Timestamp, fields
			if keys, _ := record.Tags(); len(keys) > 0 {
				call.key = keys[0]
			}
		case auparse.AUDIT_CWD:
			call.cwd = fields["cwd"]
		case auparse.AUDIT_PATH:
			call.paths = append(call.paths, fields)
		}
	}
	switch call.key {
	case keyExec:
		return t.exec(call)
	case keyRead, keyWrite:
		return t.file(call)
	}
	return nil
}

var argumentPattern = regexp.MustCompile(` a\d+(?:\[(\d+)\])?=("[^"]*"|[0-9A-F]*)`)

// appendArguments reads an EXECVE record. The kernel cuts a long argument into
// numbered parts over several records, which auparse does not join.
func appendArguments(args []string, record string) []string {
	for _, m := range argumentPattern.FindAllStringSubmatch(record, -1) {
		part, value := m[1], m[2]
		if strings.HasPrefix(value, `"`) {
			value = strings.Trim(value, `"`)
		} else {
			decoded, _ := hex.DecodeString(value)
			value = string(decoded)
		}
		if part != "" && part != "0" && len(args) > 0 {
			args[len(args)-1] += value
		} else {
			args = append(args, value)
		}
	}
	return args
}

// logon reports sshd's opened sessions and refused passwords. USER_LOGIN
// records would not do: sshd writes none for a session without a terminal.
func (t *translator) logon(record *auparse.AuditMessage, fields map[string]string) ecs.Event {
	opened := record.RecordType == auparse.AUDIT_USER_START
	ok := fields["result"] == "success"
	if !isSSHD(fields["exe"]) || (ok && !opened) {
		return nil
	}
	name := accountName(fields["acct"])
	if opened && ok && fields["auid"] != "unset" {
		t.users[fields["auid"]] = name
	}
	event := ecs.New(record.Timestamp, "auth", "authentication", "logon")
	event.Succeeded(ok)
	event.Source(fields["addr"])
	event.Housekeeping(ok && name == "root")
	event["user.name"], event["service.name"] = name, "sshd"
	return event
}

func (t *translator) exec(call syscallEvent) ecs.Event {
	event := ecs.New(call.at, "process", "process", "exec")
	self := t.describe(event, call, strings.Join(call.args, " "))
	t.processes.remember(self)
	event["process.args"], event["process.working_directory"] = call.args, call.cwd
	return event
}

var fileActions = map[string]string{
	"open": "write", "openat": "write", "openat2": "write", "creat": "write", "truncate": "write",
	"link": "write", "linkat": "write", "symlink": "write", "symlinkat": "write",
	"rename": "rename", "renameat": "rename", "renameat2": "rename",
	"unlink": "delete", "unlinkat": "delete",
}

func (t *translator) file(call syscallEvent) ecs.Event {
	action := fileActions[call.fields["syscall"]]
	ok := call.fields["result"] == "success"
	refused := call.fields["exit"] == "EACCES" || call.fields["exit"] == "EPERM"
	file := call.file()
	if action == "" || file == "" || (!ok && !refused) {
		return nil
	}
	if call.key == keyRead {
		action = "read"
	}
	event := ecs.New(call.at, "file", "file", action)
	event.Succeeded(ok)
	pid, _ := strconv.Atoi(call.fields["pid"])
	t.describe(event, call, t.processes.find(pid).commandLine)
	maps.Copy(event, ecs.Event{
		"file.path": file, "file.name": path.Base(file), "file.directory": path.Dir(file),
		"file.extension": strings.TrimPrefix(path.Ext(strings.TrimLeft(path.Base(file), ".")), "."),
	})
	return event
}

// file returns the absolute path that the call acted on, which for a rename is
// the new one. It is empty for a folder.
func (call syscallEvent) file() string {
	var last map[string]string
	for _, item := range call.paths {
		if item["nametype"] != "PARENT" && item["name"] != "(null)" {
			last = item
		}
	}
	const typeMask, directory = 0o170000, 0o040000
	if mode, _ := strconv.ParseUint(last["mode"], 8, 32); last == nil || mode&typeMask == directory {
		return ""
	}
	if path.IsAbs(last["name"]) {
		return path.Clean(last["name"])
	}
	return path.Join(call.cwd, last["name"])
}

// describe adds the caller, its parent and its user to event, and returns the caller.
func (t *translator) describe(event ecs.Event, call syscallEvent, commandLine string) process {
	f := call.fields
	self := process{executable: f["exe"], commandLine: commandLine}
	self.pid, _ = strconv.Atoi(f["pid"])
	self.ppid, _ = strconv.Atoi(f["ppid"])
	parent := t.processes.find(self.ppid)
	switch f["auid"] {
	case "0":
		self.housekeeping = f["tty"] == "(none)"
	case "unset":
		self.housekeeping = parent.housekeeping || self.startsHousekeeping()
	default:
		// PAM makes a user's home folder as root, within that user's session.
		self.housekeeping = f["uid"] == "0" && path.Base(self.executable) == "mkhomedir_helper"
	}
	event.Housekeeping(self.housekeeping)
	self.addTo(event, "process.")
	parent.addTo(event, "process.parent.")
	event["user.id"], event["user.name"] = f["uid"], t.userName(f["uid"])
	return self
}

func (t *translator) userName(uid string) string {
	name, known := t.users[uid]
	if !known {
		name = accountName(t.system.userName(uid))
		t.users[uid] = name
	}
	return name
}

// accountName reduces CORP\Name, name@corp.test and Kerberos's name\@CORP@CORP.TEST to name.
func accountName(account string) string {
	account, _, _ = strings.Cut(account, "@")
	account = strings.TrimSuffix(account, `\`)
	return strings.ToLower(account[strings.LastIndexByte(account, '\\')+1:])
}
