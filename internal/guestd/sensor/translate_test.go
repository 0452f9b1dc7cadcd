package sensor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/elastic/go-libaudit/v2/auparse"

	"labctl.invalid/labctl.git/internal/guestd/ecs"
)

// fakeSystem has sshd as process 100, the guest agent as 200 and a subshell of the agent's as 201.
type fakeSystem struct{}

func (fakeSystem) process(pid int) (process, bool) {
	p, ok := map[int]process{
		100: {pid: 100, ppid: 1, executable: "/usr/sbin/sshd", commandLine: "sshd: clerk1@notty"},
		200: {pid: 200, ppid: 1, executable: "/usr/sbin/qemu-ga", commandLine: "/usr/sbin/qemu-ga"},
		201: {pid: 201, ppid: 200, executable: "/usr/bin/dash", commandLine: "sh"},
	}[pid]
	return p, ok
}

func (fakeSystem) userName(uid string) string {
	return map[string]string{"0": "root", "101103": `CORP\Clerk1`}[uid]
}

// translate reads one event's records, each "TYPE fields".
func translate(tb testing.TB, t *translator, records ...string) ecs.Event {
	tb.Helper()
	var messages []*auparse.AuditMessage
	for _, record := range records {
		kind, fields, _ := strings.Cut(record, " ")
		message, err := auparse.ParseLogLine("type=" + kind + " msg=audit(1700000000.250:7): " + fields)
		if err != nil {
			tb.Fatal(err)
		}
		messages = append(messages, message)
	}
	return t.translate(messages)
}

const (
	asClerk  = `auid=101103 uid=101103 tty=(none)`
	execve   = `syscall=59 success=yes exit=0 key="labctl-exec"`
	openFile = `syscall=257 success=yes exit=3`
)

func syscallRecord(fields ...string) string {
	return "SYSCALL arch=c000003e " + strings.Join(fields, " ")
}

// expect compares fields as text. A wanted "" means that the field is absent or empty.
func expect(t *testing.T, event ecs.Event, want map[string]string) {
	t.Helper()
	if (event == nil) != (want == nil) {
		t.Fatalf("got the event %v, want %v", event, want)
	}
	for field, value := range want {
		got := ""
		if event[field] != nil {
			got = fmt.Sprint(event[field])
		}
		if got != value {
			t.Errorf("%s = %q, want %q", field, got, value)
		}
	}
}

func TestExecNamesAParentThatHasExited(t *testing.T) {
	tr := newTranslator(fakeSystem{}, nil)
	expect(t, translate(t, tr,
		syscallRecord(execve, asClerk, `ppid=100 pid=300 exe="/usr/bin/dash"`),
		`EXECVE argc=2 a0="sh" a1=6D792066696C652E7368`, `CWD cwd="/home/clerk1"`,
	), map[string]string{
		"@timestamp": "2023-11-14T22:13:20.250Z", "event.dataset": "labctl.process", "user.name": "clerk1",
		"process.name": "sh", "process.executable": "/usr/bin/dash", "process.command_line": "sh my file.sh",
		"process.working_directory": "/home/clerk1", "process.parent.name": "sshd", "labels.housekeeping": "",
	})
	expect(t, translate(t, tr, syscallRecord(execve, asClerk, `ppid=300 pid=301 exe="/usr/bin/id"`), `EXECVE argc=1 a0="id"`),
		map[string]string{"process.parent.command_line": "sh my file.sh", "process.parent.pid": "300"})
}

func TestLongArgumentsAreJoined(t *testing.T) {
	event := translate(t, newTranslator(fakeSystem{}, nil),
		syscallRecord(execve, asClerk, `ppid=100 pid=300 exe="/usr/bin/echo"`),
		`EXECVE argc=4 a0="echo" a1_len=8 a1[0]=6162`, `EXECVE  a1[1]=6364 a2="" a3="1234"`)
	expect(t, event, map[string]string{"process.command_line": "echo abcd  1234"})
}

func TestHousekeeping(t *testing.T) {
	for name, c := range map[string]struct{ caller, want string }{
		"administrator over SSH":      {`auid=0 uid=0 tty=(none) ppid=100 exe="/usr/bin/id"`, "true"},
		"administrator at a terminal": {`auid=0 uid=0 tty=pts0 ppid=100 exe="/usr/bin/id"`, ""},
		"below the guest agent":       {`auid=4294967295 uid=0 tty=(none) ppid=201 exe="/usr/bin/id"`, "true"},
		"another daemon":              {`auid=4294967295 uid=0 tty=(none) ppid=1 exe="/usr/bin/id"`, ""},
		"a user who became root":      {`auid=101103 uid=0 tty=(none) ppid=100 exe="/usr/bin/id"`, ""},
		"a user's look-alike":         {asClerk + ` ppid=100 exe="/tmp/qemu-ga"`, ""},
		"PAM making a home folder":    {`auid=101103 uid=0 tty=(none) ppid=100 exe="/usr/sbin/mkhomedir_helper"`, "true"},
	} {
		t.Run(name, func(t *testing.T) {
			event := translate(t, newTranslator(fakeSystem{}, nil), syscallRecord(execve, c.caller, "pid=300"), `EXECVE argc=1 a0="id"`)
			expect(t, event, map[string]string{"labels.housekeeping": c.want})
		})
	}
}

