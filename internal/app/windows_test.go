package app

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/guest/winstate"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision"
)

func TestDoctorAndStatusGiveAnEvaluationsDaysLeft(t *testing.T) {
	dir, now := t.TempDir(), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	save := func(host, account string, days int) error {
		license := &winstate.License{Evaluation: true, Activated: true, Ends: now.AddDate(0, 0, days)}
		return winstate.Report{Version: 1, Account: account, License: license}.Save(dir, host)
	}
	if err := errors.Join(save("good", "labctl", 30), save("old", "Administrator", -1), save("gone", "labctl", -1)); err != nil {
		t.Fatal(err)
	}
	spec := &inventory.Range{Hosts: []inventory.Host{{Name: "gw", OS: inventory.Debian12}}}
	status := provision.Status{Hosts: []provision.HostStatus{{Name: "gw", VMID: 100}}}
	for i, name := range []string{"gone", "good", "old", "silent"} {
		spec.Hosts = append(spec.Hosts, inventory.Host{Name: name, OS: inventory.Windows11})
		status.Hosts = append(status.Hosts, provision.HostStatus{Name: name, VMID: i})
	}
	hosts := windowsHosts(spec, status)

	var got []string
	for _, f := range windowsFindings(dir, hosts, now) {
		got = append(got, fmt.Sprint(f.OK, " ", f.Detail))
	}
	if want := []string{
		"true good: its evaluation has 30 days left, until 2027-01-31",
		"false old: its evaluation has 0 days left, so it shuts down every hour",
		"false old: labctl logs on as Administrator, so defenders cannot see what that account does",
		"false silent: its licence and labctl's account there have not been checked",
	}; !slices.Equal(got, want) {
		t.Errorf("doctor found %q", got)
	}

	rows, _ := json.Marshal(windowsLicenses(dir, []string{"good", "silent"}, now))
	if want := `[{"host":"good","evaluation":true,"activated":true,"ends":"2027-01-31T00:00:00Z","days_left":30,` +
		`"detail":"its evaluation has 30 days left, until 2027-01-31"},{"host":"silent","detail":"the state of its licence is unknown"}]`; string(rows) != want {
		t.Errorf("status has %s", rows)
	}
}
