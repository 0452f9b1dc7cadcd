package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/app"
	"labctl.invalid/labctl.git/internal/base/home"
	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/internal/defender"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/guest/probe"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision"
)

var faultEpochs = flag.Int("faults-epochs", 0, "play this many epochs in TestFaultsWithoutGuests")

// orderVariable makes TestFaultsWithoutGuests the controller, and holds its order.
const orderVariable = "LABCTL_TEST_ORDER"

const guestlessCopies = 3

// order is what the controller's process is told.
type order struct {
	Site       inventory.Proxmox
	Search     string
	Home, Disk string
	Epochs     int
}

// TestFaultsWithoutGuests plays on three copies, one of them standing by. The
// provisioner, the node's API, OpenSearch and the ledgers are real.
func TestFaultsWithoutGuests(t *testing.T) {
	if text := os.Getenv(orderVariable); text != "" {
		jsonLines[order](t, text)[0].control(t)
		return
	}
	if *faultEpochs == 0 {
		t.Skip("it takes long; run make faults")
	}
	b := &bench{filepath.Join(scratch, "bin", "labctl"), t.TempDir(), t.TempDir()}
	if err := errors.Join(b.install(testenv.Root(t)), os.Symlink(testenv.Cache(t), home.At(b.home).Cache)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.run(t, "local", "stop") })
	var fake atomic.Bool
	node := nodetest.Start(t, nodetest.Options{Exec: playCommands(&fake)})
	node.AddTemplate(9999, "own")
	o := order{node.Proxmox(), jsonLines[struct{ Search string }](t, b.run(t, "local", "start", "--json"))[0].Search, b.home, smallDisk(t), *faultEpochs}
	desks, vmids := map[string]int{}, []int(nil)
	for _, s := range o.open(t) {
		must(s.vms.Up(t.Context()))(t)
		for _, host := range must(s.vms.Status(t.Context()))(t).Hosts {
			if vmids = append(vmids, host.VMID); host.Name == "ws01" {
				desks[s.Spec.Name] = host.VMID
			}
		}
		_ = s.vms.Close() // for the controller to lock
	}
	f := &faultRun{T: t, bench: b, disk: o.Disk, between: 15 * time.Second}
	f.controller = func() *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestFaultsWithoutGuests$", "-test.timeout=0")
		cmd.Env = append(os.Environ(), orderVariable+"="+string(must(json.Marshal(o))(t)), "TMPDIR="+b.dir)
		return cmd
	}
	f.plant = func(rangeName, epoch string) (found []string, _ error) {
		node.Guest(desks[rangeName], func(g *nodetest.Guest) {
			found = slices.Collect(maps.Keys(g.Files))
			g.Files[epoch] = ""
		})
		return found, nil
	}
	killed := 0
	f.faults = map[string]func(){
		"QEMU is killed": func() { killed += 7; node.Kill(vmids[killed%len(vmids)]) },
		"a rollback does nothing": func() {
			fake.Store(true)
			eventually(t, "a rollback is faked", func() bool { return !fake.Load() || f.finished.Load() })
		},
	}
	f.play()
	if measured := f.audit()["measured"]; measured != *faultEpochs {
		t.Errorf("%d of %d epochs are measured", measured, *faultEpochs)
	}
}

// playCommands runs the commands of [guestless]. Once fake is set, the next rollback of a ws01 leaves its disk as it was.
func playCommands(fake *atomic.Bool) func(*nodetest.Guest, []string, []byte) nodetest.Result {
	kept := map[int]map[string]string{}
	return func(g *nodetest.Guest, args []string, _ []byte) (result nodetest.Result) {
		switch args[0] {
		case "mark":
			if g.Files[args[1]] = ""; strings.HasPrefix(g.Name, "ws01.") && fake.Swap(false) {
				kept[g.VMID] = maps.Clone(g.Files)
			}
		case "check":
			maps.Copy(g.Files, kept[g.VMID])
			delete(kept, g.VMID)
			if _, found := g.Files[args[1]]; found {
				result = nodetest.Result{Status: 1, Stderr: "marker: it outlived the revert"}
			}
		}
		return result
	}
}

func (o order) open(t *testing.T) (copies []*guestless) {
	first := epochtest.Demo(t)
	first.Proxmox, first.SIEM.Search, first.SIEM.Intake = &o.Site, &inventory.Server{URL: o.Search}, netip.MustParseAddrPort("127.77.0.1:9280")
	for i := range first.Hosts {
		first.Hosts[i].Template = "own"
	}
	for _, spec := range must(app.CopiesOf(first, guestlessCopies))(t) {
		s := &guestless{Range: epochtest.New(spec), store: must(detect.Open(spec))(t)}
		s.intake = detect.NewIntake(s.store.Client(), intakeKey)
		s.vms = must(provision.Open(spec, filepath.Join(o.Disk, spec.Name), s))(t)
		t.Cleanup(func() { _ = s.vms.Close() })
		copies = append(copies, s)
	}
	return copies
}

