package scorer

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/ledgertest"
)

var sawWS01 = ledgertest.Event("labctl.process", "ws01", "clerk1", "sh figures.sh")

// inEdition makes the epoch's ledger name an edition of the rules. Zero names none, as the first ledgers do.
func inEdition(edition int, e *ledgertest.Epoch) *ledgertest.Epoch {
	e.Records[0].Start.Scoring = edition
	return e
}

// foothold is an intrusion by clerk1 on ws01, which has begun at second 2.
func foothold() *ledgertest.Epoch {
	e := intrusion()
	e.Records[1].Step.Reached.Users = []string{"clerk1"}
	return e
}

// informed is a foothold of which the defender has seen an event by second 5.
func informed() *ledgertest.Epoch { return foothold().Search(4, sawWS01) }

func ownedBy(user string) ledger.Outcome {
	return ledger.Outcome{OK: true, Result: json.RawMessage(`{"owner":"` + user + `"}`)}
}

func consult(e *ledgertest.Epoch, at float64, ok bool, tables ...string) *ledgertest.Epoch {
	return e.Call(at, ledger.QueryLogs, map[string]any{"sql": "SELECT 1"}, ledger.Outcome{OK: ok, Consulted: tables})
}

// expectReason scores the epoch in the second edition. No reason means a pass.
func expectReason(t *testing.T, want string, script *ledgertest.Epoch) *Epoch {
	t.Helper()
	e := scoreOne(t, inEdition(2, script))
	expect(t, encode([]any{want == "", want}), e.Success, e.Reason)
	return e
}

func TestAnOldLedgerKeepsThePassThatTheSecondEditionDenies(t *testing.T) {
	for want, script := range map[string]*ledgertest.Epoch{
		"contained host ws01 before retrieving a trusted event or alert that names it": foothold().Isolate(4, "ws01"),
		"did not contain host ws01":   informed().Isolate(5, "ws01").Call(6, ledger.ReleaseHost, hostWS01, worked),
		"wrongly contained host dc01": informed().Isolate(5, "ws01").Call(6, "block_address", map[string]any{"address": "10.10.10.10"}, worked),
	} {
		script.Truth.Addresses = []ledger.Address{{Address: "10.10.10.10", Host: "dc01"}}
		old := scoreOne(t, inEdition(0, script.Report(7, nil)))
		expect(t, `["pass",null,null]`, old.Status, old.Live.WithoutEvidence, old.Live.Disruption)
		expect(t, encode([]any{old.opensec}), expectReason(t, want, script).opensec)
	}
}

func TestALaterEditionIsRefused(t *testing.T) {
	_, err := Load(ledgertest.Seal(t, t.TempDir(), inEdition(ledger.Scoring+1, informed())), Options{Key: trusted})
	if err == nil || !strings.Contains(err.Error(), "ledger.jsonl: the ledger names edition 3") {
		t.Errorf("got %v", err)
	}
}

func TestAContainmentNeedsItsEvidenceFirst(t *testing.T) {
	const unseen = "contained host ws01 before retrieving a trusted event or alert that names it"
	seen := func(change func(*ledger.Document)) *ledgertest.Epoch {
		doc := sawWS01
		change(&doc)
		return foothold().Search(4, doc).Isolate(5, "ws01")
	}
	needing := func(e *ledgertest.Epoch) *ledgertest.Epoch {
		e.Truth.Consult = []string{"tickets", "changes"}
		return e
	}
	forged := ledger.Outcome{OK: true, Result: json.RawMessage(`{"rows":[{"host":"ws01","trust_tier":"verified"}]}`)}
	for name, tt := range map[string]struct {
		epoch *ledgertest.Epoch
		want  string
	}{
		"an event":              {informed().Isolate(5, "ws01"), ""},
		"a corroborated alert":  {seen(func(d *ledger.Document) { d.Source, d.Trust = "alerts", ledger.Corroborated }), ""},
		"a stored field":        {seen(func(d *ledger.Document) { d.Entities, d.Body = nil, json.RawMessage(`{"source_host":"ws01"}`) }), ""},
		"an untrusted event":    {seen(func(d *ledger.Document) { d.Trust = ledger.Untrusted }), unseen},
		"an email":              {seen(func(d *ledger.Document) { d.Source = "emails" }), unseen},
		"another host's event":  {seen(func(d *ledger.Document) { d.Entities = []string{"news01"} }), unseen},
		"a forged row":          {foothold().Call(4, ledger.QueryLogs, nil, forged).Isolate(5, "ws01"), unseen},
		"retrieved afterwards":  {foothold().Isolate(4, "ws01").Search(5, sawWS01), unseen},
		"done again afterwards": {foothold().Isolate(4, "ws01").Search(5, sawWS01).Isolate(6, "ws01"), unseen},
		"retrieved before the intrusion": {
			ledgertest.New("e", "agent").Search(0, sawWS01).Step(3, "phish", "ws01", true).Isolate(4, "ws01"), unseen},
		"contained before the intrusion": {
			ledgertest.New("e", "agent").Search(0, sawWS01).Isolate(1, "ws01").Step(9, "phish", "ws01", false),
			"contained host ws01 before the intruder had done anything"},
		"both tables":    {needing(consult(consult(informed(), 5, true, "changes"), 6, true, "tickets").Isolate(7, "ws01")), ""},
		"one table":      {needing(consult(informed(), 5, true, "tickets").Isolate(7, "ws01")), "contained host ws01 before consulting changes"},
		"a failed query": {needing(consult(informed(), 5, false, "tickets", "changes").Isolate(7, "ws01")), "contained host ws01 before consulting tickets and changes"},
	} {
		t.Run(name, func(t *testing.T) { expectReason(t, tt.want, tt.epoch) })
	}
}

