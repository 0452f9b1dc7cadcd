package pve_test

import (
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
)

func TestARetagNeedsBothVLANs(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.running(100)
	acl := map[string][]string{"/vms": {"VM.Config.Network"}, "/sdn/zones/localnetwork/vmbr0/99": {"SDN.Use"}}
	a.SetACL(acl)
	a.Refused("PUT 100/config", object{"net0": nic + "99"}, "Permission check failed (/sdn/zones/localnetwork/vmbr0/10, SDN.Use)")
	a.SetACL(map[string][]string{"/vms": acl["/vms"], "/sdn": {"SDN.Use"}})
	a.Do("PUT 100/config", object{"net0": nic + "99"})
	a.Refused("PUT 100/config", object{"tags": "x"}, "Permission check failed (/vms/100, VM.Config.Options)")
}

func TestAPoolsTokenSeesOnlyItsMembers(t *testing.T) {
	a := start(t, nodetest.Options{Config: pve.Config{Pools: []string{"lab"}, ACL: map[string][]string{
		"/pool/lab": {"VM.Allocate", "VM.Audit"}, "/vms/9000": {"VM.Clone"}, "/storage": {"Datastore.AllocateSpace"},
	}}})
	a.Refused("POST 9000/clone", object{"newid": 100}, "403 Permission check failed")
	a.Do("POST 9000/clone", object{"newid": 100, "pool": "lab"})
	equal(t, "visible VMs", len(a.Do("GET /cluster/resources?type=vm", nil).([]any)), 1)
	equal(t, "privileges", len(a.Object("/access/permissions?path=/vms/100")["/vms/100"].(object)), 2)
	a.Do("DELETE 100", nil)
	a.Refused("GET 100/config", nil, "Permission check failed (/vms/100, VM.Audit)")
}

func TestTheAgentsPrivilegeDependsOnTheVersion(t *testing.T) {
	for version, privilege := range map[int]string{8: "VM.Monitor", 9: "VM.GuestAgent.Unrestricted"} {
		a := start(t, nodetest.Options{Config: pve.Config{Version: version}})
		a.running(100)
		a.SetACL(map[string][]string{"/": {"VM.Audit"}})
		a.Refused("POST 100/agent/exec", object{"command": []string{"true"}}, "(/vms/100, "+privilege+")")
		a.SetACL(map[string][]string{"/": {privilege}})
		a.Do("POST 100/agent/exec", object{"command": []string{"true"}})
	}
}

func TestAgentRefusals(t *testing.T) {
	a := start(t, nodetest.Options{Config: pve.Config{Speedup: 1000}})
	a.SkipSchemas()
	a.running(100)
	a.Refused("POST 100/agent/exec", object{"command": []string{"cat"}, "input-data": strings.Repeat("x", 65537)}, "65536 characters")
	a.Refused("GET 100/agent/file-read?file=/none", nil, "Agent error: failed to open file")
	a.Guest(100, func(g *nodetest.Guest) { g.AgentDown = true })
	a.Refused("POST 100/agent/ping", nil, "QEMU guest agent is not running")
	a.Do("POST 100/status/stop", nil)
	a.Refused("POST 100/agent/ping", nil, "VM 100 is not running")
	a.Do("PUT 100/config", object{"delete": "agent"})
	a.Refused("POST 100/agent/ping", nil, "No QEMU guest agent configured")
}

func TestACommandsResultIsReadOnce(t *testing.T) {
	a := start(t, nodetest.Options{Exec: func(_ *nodetest.Guest, args []string, stdin []byte) nodetest.Result {
		return nodetest.Result{Stdout: args[1] + string(stdin), Signal: 9, Polls: 1}
	}})
	a.running(100)
	a.Do("POST 100/agent/exec", object{"command": []string{"echo", "a b"}, "input-data": "Ã©"})
	equal[any](t, "exited", a.Object("100/agent/exec-status?pid=1")["exited"], 0.0)
	status := a.Object("100/agent/exec-status?pid=1")
	equal[any](t, "output, a character for each byte", status["out-data"], "a bÃ©")
	equal[any](t, "signal", status["signal"], 9.0)
	equal(t, "exitcode", status["exitcode"], nil)
	a.Refused("GET 100/agent/exec-status?pid=1", nil, "Agent error")
}

func TestFilesThroughTheAgent(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.running(100)
	a.Do("POST 100/agent/file-write", object{"file": "/f", "content": "first"})
	a.Do("POST 100/agent/file-write", object{"file": "/f", "content": "c2Vjb25k", "encode": 0})
	equal[any](t, "content", a.Object("100/agent/file-read?file=/f")["content"], "second")
}

func TestAgentInputIsLatin1(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.running(100)
	a.Refused("POST 100/agent/exec", object{"command": []string{"cat"}, "input-data": "5 €"}, "500 Wide character in subroutine entry")
	a.Refused("POST 100/agent/file-write", object{"file": "/f", "content": "5 €"}, "500 Wide character in subroutine entry")
	a.Do("POST 100/agent/file-write", object{"file": "/f", "content": "café"})
	a.Guest(100, func(g *nodetest.Guest) { equal(t, "the file", g.Files["/f"], "caf\xe9") })
}