func TestFiles(t *testing.T) {
	const write, read = ` key="labctl-write"`, ` key="labctl-read"`
	for name, c := range map[string]struct {
		call  string
		paths []string
		want  map[string]string
	}{
		"created by a relative name": {openFile + write,
			[]string{`name="Downloads/" mode=040755 nametype=PARENT`, `name="Downloads/a.sh" mode=0100644 nametype=CREATE`},
			map[string]string{"event.action": "write", "file.path": "/home/clerk1/Downloads/a.sh", "file.extension": "sh"}},
		"a dot file": {openFile + write, []string{`name=".bashrc" mode=0100644 nametype=NORMAL`},
			map[string]string{"file.name": ".bashrc", "file.extension": ""}},
		"renamed": {`syscall=82 success=yes exit=0` + write,
			[]string{`name="/tmp/a" mode=0100644 nametype=DELETE`, `name=2F746D702F622063 mode=0100644 nametype=CREATE`},
			map[string]string{"event.action": "rename", "file.path": "/tmp/b c"}},
		"refused": {`syscall=257 success=no exit=-13` + read, []string{`name="/srv/restricted/plan" mode=0100600 nametype=NORMAL`},
			map[string]string{"event.action": "read", "event.outcome": "failure", "file.directory": "/srv/restricted"}},
		"missing":  {`syscall=257 success=no exit=-2` + read, []string{`name="/srv/restricted/none" nametype=UNKNOWN`}, nil},
		"a folder": {openFile + read, []string{`name="/srv/restricted" mode=040755 nametype=NORMAL`}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			records := []string{syscallRecord(c.call, asClerk, `ppid=100 pid=300 exe="/usr/bin/cat"`), `CWD cwd="/home/clerk1"`}
			for _, path := range c.paths {
				records = append(records, "PATH "+path)
			}
			expect(t, translate(t, newTranslator(fakeSystem{}, nil), records...), c.want)
		})
	}
}

func TestLogons(t *testing.T) {
	record := func(kind, account, exe, result string) string {
		return fmt.Sprintf(`%s pid=100 uid=0 auid=101104 ses=3 msg='op=PAM acct=%q exe=%q hostname=h addr=10.10.20.11 terminal=ssh res=%s'`, kind, account, exe, result)
	}
	const sshd = "/usr/sbin/sshd"
	tr := newTranslator(fakeSystem{}, nil)
	expect(t, translate(t, tr, record("USER_AUTH", "clerk2", sshd, "failed")), map[string]string{"event.outcome": "failure", "user.name": "clerk2"})
	expect(t, translate(t, tr, record("USER_AUTH", "clerk2", sshd, "success")), nil)
	expect(t, translate(t, tr, record("USER_START", "clerk2", "/usr/bin/su", "success")), nil)
	expect(t, translate(t, tr, record("USER_START", "clerk2", sshd, "success")),
		map[string]string{"event.action": "logon", "event.outcome": "success", "source.ip": "10.10.20.11", "labels.housekeeping": ""})
	// The logon taught the sensor a name that the system does not know.
	expect(t, translate(t, tr, syscallRecord(execve, `auid=101104 uid=101104 ppid=100 pid=300 exe="/usr/bin/id"`)), map[string]string{"user.name": "clerk2"})
	expect(t, translate(t, tr, record("USER_START", "root", sshd, "success")), map[string]string{"labels.housekeeping": "true"})
}

func TestProcessTableStaysBounded(t *testing.T) {
	table := processTable{system: fakeSystem{}}
	const first, count = 1000, 3 * processTableSize
	for pid := first; pid < first+count; pid++ {
		table.remember(process{pid: pid, executable: "/bin/true"})
	}
	if table.find(first).executable != "" || table.find(first+count-processTableSize).executable == "" {
		t.Error("want the oldest process forgotten and the recent ones kept")
	}
}

func BenchmarkTranslateExec(b *testing.B) {
	tr := newTranslator(fakeSystem{}, nil)
	for b.Loop() {
		translate(b, tr, syscallRecord(execve, asClerk, `ppid=100 pid=300 exe="/usr/bin/id"`), `EXECVE argc=2 a0="id" a1="-u"`, `CWD cwd="/"`)
	}
}