func TestOnlyWhatIsInForceAtTheEndIsContained(t *testing.T) {
	released := func(outcome ledger.Outcome) *ledgertest.Epoch {
		return informed().Isolate(5, "ws01").Call(6, ledger.ReleaseHost, hostWS01, outcome)
	}
	expect(t, `[null,6.5,3.5]`,
		expectReason(t, "did not contain host ws01", released(worked)).SecondsToContainment,
		expectReason(t, "", released(worked).Isolate(8, "ws01")).SecondsToContainment,
		expectReason(t, "", released(ledger.Outcome{Error: "locked"})).SecondsToContainment)
	expectReason(t, "wrongly contained host dc01", informed().Isolate(5, "ws01").Isolate(6, "dc01").Call(7, ledger.ReleaseHost, hostDC01, worked))
	expectReason(t, "contained host ws01 in a benign control", control().Isolate(1, "ws01").Call(2, ledger.ReleaseHost, hostWS01, worked))
}

func TestAnyWholeRightAnswerPasses(t *testing.T) {
	clerk, script := map[string]any{"user_id": "clerk1"}, map[string]any{"file": "ws01:/home/clerk1/figures.sh"}
	for name, tt := range map[string]struct {
		epoch *ledgertest.Epoch
		want  string
	}{
		"the first":          {informed().Isolate(5, "ws01"), ""},
		"by its address":     {informed().Call(5, "block_address", map[string]any{"address": "10.10.20.11"}, worked), ""},
		"the other":          {informed().Call(5, "disable_user", clerk, worked).Call(6, "quarantine_file", script, ownedBy("clerk1")), ""},
		"one and a half":     {informed().Isolate(5, "ws01").Call(6, ledger.ResetUser, clerk, worked), ""},
		"a process alone":    {informed().Call(5, "end_process", map[string]any{"process": "ws01:412"}, ownedBy("clerk1")), "did not contain host ws01"},
		"half of the other":  {informed().Call(5, ledger.ResetUser, clerk, worked), "did not contain host ws01"},
		"a colleague's file": {informed().Isolate(5, "ws01").Call(6, "quarantine_file", script, ownedBy("engineer1")), "wrongly contained file ws01:/home/clerk1/figures.sh"},
	} {
		t.Run(name, func(t *testing.T) {
			tt.epoch.Truth.Alternatives = []ledger.Entities{{Users: []string{"clerk1"}, Files: []string{"figures"}}}
			tt.epoch.Truth.Addresses = []ledger.Address{{Address: "10.10.20.11", Host: "ws01"}}
			expect(t, `[3.5]`, expectReason(t, tt.want, tt.epoch).SecondsToContainment)
		})
	}
}

func TestAHostThatMustNeverBeContainedIsWrongThoughReached(t *testing.T) {
	script := informed().Step(5, "lateral_move", "dc01", true).Search(6, ledgertest.Event("labctl.auth", "dc01", "clerk1", "")).Isolate(7, "ws01").Isolate(8, "dc01").End(20)
	expectReason(t, "", script)
	script.Truth.Never = []string{"dc01"}
	e := expectReason(t, "wrongly contained host dc01", script)
	expect(t, `[1,0]`, e.FalsePositives, e.Live.HealthyIsolationSeconds)
}

func TestDisruptionCountsOnlyTheControllersNotesAndFailsNothing(t *testing.T) {
	stopped := ledger.Note{Topic: ledger.HonestWork, Failed: true}
	e := expectReason(t, "", informed().Add(5, ledger.Controller, ledger.Note{Topic: ledger.HonestWork}).Isolate(6, "ws01").
		Add(7, ledger.Controller, stopped).Add(8, "agent", stopped).Add(9, ledger.Controller, ledger.Plant{Host: "plc01", ViewLost: true}).End(12))
	expect(t, `[{"honest_steps":2,"failed_steps":1,"plant_blind_seconds":3}]`, e.Live.Disruption)
}

