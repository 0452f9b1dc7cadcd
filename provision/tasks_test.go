package provision

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
)

func TestASmallRangesTasksAreNoticedQuicklyAfterSlowOnes(t *testing.T) {
	var latency atomic.Int64
	simulate(t, node.Config{Latency: func(string) time.Duration { return time.Duration(latency.Load()) }}, func(w *world) {
		w.do(up)
		r := w.open()
		defer r.Close()
		for _, d := range []time.Duration{20 * time.Second, 100 * time.Millisecond, 1500 * time.Millisecond, 0} {
			latency.Store(int64(d))
			timing, err := r.Revert(w.Context(), "")
			if w.must(err); timing.Total > d+max(d/20, 15*time.Millisecond) {
				w.Errorf("rollbacks of %s were noticed after %s", d, timing.Total)
			}
		}
	})
}

func TestOneSlowTaskDelaysTheNextLittle(t *testing.T) {
	simulate(t, node.Config{Latency: secondTasks}, func(w *world) {
		w.crowd()
		w.do(up)
		w.spec.Proxmox.Parallel.Node = 1
		w.once("POST", "/rollback", node.Fault{Delay: time.Minute})
		if took := w.elapsed(revert("")); took > 75*time.Second {
			w.Errorf("rollbacks of 70 s in all took %s", took)
		}
	})
}

func TestAListOfTasksIsNeverTakenForAResult(t *testing.T) {
	simulate(t, node.Config{Latency: secondTasks}, func(w *world) {
		w.do(up)
		w.once("POST", "/rollback", node.Fault{TaskError: "input/output error"})
		w.refuses(revert(""), "input/output error")

		w.faults(func(node.Request) node.Fault { return node.Fault{Unreaped: true} })
		w.do(revert(""))

		var rolling atomic.Bool
		w.faults(func(r node.Request) node.Fault {
			if rolling.CompareAndSwap(false, rollbacks(r)); rolling.Load() && strings.HasSuffix(r.Route, "/tasks") {
				return node.Fault{Status: 500, Message: "the list is unreadable"}
			}
			return node.Fault{}
		})
		w.do(revert(""))
		w.faults(nil)
		w.converged()
	})
}
