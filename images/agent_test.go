package images

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/guest/probe"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/internal/telemetry/enroll"
	"labctl.invalid/labctl.git/internal/testutil/enrolltest"
	"labctl.invalid/labctl.git/inventory"
)

// enrolling is a range whose host "tank" plays along with a vendor's stand-in.
type enrolling struct {
	*fakeRange
	server *enrolltest.Server
	// id is what the guest's agent calls itself.
	id       string
	installs int
	// silent makes an installed agent never reach its server.
	silent  bool
	failure string
}

func forBothVendors(t *testing.T, test func(*testing.T, *enrolling)) {
	for name, start := range map[string]func(testing.TB) *enrolltest.Server{"Defend": enrolltest.Fleet, "Wazuh": enrolltest.Wazuh} {
		t.Run(name, func(t *testing.T) {
			e := &enrolling{fakeRange: newFakeRange(t, plantRange, nil), server: start(t)}
			e.server.Offer(t, inventory.Debian12, []byte("installer"))
			e.spec.SIEM, e.answer = e.server.SIEM, e.play
			test(t, e)
		})
	}
}

func (e *enrolling) play(c call) remote.Result {
	switch {
	case strings.HasPrefix(c.input, "action='identify'"):
		return remote.Result{Stdout: []byte(e.id + "\n")}
	case !strings.HasPrefix(c.input, "action='install'"):
		return remote.Result{Stdout: fmt.Appendln(nil, time.Now().UnixNano())}
	case e.failure != "":
		return remote.Result{Status: 1, Stderr: []byte(e.failure)}
	}
	if e.installs++; !e.silent {
		e.id = e.enrol("tank")
	}
	return remote.Result{}
}

func (e *enrolling) enrol(host string) string {
	return e.server.Enrol(enrolltest.Enrolment{Host: host, Group: "labctl-works", Version: enroll.InstallerFor(e.spec.SIEM, inventory.Debian12).Version})
}

// up configures the host as a new process would.
func (e *enrolling) up(t *testing.T, timeout time.Duration) error {
	vendor := newAgent(e.Guests).(*vendorAgent)
	vendor.enrollTimeout, vendor.pollInterval, vendor.probeInterval = timeout, time.Millisecond, time.Millisecond
	e.agent = vendor
	return e.Configure(t.Context(), e.all, []string{"tank"})
}

func (e *enrolling) mustUp(t *testing.T) {
	t.Helper()
	if err := e.up(t, time.Minute); err != nil {
		t.Fatal(err)
	}
}

func (e *enrolling) wantHosts(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, agent := range e.server.Agents() {
		got = append(got, agent.Host)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%v are enrolled, want %v", got, want)
	}
}

func TestAnAgentEnrolsOnceUnderAnIdentityOfItsOwn(t *testing.T) {
	forBothVendors(t, func(t *testing.T, e *enrolling) {
		// The guest was cloned with another's identity, and its former VM left an agent behind.
		e.id = e.enrol("desk")
		e.enrol("tank")
		e.mustUp(t)
		e.mustUp(t)
		if e.wantHosts(t, "desk", "tank"); e.installs != 1 {
			t.Errorf("installed %d times, want once", e.installs)
		}
		e.server.Change(func(a *enrolltest.Enrolment) { a.Version = "0.1.0" })
		e.mustUp(t)
		if e.wantHosts(t, "desk", "tank"); e.installs != 2 {
			t.Error("an agent of another version was kept")
		}
		if err := e.Retire(t.Context(), e.all, "desk"); err != nil {
			t.Fatal(err)
		}
		e.wantHosts(t, "tank")
	})
}

func TestEnrolmentFailuresNameHostAndStepAndUpResumes(t *testing.T) {
	forBothVendors(t, func(t *testing.T, e *enrolling) {
		account := e.spec.SIEM.Kibana
		if account == nil {
			account = &e.spec.SIEM.Wazuh.API
		}
		right := account.Password
		account.Password = enrolltest.SecretFile(t, "wrong")
		wantError(t, e.up(t, time.Minute), "tank: preparing the agent's server: ")
		account.Password = right

		e.spec.SIEM.Installers = t.TempDir()
		wantError(t, e.up(t, time.Minute), "tank: finding the agent's installer: ")
		e.spec.SIEM.Installers = e.server.SIEM.Installers

		e.failure = "the token " + enrolltest.Secret + " was refused"
		wantError(t, e.up(t, time.Minute), "tank: enrolling the agent: exit status 1: the token (secret) was refused")
		e.failure, e.silent = "", true
		wantError(t, e.up(t, 50*time.Millisecond), "tank: waiting for the agent: ")
		e.silent, e.probeErr = false, errors.New("no new event")
		wantError(t, e.up(t, time.Minute), "its events do not reach siem.search: no new event")

		e.probeErr = nil
		e.mustUp(t)
		e.wantHosts(t, "tank")
	})
}

// lossyAgent stands for a reverted agent that loses the first probes it is given.
type lossyAgent struct {
	Telemetry
	lose      int
	delivered chan string
}

func (a *lossyAgent) see(c call) {
	for _, arg := range c.args {
		if !strings.HasPrefix(arg, probe.Prefix) {
			continue
		}
		if a.lose--; a.lose == -1 {
			a.delivered <- arg
		}
	}
}

func (a *lossyAgent) AwaitProbe(ctx context.Context, _, word string) error {
	select {
	case got := <-a.delivered:
		if got != word {
			return fmt.Errorf("%s arrived, and %s is awaited", got, word)
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestOnlyAFreshEventProvesARevertedAgent(t *testing.T) {
	forBothVendors(t, func(t *testing.T, e *enrolling) {
		e.mustUp(t)
		e.probeErr = errors.New("no new event")
		wantError(t, e.Check(t.Context(), e.all["tank"], ""), "fresh event: no new event")

		// What the server says of the agent is as old as the snapshot.
		e.server.Change(func(a *enrolltest.Enrolment) { a.Behind = true })
		lossy := &lossyAgent{Telemetry: e.telemetry, lose: 3, delivered: make(chan string, 1)}
		e.telemetry = lossy
		e.answer = func(c call) remote.Result {
			lossy.see(c)
			return e.play(c)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		if err := e.Check(ctx, e.all["tank"], ""); err != nil {
			t.Error(err)
		}
	})
}
