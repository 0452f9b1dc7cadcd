package node_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"labctl.invalid/labctl.git/images"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

// pair is two Debian guests, 101 and 102, at 10.254.0.11 and .12 and at 192.0.2.1 and .2 on VLAN 10.
type pair struct {
	*site
	t *testing.T
}

// TestGuests boots the pair once, and each step leaves it as it found it.
func TestGuests(t *testing.T) {
	testenv.Tool(t, "qemu-system-x86_64")
	disk, err := images.BuildDebian(t.Context(), testenv.Cache(t))
	if err != nil {
		t.Fatal(err)
	}
	// Far too long for a socket's path, and with characters that QEMU's options treat specially.
	dir := filepath.Join(t.TempDir(), strings.Repeat("long ", 30), "a,b:c")
	p := pair{startSite(t, dir, ""), t}
	p.makeTemplate(disk.Path)
	p.boot()
	for _, step := range []struct {
		name string
		run  func()
	}{
		{"first boot", p.firstBoot},
		{"the jump host", p.logOn},
		{"firewall", p.filter},
		{"retagging and rollback", p.retagAndRollBack},
		{"hotplug and resize", p.hotplug},
		{"restart of the node", p.restart},
		{"cold snapshot and shutdown", p.coldRollback},
	} {
		began := time.Now()
		step.run()
		t.Logf("%s: %v", step.name, time.Since(began).Round(time.Millisecond))
	}
}

func (p pair) makeTemplate(image string) {
	file, err := os.Open(image)
	if err != nil {
		p.t.Fatal(err)
	}
	defer file.Close()
	var upid string
	if err := p.API.Upload("/nodes/local/storage/local/upload", map[string]string{"content": "import"}, file, &upid); err != nil || p.Exit(upid) != "OK" {
		p.t.Fatalf("uploading: %v", err)
	}
	p.Do("POST /nodes/local/qemu", object{
		"vmid": 100, "memory": 384, "agent": "1", "ide2": "local:cloudinit",
		"scsi0": "local:0,format=qcow2,import-from=local:import/" + filepath.Base(image),
	})
	p.Do("POST 100/template", nil)
}

func rangeNIC(n, vlan int) string {
	return fmt.Sprintf("virtio=BC:24:11:00:01:0%d,bridge=vmbr0,tag=%d", n, vlan)
}

func (p pair) boot() {
	key := strings.ReplaceAll(url.QueryEscape(string(ssh.MarshalAuthorizedKey(p.key().PublicKey()))), "+", "%20")
	for n := 1; n <= 2; n++ {
		p.Do("POST 100/clone", object{"newid": 100 + n, "name": fmt.Sprintf("guest%d.pair", n)})
		p.Do(fmt.Sprintf("PUT 10%d/config", n), object{
			"net0": "virtio,bridge=vmbr1,firewall=1", "ipconfig0": fmt.Sprintf("ip=10.254.0.1%d/22", n),
			"net1": rangeNIC(n, 10), "ipconfig1": fmt.Sprintf("ip=192.0.2.%d/24", n),
			"ciuser": "root", "ciupgrade": 0, "sshkeys": key,
		})
		p.Do(fmt.Sprintf("PUT 10%d/resize", n), object{"disk": "scsi0", "size": fmt.Sprintf("%dG", 3+n)})
		p.Do(fmt.Sprintf("POST 10%d/status/start", n), nil)
	}
	p.awaitAgent(101)
	p.awaitAgent(102)
	p.t.Logf("booted with %s", p.node.Accelerator())
}

func (p pair) eventually(what string, holds func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(10 * time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			console, _ := os.ReadFile(p.node.ConsoleLog(101))
			p.t.Fatalf("gave up waiting until %s; the console of 101:\n%s", what, console)
		}
	}
}

func (p pair) awaitAgent(vmid int) {
	p.eventually("the agent answers", func() bool {
		_, err := p.Send(fmt.Sprintf("POST %d/agent/ping", vmid), nil)
		return err == nil
	})
}

// sh runs a script through the guest agent, and reports whether it succeeded.
func (p pair) sh(vmid int, script string) bool {
	p.t.Helper()
	p.awaitAgent(vmid)
	started := p.Do(fmt.Sprintf("POST %d/agent/exec", vmid), object{"command": []string{"bash"}, "input-data": script}).(object)
	var status object
	p.eventually(script+" ends", func() bool {
		status = p.Object(fmt.Sprintf("%d/agent/exec-status?pid=%v", vmid, started["pid"]))
		return status["exited"] == 1.0
	})
	return status["exitcode"] == 0.0
}

func (p pair) expect(vmid int, script string, want bool) {
	p.t.Helper()
	if got := p.sh(vmid, script); got != want {
		p.t.Errorf("in %d, %q succeeded: %v, want %v", vmid, script, got, want)
	}
}

// reaches waits, as a link that has bounced takes a moment to come back.
func (p pair) reaches(address string) {
	p.eventually("101 reaches "+address, func() bool { return p.sh(101, "ping -c1 -W1 "+address) })
}

