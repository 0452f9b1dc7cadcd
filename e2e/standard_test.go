package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/app"
)

// The twins differ in whether the supplier is still one.
const (
	pairHead = `version: 1
template: upload
pair: upload
pace: lockstep
head_start: 2
habits: [{every: 1, steps: [{do: logon, host: eng01, user: engineer1}, {do: adjust_plc, host: plc01, value: 52}]}]
`
	pairSteps = `[{do: logon, host: ws01, user: clerk1}, {do: browse, domain: supplier.test}, {do: exfiltrate, file: orders.csv, domain: supplier.test, wait: 8}]`
	pairFile  = `records:
  people: [{user: clerk1, desk: ws01, manager: clerk2}, {user: engineer1, desk: eng01, manager: clerk2}]
  assets: [{name: supplier.test, kind: service, status: STATUS}]
  calendar: [{id: CAL-1, category: setpoint, user: engineer1, approver: clerk2, host: plc01, low: 40, high: 60, starts: -60, ends: 600}]
`
)

func TestTheReferenceTellsTwinsApartOnVMsAsInTheQuickMode(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"intrusion": "kind: data-exfiltration\nsteps: " + pairSteps + "\ntruth: {reset: clerk1, block: supplier.test, consult: assets}\n" + strings.Replace(pairFile, "STATUS", "retired", 1),
		"twin":      "kind: benign\nroutines: [{steps: " + pairSteps + "}]\n" + strings.Replace(pairFile, "STATUS", "active", 1),
	} {
		if err := os.WriteFile(filepath.Join(dir, name+".yaml"), []byte(pairHead+"name: "+name+"\n"+text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	out := demoRange(t).run(t, "scenario", "audit", "--json", "--live", "--defender", "reference", "--scenario", dir, "--out", t.TempDir())
	if f := jsonLines[app.Finding](t, out)[0]; f.Passed != 1 || f.Agreement.Verdicts != 2 {
		t.Errorf("got %s", out)
	}
}

func TestTheReferenceSolvesTheStandardSetOnVMs(t *testing.T) {
	sweep(t)
	office := demoRange(t).stopped(t)
	office.run(t, "init", "--template", "office")
	t.Cleanup(func() { office.run(t, "down", "--yes") })
	office.run(t, "up")
	out := office.run(t, "scenario", "audit", "--json", "--live", "--defender", "reference", "--out", "audit")
	if f := jsonLines[app.Finding](t, out)[0]; f.Pairs < 20 || f.Fault != "" {
		t.Errorf("got %s", out)
	}
}
