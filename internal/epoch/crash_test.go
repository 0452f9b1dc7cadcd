package epoch_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
)

const victimDir = "LABCTL_TEST_VICTIM_DIR"

var victimCalls = []string{idle, "isolate_host ws01", "reset_user clerk1", "release_host ws01", "submit_report"}

// loudRange prints each change before it makes it.
type loudRange struct{ *epochtest.Range }

func (r loudRange) Isolate(ctx context.Context, host string) error {
	fmt.Println("acted isolate_host")
	return r.Range.Isolate(ctx, host)
}

func (r loudRange) Release(ctx context.Context, host string) error {
	fmt.Println("acted release_host")
	return r.Range.Release(ctx, host)
}

func (r loudRange) ResetUser(ctx context.Context, user string) error {
	fmt.Println("acted reset_user")
	return r.Range.ResetUser(ctx, user)
}

func (r loudRange) Revert(ctx context.Context) error {
	fmt.Println("reverting")
	return r.Range.Revert(ctx)
}

// playVictim plays two epochs into dir, and with loud prints what it does and what the gateway acknowledges.
func playVictim(t *testing.T, dir string, loud bool) error {
	r := epochtest.New(epochtest.Demo(t))
	lab, o := r.Lab(), options(t, "plc-setpoint", 2)
	o.Dir, o.Defenders = dir, []epoch.Defender{scripted(victimCalls[:len(victimCalls)-1]...)}
	if loud {
		lab.Range = loudRange{r}
		o.Defenders[0].Play = func(ctx context.Context, _ string, session *gateway.Session) error {
			for _, line := range victimCalls {
				if err := call(ctx, session, line); err != nil {
					return err
				}
				fmt.Println("acknowledged", strings.Fields(line)[0])
			}
			return nil
		}
	}
	return epoch.Run(t.Context(), []*epoch.Lab{lab}, o)
}

// killVictim runs this test in another process, kills it a moment after its nth line, and counts its lines.
func killVictim(t *testing.T, dir string, nth int) map[string]int {
	victim := exec.Command(os.Args[0], "-test.run=^TestKillLosesNothing$")
	victim.Env = append(os.Environ(), victimDir+"="+dir, "TMPDIR="+t.TempDir())
	output, err := victim.StdoutPipe()
	if err == nil {
		err = victim.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	said := map[string]int{}
	for lines, n := bufio.NewScanner(output), 1; lines.Scan(); n++ {
		if said[lines.Text()]++; n == nth {
			time.Sleep(time.Duration(nth%3) * 300 * time.Microsecond)
			_ = victim.Process.Kill()
		}
	}
	_ = victim.Wait()
	return said
}

func TestKillLosesNothing(t *testing.T) {
	if dir := os.Getenv(victimDir); dir != "" {
		if err := playVictim(t, dir, true); err != nil {
			t.Fatal(err)
		}
		return
	}
	const lines = 19 // a revert, and for each epoch 3 changes, 5 replies and a revert
	crashed := 0
	for nth := 1; nth <= lines; nth++ {
		dir := filepath.Join(t.TempDir(), "run")
		said := killVictim(t, dir, nth)
		left := map[string][]ledger.Record{}
		recorded := map[string]int{}
		for _, file := range must[[]string](t)(filepath.Glob(filepath.Join(dir, "*", ledger.LedgerFile))) {
			all := records(t, filepath.Dir(file))
			left[filepath.Dir(file)] = all
			for _, record := range all {
				if record.Intent != nil {
					recorded["acted "+record.Intent.Tool]++
				} else if record.Outcome != nil {
					recorded["acknowledged "+all[record.Outcome.Intent-1].Intent.Tool]++
				}
			}
		}
		for line, times := range said {
			if strings.HasPrefix(line, "ac") && recorded[line] < times {
				t.Errorf("killed at line %d: %s %d times, and the ledgers hold %d", nth, line, times, recorded[line])
			}
		}

		if err := playVictim(t, dir, false); err != nil {
			t.Fatalf("resuming after line %d: %v", nth, err)
		}
		for epochDir, before := range left {
			after := records(t, epochDir)
			if !slices.EqualFunc(before, after[:len(before)], func(a, b ledger.Record) bool { return a.Kind == b.Kind && a.Time.Equal(b.Time) }) {
				t.Errorf("killed at line %d: resuming changed the records in %s", nth, epochDir)
			}
		}
		measured := 0
		for _, plan := range plans(t, dir) {
			if score(t, filepath.Join(dir, plan.Epoch)).Success != nil {
				measured++
			} else {
				crashed++
			}
		}
		if measured != 2 {
			t.Errorf("killed at line %d: %d epochs are measured after resuming, want 2", nth, measured)
		}
	}
	if crashed == 0 {
		t.Error("no kill landed inside an epoch")
	}
}
