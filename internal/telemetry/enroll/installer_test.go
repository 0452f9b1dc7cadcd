package enroll

import (
	"crypto/sha512"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"labctl.invalid/labctl.git/inventory"
)

func TestInstallersHaveTheVendorsNames(t *testing.T) {
	defend := inventory.SIEM{Agent: inventory.AgentDefend, Defend: &inventory.Defend{Version: "8.19.0"}}
	wazuh := inventory.SIEM{Agent: inventory.AgentWazuh, Wazuh: &inventory.Wazuh{Version: "4.14.1"}}
	for want, installer := range map[string]Installer{
		"elastic-agent-8.19.0-linux-x86_64.tar.gz": InstallerFor(defend, inventory.Debian12),
		"elastic-agent-8.19.0-windows-x86_64.zip":  InstallerFor(defend, inventory.Windows11),
		"wazuh-agent_4.14.1-1_amd64.deb":           InstallerFor(wazuh, inventory.Ubuntu2404),
		"wazuh-agent-4.14.1-1.msi":                 InstallerFor(wazuh, inventory.Windows2022),
	} {
		if installer.Name() != want || !strings.HasSuffix(installer.checksumURL, "/"+want+".sha512") {
			t.Errorf("got %+v, want %s", installer, want)
		}
	}
}

func TestFetchKeepsOnlyWhatMatchesItsChecksum(t *testing.T) {
	var content atomic.Value
	vendor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".sha512") {
			fmt.Fprintf(w, "\ufeff%X  agent.deb\r\n", sha512.Sum512([]byte("whole")))
		} else {
			fmt.Fprint(w, content.Load())
		}
	}))
	defer vendor.Close()
	installer, folder := Installer{url: vendor.URL + "/agent.deb", checksumURL: vendor.URL + "/agent.deb.sha512"}, t.TempDir()

	content.Store("half")
	if _, err := installer.Fetch(t.Context(), folder); err == nil || !strings.Contains(err.Error(), "does not match") || strings.Contains(err.Error(), "internet") {
		t.Errorf("a damaged download: got %v", err)
	}
	if left, _ := filepath.Glob(filepath.Join(folder, "*")); len(left) != 1 {
		t.Errorf("left %v, want the checksum alone", left)
	}
	content.Store("whole")
	if _, err := installer.Fetch(t.Context(), folder); err != nil {
		t.Fatal(err)
	}
	vendor.Close()
	if _, err := installer.Fetch(t.Context(), t.TempDir()); err == nil || !strings.Contains(err.Error(), "set siem.installers") {
		t.Errorf("without the vendor: got %v", err)
	}
	path, err := installer.Fetch(t.Context(), folder)
	if err != nil {
		t.Fatalf("the cached copy was not used: %v", err)
	}
	if err := os.WriteFile(path, []byte("changed"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := installer.In(folder); err == nil {
		t.Error("a changed installer passed")
	}
}
