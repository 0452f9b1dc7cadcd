package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/base/home"
	"labctl.invalid/labctl.git/internal/guest/winstate"
	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/enrolltest"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
)

const siteRange = `version: 1
name: site
networks: [{name: office, cidr: 10.1.0.0/24}]
hosts:
  - {name: gw, roles: [router]}
  - {name: desk, os: windows-11, address: 10.1.0.11}
proxmox:
  {url: %q, token_id: %q, token: {file: %q}, tls: {fingerprint: %q},
   storage: local, bridge: vmbr0, vlans: 1000-1099, vmids: 9000-9099, management: {bridge: vmbr1, cidr: 10.254.0.0/22}}
siem:
  agent: wazuh
  search: {url: %q}
  wazuh: {version: 4.14.1, manager: 10.254.0.2, api: {url: %q, user: %q, password: {file: %q}}}
`

// onASite writes a range file for a site whose search cluster refuses everything and
// whose Wazuh has an untrusted certificate. Only the Windows host has a VM.
func onASite(t *testing.T) home.Dirs {
	cluster, api := nodetest.Start(t, nodetest.Options{}), enrolltest.Wazuh(t).SIEM.Wazuh.API
	search := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error":{"type":"security_exception","reason":"unauthorized"}}`, http.StatusForbidden)
	}))
	t.Cleanup(search.Close)
	site := cluster.Proxmox()
	owner, _, _ := strings.Cut(site.TokenID, "!")
	cluster.AddVM(pve.VM{ID: 9002, Config: map[string]string{
		"name":        "desk.site",
		"description": fmt.Sprintf(`labctl-mark: {"version":1,"owner":%q,"range":"site","host":"desk","vmid":9002,"os":"windows-11"}`, owner),
	}})
	dirs := home.At(newcomer(t))
	text := fmt.Appendf(nil, siteRange, site.URL, site.TokenID, site.Token.File, site.TLS.Fingerprint, search.URL, api.URL, api.User, api.Password.File)
	if err := os.WriteFile("range.yaml", text, 0o600); err != nil {
		t.Fatal(err)
	}
	return dirs
}

func TestDoctorAndStatusPrintTheDaysLeft(t *testing.T) {
	dirs := onASite(t)
	license := &winstate.License{Evaluation: true, Activated: true, Ends: time.Now().Add((30*24 + 12) * time.Hour)}
	if err := (winstate.Report{Version: 1, Account: winstate.Account, License: license}).Save(dirs.Range("site"), "desk"); err != nil {
		t.Fatal(err)
	}
	const left = "desk: its evaluation has 30 days left"
	expect(t, "doctor", statusFailed, left)
	expect(t, "status", 0, left)
	expect(t, "status --json", 0, `"days_left":30`)
}

func TestDoctorAsksTheSearchClusterAndTheAgentsServer(t *testing.T) {
	onASite(t)
	expect(t, "doctor", statusFailed, "the account in siem.search may not")
	expect(t, "doctor", statusFailed, "give siem.wazuh.api this setting")
}
