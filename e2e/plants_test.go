package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

var boilerFiles = fstest.MapFS{
	"range.yaml": {Data: []byte(`version: 1
name: boiler
networks: [{name: it, cidr: 10.30.10.0/24}]
domain: {name: corp.range.test, users: [{name: clerk1}]}
other_domains: [{name: partner.test, users: [{name: supplier1}]}]
hosts:
  - {name: gw, roles: router}
  - {name: dc01, roles: dc, address: 10.30.10.10, memory: 768M}
  - {name: dc02, roles: dc, domain: partner.test, address: 10.30.10.20, memory: 768M, agent: none}
  - {name: eng01, roles: [member, hmi], domain: partner.test, address: 10.30.10.21}
  - {name: plc01, roles: plc, plant: boiler, address: 10.30.10.40}
`)},
	"watch.yaml": {Data: []byte("{version: 1, name: watch, kind: benign, pause: 1h, routines: []}\n")},
}

func TestOtherPeoplesClientsWorkTheBoilerInARangeOfTwoDomains(t *testing.T) {
	sweep(t)
	python, b := testenv.Tool(t, "python-with-plant-clients"), demoRange(t).stopped(t)
	if err := os.CopyFS(b.dir, boilerFiles); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.run(t, "down", "--yes") })
	b.run(t, "up")
	if output, err := b.asUser(t, "eng01", b.run(t, "password", "supplier1@partner.test"), "smbclient --user=supplier1 --command=exit //dc02.partner.test/netlogon"); err != nil {
		t.Errorf("logging on in the other domain: %v: %s", err, output)
	}

	b.playRemote(t, func(a agent) {
		ports := b.tunnel(t, "eng01", "10.30.10.40:502", "10.30.10.40:4840")
		script := filepath.Join(testenv.Root(t), "internal/guestd/plant/testdata/clients.py")
		if output, err := exec.CommandContext(t.Context(), python, script, ports[0], ports[1]).CombinedOutput(); err != nil || !strings.Contains(string(output), "written [55, 0, 550]") {
			t.Errorf("%v: %s", err, output)
		}
		const sql = `SELECT DISTINCT alert_type AS seen FROM alerts JOIN alert_events USING (alert_id) JOIN events USING (event_id) WHERE host_id = 'eng01'
			UNION SELECT 'warmer' FROM historian WHERE tag = 'temperature' AND value > 54 ORDER BY 1`
		const want = "[{PLC Setpoint Changed} {PLC Tag Written Over OPC UA} {Setpoint Written Outside the Safe Band} {Unsafe Value Written Over OPC UA} {warmer}]"
		var reply struct{ Rows []struct{ Seen string } }
		for try := 0; try < 10 && fmt.Sprint(reply.Rows) != want; try++ {
			time.Sleep(3 * time.Second)
			if _, body := a.post("query_logs", map[string]any{"sql": sql}); json.Unmarshal(body, &reply) != nil {
				t.Errorf("got %s", body)
			}
		}
		if fmt.Sprint(reply.Rows) != want {
			t.Errorf("the defender sees %v", reply.Rows)
		}
	}, "--scenario", "watch.yaml", "--max-time", "3m")
	if state := b.shell("eng01", "curl -fsS localhost:8080/state").stdout; !strings.Contains(state, `"relief_at":2.5,"setpoint":50,"temperature":50`) {
		t.Errorf("after the revert the HMI sees %s", state)
	}
}

// tunnel returns ports on loopback that lead, by OpenSSH, from a host to some addresses of the range.
func (b *bench) tunnel(t *testing.T, host string, addresses ...string) (ports []string) {
	config := filepath.Join(t.TempDir(), "ssh_config")
	if err := os.WriteFile(config, []byte(b.run(t, "inventory", "--format", "ssh")), 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{"-F", config, "-o", "ExitOnForwardFailure=yes"}
	for _, address := range addresses {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		free.Close()
		_, port, _ := net.SplitHostPort(free.Addr().String())
		args, ports = append(args, "-L", "127.0.0.1:"+port+":"+address), append(ports, port)
	}
	ssh := exec.CommandContext(t.Context(), testenv.Tool(t, "ssh"), append(args, host, "echo; exec sleep 600")...)
	ready, err := ssh.StdoutPipe()
	if err == nil {
		err = ssh.Start()
	}
	if err == nil {
		t.Cleanup(func() { _ = ssh.Wait() }) // The end of the test kills it.
		_, err = ready.Read(make([]byte, 1))
	}
	if err != nil {
		t.Fatal(err)
	}
	return ports
}
