package services

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"

	"labctl.invalid/labctl.git/internal/base/home"
	"labctl.invalid/labctl.git/inventory"
)

// TestMain doubles as `labctl local serve NAME`.
func TestMain(m *testing.M) {
	if len(os.Args) != 4 || os.Args[2] != "serve" {
		os.Exit(m.Run())
	}
	ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	if Serve(ctx, os.Args[3], os.Stdin, os.Stdout) != nil {
		os.Exit(1)
	}
}

func newServices(t *testing.T) *Services {
	t.Setenv("LABCTL_ACCEL", "tcg")
	s := &Services{Dirs: home.At(t.TempDir()), Tethered: true}
	t.Cleanup(func() { _, _ = s.Stop() })
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectRunning(t *testing.T, s *Services, want ...string) {
	t.Helper()
	if got, err := registry(s.Dirs).Running(); err != nil || !slices.Equal(got, want) {
		t.Errorf("running: got %v, %v; want %v", got, err, want)
	}
}

// cluster returns an address that stands for a search cluster. No event is sent, so it answers nothing.
func cluster(t *testing.T) inventory.Server {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	return inventory.Server{URL: server.URL}
}

func TestACommandStopsOnlyWhatItStarted(t *testing.T) {
	first := newServices(t)
	site, err := first.StartNode(t.Context())
	must(t, err)
	second := &Services{Dirs: first.Dirs, Tethered: true}
	found, err := second.StartNode(t.Context())
	must(t, err)
	if found.URL != site.URL {
		t.Errorf("the second command got the node at %s, and the first at %s", found.URL, site.URL)
	}
	must(t, second.StartIntake(t.Context(), Intake{Search: cluster(t)}))
	expectRunning(t, first, intakeService, nodeService)
	must(t, second.StopStarted())
	expectRunning(t, first, nodeService)
	if stopped, err := second.Stop(); err != nil || !slices.Equal(stopped, []string{nodeService}) {
		t.Errorf("Stop: %v, %v", stopped, err)
	}
	expectRunning(t, first)
}

func TestABorrowedNodeLeavesNothingUnlessItIsKept(t *testing.T) {
	s := newServices(t)
	for _, keep := range []bool{false, true} {
		site, done, err := s.BorrowNode(t.Context(), keep)
		must(t, err)
		must(t, done())
		if site.URL == "" || s.NodeExists() != keep {
			t.Errorf("keep %v: the node was at %q, and its folder exists: %v", keep, site.URL, s.NodeExists())
		}
		expectRunning(t, s)
	}
}

func TestAnIntakeFollowsTheLocalClusterButNotAnother(t *testing.T) {
	s := newServices(t)
	before, after := cluster(t), cluster(t)
	must(t, s.StartIntake(t.Context(), Intake{Search: before, LocalSearch: true}))
	must(t, s.StartIntake(t.Context(), Intake{Search: after, LocalSearch: true}))
	err := s.StartIntake(t.Context(), Intake{Search: before})
	if err == nil || !strings.Contains(err.Error(), "stores events in "+after.URL) {
		t.Errorf("a range with a cluster of its own: %v", err)
	}
}

func TestAnIntakeOnATakenPortNamesTheSetting(t *testing.T) {
	s, taken := newServices(t), cluster(t)
	err := s.StartIntake(t.Context(), Intake{Address: netip.MustParseAddrPort(strings.TrimPrefix(taken.URL, "http://")), Search: taken})
	if err == nil || !strings.Contains(err.Error(), "siem.intake") {
		t.Errorf("got %v", err)
	}
	expectRunning(t, s)
}
