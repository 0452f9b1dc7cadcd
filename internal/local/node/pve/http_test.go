package pve_test

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
)

func TestStatusLinesOverTLS(t *testing.T) {
	a := start(t, nodetest.Options{Config: pve.Config{Release: "8.3"}})
	a.SkipSchemas()
	site := a.Proxmox()
	config, err := site.TLS.Config()
	if err != nil {
		t.Fatal(err)
	}
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: config}}
	const vm = "/nodes/pve1/qemu/9000/config"
	for _, test := range []struct {
		method, path, secret string
		body                 io.Reader
		want                 string
	}{
		{"GET", "/version", nodetest.Secret, nil, "200 OK"},
		{"GET", "/version", "wrong", nil, "401 Authentication failed!"},
		{"GET", "/version?x=1", nodetest.Secret, nil, "400 Parameter verification failed."},
		{"GET", "/none", nodetest.Secret, nil, "501 Method 'GET /none' not implemented"},
		{"GET", "/none%0D%0AX:y", nodetest.Secret, nil, "501 Method 'GET /none"},
		{"GET", "/nodes/pve1/tasks/x/status", nodetest.Secret, nil, "400 Parameter verification failed."},
		{"GET", "/nodes/pve1/qemu/100/config", nodetest.Secret, nil, "500 Configuration file 'nodes/pve1/qemu-server/100.conf' does not exist"},
		{"GET", vm, nodetest.Secret, strings.NewReader("a=1"), "501 Unexpected content for method 'GET'"},
		{"PUT", vm, nodetest.Secret, strings.NewReader("cores=2"), "200 OK"},
		{"PUT", vm, nodetest.Secret, io.MultiReader(strings.NewReader("cores=2")), "501 chunked transfer encoding not supported"},
		{"PUT", vm, nodetest.Secret, strings.NewReader("description=" + strings.Repeat("x", 64<<10)), "501 for data too large"},
	} {
		req, err := http.NewRequest(test.method, site.URL+"/api2/json"+test.path, test.body)
		if err != nil {
			t.Fatal(err)
		}
		req.Header.Set("Authorization", "PVEAPIToken="+nodetest.TokenID+"="+test.secret)
		resp, err := client.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		equal(t, test.method+" "+test.path, resp.Status, test.want)
		equal(t, "PVE 8.3 has a message in the body", strings.Contains(string(body), `"message"`), false)
	}
}

func withState(t *testing.T, content []byte) pve.Config {
	path := filepath.Join(t.TempDir(), "state.json")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return pve.Config{StateFile: path}
}

// The sample was written while 102 was being cloned and 101 rolled back.
func TestAStateFileFromACrashIsMended(t *testing.T) {
	sample, err := os.ReadFile("testdata/state-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	options := nodetest.Options{Config: withState(t, sample)}
	c := nodetest.Start(t, options)
	equal(t, "the unfinished clone is gone", c.VM(102) == nil, true)
	equal(t, "firewall", c.VM(101).Firewall.Options["enable"], "1")
	c.Client().Do("POST 101/snapshot/baseline/rollback", nil)
	c.Client().Do("POST 100/clone", object{"newid": 103})
	c.Close()
	equal(t, "VMs after another restart", len(nodetest.Start(t, options).VMs()), 3)
}

func TestUnusableStateFilesAreRefused(t *testing.T) {
	for content, want := range map[string]string{
		`{"version": 2, "vms": []}`:          "has version 2 and this labctl reads up to 1",
		`{"version": 1, "vms":`:              "is damaged",
		`{"version": 1, "vms": {"1": null}}`: "is damaged",
	} {
		if _, err := pve.New(withState(t, []byte(content))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
	}
}

// On a full disk, stopping and removing VMs is what makes room.
func TestVMsCanBeRemovedWhileTheStateCannotBeWritten(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "node")
	options := nodetest.Options{Config: pve.Config{StateFile: filepath.Join(dir, "state.json")}}
	first := start(t, options)
	first.running(100)
	first.Close()

	c := nodetest.Start(t, options)
	if err := errors.Join(os.RemoveAll(dir), os.WriteFile(dir, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	c.Client().Do("POST 100/status/stop", nil)
	c.Client().Refused("DELETE 100", nil, "task: writing "+options.StateFile)
	equal(t, "the VM is gone", c.VM(100) == nil, true)
}
