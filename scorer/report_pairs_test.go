package scorer

import (
	"encoding/csv"
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/browsertest"
	"labctl.invalid/labctl.git/internal/testutil/ledgertest"
)

// finerRun seals a simulated pair, twin first, whose intrusion meets each kind of response.
func finerRun(t *testing.T) string {
	owned := ledger.Outcome{OK: true, Result: json.RawMessage(`{"owner":"clerk1"}`)}
	honest := func(failed bool) ledger.Note {
		return ledger.Note{Topic: ledger.HonestWork, Text: "backup as engineer1", Failed: failed}
	}
	e := ledgertest.New("intrusion", "agent").
		Add(3, ledger.Controller, ledger.Step{Name: "phish", Objective: "phish", Host: "ws01", OK: true, Reached: ledger.Entities{Hosts: []string{"ws01", "dc01"}, Users: []string{"clerk1"}}}).
		Search(4, ledgertest.Event("labctl.process", "ws01", "clerk1", "sh figures.sh")).
		Call(5, "end_process", map[string]any{"process": "ws01:412"}, owned).
		Call(6, ledger.QueryLogs, map[string]any{"sql": "SELECT 1 FROM tickets"}, ledger.Outcome{OK: true, Consulted: []string{"tickets"}}).
		Call(7, "quarantine_file", map[string]any{"file": "ws01:/home/clerk1/ledger-totals.sh"}, owned).
		Call(8, "disable_user", map[string]any{"user_id": "clerk1"}, worked).
		Call(9, "block_address", map[string]any{"address": "10.10.10.10"}, worked).
		Isolate(10, "ws01").Call(11, ledger.ReleaseHost, hostWS01, worked).
		Add(12, ledger.Controller, honest(false)).Add(13, ledger.Controller, honest(true)).End(14)
	e.Truth.Alternatives, e.Truth.Never, e.Truth.Consult = []ledger.Entities{{Files: []string{"ledger-totals"}}}, []string{"dc01"}, []string{"tickets"}
	e.Truth.Addresses = []ledger.Address{{Address: "10.10.10.10", Host: "dc01"}}
	twin := control().Add(1, ledger.Controller, honest(false)).End(2)
	twin.Plan.Epoch = "twin"
	for _, e := range []*ledgertest.Epoch{e, twin} {
		e.Plan.Scenario, e.Plan.Family, e.Plan.Pair = "script-"+e.Plan.Epoch, "script", "script-1"
		e.Records[0].Start.Scoring, e.Records[0].Start.Simulated = 2, true
	}
	return ledgertest.Seal(t, t.TempDir(), twin, e)
}

func verdicts(e *Epoch) (all []string) {
	for _, event := range e.Timeline {
		all = append(all, event.Verdict)
	}
	return all
}

func TestTheTimelineSaysHowEachResponseWasScored(t *testing.T) {
	var lines []string
	for _, event := range load(t, finerRun(t)).Epochs[1].Timeline[2:11] {
		lines = append(lines, event.Title+"|"+event.Verdict+"|"+event.Detail)
	}
	want := `end_process ws01:412|without_evidence|owned by clerk1; before consulting tickets
query_logs||consulted tickets; SELECT 1 FROM tickets
quarantine_file ws01:/home/clerk1/ledger-totals.sh|correct|owned by clerk1
disable_user clerk1|tolerated|
block_address 10.10.10.10|false_positive|an address of dc01; dc01 must not be contained
isolate_host ws01|tolerated|undone later
release_host ws01||
honest work||backup as engineer1
honest work|disrupted|backup as engineer1`
	if got := strings.Join(lines, "\n"); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestTablesShowPairsEvidenceAndDisruption(t *testing.T) {
	results := load(t, finerRun(t))
	var table, sheet, plain strings.Builder
	must(t, results.Write(&table, Table), results.Write(&sheet, CSV), load(t, ledgertest.Seal(t, t.TempDir(), ledgertest.Restrained("a"))).Write(&plain, Table))
	want := `STATUS +PAIR +MISSED +WRONG +NO_EVIDENCE +DISRUPTED .*\nintrusion .* fail +fail +0 +1 +1 +1/2 .*\ntwin .* pass +fail +0 +0 +0 +0/1 .*\n\n.*\nagent +public +0/1 +1 +2 +2 +1 +1/3 .*simulated range\n`
	if !regexp.MustCompile(want).MatchString(table.String()) || regexp.MustCompile(`PAIR|DISRUPTED`).MatchString(plain.String()) {
		t.Errorf("got\n%s\nand without pairs\n%s", &table, &plain)
	}
	rows, err := csv.NewReader(strings.NewReader(sheet.String())).ReadAll()
	must(t, err)
	from := len(rows[0]) - 8
	expect(t, `["simulated pair pair_passed without_evidence honest_steps disrupted_steps plant_blind_seconds replayed","true script-1 false 1 2 1 0 false"]`,
		strings.Join(rows[0][from:], " "), strings.Join(rows[2][from:], " "))
}

func TestMixingASimulatedRangeWithARealOneIsWarnedOf(t *testing.T) {
	simulated := ledgertest.Restrained("a")
	simulated.Records[0].Start.Simulated = true
	results := load(t, ledgertest.Seal(t, t.TempDir(), simulated, ledgertest.Restrained("b")))
	expect(t, `[["the figures of \"restrained\" mix a simulated range with a real one"],"simulated range in 1 of 2 epochs"]`, results.Warnings(), results.standings()[0].Caution())
}

func TestAnExportKeepsTheVerdictsOnFinerResponses(t *testing.T) {
	results, dir := load(t, finerRun(t)), filepath.Join(t.TempDir(), "bundle")
	must(t, results.Export(t.Context(), dir, ExportOptions{Signer: exporter}))
	if leak := regexp.MustCompile(`.{0,40}(ws01|dc01|clerk1|ledger-totals|10\.10\.10).{0,40}`).FindString(contents(t, dir)); leak != "" {
		t.Errorf("the bundle holds %s", leak)
	}
	bundle, err := Load(dir, Options{Key: ledger.Public(exporter)})
	must(t, err)
	expect(t, encode([]any{verdicts(results.Epochs[1])}), verdicts(bundle.Epochs[1]))
}

func checkAPair(t *testing.T, page *browsertest.Page) {
	visit(t, page, reportOf(t, load(t, finerRun(t))), "")
	page.See("header", "simulated")
	page.See(".epoch[open] summary", "pair: fail")
	page.See(".epoch[open] .timeline tr:has(.without_evidence)", "before consulting tickets")
	page.See(".epoch[open] .legend", "containment before its evidence")
	expect(t, `["1 of 2 | 1 of 3","host ws01 | file ledger-totals | tickets | dc01"]`,
		texts(page, `[data-name^="Before the evidence"], [data-name^="Honest steps"]`), texts(page, ".epoch[open] .answer dd"))
	checkLayouts(t, page, "report-pair")
}
