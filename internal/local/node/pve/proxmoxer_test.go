package pve_test

import (
	"os/exec"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/nodetest"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

func TestProxmoxerTakesAVMThroughItsLife(t *testing.T) {
	python := testenv.Tool(t, "/usr/bin/python3") // the one that sees the system's packages
	if exec.Command(python, "-c", "import proxmoxer, requests").Run() != nil {
		testenv.Missing(t, "needs python3-proxmoxer and python3-requests; make test installs them")
	}
	c := nodetest.Start(t, nodetest.Options{Exec: func(_ *nodetest.Guest, args []string, _ []byte) nodetest.Result {
		return nodetest.Result{Stdout: strings.Join(args, "|")}
	}})
	c.SkipSchemas() // The script makes mistakes on purpose.
	client := exec.CommandContext(t.Context(), python, "testdata/proxmoxer_client.py", strings.TrimPrefix(c.Proxmox().URL, "https://"), "pve1")
	client.Env = []string{"TOKEN=" + nodetest.TokenID + "=" + nodetest.Secret, "GUESTS=1"}
	if complaints, err := client.CombinedOutput(); err != nil || len(complaints) > 0 {
		t.Errorf("proxmoxer: %v\n%s", err, complaints)
	}
}
