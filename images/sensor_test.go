package images

import (
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"labctl.invalid/labctl.git/inventory"
)

// The router, Samba and the plant are no vendor's to report.
func TestBesideAVendorAgentTheSensorGivesUpOnlyKernelAudit(t *testing.T) {
	r := newFakeRange(t, plantRange, nil)
	r.spec.SIEM.Intake = netip.MustParseAddrPort("10.254.0.1:9280")
	for _, agent := range []inventory.Agent{inventory.AgentDefend, inventory.AgentWazuh} {
		for i := range r.spec.Hosts {
			host, system := &r.spec.Hosts[i], linux{r.Guests}
			r.spec.SIEM.Agent = inventory.AgentSensor
			want, _ := system.programConfig(host)
			want.Audit = false
			r.spec.SIEM.Agent = agent
			if got, err := system.programConfig(host); err != nil || !reflect.DeepEqual(got, want) || got.Intake != "10.254.0.1:9280" {
				t.Errorf("%s under %s: got %+v, want %+v", host.Name, agent, got, want)
			}
			steps, err := system.steps(host)
			if err != nil || !slices.ContainsFunc(steps, func(s step) bool { return s.name == "starting "+programName }) {
				t.Errorf("%s under %s does not start the sensor: %v", host.Name, agent, err)
			}
		}
	}
}