func (p pair) firstBoot() {
	for _, file := range []string{"/etc/ssh/ssh_host_ed25519_key.pub", "/etc/machine-id"} {
		read := func(vmid int) string {
			content := p.Object(fmt.Sprintf("%d/agent/file-read?file=%s", vmid, file))["content"].(string)
			value, _, _ := strings.Cut(content, " root@")
			return value
		}
		if first := read(101); first == read(102) {
			p.t.Errorf("both guests have %q in %s", first, file)
		}
	}
	const grown = "test $(df --output=size --block-size=1M / | tail -1) -gt 4500"
	p.expect(101, grown, false)
	p.expect(102, grown+` && test -z "$(systemctl --failed --quiet)"`, true)
}

func (p pair) logOn() {
	published := p.Object("101/agent/file-read?file=/etc/ssh/ssh_host_ed25519_key.pub")["content"].(string)
	conn, err := p.jump().Dial("tcp", "10.254.0.11:22")
	if err != nil {
		p.t.Fatal(err)
	}
	session, err := p.handshake(conn, "root", published).NewSession()
	if err != nil {
		p.t.Fatal(err)
	}
	const size = 8 << 20
	session.Stdin = strings.NewReader(strings.Repeat("x", size))
	if output, err := session.Output("hostname; wc -c"); err != nil || string(output) != fmt.Sprintf("guest1\n%d\n", size) {
		p.t.Errorf("over SSH: got %q, %v", output, err)
	}
}

func (p pair) filter() {
	for _, port := range []uint16{9280, 9281} {
		listener, err := p.node.Listen(port)
		if err != nil {
			p.t.Fatal(err)
		}
		defer listener.Close()
		go serveGreeting(listener)
	}
	const fetch = `timeout %d bash -c 'exec 3<>/dev/tcp/10.254.0.1/%d; printf "GET / HTTP/1.0\r\n\r\n" >&3; grep -q hello <&3'`
	p.reaches("10.254.0.12")
	p.expect(101, fmt.Sprintf(fetch, 120, 9281), true)
	p.Do("POST 101/firewall/rules", object{"type": "out", "action": "ACCEPT", "enable": 1, "proto": "tcp", "dest": "10.254.0.1", "dport": "9280"})
	p.Do("PUT 101/firewall/options", object{"enable": 1, "policy_out": "DROP"})
	p.eventually("the firewall's next cycle", func() bool { return !p.sh(101, "ping -c1 -W1 10.254.0.12") })
	p.expect(101, fmt.Sprintf(fetch, 120, 9280), true)
	p.expect(101, fmt.Sprintf(fetch, 1, 9281), false)
	p.reaches("192.0.2.2") // net1 has no firewall=1
}

func serveGreeting(listener net.Listener) {
	_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
}

func (p pair) retagAndRollBack() {
	p.expect(101, "touch /run/in-ram", true)
	p.Do("POST 101/snapshot", object{"snapname": "base", "vmstate": 1})
	p.Do("POST 102/snapshot", object{"snapname": "base", "vmstate": 1})
	p.Do("PUT 101/config", object{"net1": rangeNIC(1, 99)})
	p.expect(101, "ping -c2 -W1 192.0.2.2", false)
	p.expect(101, "rm /run/in-ram && touch /root/on-disk && sync", true)
	p.Do("POST 101/snapshot/base/rollback", nil)
	p.expectBase()
}

func (p pair) expectBase() {
	p.t.Helper()
	p.expect(101, "test -e /run/in-ram && test ! -e /root/on-disk && test $(ls /sys/class/net | wc -l) = 3", true)
	p.reaches("192.0.2.2")
}

func (p pair) hotplug() {
	const present = "grep -qx bc:24:11:00:01:03 /sys/class/net/*/address"
	p.Do("PUT 101/config", object{"net2": rangeNIC(3, 30)})
	p.eventually("the guest sees the new NIC", func() bool { return p.sh(101, present) })
	p.Do("PUT 101/config", object{"delete": "net2"})
	p.expect(101, present, false)
	p.Do("PUT 101/resize", object{"disk": "scsi0", "size": "9G"})
	p.expect(101, "echo 1 >/sys/block/sda/device/rescan; test $(cat /sys/block/sda/size) = $((9<<21))", true)
	p.Do("POST 101/snapshot/base/rollback", nil)
	p.expectBase()
}

func (p pair) restart() {
	p.expect(101, "touch /root/on-disk && sync", true)
	p.node.Close()
	*p.site = *startSite(p.t, p.dir, "")
	if status := p.Object("101/status/current")["status"]; status != "stopped" {
		p.t.Errorf("after a restart the VM is %v", status)
	}
	p.Do("POST 101/snapshot/base/rollback", nil)
	p.Do("POST 102/snapshot/base/rollback", nil)
	p.expectBase()
}

func (p pair) coldRollback() {
	p.Do("POST 102/status/shutdown", object{"timeout": 600})
	p.expect(101, "touch /root/before", true)
	p.Do("POST 101/snapshot", object{"snapname": "cold"})
	p.expect(101, "touch /root/after && sync", true)
	p.Do("POST 101/snapshot/cold/rollback", object{"start": 1})
	p.expect(101, "test -e /root/before && test ! -e /root/after && test ! -e /run/in-ram", true)
	p.Do("DELETE 101/snapshot/base", nil)
}
