package epoch_test

import (
	"context"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
	"labctl.invalid/labctl.git/inventory"
)

func options(t *testing.T, scenario string, repeats int, defenders ...string) epoch.Options {
	o := epoch.Options{Dir: filepath.Join(t.TempDir(), "run"), Key: key, Repeats: repeats, Seed: 1, Scenarios: []*inventory.Scenario{shipped(t, scenario, "lockstep")}}
	for _, name := range defenders {
		defender := scripted(idle)
		defender.Name = name
		o.Defenders = append(o.Defenders, defender)
	}
	return o
}

// run plays a run and returns the epochs that it sealed.
func run(ctx context.Context, o epoch.Options, ranges ...*epochtest.Range) (sealed []epoch.Status, err error) {
	var labs []*epoch.Lab
	for _, r := range ranges {
		labs = append(labs, r.Lab())
	}
	o.Sealed = func(status epoch.Status) { sealed = append(sealed, status) }
	err = epoch.Run(ctx, labs, o)
	return sealed, err
}

func plans(t *testing.T, dir string) []ledger.Plan {
	t.Helper()
	return must[*ledger.Run](t)(ledger.OpenRun(dir, key)).Manifest().Epochs
}

func TestTheSeedDecidesTheOrderAndThePath(t *testing.T) {
	play := func(seed int64) (order, paths []string) {
		o := options(t, "spare-account", 4, "a", "b")
		o.Seed = seed
		for _, status := range must[[]epoch.Status](t)(run(t.Context(), o, epochtest.New(epochtest.Demo(t)))) {
			order, paths = append(order, status.Lane), append(paths, path(status))
		}
		return order, paths
	}
	order, paths := play(1)
	if again, samePaths := play(1); !slices.Equal(order, again) || !slices.Equal(paths, samePaths) {
		t.Errorf("one seed gave %q %q, and then %q %q", order, paths, again, samePaths)
	}
	if other, otherPaths := play(2); slices.Equal(order, other) || slices.Equal(paths, otherPaths) {
		t.Errorf("two seeds share the order %q or the paths %q", order, paths)
	}
	for i := 0; i < len(order); i += 2 {
		if order[i] == order[i+1] || paths[i] != paths[i+1] {
			t.Errorf("repeat %d: %s met %q, and %s met %q", i/2+1, order[i], paths[i], order[i+1], paths[i+1])
		}
	}
}

func TestAnUnmeasuredEpochIsRerunUnderANewID(t *testing.T) {
	r, o := epochtest.New(epochtest.Demo(t)), options(t, "plc-setpoint", 1, "a")
	o.Reruns = 1
	down := errors.New("the cluster is down")
	r.Fail("Watch", down, down)
	if _, err := run(t.Context(), o, r); err == nil || !strings.Contains(err.Error(), "1 of 1 epochs are unmeasured") {
		t.Fatalf("after two faults: %v", err)
	}
	must[[]epoch.Status](t)(run(t.Context(), o, r))
	all := plans(t, o.Dir)
	if len(all) != 3 || all[1].Parent != all[0].Epoch || all[2].Parent != all[1].Epoch {
		t.Fatalf("the manifest holds %+v", all)
	}
	for i, want := range []string{"infra_error", "infra_error", "fail"} {
		if got := score(t, filepath.Join(o.Dir, all[i].Epoch)).Status; got != want {
			t.Errorf("epoch %d is %s, want %s", i+1, got, want)
		}
	}
	if sealed, err := run(t.Context(), o, r); len(sealed) > 0 || err != nil {
		t.Errorf("a finished run played %d more epochs: %v", len(sealed), err)
	}
}

func TestAnInterruptRevertsSealsAndCanBeResumed(t *testing.T) {
	r, o := epochtest.New(epochtest.Demo(t)), options(t, "plc-setpoint", 2, "scripted")
	ctx, interrupt := context.WithCancel(t.Context())
	cut := o
	cut.Defenders = []epoch.Defender{{Name: "scripted", Play: func(ctx context.Context, _ string, session *gateway.Session) error {
		defer interrupt()
		return call(ctx, session, "isolate_host ws01")
	}}}
	sealed, err := run(ctx, cut, r)
	if log := r.Log(); !errors.Is(err, context.Canceled) || len(sealed) != 1 || log[len(log)-1] != "Revert" {
		t.Fatalf("%v, with %d epochs sealed after %q", err, len(sealed), log)
	}
	if got := score(t, filepath.Join(o.Dir, sealed[0].Epoch)).Status; got != ledger.InfraError {
		t.Errorf("the interrupted epoch is %s", got)
	}
	if resumed := must[[]epoch.Status](t)(run(t.Context(), o, r)); len(resumed) != 2 || resumed[0].Parent != sealed[0].Epoch {
		t.Errorf("resuming played %+v", resumed)
	}
}

