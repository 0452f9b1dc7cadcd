package process

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

// TestMain doubles as a service that publishes its process id, and as a
// program that starts a tethered one and exits.
func TestMain(m *testing.M) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	var err error
	switch os.Args[min(1, len(os.Args)-1)] {
	case "serve":
		err = Serve(ctx, os.Stdin, os.Stdout, pretend)
	case "tether":
		spec := specFor("work")
		spec.Tethered = true
		_, err = Registry{os.Args[2]}.Ensure(ctx, spec, new(int))
	default:
		stop()
		os.Exit(m.Run())
	}
	if err != nil {
		os.Exit(1)
	}
}

func pretend(ctx context.Context, config json.RawMessage, ready func(any) error) (err error) {
	switch string(config) {
	case `"fail"`:
		return errors.New("the port is taken")
	case `"work"`:
		err = ready(os.Getpid())
	}
	<-ctx.Done()
	return err
}

func specFor(behaviour string) Spec {
	return Spec{Name: "one", Command: []string{os.Args[0], "serve"}, Config: behaviour}
}

func newRegistry(t *testing.T) Registry {
	r := Registry{t.TempDir()}
	t.Cleanup(func() { _ = r.Stop("one") })
	return r
}

func awaitRunning(t *testing.T, r Registry, want int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(pollInterval) {
		if names, err := r.Running(); err == nil && len(names) == want {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("running: %v, %v; want %d", names, err, want)
		}
	}
}

func TestConcurrentCallersShareOneProcess(t *testing.T) {
	r := newRegistry(t)
	pids, starts := make([]int, 4), make([]bool, 4)
	var callers sync.WaitGroup
	for i := range pids {
		callers.Go(func() {
			var err error
			if starts[i], err = r.Ensure(t.Context(), specFor("work"), &pids[i]); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	if len(slices.Compact(pids)) != 1 || len(slices.DeleteFunc(starts, func(s bool) bool { return !s })) != 1 {
		t.Errorf("process ids %v, starts %v", pids, starts)
	}
	if err := r.Stop("one"); err != nil {
		t.Fatal(err)
	}
	if found, err := r.Find("one", new(int)); found || err != nil {
		t.Errorf("after Stop: found %v, %v", found, err)
	}
}

func TestAKilledServiceIsStartedAnew(t *testing.T) {
	r := newRegistry(t)
	var first, second int
	if _, err := r.Ensure(t.Context(), specFor("work"), &first); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Kill(first, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	awaitRunning(t, r, 0)
	if started, err := r.Ensure(t.Context(), specFor("work"), &second); !started || err != nil || first == second {
		t.Errorf("started %v, %v, process ids %d and %d", started, err, first, second)
	}
}

func TestAFailedStartGivesItsCause(t *testing.T) {
	_, err := newRegistry(t).Ensure(t.Context(), specFor("fail"), new(int))
	if err == nil || err.Error() != "the port is taken" {
		t.Errorf("got %v", err)
	}
}

func TestACancelledStartLeavesNoProcess(t *testing.T) {
	r := newRegistry(t)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := r.Ensure(ctx, specFor("hang"), new(int))
		ended <- err
	}()
	awaitRunning(t, r, 1)
	cancel()
	err := <-ended
	if names, _ := r.Running(); !errors.Is(err, context.Canceled) || len(names) != 0 {
		t.Errorf("got %v with %v running", err, names)
	}
}

func TestATetheredServiceEndsWithItsStarter(t *testing.T) {
	r := newRegistry(t)
	if err := exec.Command(os.Args[0], "tether", r.Dir).Run(); err != nil {
		t.Fatal(err)
	}
	awaitRunning(t, r, 0)
}

func TestRecordVersions(t *testing.T) {
	r := Registry{t.TempDir()}
	alive := flock.New(r.path("one", ".lock"))
	defer alive.Close()
	sample, err := os.ReadFile("testdata/record-v1.json")
	if err := errors.Join(err, alive.Lock()); err != nil {
		t.Fatal(err)
	}
	var info struct{ URL string }
	find := func(record []byte) error {
		if err := os.WriteFile(r.path("one", ".json"), record, 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := r.Find("one", &info)
		return err
	}
	if err := find(sample); err != nil || info.URL != "https://127.0.0.1:8006" {
		t.Errorf("the sample gives %+v, %v", info, err)
	}
	if err := find([]byte(`{"version":2,"info":[]}`)); err == nil || !strings.Contains(err.Error(), "another version of labctl") {
		t.Errorf("a newer record gives %v", err)
	}
}
