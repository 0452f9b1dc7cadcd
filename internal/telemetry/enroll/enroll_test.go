package enroll_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/telemetry/enroll"
	"labctl.invalid/labctl.git/internal/testutil/enrolltest"
	"labctl.invalid/labctl.git/inventory"
)

const (
	group        = "labctl-red-one"
	defendPolicy = "/api/fleet/package_policies/" + group + ".endpoint"
)

func rangeOf(fake *enrolltest.Server) *inventory.Range {
	return &inventory.Range{Name: "red-one", SIEM: fake.SIEM, Hosts: []inventory.Host{{Name: "ws01", OS: inventory.Windows11}}}
}

func prepare(t *testing.T, fake *enrolltest.Server) (enroll.Server, error) {
	t.Helper()
	server, err := enroll.Open(rangeOf(fake))
	if err != nil {
		t.Fatal(err)
	}
	return server, server.Prepare(t.Context())
}

func mustPrepare(t *testing.T, fake *enrolltest.Server) enroll.Server {
	t.Helper()
	server, err := prepare(t, fake)
	if err != nil {
		t.Fatal(err)
	}
	return server
}

func forBoth(t *testing.T, test func(*testing.T, *enrolltest.Server)) {
	t.Run("Fleet", func(t *testing.T) { test(t, enrolltest.Fleet(t)) })
	t.Run("Wazuh", func(t *testing.T) { test(t, enrolltest.Wazuh(t)) })
}

func contains(t *testing.T, got any, want ...string) {
	t.Helper()
	for _, text := range want {
		if !strings.Contains(fmt.Sprint(got), text) {
			t.Errorf("got %v, want %q in it", got, text)
		}
	}
}

func TestDismissRemovesTheRangesAgentsAndNoOthers(t *testing.T) {
	forBoth(t, func(t *testing.T, fake *enrolltest.Server) {
		mustPrepare(t, fake)
		server := mustPrepare(t, fake)
		if secret, err := server.Secret(t.Context(), "ws01"); err != nil || secret != enrolltest.Secret {
			t.Errorf("got the secret %q, %v", secret, err)
		}
		other := fake.Enrol(enrolltest.Enrolment{Host: "payroll", Group: "production"})
		for i := range 5 {
			fake.Enrol(enrolltest.Enrolment{Host: fmt.Sprint("ws0", i), Group: group, Version: "1.0.0"})
		}
		if listed, err := server.Agents(t.Context()); err != nil || len(listed) != 5 || listed[4].Host != "ws04" || listed[4].Version != "1.0.0" {
			t.Errorf("got %+v, %v, want five agents from three pages", listed, err)
		}
		for range 2 {
			if err := enroll.Dismiss(t.Context(), rangeOf(fake)); err != nil {
				t.Fatal(err)
			}
		}
		if left := fake.Agents(); len(left) != 1 || left[0].ID != other {
			t.Errorf("left %+v", left)
		}
		contains(t, fake.Holds("/groups/"+group)+fake.Holds(defendPolicy), "nullnull")
	})
}

// listings ends a wait after a number of looks, so that no test depends on time.
type listings struct {
	enroll.Server
	left   int
	cancel func()
}

func (l *listings) Agents(ctx context.Context) ([]enroll.Agent, error) {
	if l.left--; l.left < 0 {
		l.cancel()
	}
	return l.Server.Agents(ctx)
}

func TestAwaitWantsOneAgentWithTheNewestSettings(t *testing.T) {
	forBoth(t, func(t *testing.T, fake *enrolltest.Server) {
		server := mustPrepare(t, fake)
		await := func() error {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			watch := enroll.Watch{Server: &listings{server, 2, cancel}, Interval: time.Millisecond}
			return watch.Await(ctx, "ws01")
		}
		contains(t, await(), "has not enrolled")
		fake.Enrol(enrolltest.Enrolment{Host: "ws01", Group: group, Behind: true})
		if err := await(); err == nil {
			t.Error("an agent with old settings passed")
		}
		fake.Change(func(a *enrolltest.Enrolment) { a.Behind = false })
		if err := await(); err != nil {
			t.Error(err)
		}
		fake.Enrol(enrolltest.Enrolment{Host: "ws01", Group: group})
		contains(t, await(), "2 agents")
	})
}

// defendSettings returns the JSON of the Defend policy's settings, by system.
func defendSettings(t *testing.T, fake *enrolltest.Server) map[string]string {
	t.Helper()
	var policy struct {
		Inputs []struct {
			Config struct {
				Policy struct{ Value map[string]json.RawMessage }
			}
		}
	}
	if err := json.Unmarshal([]byte(fake.Holds(defendPolicy)), &policy); err != nil {
		t.Fatal(err)
	}
	settings := map[string]string{}
	for system, text := range policy.Inputs[0].Config.Policy.Value {
		settings[system] = string(text)
	}
	return settings
}

