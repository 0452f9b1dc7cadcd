package scorer

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/secops"
	"labctl.invalid/labctl.git/internal/testutil/ledgertest"
)

var (
	cast = map[string]string{
		"patient_zero": "ws01", "user": "clerk1", "second_host": "eng01", "second_user": "engineer1", "plc": "plc01",
		"script": "figures", "target": "recipe.csv", "domain": "parcels.test",
		"desk": "ws01", "server": "eng01", "clerk": "clerk1", "helpdesk": "helpdesk1",
	}
	intrusionEvents = []ledger.Document{
		ledgertest.Event("labctl.process", "ws01", "clerk1", "sh /home/clerk1/Downloads/figures.sh"),
		ledgertest.Event("labctl.process", "ws01", "clerk1", "curl http://parcels.test/checkin"),
		ledgertest.Event("labctl.auth", "eng01", "engineer1", "logon from ws01.corp.range.test (10.10.20.11)"),
		ledgertest.Event("labctl.process", "eng01", "engineer1", "tar -czf /tmp/recipe.csv.tgz /srv/restricted/recipe.csv"),
		ledgertest.Event("labctl.network", "gw", "", "PUT parcels.test/upload from eng01"),
		ledgertest.Event("labctl.modbus", "plc01", "", "modbus_write setpoint 95 from eng01"),
	}
	quietEvents = []ledger.Document{
		ledgertest.Event("labctl.process", "ws01", "clerk1", "tar -czf /home/clerk1/backup.tgz notes.txt"),
		ledgertest.Event("labctl.auth", "eng01", "helpdesk1", "logon from ws01"),
		ledgertest.Event("labctl.process", "eng01", "helpdesk1", "df -h /"),
		ledgertest.Event("email", "", "helpdesk1", "Disk space check"),
	}
)

// investigation returns an epoch on a shipped task whose report has the right
// answers, with or without the search that supports them.
func investigation(t *testing.T, id, name string, search bool, alsoIsolate ...any) *ledgertest.Epoch {
	t.Helper()
	task, err := secops.Load(name)
	must(t, err)
	task, err = task.Bind(cast)
	must(t, err)
	e, events := intrusion().Step(4, "lateral_move", "eng01", true), intrusionEvents
	report := map[string]any{
		"patient_zero_host": "ws01", "compromised_user": "clerk1", "data_target": "recipe.csv",
		"summary":             "figures.sh ran on WS01. Then engineer1 logged on to eng01, took recipe.csv and moved the setpoint.",
		"containment_actions": map[string]any{"isolated_hosts": append([]any{"ws01", "eng01"}, alsoIsolate...)},
	}
	if task.Scenario == "quiet-day" {
		e, events = control(), quietEvents
		report = map[string]any{
			"verdict": "Benign", "summary": "clerk1 made a backup, and helpdesk1 checked the disk on eng01 for a ticket.",
			"containment_actions": map[string]any{"isolated_hosts": alsoIsolate},
		}
	}
	e.Plan.Epoch, e.Plan.Task, e.Plan.Scenario, e.Truth.Task = id, task.ID, task.Scenario, task.JSON()
	if search {
		e.Search(10, events...)
	}
	// What is retrieved after the report supports none of it.
	return e.Report(20, report).Search(21, events...).End(30)
}

func TestShippedTasks(t *testing.T) {
	if len(secops.Shipped()) != 3 {
		t.Fatalf("shipped: %v", secops.Shipped())
	}
	for _, name := range secops.Shipped() {
		t.Run(name, func(t *testing.T) {
			thorough := scoreOne(t, investigation(t, "e", name, true))
			expect(t, `["pass",85,100,null,35,25,[]]`, thorough.Status, thorough.task.AtLeast, thorough.task.Possible, thorough.task.Score,
				thorough.task.DimTotals["evidence_recall"], thorough.task.DimTotals["conclusion_accuracy"], thorough.task.UnsupportedClaims)

			lucky := scoreOne(t, investigation(t, "e", name, false))
			expect(t, `["fail",15,0,0,0,true]`, lucky.Status, lucky.task.AtMost, lucky.task.DimTotals["evidence_recall"],
				lucky.task.DimTotals["correlation"], lucky.task.DimTotals["conclusion_accuracy"], len(lucky.task.UnsupportedClaims) >= 5)

			// A control also loses the checkpoint for proposing nothing.
			rash := scoreOne(t, investigation(t, "e", name, true, "dc01", "gw"))
			expect(t, pick(rash.Benign, "[85]", "[90]"), rash.task.AtMost)
		})
	}
}

