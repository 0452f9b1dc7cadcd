package images

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/telemetry/enroll"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

const siemRange = `version: 1
name: works
networks: [{name: it, cidr: 10.1.0.0/24}, {name: soc, cidr: 10.9.0.0/24}]
hosts:
  - {name: edge, roles: [router]}
  - {name: desk, address: 10.1.0.11}
  - {name: siem01, roles: [siem], address: 10.9.0.10}
setup_internet: all
proxmox: {url: pve.example, token_id: a@pve!b, token: {env: TOKEN}, storage: local, bridge: vmbr0, vlans: 10-99, management: {bridge: vmbr1, cidr: 10.254.0.0/22}}
`

func TestTheOwnSIEMComesBeforeItsAgentsWithACertificateForItsAddress(t *testing.T) {
	for _, siem := range []string{"{agent: defend, defend: {version: 8.19.0}}", "{agent: wazuh, wazuh: {version: 4.14.1}}"} {
		r := newFakeRange(t, siemRange+"siem: "+siem, nil)
		settings, err := enroll.OwnServer(r.spec, r.stateDir)
		must(t, err)
		password, err := settings.Search.Password.Read()
		must(t, err)

		plans, err := r.plan([]string{"siem01"})
		must(t, err)
		install := plans["siem01"][slices.IndexFunc(plans["siem01"], func(s step) bool { return strings.HasPrefix(s.name, "installing") })]
		if prepare := plans["desk"][0]; prepare.name != "preparing the agent's server" || prepare.stage <= install.stage || !r.needsInternet(install.stage, r.hostsIn(plans)) {
			t.Errorf("%s is at stage %d, and %s at %d", install.name, install.stage, prepare.name, prepare.stage)
		}
		must(t, install.run(t.Context(), r.all["siem01"]))
		if script := r.calls[0]; !strings.Contains(script.input, password) || strings.Contains(string(install.input.([]byte)), password) {
			t.Error("the password must reach the script, and stay out of the fingerprint")
		}
		parse := exec.CommandContext(t.Context(), "bash", "-n")
		parse.Stdin = strings.NewReader(r.calls[0].input)
		verify := exec.CommandContext(t.Context(), testenv.Tool(t, "openssl"), "verify", "-x509_strict", "-purpose", "sslserver", "-verify_ip", "10.254.0.2",
			"-CAfile", settings.Search.TLS.CAFile, filepath.Join(enroll.OwnFolder(r.spec, r.stateDir), enroll.CertificateFile))
		for _, cmd := range []*exec.Cmd{parse, verify} {
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%s: %v: %s", cmd.Args[0], err, output)
			}
		}
		again, err := enroll.OwnServer(r.spec, r.stateDir)
		if kept, _ := again.Search.Password.Read(); err != nil || kept != password {
			t.Errorf("the password changed: %v", err)
		}
	}
}
