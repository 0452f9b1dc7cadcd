package detect_test

import (
	"context"
	"crypto/ed25519"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/defender"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/guest/probe"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
	"labctl.invalid/labctl.git/internal/testutil/searchtest"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision"
	"labctl.invalid/labctl.git/scorer"
)

var sealKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// site is the demo range with simulated guests. The search cluster, the
// provisioner and the local node's API, which holds the VMs' settings, are real.
type site struct {
	*epochtest.Range
	node  *nodetest.Cluster
	vms   *provision.Range
	store *detect.Store

	// probed plays the agent when labctl probes a host, and isolated hears of each isolation.
	probed   func(host, word string)
	isolated func()
}

func newSite(tb testing.TB, agent inventory.Agent, rules ...string) *site {
	spec := epochtest.Demo(tb)
	spec.Name, spec.SIEM.Agent, spec.SIEM.Search = searchtest.Name(tb), agent, new(searchtest.Server(tb))
	spec.SIEM.Intake = netip.MustParseAddrPort("127.77.0.1:9280")
	s := &site{Range: epochtest.New(spec), node: nodetest.Start(tb, nodetest.Options{}), probed: func(string, string) {}}
	spec.Proxmox = new(s.node.Proxmox())
	s.node.AddTemplate(9999, "own")
	for i := range spec.Hosts {
		spec.Hosts[i].Template = "own"
	}
	var err error
	s.vms, err = provision.Open(spec, tb.TempDir(), noSoftware{})
	check(tb, err)
	tb.Cleanup(func() { s.vms.Close() })
	_, err = s.vms.Up(tb.Context())
	check(tb, err)
	reporting := *spec
	if agent != inventory.AgentSensor { // The vendors' documents are those of Windows.
		reporting.Hosts = slices.Clone(spec.Hosts)
		for i := range reporting.Hosts {
			reporting.Hosts[i].OS = inventory.Windows11
		}
	}
	s.store, err = detect.Open(&reporting)
	check(tb, err)
	_, err = s.store.LoadRules(tb.Context(), rules...)
	check(tb, err)
	return s
}

type noSoftware struct{}

func (noSoftware) Fingerprint(*inventory.Host) (string, error)                   { return "none", nil }
func (noSoftware) Configure(context.Context, provision.Machines, []string) error { return nil }
func (noSoftware) Retire(context.Context, provision.Machines, string) error      { return nil }
func (noSoftware) Flush(context.Context, provision.Machine) error                { return nil }
func (noSoftware) Mark(context.Context, provision.Machine, string) error         { return nil }
func (noSoftware) Resume(context.Context, provision.Machine) error               { return nil }
func (noSoftware) Check(context.Context, provision.Machine, string) error        { return nil }

func (s *site) Isolate(ctx context.Context, host string) error {
	if err := s.vms.Isolate(ctx, host); err != nil {
		return err
	}
	s.isolated()
	return s.Range.Isolate(ctx, host)
}

func (s *site) Revert(ctx context.Context) error {
	_, err := s.vms.Revert(ctx, provision.Baseline)
	return errors.Join(err, s.Range.Revert(ctx))
}

func (s *site) Machines(ctx context.Context) (remote.Machines, error) {
	simulated, err := s.Range.Machines(ctx)
	machines := remote.Machines{}
	for name, machine := range simulated {
		machines[name] = probeable{machine, s}
	}
	return machines, err
}

type probeable struct {
	remote.Machine
	site *site
}

func (m probeable) Run(ctx context.Context, command remote.Command) (remote.Result, error) {
	for _, arg := range command.Args {
		if strings.HasPrefix(arg, probe.Prefix) {
			m.site.probed(m.Host().Name, arg)
		}
	}
	return m.Machine.Run(ctx, command)
}