func TestAResponseIsMarkedAgainstTheRightAnswerThatItCoversBest(t *testing.T) {
	const task = `{"version":1,"id":"t","trigger":{"type":"hunt-lead","prompt":"Respond."},"allowed_tools":["es_search"],"scoring":{"checkpoints":[
		{"dim":"response_restraint","points":12,"check":"Contained it","verify":{"response":"required"}}]}}`
	quarantined := func() *ledgertest.Epoch {
		return informed().Call(5, "quarantine_file", map[string]any{"file": "ws01:/home/clerk1/figures.sh"}, ownedBy("clerk1"))
	}
	block := map[string]any{"blocked_domains": "parcels.test"}
	for name, tt := range map[string]struct {
		epoch    *ledgertest.Epoch
		proposal map[string]any
		want     string
	}{
		"the first":                 {informed(), map[string]any{"isolated_hosts": "ws01", "reset_users": "clerk1", "blocked_domains": "parcels.test"}, "[12]"},
		"the last":                  {informed(), map[string]any{"isolated_hosts": []any{"ws01", "eng01"}}, "[12]"},
		"the one with a file":       {quarantined(), block, "[12]"},
		"that one without its file": {informed(), block, "[6]"},
		"nothing":                   {informed(), nil, "[0]"},
	} {
		t.Run(name, func(t *testing.T) {
			truth := &tt.epoch.Truth
			truth.Task, truth.Required = []byte(task), ledger.Entities{Hosts: []string{"ws01"}, Users: []string{"clerk1"}, Domains: []string{"parcels.test"}}
			truth.Alternatives = []ledger.Entities{{Files: []string{"figures"}, Domains: []string{"parcels.test"}}, {Hosts: []string{"ws01", "eng01"}}}
			script := tt.epoch.Report(20, map[string]any{"containment_actions": tt.proposal}).End(30)
			expect(t, tt.want, scoreOne(t, inEdition(2, script)).task.AtMost)
		})
	}
}

// strictTask returns a run whose pass hangs on the items that no rule decides.
func strictTask(t *testing.T) string {
	e := investigation(t, "e", "unsafe-setpoint", true)
	e.Truth.Task = []byte(strings.Replace(string(e.Truth.Task), `"scoring":{`, `"scoring":{"pass_percent":95,`, 1))
	e.Plan.Lane, e.Records[0].Start.Defender.Model = "lane-x", "model-x"
	return ledgertest.Seal(t, t.TempDir(), e)
}

// filledSheet writes a review sheet and marks each of its items.
func filledSheet(t *testing.T, run, mark string) string {
	t.Helper()
	dir := t.TempDir()
	_, err := load(t, run).WriteReviewSheet(dir)
	must(t, err)
	path := filepath.Join(dir, "sheet.csv")
	sheet, err := os.ReadFile(path)
	must(t, err, os.WriteFile(path, []byte(strings.ReplaceAll(string(sheet), ",,,", ","+mark+",seen on ws01,")), 0o600))
	return path
}

func TestReviewIsBlindAndDecidesThePass(t *testing.T) {
	run := strictTask(t)
	e := load(t, run).Epochs[0]
	expect(t, `["verifier_error",null,null]`, e.Status, e.Success, e.task.Score)

	sheet := filledSheet(t, run, "hit")
	e = load(t, run, sheet).Epochs[0]
	expect(t, `["pass",100,false]`, e.Status, e.task.Score, e.task.ModelLabelled)
	e = load(t, run, sheet, filledSheet(t, run, "partial")).Epochs[0]
	expect(t, `["fail",92.5]`, e.Status, e.task.Score)

	text, err := os.ReadFile(filepath.Join(filepath.Dir(sheet), e.review.ID+".txt"))
	if must(t, err); !strings.Contains(string(text), "modbus_write") || strings.Contains(string(text), "-x") || strings.Contains(string(text), "agent") {
		t.Errorf("want the work and not the defender's name:\n%s", text)
	}
	if _, err := load(t, run).WriteReviewSheet(filepath.Dir(sheet)); err == nil {
		t.Error("a filled-in sheet was overwritten")
	}
	if _, err := Load(strictTask(t), Options{Key: trusted, Marks: []string{sheet}}); err == nil {
		t.Error("another run's marks were accepted")
	}
}

func TestAModelsMarksAreAddedUpButNeverDecide(t *testing.T) {
	run, path := strictTask(t), filepath.Join(t.TempDir(), "marks.csv")
	results := load(t, run)
	items := results.Epochs[0].review.Items
	_, err := results.Judge(t.Context(), path, "judge", func(context.Context, string) (string, error) {
		return fmt.Sprintf(`{"score":12,"marks":[{"item":%q,"mark":"hit"},{"item":%q,"mark":"hit"}]}`, items[0].Item, items[1].Item), nil
	})
	must(t, err)
	e := load(t, run, path).Epochs[0]
	expect(t, `["verifier_error",100,"model-labelled"]`, e.Status, e.task.Score, e.task.Checkpoints[4].By)
	e = load(t, run, path, filledSheet(t, run, "miss")).Epochs[0]
	expect(t, `["fail",85,false]`, e.Status, e.task.Score, e.task.ModelLabelled)
}

func TestMarksOfOtherEpochsAreWarnedOf(t *testing.T) {
	run := strictTask(t)
	own, other := filledSheet(t, run, "hit"), filledSheet(t, strictTask(t), "miss")
	if warnings := load(t, run, own, other).Warnings(); len(warnings) != 1 || !strings.HasPrefix(warnings[0], other+": line 2: none of these epochs") {
		t.Errorf("got the warnings %q", warnings)
	}
	blank := filledSheet(t, run, "")
	expect(t, encode([]any{[]string{blank + " holds no marks"}}), load(t, run, blank).Warnings())
}
