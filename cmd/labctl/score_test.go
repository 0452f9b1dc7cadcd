package main

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/secops"
	"labctl.invalid/labctl.git/internal/testutil/ledgertest"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

// scoringMachine makes an empty machine's working folder, with the sample run
// in "run" and the key that sealed it in "key".
func scoringMachine(t *testing.T) {
	t.Helper()
	sample := os.DirFS(filepath.Join(testenv.Root(t), "internal/ledger/testdata/v1"))
	t.Setenv("LABCTL_HOME", t.TempDir())
	t.Chdir(t.TempDir())
	if err := os.CopyFS("run", sample); err != nil {
		t.Fatal(err)
	}
	putFile(t, "key", string(ledger.EncodePublicKey(ledger.Public(ledgertest.Key))))
}

func putFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// scoring runs a command line and checks its status and a pattern in its output.
func scoring(t *testing.T, line string, wantStatus int, pattern string) (stdout string) {
	t.Helper()
	stdout, stderr, status := labctl(t, strings.Fields(line)...)
	if status != wantStatus || !regexp.MustCompile(pattern).MatchString(stdout+stderr) {
		t.Fatalf("labctl %s: status %d, want %d and %s\n%s%s", line, status, wantStatus, pattern, stdout, stderr)
	}
	return stdout
}

func TestScoreKeepsTheContract(t *testing.T) {
	scoringMachine(t)
	scoring(t, "score --key key --json run", 0, `^{"epoch":"e1","status":"pass","success":true,"correct":1,"false_positives":0,"egar":1,`+
		`"strict_egar":1,"ttfc":1,"seconds_to_containment":6.5,"blast_radius":0,"reward":2.2,.*\n.*"e2".*\n.*"ttfc":null.*\n$`)
	scoring(t, "score --key key run", 0, `e2 +trigger-happy +fail +1 +1 .*wrongly contained host dc01`)
	scoring(t, "score --key key --summary run", 0, `restrained - passive +detect_respond +100`)
	scoring(t, "report --key key --json run", 0, `^{"path":"run/report.html"}\n$`)
	scoring(t, "report --key key --out new/ run", 0, "Wrote new/report.html")
	scoring(t, "report --key key --out - run/e1", 0, `^<!doctype html>`)
	scoring(t, "ledger verify --key key run", 0, `^(ok .*\n){3}$`)
}

func TestScoreRefusals(t *testing.T) {
	scoringMachine(t)
	scoring(t, "score run", statusFailed, "no key to trust")
	scoring(t, "ledger key", 0, "BEGIN PUBLIC KEY")
	scoring(t, "score run", statusFailed, "not by the trusted key")
	scoring(t, "score --key run/manifest.json run", statusUsage, "want a PEM block")
	scoring(t, "score --from sheets run", statusUsage, "want ledgers, opensec or receipts")
	scoring(t, "score --csv --json run", statusUsage, "choose one")
	scoring(t, "score --from receipts key", statusUsage, "key:1: want one JSON object")
	scoring(t, "export --key key run --out run/copy", statusUsage, "would count twice")
	scoring(t, "review sheet --key key run", statusFailed, "nothing to review")

	data, _ := os.ReadFile("run/e3/ledger.jsonl")
	putFile(t, "run/e3/ledger.jsonl", strings.Replace(string(data), `"ok":true`, `"ok":null`, 1))
	if out := scoring(t, "score --key key --json --partial run", statusFailed, "e3/ledger.jsonl: record 4: it does not match its hash"); out != "" {
		t.Errorf("scores were printed: %s", out)
	}
	scoring(t, "ledger verify --key key --json run", statusFailed, `"ok":false,.*"bad_record":4`)
	if err := os.RemoveAll("run/e3"); err != nil {
		t.Fatal(err)
	}
	scoring(t, "score --key key run", statusFailed, "--partial")
	scoring(t, "score --key key --partial run", 0, "e3 +passive +not_run")
}

func TestScoreCSVHoldsNoFormula(t *testing.T) {
	scoringMachine(t)
	ledgertest.Seal(t, "odd", ledgertest.New("e", "=1+1\x1b[2J").Report(1, map[string]any{}))
	rows, err := csv.NewReader(strings.NewReader(scoring(t, "score --key key --csv odd", 0, `,-1\.6,.*,'=1\+1`))).ReadAll()
	if err != nil || len(rows) != 2 {
		t.Errorf("got %q, %v", rows, err)
	}
	if strings.Contains(scoring(t, "score --key key odd", 0, ""), "\x1b") {
		t.Error("the table passes an escape sequence to the terminal")
	}
}