// start begins an epoch of a shipped scenario against the restrained playbook.
func (s *site) start(ctx context.Context, tb testing.TB, name, pace string, pause time.Duration) *epoch.Epoch {
	scenarios, err := inventory.LoadScenarios(name)
	check(tb, err)
	scenarios[0].Pace, scenarios[0].Pause = pace, pause
	scenario, err := scenarios[0].Bind(s.Spec, 0)
	check(tb, err)
	defender, err := defender.Playbook("restrained")
	check(tb, err)
	lab := &epoch.Lab{Spec: s.Spec, Range: s, Watch: epoch.WatchStore(s.store)}
	series, err := epoch.OpenSeries(ctx, tb.TempDir(), sealKey, lab)
	check(tb, err)
	e, err := series.Start(ctx, lab, epoch.Setup{Scenario: scenario, Defender: defender})
	check(tb, err)
	return e
}

// retagged lists the VMs whose first range NIC is not as it was in before.
func (s *site) retagged(before map[string]string) (names []string) {
	for name, nic := range s.nics() {
		if before[name] != nic {
			names = append(names, name)
		}
	}
	return names
}

func (s *site) nics() map[string]string {
	nics := map[string]string{}
	for _, vm := range s.node.VMs() {
		nics[strings.TrimSuffix(vm.Config["name"], "."+s.Spec.Name)] = vm.Config["net1"]
	}
	return nics
}

func TestVendorDocumentsLeadToAnIsolationAndAScore(t *testing.T) {
	spellings := map[string]func(string) string{
		"defend": strings.ToUpper,
		"winlog": func(host string) string { return strings.ToUpper(host) + ".Corp.Range.Test" },
		"wazuh":  func(host string) string { return host + ".corp.range.test" },
	}
	for _, vendor := range detect.Vendors {
		t.Run(vendor.Name, func(t *testing.T) {
			t.Parallel() // Up waits for the firewall's cycle.
			s := newSite(t, vendor.Agent)
			streams := slices.DeleteFunc(slices.Clone(detect.Vendors), func(v detect.Vendor) bool { return v.Agent != vendor.Agent })
			indices, spell, baseline := map[string]string{}, spellings[vendor.Name], s.nics()
			for _, stream := range streams {
				indices[stream.Name] = stream.Install(t, s.store)
			}
			var mu sync.Mutex
			var moved []string
			shipped, records := 0, 0
			s.isolated = func() { moved = s.retagged(baseline) }
			s.probed = func(host, word string) {
				mu.Lock()
				defer mu.Unlock()
				for log := s.Log(); shipped < len(log); shipped++ {
					if who, command, _ := strings.Cut(log[shipped], ": "); strings.Contains(command, "Downloads") {
						where, user, _ := strings.Cut(who, " ")
						records++
						vendor.Ship(t, s.store, indices[vendor.Name], detect.DownloadedScript(records, spell(where), user))
					}
				}
				records++
				for _, stream := range streams {
					stream.Ship(t, s.store, indices[stream.Name], detect.Launch{Record: records, Time: time.Now(), Host: spell(host), User: "labctl", Command: "cmd.exe /c echo " + word})
				}
			}

			e := s.start(t.Context(), t, "plc-setpoint", "lockstep", time.Millisecond)
			_, err := e.Wait()
			check(t, err)
			score, err := scorer.ScoreEpoch(e.Dir(), ledger.Public(sealKey))
			check(t, err)
			if !slices.Equal(moved, []string{"ws01"}) || len(s.retagged(baseline)) > 0 {
				t.Errorf("retagged %q in the epoch, and %q after it", moved, s.retagged(baseline))
			}
			if score.Status != "pass" || *score.FalsePositives != 0 || score.SecondsToContainment == nil {
				t.Errorf("the score is %s: %s", score.Status, score.Reason)
			}
			text, err := os.ReadFile(filepath.Join(e.Dir(), ledger.LedgerFile))
			check(t, err)
			if !strings.Contains(string(text), "Script Run From a Download Folder on Windows") {
				t.Error("the ledger lacks the rule's alert")
			}
		})
	}
}