func TestDefendDetectsOnlyAndIsThenLeftAlone(t *testing.T) {
	for _, fault := range []string{"", enrolltest.OnlySecondForm, enrolltest.BasicLicence} {
		fake := enrolltest.Fleet(t)
		fake.Fail(fault)
		mustPrepare(t, fake)
		contains(t, fake.Holds(defendPolicy), `"namespace":"red_one"`, `"artifact_manifest":{"value":{"artifacts"`)
		settings := defendSettings(t, fake)
		contains(t, settings["linux"], `"session_data":true`, `"capture_env_vars"`)
		for _, system := range []string{"linux", "windows"} {
			got := settings[system]
			contains(t, got, `"malware":{"mode":"detect"}`, `"network":true`, `"elasticsearch":{"delay":"1"}`)
			if strings.Contains(got, "prevent") || strings.Contains(got, `"off"`) != (fault == enrolltest.BasicLicence) {
				t.Errorf("%s: got %s", fault, got)
			}
		}
		contains(t, fake.Holds("/api/fleet/agent_policies/"+group), `"fleet_server_host_id":"range"`, `"data_output_id":null`)
		contains(t, fake.Holds("/api/fleet/package_policies/"+group+".windows"), "windows.sysmon_operational")
		contains(t, fake.Holds("/api/fleet/package_policies/"+group+".system"), "system-winlog", "system-journald")
		contains(t, fake.Holds("/api/fleet/package_policies/"+group+".winlog"), `"channel":"OpenSSH/Operational"`)

		fake.Writes()
		mustPrepare(t, fake)
		if writes := fake.Writes(); !slices.Equal(writes, []string{"POST /api/fleet/setup"}) {
			t.Errorf("a second run wrote %v", writes)
		}
		fake.SIEM.Defend.Mode = "prevent"
		mustPrepare(t, fake)
		contains(t, fake.Holds(defendPolicy), `"malware":{"mode":"prevent"}`)
	}
}

func TestPrepareSaysWhatIsWrong(t *testing.T) {
	wrong := enrolltest.SecretFile(t, "wrong")
	type fake = *enrolltest.Server
	for want, c := range map[string]struct {
		start func(testing.TB) fake
		spoil func(fake)
	}{
		"check the account in siem.kibana":    {enrolltest.Fleet, func(s fake) { s.SIEM.Kibana.Password = wrong }},
		"it lacks fleet_server":               {enrolltest.Fleet, func(s fake) { s.Fail(enrolltest.NoFleetServer) }},
		"does not keep the mode detect":       {enrolltest.Fleet, func(s fake) { s.Fail(enrolltest.ForgetsPolicyEdit) }},
		"no output has the address":           {enrolltest.Fleet, func(s fake) { s.SIEM.Defend.Output = s.SIEM.Defend.FleetServer }},
		"needs a platinum licence":            {enrolltest.Fleet, func(s fake) { s.Fail(enrolltest.BasicLicence); s.Fail(enrolltest.OutputNotDefault) }},
		"check the account in siem.wazuh.api": {enrolltest.Wazuh, func(s fake) { s.SIEM.Wazuh.API.Password = wrong }},
		"logall_json":                         {enrolltest.Wazuh, func(s fake) { s.Fail(enrolltest.NoArchives) }},
		"no older than the agents' 4.15.0":    {enrolltest.Wazuh, func(s fake) { s.SIEM.Wazuh.Version = "4.15.0" }},
		"set siem.wazuh.enrolment_password":   {enrolltest.Wazuh, func(s fake) { s.SIEM.Wazuh.EnrolmentPassword = inventory.Secret{} }},
	} {
		server := c.start(t)
		c.spoil(server)
		_, err := prepare(t, server)
		contains(t, err, want)
	}
}

func TestCheckChangesNothingAndFindsAMissingInstaller(t *testing.T) {
	forBoth(t, func(t *testing.T, fake *enrolltest.Server) {
		if problems := enroll.Check(t.Context(), rangeOf(fake)); len(problems) > 0 {
			t.Error(problems)
		}
		fake.SIEM.Installers = t.TempDir()
		contains(t, enroll.Check(t.Context(), rangeOf(fake)), "the folder needs https://")
		if writes := slices.DeleteFunc(fake.Writes(), func(w string) bool { return strings.HasSuffix(w, "/authenticate") }); len(writes) > 0 {
			t.Errorf("wrote %v", writes)
		}
	})
}

func TestWazuh(t *testing.T) {
	fake := enrolltest.Wazuh(t)
	server := mustPrepare(t, fake)
	contains(t, fake.Holds("/groups/"+group), "Microsoft-Windows-Sysmon/Operational", "OpenSSH/Operational", "/var/log/audit/audit.log")

	fake.Enrol(enrolltest.Enrolment{Host: "ws01", Group: "production"})
	_, err := server.Secret(t.Context(), "ws01")
	contains(t, err, "another agent named ws01")

	fake.Enrol(enrolltest.Enrolment{Host: "ws02", Group: group})
	fake.Fail(enrolltest.RemovalFails)
	contains(t, enroll.Dismiss(t.Context(), rangeOf(fake)), "of ws02", "Permission denied")
}