// control is `labctl run` for ranges without guests.
func (o order) control(t *testing.T) {
	ctx, server := progress.To(t.Context(), os.Stderr), gateway.NewServer()
	served := httptest.NewServer(server)
	defer served.Close()
	var labs []*epoch.Lab
	for _, s := range o.open(t) {
		must(s.store.LoadRules(ctx))(t)
		labs = append(labs, &epoch.Lab{Spec: s.Spec, Range: s, Watch: s.watch, Warm: s.store.PrepareEpoch, History: filepath.Join(o.Disk, "history")})
	}
	scenario := must(must(inventory.LoadScenarios("testdata/soak.yaml"))(t)[0].Bind(labs[0].Spec, 0))(t)
	scenario.Pace = "lockstep"
	remote := defender.Remote("remote", time.Minute, func(ctx context.Context, in defender.Invitation) error {
		in.URL = served.URL
		fmt.Println(string(must(json.Marshal(in))(t)))
		<-ctx.Done()
		return nil
	})
	if err := epoch.Run(ctx, labs, epoch.Options{
		Dir: filepath.Join(o.Disk, "run"), Key: must(ledger.ControllerKey(home.At(o.Home).Keys()))(t), Server: server,
		Scenarios: []*inventory.Scenario{scenario}, Defenders: []epoch.Defender{remote},
		Repeats: o.Epochs, Reruns: 10, Parallel: guestlessCopies - 1, RetryFor: 5 * time.Minute,
	}); err != nil {
		t.Error(err)
	}
}

var intakeKey = detect.IntakeKey("for a test")

// guestless is a range whose VMs are the node's, and whose people and programs are simulated. It is its own [provision.Software].
type guestless struct {
	*epochtest.Range
	vms    *provision.Range
	store  *detect.Store
	intake http.Handler
}

func (*guestless) Fingerprint(*inventory.Host) (string, error)                   { return "none", nil }
func (*guestless) Configure(context.Context, provision.Machines, []string) error { return nil }
func (*guestless) Retire(context.Context, provision.Machines, string) error      { return nil }
func (*guestless) Flush(context.Context, provision.Machine) error                { return nil }
func (*guestless) Resume(context.Context, provision.Machine) error               { return nil }

func tell(ctx context.Context, m provision.Machine, args ...string) error {
	result, err := m.Agent(ctx, provision.Command{Args: args})
	return cmp.Or(err, result.Err())
}

func (*guestless) Mark(ctx context.Context, m provision.Machine, marker string) error {
	return tell(ctx, m, "mark", "/marker"+marker)
}

func (s *guestless) Check(ctx context.Context, m provision.Machine, marker string) error {
	if err := tell(ctx, m, "check", "/marker"+marker); err != nil {
		return err
	}
	return s.report(ctx, m.Host().Name, probe.New())
}

// report sends a probe's event until the intake has it, as a sensor does, and waits for it.
func (s *guestless) report(ctx context.Context, host, word string) error {
	line := fmt.Sprintf(`{"@timestamp":%q,"event":{"id":%q},"process":{"command_line":%[2]q}}`, time.Now().UTC().Format(time.RFC3339), word)
	for {
		request, answer := httptest.NewRequestWithContext(ctx, http.MethodPost, "/v1/events", strings.NewReader(line)), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+intakeKey.Token(s.Spec.Name, host))
		if s.intake.ServeHTTP(answer, request); answer.Code == http.StatusOK {
			return s.store.AwaitProbe(ctx, host, word)
		}
		if err := wait.For(ctx, time.Second); err != nil {
			return err
		}
	}
}

func (s *guestless) Verify(ctx context.Context) error { return s.vms.Verify(ctx) }

func (s *guestless) Revert(ctx context.Context) error {
	_, err := s.vms.Revert(ctx, provision.Baseline)
	return errors.Join(err, s.Range.Revert(ctx))
}

func (s *guestless) Isolate(ctx context.Context, host string) error {
	return errors.Join(s.vms.Isolate(ctx, host), s.Range.Isolate(ctx, host))
}

func (s *guestless) PowerStates(ctx context.Context) (map[string]string, error) {
	return (&app.Lab{Range: s.vms}).PowerStates(ctx)
}

func (s *guestless) watch(ctx context.Context, id string) (epoch.Telemetry, error) {
	if err := s.vms.MarkPlayed(ctx, id); err != nil {
		return nil, err
	}
	telemetry, err := epoch.WatchStore(s.store)(ctx, id)
	if err != nil {
		return nil, err
	}
	return reporting{telemetry, telemetry.(epoch.Stored), s}, nil
}

// reporting is telemetry whose probes come from [guestless.report].
type reporting struct {
	epoch.Telemetry
	epoch.Stored
	from *guestless
}

func (r reporting) AwaitProbe(ctx context.Context, host, word string) error {
	return r.from.report(ctx, host, word)
}
