package sensor

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// The log is from a range's controller.
func TestSambaLog(t *testing.T) {
	log, err := os.ReadFile("testdata/samba-4.17.log")
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(string(log), "\n")
	for i, want := range []map[string]string{
		{"event.action": "domain_logon", "event.outcome": "failure", "event.reason": "NT_STATUS_WRONG_PASSWORD",
			"user.name": "clerk2", "source.ip": "10.10.20.11", "service.name": "Kerberos KDC", "labels.housekeeping": ""},
		{"user.name": "ws01$", "event.outcome": "success", "labels.housekeeping": "true"},
		{"event.action": "password_reset", "user.target.name": "ws01", "labels.housekeeping": ""},
		{"event.action": "group_add", "group.name": "Domain Computers", "user.target.name": "ws01"},
		{"event.action": "modify", "directory.attributes": "[lastLogon logonCount]", "source.ip": "", "labels.housekeeping": "true"},
	} {
		expect(t, SambaEvent(lines[i], time.Now()), want)
	}
	expect(t, SambaEvent("[2026/01/01 00:00:00.000000,  3] ../../lib/audit_logging/audit_logging.c", time.Now()), nil)
}

func TestRouterLogs(t *testing.T) {
	now := time.Now()
	expect(t, flowEvent("6,512,9000,-;flow_denied IN=eth2 OUT=eth4 SRC=10.10.20.11 DST=10.10.40.10 LEN=60 DF PROTO=TCP SPT=4000 DPT=502 SYN\n", now),
		map[string]string{"event.action": "flow_denied", "event.outcome": "failure", "source.ip": "10.10.20.11",
			"destination.ip": "10.10.40.10", "destination.port": "502", "network.transport": "tcp"})
	expect(t, flowEvent("6,513,9001,-;flow_allowed SRC=10.0.1.2 DST=10.0.2.2 PROTO=ICMP TYPE=3 [SRC=10.0.2.2 DST=10.0.1.2 PROTO=UDP DPT=9 ]", now),
		map[string]string{"source.ip": "10.0.1.2", "network.transport": "icmp", "destination.port": ""})
	expect(t, flowEvent("6,514,9002,-;eth0: link up", now), nil)

	expect(t, DNSEvent("Jan  1 00:00:00 dnsmasq[9]: query[AAAA] Files.Example from 10.10.20.11", now),
		map[string]string{"dns.question.name": "files.example", "dns.question.type": "AAAA", "source.ip": "10.10.20.11"})
	expect(t, DNSEvent("Jan  1 00:00:00 dnsmasq[9]: config files.example is 10.10.10.1", now), nil)
}

func TestFollower(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	add := func(text string) {
		file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		must(err)
		defer file.Close()
		_, err = file.WriteString(text)
		must(err)
	}
	add("from before the sensor started\n")
	log := newFollower(path)
	want := func(lines ...string) {
		t.Helper()
		if got, err := log.next(); err != nil || !slices.Equal(got, lines) {
			t.Fatalf("got %.80q, %v, want %.80q", got, err, lines)
		}
	}
	add("one\ntw")
	want("one")
	add("o\n")
	want("two")

	must(os.Rename(path, path+".old"))
	want()
	add("rotated\n")
	want("rotated")
	must(os.Truncate(path, 0))
	add("cut\n")
	want("cut")

	long := strings.Repeat("x", logLimit-1)
	add(long + "\n")
	want(long)
	want()
	if info, err := os.Stat(path); err != nil || info.Size() != 0 {
		t.Errorf("a log at its limit was not emptied: %v", err)
	}
}
