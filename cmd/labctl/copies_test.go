package main

import (
	"encoding/json"
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/app"
)

const pinnedRange = `version: 1
name: tiny
networks: [{name: office, cidr: 10.10.20.0/24, vlan: 1000}]
hosts:
  - {name: gw, roles: [router], memory: 256M}
  - {name: ws01, address: 10.10.20.11, memory: 256M}
`

func TestCopiesArePlannedWithNamesAndVMIDsOfTheirOwn(t *testing.T) {
	newcomer(t)
	putFile(t, "range.yaml", pinnedRange)
	stdout, stderr, status := labctl(t, "plan", "--copies", "2", "--json")
	var plan struct{ Changes []app.Change }
	if err := json.Unmarshal([]byte(stdout), &plan); err != nil || status != 0 {
		t.Fatalf("status %d, %v: %s", status, err, stderr)
	}
	var got []string
	for _, c := range plan.Changes {
		got = append(got, c.Range+" "+c.Action+regexp.MustCompile(` 9\d\d\d `).FindString(c.Detail))
	}
	want := "tiny template,tiny create 9000 ,tiny create 9001 ,tiny baseline,tiny-copy2 create 9002 ,tiny-copy2 create 9003 ,tiny-copy2 baseline"
	if strings.Join(got, ",") != want {
		t.Errorf("got %q", got)
	}
	expect(t, "status --copies 3", 0, "tiny-copy3:")
	expect(t, "status --on-copy 7 --json", 0, `"tiny-copy7"`)
	expect(t, "revert --on-copy 2", statusFailed, "tiny-copy2 is not up")
	expect(t, "down --copies 3 --yes", 0, "The 3 copies of tiny are removed.")
}

func TestCopiesThatCannotBeAreRefused(t *testing.T) {
	newcomer(t)
	putFile(t, "range.yaml", strings.ReplaceAll(pinnedRange, "256M", "256G"))
	expect(t, "plan --copies 50", statusFailed, "the cluster cannot hold 50 ranges")
	for _, count := range []string{"0", "-1", "101", "two"} {
		expect(t, "up --copies "+count, statusUsage, "want 1 to 100")
	}
	expect(t, "down --yes --copies 3 --on-copy 2", statusUsage, "give one of them")
	expect(t, "init --template ot-wazuh -f wazuh.yaml", 0, "")
	expect(t, "up --copies 2 -f wazuh.yaml", statusUsage, "wazuh.yaml cannot be copied by number")
}

func TestARunIsSpreadOverItsCopies(t *testing.T) {
	newcomer(t)
	expect(t, "run --quick --copies 2 --epochs 2 --pace lockstep --defender passive --out run", 0, "epoch 2 of 2")
	expect(t, "init", 0, "")
	putFile(t, "other.yaml", strings.Replace(string(readFile(t, "range.yaml")), "name: demo", "name: demo-copy2", 1))
	expect(t, "run --copies 2 --copy other.yaml --defender passive --out again", statusUsage, "another range is named demo-copy2")
}

func TestAClassNeedsItsPortsAndAFolderOfItsOwn(t *testing.T) {
	newcomer(t)
	expect(t, "init", 0, "")
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	listener, _, err := listenFlags{address: fmt.Sprint("127.0.0.1:", taken.Addr().(*net.TCPAddr).Port-2)}.beside(2)
	if listener != nil || err == nil || !strings.Contains(err.Error(), taken.Addr().String()+" is in use") {
		t.Errorf("got %v", err)
	}
	expect(t, "run --quick --pace lockstep --defender passive --out run", 0, "sealed")
	expect(t, "serve --copies 2 --listen 127.0.0.1:0 --out run", statusUsage, "holds one run")
	expect(t, "serve --copies 2 --replay sample", statusUsage, "--copies")
}
