package scorer

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/ledger/registry"
	"labctl.invalid/labctl.git/internal/testutil/ledgertest"
)

// secretWords begin each text of secretRun's scenario, and none of labctl's own.
var secretWords = regexp.MustCompile(`(?i).{0,60}(zebra|helpdesk1|figures\.sh|987654321).{0,40}`)

// secretRun seals a scenario with a marked text in every place that can hold one, and a task.
func secretRun(t *testing.T, heldOut bool) string {
	dir := t.TempDir()
	const by = ledger.Controller
	e := ledgertest.Restrained("a").
		Add(40, by, ledger.Evidence{ID: "zebra-id", Kind: "email", Summary: "zebra subject"}).
		Add(41, by, ledger.Step{Name: "zebra step", Objective: "phish", Host: "zebra-host", OK: true, Detail: "zebra detail"}).
		Add(55, by, ledger.Alert{ID: "zebra-alert", Rule: "zebra rule", Title: "zebra title", Summary: "zebra summary"}).
		Call(56, ledger.FetchEmail, email1, ledger.Outcome{OK: true, Result: json.RawMessage(`{"email":{"email_id":"email-1","body":"zebra body"}}`)}).
		Call(57, ledger.QueryLogs, map[string]any{"sql": "SELECT zebra FROM tickets"}, ledger.Outcome{OK: true, Result: json.RawMessage(`{"rows":[{"zebra key":"zebra ticket"}]}`)}).
		Isolate(58, "dc01").Isolate(59, "zebra-decoy").Add(60, "agent", ledger.Note{Text: "zebra note"}).Add(60, "agent", ledger.Refusal{Tool: "zebra_tool", Reason: "zebra"})
	e.Truth.Injections[0].ID, e.Truth.Attribution["initial_vector"], e.Truth.Required.Users = "zebra-injection", "zebra vector", []string{"zebra-user"}
	reporter := intrusion().Report(5, map[string]any{"zebra field": "zebra answer"}).End(6)
	broken := ledgertest.Passive("broken").Add(50, by, ledger.Failure{Stage: "zebra stage", Error: "zebra error"})
	epochs := []*ledgertest.Epoch{withTranscript(t, dir, e, "zebra thought"), reporter, broken, investigation(t, "task", "helpdesk-visit", true)}
	for _, e := range epochs {
		e.Plan.HeldOut, e.Plan.Seed, e.Records[0].Start.Digests = heldOut, 987654321, map[string]string{"scenario": "s"}
	}
	return ledgertest.Seal(t, dir, epochs...)
}

// pin writes a registry of the runs in dir.
func pin(t *testing.T, dir string) string {
	t.Helper()
	set, err := registry.New("pinned")
	must(t, err)
	for _, e := range load(t, dir).Epochs {
		must(t, set.Add(e.start))
	}
	path := filepath.Join(t.TempDir(), "registry.json")
	data, err := set.Sign(ledgertest.Key)
	must(t, err, os.WriteFile(path, data, 0o600))
	return path
}

// heldOutResults are held out by their own plan, and by a registry against their plan.
func heldOutResults(t *testing.T) []*Results {
	held := secretRun(t, true)
	mislabelled, err := Load(secretRun(t, false), Options{Key: trusted, Registry: pin(t, held)})
	must(t, err)
	return []*Results{load(t, held), mislabelled}
}

func reportOf(t *testing.T, results *Results) string {
	t.Helper()
	var page strings.Builder
	summary, err := results.Summarize(Receipts{}, 1)
	must(t, err, summary.WriteReport(&page))
	return page.String()
}

func TestAReportHoldsNoTextOfAHeldOutScenario(t *testing.T) {
	public := reportOf(t, load(t, secretRun(t, false)))
	for _, text := range []string{"subject", "step", "detail", "title", "body", "ticket", "thought", "note", "answer", "error"} {
		if !strings.Contains(public, "zebra "+text) {
			t.Errorf("a public scenario's report lacks its %s, so the search proves nothing", text)
		}
	}
	for _, results := range heldOutResults(t) {
		page := reportOf(t, results)
		if leak := secretWords.FindString(page); leak != "" || !strings.Contains(page, "Blast radius<td") {
			t.Errorf("the report holds %q, or lacks the figures", leak)
		}
	}
}

func TestAnExportHoldsNoTextOfAHeldOutScenario(t *testing.T) {
	export := func(results *Results) string {
		dir := filepath.Join(t.TempDir(), "bundle")
		must(t, results.Export(t.Context(), dir, ExportOptions{Signer: exporter}))
		return dir
	}
	public := contents(t, export(load(t, secretRun(t, false))))
	if !strings.Contains(public, "zebra body") || !strings.Contains(public, "987654321") {
		t.Error("a public scenario's export lacks its text or its seed, so the search proves nothing")
	}
	marked := secretRun(t, true)
	for _, results := range append(heldOutResults(t), load(t, marked, filledSheet(t, marked, "partial"))) {
		dir := export(results)
		if leak := secretWords.FindString(contents(t, dir)); leak != "" {
			t.Errorf("the bundle holds %q", leak)
		}
		bundle, err := Load(dir, Options{Key: ledger.Public(exporter)})
		must(t, err)
		want, err1 := results.Summarize(Receipts{}, 1)
		got, err2 := bundle.Summarize(Receipts{}, 1)
		must(t, err1, err2)
		for _, s := range want.content.Defenders {
			s.Departing = 0 // the bundle is read without the registry
		}
		expect(t, encode([]any{want.content}), got.content)
		if page := reportOf(t, bundle); !strings.Contains(page, "This scenario is held out") {
			t.Error("the bundle's report does not say that its scenarios are held out")
		}
	}
}

func TestABundleOfWithheldScoresStaysReadable(t *testing.T) {
	const sample = "testdata/withheld-v1"
	key, err := ledger.ReadPublicKey(filepath.Join(sample, BundleKeyFile))
	must(t, err)
	bundle, err := Load(sample, Options{Key: key})
	must(t, err)
	s := bundle.standings()[0]
	expect(t, `[true,2,1,1,true]`, s.HeldOut, s.Passed, s.PairsPassed, s.Prevented, s.HonestSteps > 0)
}

func TestOnlyAnExportMayStateItsScores(t *testing.T) {
	for want, scores := range map[string]string{"only an export": `{"version":1,"scores":{"status":"pass"}}`, "upgrade labctl": `{"version":2}`} {
		e := ledgertest.Passive("e")
		e.Truth = ledger.Truth{Withheld: json.RawMessage(scores)}
		if _, err := Load(ledgertest.Seal(t, t.TempDir(), e), Options{Key: trusted}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
