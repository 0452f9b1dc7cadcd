package app

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/base/home"
	"labctl.invalid/labctl.git/internal/local/services"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// demoFile writes the demo's range file, with each pair of edits made to it, and returns its path.
func demoFile(t *testing.T, edits ...string) string {
	text, err := inventory.Template("demo")
	must(t, err)
	path := filepath.Join(t.TempDir(), "range.yaml")
	must(t, os.WriteFile(path, []byte(strings.NewReplacer(edits...).Replace(string(text))), 0o600))
	return path
}

func demoRange(t *testing.T, edits ...string) *inventory.Range {
	spec, err := inventory.Load(demoFile(t, edits...))
	must(t, err)
	return spec
}

func emptyMachine(t *testing.T) *services.Services {
	t.Setenv("LABCTL_ACCEL", "tcg")
	return &services.Services{Dirs: home.At(t.TempDir())}
}

func look(t *testing.T, spec *inventory.Range, local *services.Services) *Lab {
	l, err := Open(t.Context(), spec, local, Look)
	must(t, err)
	t.Cleanup(func() { must(t, l.Close()) })
	return l
}

func TestALookPlansTheTemplateFirstAndLeavesTheRangeFileAlone(t *testing.T) {
	spec, local := demoRange(t), emptyMachine(t)
	changes, err := look(t, spec, local).Plan(t.Context())
	must(t, err)
	if len(changes) <= len(spec.Hosts) || changes[0].Action != "template" {
		t.Errorf("changes: %+v", changes)
	}
	pinned := slices.ContainsFunc(spec.Hosts, func(h inventory.Host) bool { return h.Template != "" })
	if spec.Proxmox != nil || pinned || local.NodeExists() {
		t.Errorf("site %v, a template pinned: %v, a node kept: %v", spec.Proxmox, pinned, local.NodeExists())
	}
}

func TestWorkOnARangeThatWasNeverBuiltStartsNothing(t *testing.T) {
	local := emptyMachine(t)
	if _, err := Open(t.Context(), demoRange(t), local, Work); !errors.Is(err, provision.ErrNotUp) || local.NodeExists() || local.SearchExists() {
		t.Errorf("got %v", err)
	}
}

func TestANetworkMayNotOverlapTheLocalManagementNetwork(t *testing.T) {
	_, err := Open(t.Context(), demoRange(t, "10.10.40.", "10.254.0."), emptyMachine(t), Look)
	if err == nil || !strings.Contains(err.Error(), "range.yaml: the network ot") {
		t.Errorf("got %v", err)
	}
}

func TestAnOperatorsFailedIsolationIsStillInTheJournal(t *testing.T) {
	local := emptyMachine(t)
	if err := look(t, demoRange(t), local).Contain(t.Context(), "ws01", true); err == nil {
		t.Fatal("a host without a VM was isolated")
	}
	journal, err := os.ReadFile(filepath.Join(local.Dirs.Range("demo"), "operator.jsonl"))
	must(t, err)
	intent, outcome := strings.Index(string(journal), `"isolate_host"`), strings.Index(string(journal), `"ok":false`)
	if intent < 0 || outcome < intent {
		t.Errorf("journal:\n%s", journal)
	}
}

func TestTheIntakeFallsBackOnLoopbackForATunnel(t *testing.T) {
	for declared, want := range map[string]string{"127.0.0.1:9280": "127.0.0.1:9280", "192.0.2.7:9281": "127.0.0.1:9281"} {
		l := &Lab{declared: &inventory.Range{}}
		l.declared.SIEM.Intake = netip.MustParseAddrPort(declared)
		if got, direct := l.intakeAddress(); got.String() != want || direct != (declared == want) {
			t.Errorf("%s: got %s, direct %v", declared, got, direct)
		}
	}
}

func TestAnEpochMarksTheRangeBeforeItWatches(t *testing.T) {
	cluster := httptest.NewServer(http.NotFoundHandler())
	defer cluster.Close()
	spec, local := demoRange(t), emptyMachine(t)
	spec.SIEM.Search = &inventory.Server{URL: cluster.URL}
	l := look(t, spec, local)
	l.rulesDigest = "loaded"
	ready, err := l.Epochs(t.Context())
	must(t, err)
	if _, err := ready.Watch(t.Context(), "e001"); err == nil {
		t.Fatal("a cluster without rules was watched")
	}
	status, err := l.Status(t.Context())
	if err != nil || !strings.Contains(status.Dirty, "e001") {
		t.Errorf("got %q, %v", status.Dirty, err)
	}
	if states, err := l.PowerStates(t.Context()); err != nil || states["ws01"] != "absent" {
		t.Errorf("got the states %v, %v", states, err)
	}
}
