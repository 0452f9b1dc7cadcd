package sensor

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path"
	"strconv"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/guestd/ecs"
)

type process struct {
	pid, ppid               int
	executable, commandLine string
	housekeeping            bool
}

// addTo sets the process's fields under a prefix. Its name is the one that it
// was called by, unless it has rewritten its arguments, as sshd does.
func (p process) addTo(event ecs.Event, prefix string) {
	event[prefix+"pid"] = p.pid
	if p.executable == "" {
		return
	}
	name, _, _ := strings.Cut(p.commandLine, " ")
	if name == "" || strings.HasSuffix(name, ":") {
		name = p.executable
	}
	event[prefix+"name"] = strings.TrimPrefix(path.Base(name), "-")
	event[prefix+"executable"], event[prefix+"command_line"] = p.executable, p.commandLine
}

// startsHousekeeping reports whether p, outside any logon session, is one of
// the daemons through which labctl works.
func (p process) startsHousekeeping() bool {
	name := path.Base(p.executable)
	return name == "qemu-ga" || name == "labctl-guest" || isSSHD(p.executable)
}

func isSSHD(executable string) bool {
	name := path.Base(executable)
	return name == "sshd" || name == "sshd-session"
}

// processTable remembers started programs, because a short-lived parent is
// gone from /proc by the time that its child's record is read.
type processTable struct {
	system        system
	recent, older map[int]process
}

const processTableSize = 4096

func (t *processTable) remember(p process) {
	if t.recent == nil || len(t.recent) >= processTableSize {
		t.recent, t.older = map[int]process{}, t.recent
	}
	t.recent[p.pid] = p
}

// find returns what is known of a process, which may be its pid alone.
func (t *processTable) find(pid int) process {
	if p, ok := t.recent[pid]; ok {
		return p
	}
	if p, ok := t.older[pid]; ok {
		return p
	}
	p, ok := t.system.process(pid)
	if !ok {
		return process{pid: pid}
	}
	p.housekeeping = p.startsHousekeeping() || (p.ppid > 1 && t.find(p.ppid).housekeeping)
	t.remember(p)
	return p
}

// system answers what audit records leave out.
type system interface {
	process(pid int) (process, bool)
	userName(uid string) string
}

type liveSystem struct{}

func (liveSystem) process(pid int) (process, bool) {
	dir := fmt.Sprintf("/proc/%d/", pid)
	executable, errExe := os.Readlink(dir + "exe")
	args, errArgs := os.ReadFile(dir + "cmdline")
	stat, errStat := os.ReadFile(dir + "stat")
	// The state and the parent follow the name, which is in parentheses and may hold anything.
	after := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if errExe != nil || errArgs != nil || errStat != nil || len(after) < 2 {
		return process{}, false
	}
	ppid, _ := strconv.Atoi(after[1])
	commandLine := strings.TrimSpace(strings.ReplaceAll(string(args), "\x00", " "))
	return process{pid: pid, ppid: ppid, executable: executable, commandLine: commandLine}, true
}

// userName falls back on getent, since a static program cannot ask winbind.
func (liveSystem) userName(uid string) string {
	if account, err := user.LookupId(uid); err == nil {
		return account.Username
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	entry, _ := exec.CommandContext(ctx, "getent", "passwd", uid).Output()
	name, _, _ := strings.Cut(string(entry), ":")
	return name
}
