package pve_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
)

// once makes the next call to a route that ends in suffix go wrong.
func (a api) once(suffix string, fault pve.Fault) {
	a.SetHook(func(r pve.Request) pve.Fault {
		if !r.Writes() || !strings.HasSuffix(r.Route, suffix) {
			return pve.Fault{}
		}
		a.SetHook(nil)
		return fault
	})
}

// hold keeps the task of the next such call running until release is called.
func (a api) hold(suffix string) (release func()) {
	gate := make(chan struct{})
	a.once(suffix, pve.Fault{Hold: gate})
	return func() { close(gate); a.AwaitTasks() }
}

func impatient() nodetest.Options {
	return nodetest.Options{Config: pve.Config{LockWait: time.Millisecond}}
}

func TestParallelClonesTimeOutOnTheStorageLock(t *testing.T) {
	a := start(t, impatient())
	release := a.hold("/clone")
	a.Do("POST 9000/clone", object{"newid": 100})
	second, _ := a.Send("POST 9000/clone", object{"newid": 101})
	a.Patient = true
	equal(t, "exit", a.Exit(second), "clone failed: can't lock file '/var/lock/pve-manager/pve-storage-local' - got timeout")
	release()
	equal(t, "the first clone exists", a.VM(100) != nil, true)
	equal(t, "the failed clone was removed", a.VM(101) == nil, true)
}

func TestASlowCloneHoldsItsVMIDAndShowsNothingElse(t *testing.T) {
	a := start(t, nodetest.Options{Config: pve.Config{Pools: []string{"lab"}}})
	equal[any](t, "nextid", a.Do("GET /cluster/nextid", nil), "100")
	equal[any](t, "nextid reserves nothing", a.Do("GET /cluster/nextid", nil), "100")
	release := a.hold("/clone")
	upid := a.Do("POST 9000/clone", object{"newid": 100, "description": "mine", "pool": "lab"}).(string)
	equal(t, "the task names the source", strings.Contains(upid, ":qmclone:9000:"), true)
	a.Refused("POST 9000/clone", object{"newid": 100}, "unable to create VM 100: config file already exists")
	a.Refused("GET /cluster/nextid?vmid=100", nil, "VM 100 already exists")
	equal(t, "keys", len(a.VM(100).Config), 1)
	equal(t, "pool", a.VM(100).Pool, "")
	equal(t, "active tasks", len(a.Do("GET /nodes/pve1/tasks?source=active", nil).([]any)), 1)
	equal(t, "ended tasks", len(a.Do("GET /nodes/pve1/tasks", nil).([]any)), 0)
	release()
	equal(t, "description", a.VM(100).Config["description"], "mine")
	equal(t, "pool", a.VM(100).Pool, "lab")
}

func TestAVMIDIsTakenUntilItsDeletionEnds(t *testing.T) {
	a := start(t, impatient())
	a.Do("POST 9000/clone", object{"newid": 100})
	release := a.hold("{vmid}")
	a.Do("DELETE 100", nil)
	a.Refused("POST 9000/clone", object{"newid": 100}, "already exists")
	a.Refused("PUT 100/config", object{"cores": 2}, "can't lock file '/var/lock/qemu-server/lock-100.conf' - got timeout")
	release()
	a.Refused("GET 100/config", nil, "Configuration file 'nodes/pve1/qemu-server/100.conf' does not exist")
}

func TestWarningsAreASuccess(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.once("/clone", pve.Fault{Warnings: 1})
	upid, _ := a.Send("POST 9000/clone", object{"newid": 100})
	equal(t, "exit", a.Exit(upid), "WARNINGS: 1")
	equal(t, "cloned", a.VM(100) != nil, true)
}

func TestAnErrorCanComeBeforeOrAfterTheWork(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.once("/clone", pve.Fault{Status: 596})
	a.Refused("POST 9000/clone", object{"newid": 100}, "596")
	equal(t, "cloned", a.VM(100) != nil, false)
	a.once("/clone", pve.Fault{Status: 596, After: true})
	a.Refused("POST 9000/clone", object{"newid": 100}, "596")
	equal(t, "cloned", a.VM(100) != nil, true)
	a.once("/clone", pve.Fault{Drop: true, After: true})
	_, err := a.Send("POST 9000/clone", object{"newid": 101})
	equal(t, "the connection broke", errors.Is(err, io.ErrUnexpectedEOF), true)
	equal(t, "cloned", a.VM(101) != nil, true)
}

func TestAFailedRollbackCanLeaveItsLock(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.running(100)
	a.Do("POST 100/snapshot", object{"snapname": "base"})
	a.once("/rollback", pve.Fault{TaskError: "disk error", LeaveLock: true})
	a.Refused("POST 100/snapshot/base/rollback", nil, "task: disk error")
	a.Refused("PUT 100/config", object{"cores": 2}, "VM is locked (rollback)")
	a.Refused("POST 100/status/stop", object{"skiplock": 1}, "Only root may use this option")
	a.SetLock(100, "")
	a.Do("POST 100/snapshot/base/rollback", nil)
}

func TestANodeThatGoesAwayKillsItsTasks(t *testing.T) {
	a := start(t, nodetest.Options{})
	a.running(100)
	a.Do("POST 100/snapshot", object{"snapname": "base"})
	release := a.hold("/rollback")
	upid := a.Do("POST 100/snapshot/base/rollback", nil)
	a.SetOnline("pve1", false)
	a.Refused("GET 100/config", nil, "595")
	equal[any](t, "status", a.Do("GET /cluster/resources?type=vm", nil).([]any)[0].(object)["status"], "unknown")
	release()
	a.SetOnline("pve1", true)
	equal(t, "exit", a.Exit(upid), "unexpected status")
	equal(t, "lock", a.VM(100).Config["lock"], "rollback")
}

func TestLatencyKeepsATaskRunningUntilClose(t *testing.T) {
	a := start(t, nodetest.Options{Config: pve.Config{Latency: func(string) time.Duration { return time.Hour }}})
	equal(t, "exit", a.Exit(a.Do("POST 9000/clone", object{"newid": 100})), "")
	a.Close()
	equal(t, "lock", a.VM(100).Config["lock"], "clone")
}