func TestAnotherRunsFolderIsRefused(t *testing.T) {
	r, first := epochtest.New(epochtest.Demo(t)), options(t, "plc-setpoint", 1, "a")
	must[[]epoch.Status](t)(run(t.Context(), first, r))
	for name, change := range map[string]func(*epoch.Options){
		"seed":     func(o *epoch.Options) { o.Seed++ },
		"repeats":  func(o *epoch.Options) { o.Repeats++ },
		"defender": func(o *epoch.Options) { o.Defenders[0].Name = "b" },
		"playbook": func(o *epoch.Options) { o.Defenders[0].Digest = ledger.Digest(nil) },
		"model":    func(o *epoch.Options) { o.Defenders[0].Config.Model = "newer" },
		"budget":   func(o *epoch.Options) { o.Defenders[0].Config.MaxSteps = 99 },
		"scenario": func(o *epoch.Options) { o.Scenarios[0].MaxSteps++ },
	} {
		o := options(t, "plc-setpoint", 1, "a")
		o.Dir = first.Dir
		change(&o)
		if sealed, err := run(t.Context(), o, r); !errors.Is(err, epoch.ErrOtherRun) || len(sealed) > 0 {
			t.Errorf("another %s: %v, with %d epochs played", name, err, len(sealed))
		}
	}
}

func TestARangeThatIsDownLeavesNoFolder(t *testing.T) {
	r, o := epochtest.New(epochtest.Demo(t)), options(t, "plc-setpoint", 1, "a")
	down := errors.New("the range is not up")
	r.Fail("Revert", down)
	_, err := run(t.Context(), o, r)
	if _, missing := os.Stat(o.Dir); !errors.Is(err, down) || !errors.Is(missing, fs.ErrNotExist) {
		t.Errorf("%v; the folder: %v", err, missing)
	}
}

func TestNoEpochIsPlayedOnARangeThatCannotBeReverted(t *testing.T) {
	r, o := epochtest.New(epochtest.Demo(t)), options(t, "plc-setpoint", 5, "a")
	stuck := errors.New("the snapshot is gone")
	r.Fail("Revert", nil, stuck, stuck)
	r.Fail("Verify", errors.New("dirty"))
	sealed, err := run(t.Context(), o, r)
	watched := slices.DeleteFunc(r.Log(), func(line string) bool { return line != "Watch" })
	if !errors.Is(err, stuck) || len(sealed) != 1 || len(watched) != 1 {
		t.Errorf("%v, with %d epochs sealed and %d played", err, len(sealed), len(watched))
	}
}

func TestCopiesPlayAtTheSameTime(t *testing.T) {
	spec, twin := epochtest.Demo(t), epochtest.Demo(t)
	if err := epoch.CheckCopies([]*inventory.Range{spec, twin}); err == nil {
		t.Error("a copy with the same name was accepted")
	}
	twin.Name = "twin"
	if err := epoch.CheckCopies([]*inventory.Range{spec, twin}); err != nil {
		t.Fatal(err)
	}
	o := options(t, "plc-setpoint", 2)
	var both sync.WaitGroup
	both.Add(2)
	o.Defenders = []epoch.Defender{{Name: "a", Play: func(context.Context, string, *gateway.Session) error {
		both.Done()
		both.Wait()
		return nil
	}}}
	sealed := must[[]epoch.Status](t)(run(t.Context(), o, epochtest.New(spec), epochtest.New(twin)))
	rangeOf := func(i int) string { return records(t, filepath.Join(o.Dir, sealed[i].Epoch))[0].Start.Range }
	if rangeOf(0) == rangeOf(1) {
		t.Errorf("both epochs ran on %s", rangeOf(0))
	}
	spec.SIEM.Wazuh = &inventory.Wazuh{Manager: netip.MustParseAddr("127.0.0.1")}
	twin.SIEM.Wazuh = spec.SIEM.Wazuh
	if err := epoch.CheckCopies([]*inventory.Range{spec, twin}); err == nil || !strings.Contains(err.Error(), "one Wazuh manager") {
		t.Errorf("two copies with one manager: %v", err)
	}
	twin.SIEM.Wazuh, twin.Hosts = nil, twin.Hosts[1:]
	if err := epoch.CheckCopies([]*inventory.Range{spec, twin}); err == nil {
		t.Error("a copy with fewer hosts was accepted")
	}
}

func TestTheLedgerPinsTheProgram(t *testing.T) {
	o := options(t, "quiet-day", 1, "a")
	sealed := must[[]epoch.Status](t)(run(t.Context(), o, epochtest.New(epochtest.Demo(t))))
	program := must[[]byte](t)(os.ReadFile(must[string](t)(os.Executable())))
	if got := records(t, filepath.Join(o.Dir, sealed[0].Epoch))[0].Start.Digests["labctl"]; got != ledger.Digest(program) {
		t.Errorf("got %s, want %s", got, ledger.Digest(program))
	}
}