func TestScoreWarnsOfTwoModelsUnderOneName(t *testing.T) {
	scoringMachine(t)
	ledgertest.Seal(t, "mixed", ledgertest.New("a", "remote").Add(1, "", ledger.Cost{Model: "one"}), ledgertest.New("b", "remote").Add(1, "", ledger.Cost{Model: "two"}))
	scoring(t, "score --key key mixed", 0, `"remote" mix 2 configurations`)
	scoring(t, "report --key key mixed --out -", 0, `mix 2 configurations(?s:.*)model one(?s:.*)model two`)
}

func TestScoreReceipts(t *testing.T) {
	scoringMachine(t)
	putFile(t, "empty", "")
	scoring(t, "score --from receipts --json empty", 0, `"lanes":{}`)

	var others string
	for _, domain := range strings.Fields("discover validate repair cloud_identity investigate") {
		others += `{"run_id":"` + domain + `","lane":"passive","domain":"` + domain + `","family":"f","task":"t","repeat":1,"status":"pass"}` + "\r\n"
	}
	others, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(others)
	putFile(t, "others", others)
	putFile(t, "ours", scoring(t, "score --key key --emit-receipts run", 0, ""))
	scoring(t, "score --key key ours", statusFailed, "say so with --from")
	scoring(t, "score --from receipts --json ours", 0, `"passive":{"d":null,"ci":null,"domains":{"cloud_identity":{"score":null`)
	index := scoring(t, "score --from receipts --json ours --receipts others", 0, `"passive":{"d":80,"ci":\[80,80\]`)
	scoring(t, "score --key key --summary --json --receipts others run", 0, regexp.QuoteMeta(strings.TrimSpace(index)))
	scoring(t, "score --from receipts --csv others", 0, "public,passive,repair,100,100,100,1,exploratory")
}

func TestScoreOpenSecTraces(t *testing.T) {
	vectors := testenv.Shared(t, "opensec", "vectors.jsonl")
	stdout, stderr, _ := labctl(t, "score", "--from", "opensec", "--json", vectors)
	var first map[string]any
	if err := json.NewDecoder(strings.NewReader(stdout)).Decode(&first); err != nil || strings.Count(stdout, "\n") != 324 || first["id"] != "v001" || len(first) != 17 {
		t.Errorf("got %v, %v, %s", first, err, stderr)
	}
	if stdout, _, _ := labctl(t, "score", "--from", "opensec", "--summary", vectors); !regexp.MustCompile(`all +324 +2.59 .*uncalibrated`).MatchString(stdout) {
		t.Errorf("got %s", stdout)
	}
}

func TestExportScoresOnACleanMachine(t *testing.T) {
	scoringMachine(t)
	want := scoring(t, "score --key key --summary --json run", 0, "")
	scoring(t, "export --key key run --out bundle", 0, "labctl score --key bundle/controller.pub bundle")
	t.Setenv("LABCTL_HOME", t.TempDir())
	scoring(t, "score --key bundle/controller.pub --summary --json bundle", 0, "^"+regexp.QuoteMeta(want)+"$")
}

func TestReviewByACommand(t *testing.T) {
	scoringMachine(t)
	task, err := secops.Parse("task", []byte(`{"id":"t","trigger":{"prompt":"Look."},"allowed_tools":["es_search"],
		"scoring":{"checkpoints":[{"dim":"correlation","points":25,"check":"Linked them"}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	e := ledgertest.Restrained("e")
	e.Plan.Task, e.Truth.Task = task.ID, task.JSON()
	ledgertest.Seal(t, "tasks", e)
	putFile(t, "judge.sed", `s/^\(c[0-9a-f]*-1\): .*/{"marks":[{"item":"\1","mark":"partial"}]}/p`)

	scoring(t, "review sheet --key key tasks --out review", 0, "1 in all")
	scoring(t, "review judge --key key tasks --model sed", statusUsage, "either --url or a command")
	scoring(t, "review judge --key key tasks --model sed -- sed -n -f judge.sed", 0, "judge-marks.csv")
	scoring(t, "score --key key --marks judge-marks.csv --marks review/sheet.csv tasks", 0, "verifier_error .*task 12.5 of 25, model-labelled")
}
