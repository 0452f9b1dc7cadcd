package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/guest/probe"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/internal/telemetry/enroll"
	"labctl.invalid/labctl.git/internal/testutil/enrolltest"
	"labctl.invalid/labctl.git/inventory"
)

// The installers in testdata record how they were called. They are no vendor's.
func TestLinuxEnrolmentCallsTheInstallersAsTheirVendorsSay(t *testing.T) {
	for _, c := range []struct {
		name        string
		start       func(testing.TB) *enrolltest.Server
		pack        string
		check, want string
	}{
		{"defend", enrolltest.Fleet, `tar -czf "$1" elastic-agent`, "cat /root/recorded /etc/labctl/fleet-ca.pem",
			"install --non-interactive --force --url=https://FLEET --enrollment-token=enrol-me " +
				"--tag=labctl-host-plc01 --certificate-authorities=/etc/labctl/fleet-ca.pem\nauthority\n"},
		{"wazuh", enrolltest.Wazuh, `cp -r wazuh-agent "$1.d" && chmod -R a+rX,go-w "$1.d" && dpkg-deb --root-owner-group --build "$1.d" "$1"`,
			"cat /root/recorded; systemctl is-active wazuh-agent; grep -q -m 1 'SYSCALL.*audit-wazuh-c' /var/log/audit/audit.log && echo audited",
			"WAZUH_AGENT_GROUP=labctl-demo\nWAZUH_AGENT_NAME=plc01\nWAZUH_MANAGER=10.254.0.2\nWAZUH_REGISTRATION_PASSWORD=enrol-me\nactive\naudited\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			b, server := demoRange(t), c.start(t)
			server.Offer(t, inventory.Debian12, packInstaller(t, c.pack))
			if defend := server.SIEM.Defend; defend != nil {
				defend.CAFile = enrolltest.SecretFile(t, "authority").File
			}
			// A recording installer reaches no server, so the test enrols it there.
			enrol := func(result remote.Result) {
				if bytes.Contains(result.Stdout, []byte("recorded")) {
					server.Enrol(enrolltest.Enrolment{Host: "plc01", Group: "labctl-demo", Version: enroll.InstallerFor(server.SIEM, inventory.Debian12).Version})
				}
			}
			guests, all := b.software(t, func(spec *inventory.Range) { spec.SIEM = server.SIEM }, enrol)
			for range 2 {
				if err := guests.Configure(t.Context(), all, []string{"plc01"}); err != nil {
					t.Fatal(err)
				}
			}
			if r := b.shell("plc01", c.check); r.stdout != strings.Replace(c.want, "FLEET", server.FleetServer.String(), 1) {
				t.Errorf("got %q (%s), want %q", r.stdout, strings.TrimSpace(r.stderr), c.want)
			}
			// The probe that ends enrolment went to the journal, and to the sensor's inbox.
			if r := b.shell("plc01", "journalctl --quiet --output=cat SYSLOG_FACILITY=10 SYSLOG_IDENTIFIER=labctl | tail -n 1 | grep -x -f /run/labctl-probes"); !strings.HasPrefix(r.stdout, probe.Prefix) {
				t.Errorf("the journal and the inbox share no probe: %q (%s)", r.stdout, strings.TrimSpace(r.stderr))
			}
			if enrolled := server.Agents(); len(enrolled) != 1 || enrolled[0].ID != "001" {
				t.Errorf("got %+v, want the first enrolment alone", enrolled)
			}
		})
	}
}

// packInstaller runs a script in testdata that writes an installer to $1.
func packInstaller(t *testing.T, script string) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "installer")
	cmd := exec.Command("sh", "-c", script, "sh", path)
	cmd.Dir = "testdata/installers"
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
