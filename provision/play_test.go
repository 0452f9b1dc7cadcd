package provision

import (
	"context"
	"strings"
	"testing"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
)

// cutOffEpoch leaves the range as a process does that is killed in mid-epoch.
func (w *world) cutOffEpoch() {
	w.do(up, func(r *Range, ctx context.Context) error { return r.MarkPlayed(ctx, "e001") })
	w.write("ws01", "/leftover")
}

func TestAnEpochThatWasCutOffLeavesTheRangeDirtyUntilARevert(t *testing.T) {
	for name, cure := range map[string]operation{"revert": revert(""), "up": up} {
		simulate(t, node.Config{}, func(w *world) {
			w.cutOffEpoch()
			if dirty := w.status().Dirty; !strings.Contains(dirty, "e001") || !strings.Contains(dirty, "labctl revert") {
				w.Errorf("before %s, status says %q", name, dirty)
			}
			for _, op := range []operation{verify, snapshot(""), snapshot("later"), verify} {
				w.refuses(op, "dirty", "e001", "labctl revert")
			}
			w.do(cure)
			w.equal("status after "+name, w.status().Dirty, "")
			w.converged()
		})
	}
}

func TestUpTakesNoBaselineOverAnEpochThatWasCutOff(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.cutOffEpoch()
		w.guests.version = "newer"
		w.refuses(up, "dirty", "e001", "labctl revert")
		w.do(revert(""), up)
		w.converged()
	})
}

func TestUpRollsBackAnEpochThatNoRevertCanReach(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.cutOffEpoch()
		w.addHost("ws02")
		w.refuses(revert(""), "labctl up")
		w.do(up)
		w.converged()
	})
}
