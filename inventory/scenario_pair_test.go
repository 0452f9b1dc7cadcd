package inventory

import (
	"reflect"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/yamltest"
)

const pairSample = "testdata/scenario-v1-pair.yaml"

func TestAStoredHalfOfAPairOpensWhole(t *testing.T) {
	s, err := mustLoadScenarios(t, pairSample)[0].Bind(rangeForScenarios(t, "demo"), 0)
	if err != nil {
		t.Fatal(err)
	}
	got := []any{
		s.Pair, s.Set, s.HeadStart, s.Steps[2].Wait, s.Steps[2].Goal, s.Routines[0].Repeat, s.Routines[0].Steps[1].Value, s.Habits[0].Every,
		s.Records.People[0], s.Records.Tickets[0].Status, s.Records.Calendar[0].Starts, s.Truth.Or, s.Truth.Never, s.Truth.Consult,
	}
	want := []any{
		"upload-1", "uploads", 2, 15, true, 3, 60, 2,
		ScenarioPerson{"clerk1", "Sales", "clerk2", "ws01", "notice"}, "rejected", -30,
		[]ScenarioAnswer{{Block: []string{"drop.test"}, Quarantine: []string{"plan"}}}, []string{"plc01"}, []string{"tickets", "assets"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
	yamltest.CheckRunTogether(t, sampleFile(t, pairSample), readScenario(t))
}

func TestMistakesInHonestWorkRecordsAndAnswers(t *testing.T) {
	sample, read := string(sampleFile(t, pairSample)), readScenario(t)
	for _, c := range [][3]string{
		{"wait: 15", "wait: -1", "steps[2].wait: got -1"},
		{"head_start: 2", "head_start: 5000", "head_start: got 5000"},
		{"repeat: 3", "repeat: 0", "routines[0].repeat: got 0"},
		{"wait: 5}", "goal: true}", "only an intruder has a goal"},
		{"{do: work}", "{do: work, wait: 2}", "a habit's waits are drawn"},
		{"{do: work}", "{do: logon, host: eng01, user: clerk2}", "all must have the host and user of the first"},
		{"manager: clerk2", "manager: clerk22", "records.people[0].manager"},
		{"id: CAL-1", "id: tkt-1", "is listed twice"},
		{"low: 40", "low: 70", "above high"},
		{"ends: 120", "ends: -40", "ends after starts"},
		{"status: rejected", "starts: 5", "put it in the calendar"},
		{"quarantine: plan", "quarantine: plans", `no step has the file "plans"`},
		{"{block: drop.test, quarantine: plan}", "{}", "doing nothing would be right"},
		{"  reset: clerk1", "  isolate: PLC01", "also under truth.never"},
		{"[tickets, assets]", "[ticket]", `did you mean "tickets"`},
	} {
		if _, err := read([]byte(strings.Replace(sample, c[0], c[1], 1))); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s: got %v, want %q", c[1], err, c[2])
		}
	}
}
