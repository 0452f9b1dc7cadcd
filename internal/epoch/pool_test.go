package epoch_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
)

func copies(t *testing.T, n int) (ranges []*epochtest.Range) {
	for i := range n {
		spec := epochtest.Demo(t)
		spec.Name = fmt.Sprint("copy", i)
		ranges = append(ranges, epochtest.New(spec))
	}
	return ranges
}

func count(r *epochtest.Range, line string) int {
	return len(slices.DeleteFunc(r.Log(), func(other string) bool { return other != line }))
}

// heldRange lets a test act before each revert.
type heldRange struct {
	*epochtest.Range
	before func()
}

func (r heldRange) Revert(ctx context.Context) error {
	r.before()
	return r.Range.Revert(ctx)
}

func TestTheNextEpochIsPlayedWhileTheLastOneReverts(t *testing.T) {
	o, second := options(t, "quiet-day", 2), make(chan struct{})
	var playing, played, warmed atomic.Int32
	o.Parallel = 1
	o.Defenders = []epoch.Defender{{Name: "a", Play: func(context.Context, string, *gateway.Session) error {
		if playing.Add(1) > 1 {
			t.Error("two epochs are in play")
		}
		for warmed.Load() == 0 {
			time.Sleep(time.Millisecond)
		}
		if playing.Add(-1); played.Add(1) == 2 {
			close(second)
		}
		return nil
	}}}
	var labs []*epoch.Lab
	for _, r := range copies(t, 2) {
		lab := r.Lab()
		lab.Warm = func(context.Context, string) error { warmed.Add(1); return nil }
		lab.Range = heldRange{r, func() {
			if played.Load() > 0 {
				<-second
			}
		}}
		labs = append(labs, lab)
	}
	if err := epoch.Run(t.Context(), labs, o); err != nil {
		t.Fatal(err)
	}
}

func TestAStandbyThatFailsItsCheckIsRevertedBeforeItPlays(t *testing.T) {
	defer func(usual time.Duration) { *epoch.StandbyInterval = usual }(*epoch.StandbyInterval)
	*epoch.StandbyInterval = time.Millisecond
	o, ranges := options(t, "quiet-day", 2), copies(t, 2)
	for _, r := range ranges {
		r.Fail("Verify", errors.New("ws01 is stopped"))
	}
	mended := func(r *epochtest.Range) bool {
		return strings.HasPrefix(strings.Join(r.Log(), " "), "Revert Verify Revert")
	}
	o.Parallel = 1
	o.Defenders = []epoch.Defender{{Name: "a", Play: func(ctx context.Context, _ string, _ *gateway.Session) error {
		for !slices.ContainsFunc(ranges, mended) && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		return nil
	}}}
	if sealed := must[[]epoch.Status](t)(run(t.Context(), o, ranges...)); len(sealed) != 2 {
		t.Errorf("sealed %+v", sealed)
	}
}

func TestACopyThatFailsIsSetAside(t *testing.T) {
	always := slices.Repeat([]error{errors.New("the node is gone")}, 100)
	for name, c := range map[string]struct {
		method  string
		results []error
		most    int // epochs that it may begin
	}{
		"from the start":        {"Revert", always, 0},
		"after an epoch":        {"Revert", append([]error{nil}, always...), 1},
		"though it does revert": {"Watch", always, 19},
	} {
		t.Run(name, func(t *testing.T) {
			o, ranges := options(t, "quiet-day", 20, "a"), copies(t, 2)
			o.Reruns = 1
			ranges[0].Fail(c.method, c.results...)
			sealed := must[[]epoch.Status](t)(run(t.Context(), o, ranges...))
			if lost := count(ranges[0], "Watch"); lost > c.most || len(sealed) != 20+lost || count(ranges[1], "Watch") != 20 {
				t.Errorf("the bad copy began %d epochs and the good one %d, and %d are sealed", lost, count(ranges[1], "Watch"), len(sealed))
			}
		})
	}
}

func TestALedgerThatCannotBeBegunIsTriedAgain(t *testing.T) {
	o, r := options(t, "quiet-day", 2, "a"), copies(t, 1)[0]
	var obstacle string
	reverts, lab := 0, r.Lab()
	lab.Range = heldRange{r, func() {
		switch reverts++; reverts {
		case 2:
			obstacle = filepath.Join(o.Dir, plans(t, o.Dir)[1].Epoch)
			must[any](t)(nil, os.Symlink("nowhere", obstacle))
		case 3:
			must[any](t)(nil, os.Remove(obstacle))
		}
	}}
	if err := epoch.Run(t.Context(), []*epoch.Lab{lab}, o); err != nil || len(plans(t, o.Dir)) != 2 || reverts != 4 {
		t.Errorf("%v, with %d reverts and the plans %+v", err, reverts, plans(t, o.Dir))
	}
}
