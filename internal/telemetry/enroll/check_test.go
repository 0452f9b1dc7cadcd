package enroll_test

import (
	"crypto/tls"
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"labctl.invalid/labctl.git/internal/telemetry/enroll"
	"labctl.invalid/labctl.git/internal/testutil/enrolltest"
	"labctl.invalid/labctl.git/inventory"
)

// fixFor expects one problem, which says want, and returns its fix.
func fixFor(t *testing.T, spec *inventory.Range, want string) string {
	t.Helper()
	problems := enroll.Check(t.Context(), spec)
	fixable, ok := errors.AsType[*enroll.Fixable](errors.Join(problems...))
	if len(problems) != 1 || !ok {
		t.Fatalf("got %v, want one problem with a fix", problems)
	}
	contains(t, fixable, want)
	return fixable.Fix
}

func wantNoProblem(t *testing.T, fake *enrolltest.Server) {
	t.Helper()
	if problems := enroll.Check(t.Context(), rangeOf(fake)); len(problems) > 0 {
		t.Errorf("after the fix: %v", problems)
	}
}

func moveFleetServer(t *testing.T, fake *enrolltest.Server, certificate tls.Certificate) {
	fake.FleetServer = enrolltest.ServeTLS(t, certificate, nil)
	fake.SIEM.Defend.FleetServer = fake.FleetServer
}

func TestTheFixForQuickStartsCertificateWorks(t *testing.T) {
	fake := enrolltest.Fleet(t)
	quickStart, authority := enrolltest.Certificate(t, "siem01")
	moveFleetServer(t, fake, quickStart)
	fake.SIEM.Defend.CAFile = authority
	fix := fixFor(t, rangeOf(fake), "certificate does not name that address")

	command := exec.Command("sh", "-c", regexp.MustCompile(`openssl [^;]+`).FindString(fix))
	command.Dir = t.TempDir()
	if said, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	made := filepath.Join(command.Dir, "fleet.crt")
	certificate, err := tls.LoadX509KeyPair(made, filepath.Join(command.Dir, "fleet.key"))
	if err != nil {
		t.Fatal(err)
	}
	moveFleetServer(t, fake, certificate)
	contains(t, fixFor(t, rangeOf(fake), "will not trust Fleet Server"), "siem.defend.ca_file")
	fake.SIEM.Defend.CAFile = made
	wantNoProblem(t, fake)
}

func TestTheFixForWazuhsCertificateWorks(t *testing.T) {
	fake := enrolltest.Wazuh(t)
	fake.SIEM.Wazuh.API.TLS = inventory.TLS{}
	fix := fixFor(t, rangeOf(fake), "certificate")
	contains(t, fix, "give siem.wazuh.api this setting")
	fake.SIEM.Wazuh.API.TLS.Fingerprint = regexp.MustCompile(`(\w\w:){31}\w\w`).FindString(fix)
	wantNoProblem(t, fake)
}

func TestCheckNamesEachProblemWithItsFix(t *testing.T) {
	type fake = *enrolltest.Server
	fault := func(name string) func(fake) { return func(s fake) { s.Fail(name) } }
	for _, c := range []struct {
		start        func(testing.TB) fake
		spoil        func(fake)
		problem, fix string
	}{
		{enrolltest.Fleet, fault(enrolltest.ReadsOnly), "may not manage Fleet's agents, agent policies, integrations", "_security/role/labctl"},
		{enrolltest.Fleet, fault(enrolltest.OutputTrustsNoOne), "names no authority", "http_ca.crt"},
		{enrolltest.Fleet, func(s fake) {
			byName, _ := enrolltest.Certificate(t, "siem01")
			s.Output = enrolltest.ServeTLS(t, byName, nil)
			s.SIEM.Defend.Output = s.Output
		}, "Elasticsearch's certificate does not name", "elasticsearch-certutil"},
		{enrolltest.Wazuh, fault(enrolltest.NoAgentsAdmin), "lacks agent:delete, group:create", "/users/101/roles?role_ids=5,6"},
		{enrolltest.Wazuh, fault(enrolltest.NoClusterReadonly), "Permission denied", "/users/101/roles?role_ids=5,6"},
		{enrolltest.Wazuh, func(s fake) { s.SIEM.Wazuh.Version = "4.8.2" }, "does not read the journal", "4.9.0"},
	} {
		server := c.start(t)
		c.spoil(server)
		spec := rangeOf(server)
		spec.Hosts[0].OS, spec.SIEM.Search = inventory.Debian12, &inventory.Server{URL: "https://127.0.0.1:1"}
		contains(t, fixFor(t, spec, c.problem), c.fix)
	}
}