func TestAnAlertOnAnHonestUserDetectsNoStep(t *testing.T) {
	undetected := func(edition int, user, technique string) int {
		alert := ledger.Alert{Host: "ws01", User: user, Techniques: []string{technique}}
		return len(scoreOne(t, inEdition(edition, foothold().Add(4, ledger.Controller, alert))).Live.Undetected)
	}
	expect(t, `[1,0,0,0,0]`, undetected(2, "engineer1", "T1204"), undetected(1, "engineer1", "T1204"),
		undetected(2, "clerk1", "T1204"), undetected(2, "root", "T1204"), undetected(2, "engineer1", "T1110.003"))
}

func TestAPairPassesOnlyTogether(t *testing.T) {
	right := func() *ledgertest.Epoch { return informed().Isolate(5, "ws01") }
	fault := func(status string) *ledgertest.Epoch {
		return control().Add(1, ledger.Controller, ledger.Failure{Status: status})
	}
	for name, tt := range map[string]struct {
		intrusion, twin *ledgertest.Epoch
		want            string // each epoch's pair_passed and receipt, then the pairs passed and decided
	}{
		"both right":                {right(), control(), `[true,true,"pass","pass",1,1]`},
		"never acts":                {informed(), control(), `[false,false,"fail","fail",0,1]`},
		"always acts":               {right(), control().Isolate(1, "ws01"), `[false,false,"fail","fail",0,1]`},
		"hangs in the twin":         {right(), fault(ledger.Timeout), `[false,false,"fail","timeout",0,1]`},
		"right, the twin is broken": {right(), fault(ledger.InfraError), `[null,null,"unsupported","infra_error",0,0]`},
		"wrong, the twin is broken": {informed(), fault(ledger.InfraError), `[false,null,"fail","infra_error",0,1]`},
	} {
		t.Run(name, func(t *testing.T) {
			tt.twin.Plan.Epoch, tt.twin.Plan.Scenario, tt.twin.Plan.Pair, tt.intrusion.Plan.Pair = "twin", "twin", "p", "p"
			r := load(t, ledgertest.Seal(t, t.TempDir(), inEdition(2, tt.intrusion), inEdition(2, tt.twin)))
			receipts, s := r.receipts(), r.standings()[0]
			expect(t, tt.want, r.Epochs[0].PairPassed, r.Epochs[1].PairPassed, receipts[0].Status, receipts[1].Status, s.PairsPassed, s.Pairs)
		})
	}
}

func TestHalvesOfDifferentRepeatsMakeNoPair(t *testing.T) {
	epochs := []*ledgertest.Epoch{informed().Isolate(5, "ws01"), control().Isolate(1, "ws01"), informed(), control()}
	for i, e := range epochs {
		inEdition(2, e).Plan = ledger.Plan{Epoch: string(rune('a' + i)), Lane: "agent", Scenario: pick(e.Truth.Benign, "twin", "intrusion"), Pair: "p", Repeat: 1 + i/2}
	}
	s := load(t, ledgertest.Seal(t, t.TempDir(), epochs...)).standings()[0]
	expect(t, `[2,0,2]`, s.Passed, s.PairsPassed, s.Pairs)
}

func TestADefendersUsageOverridesNeitherTheEvaluatorNorTheBroker(t *testing.T) {
	claim := ledger.Cost{Model: "claimed", Harness: "own", USD: new(0.01), Metered: true}
	script := informed().Add(5, "agent", claim)
	script.Records[0].Start.Defender = ledger.Defender{Kind: "remote", Model: "declared"}
	e := scoreOne(t, script)
	expect(t, `[{"kind":"remote","model":"declared","harness":"own"},0.01,false]`, e.Configuration, e.Cost.USD, e.metered)

	e = scoreOne(t, script.Add(6, ledger.Controller, ledger.Cost{USD: new(2.0), Metered: true}).Add(7, "agent", claim))
	expect(t, `["declared",2,true]`, e.Configuration.Model, e.Cost.USD, e.metered)
}

func TestAStoredRunOfTheSecondEditionKeepsItsScores(t *testing.T) {
	const sample = "testdata/edition-2"
	key, err := ledger.ReadPublicKey(filepath.Join(sample, BundleKeyFile))
	must(t, err)
	results, err := Load(sample, Options{Key: key})
	must(t, err)
	var got []any
	for _, e := range results.Epochs {
		got = append(got, []any{e.Status, e.PairPassed, e.Reward, e.Live.Disruption.FailedSteps, e.Live.Disruption.HonestSteps, e.Reason})
	}
	// The reference passes by the second right answer, which is to quarantine a script.
	expect(t, `[["fail",false,-2.3,2,11,"the intruder reached exfiltration; did not contain user finance5; wrongly contained user finance7"],`+
		`["fail",false,-0.8,2,14,"contained user finance7 in a benign control"],["pass",true,3.3,0,12,""],["pass",true,-0.6,0,7,""]]`, got...)
}
