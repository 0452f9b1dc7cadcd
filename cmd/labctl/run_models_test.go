package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/defender"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
	"labctl.invalid/labctl.git/internal/testutil/modeltest"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/scorer"
)

const onePair = "run --quick --scenario standard --count 1 --out run "

var modelReports = modeltest.Do("submit_report", `{"summary_json": {}}`)

// evaluator makes an empty machine with the provider's key and a file of prices, and returns the provider.
func evaluator(t *testing.T, script ...modeltest.Turn) *modeltest.Provider {
	t.Helper()
	prices := strings.Replace(gatewaytest.Example(t, "models.md", "yaml"), "my-model", modeltest.Model, 1)
	newcomer(t)
	putFile(t, "prices.yaml", prices)
	t.Setenv(defender.KeyVariable, modeltest.Key)
	return modeltest.New(t, script...)
}

// playRun runs a command line that must work, and returns all that it printed. Each of last is one argument.
func playRun(t *testing.T, line string, last ...string) string {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log")) // A file, as labctl and the agent write at once.
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	status := run(t.Context(), append(strings.Fields(line), last...), strings.NewReader(""), log, log)
	printed := string(readFile(t, log.Name()))
	if status != 0 {
		t.Fatalf("labctl %s: status %d\n%s", line, status, printed)
	}
	return printed
}

// scoresOfRun returns the scores of the folder "run", which must have so many epochs.
func scoresOfRun(t *testing.T, epochs int) (scores []scorer.Epoch) {
	t.Helper()
	for line := range strings.Lines(scoring(t, "score --json run", 0, "")) {
		var score scorer.Epoch
		if err := json.Unmarshal([]byte(line), &score); err != nil {
			t.Fatal(err)
		}
		scores = append(scores, score)
	}
	if len(scores) != epochs {
		t.Fatalf("got %d scores, want %d", len(scores), epochs)
	}
	return scores
}

func checkMetered(t *testing.T, provider *modeltest.Provider, scores []scorer.Epoch) {
	t.Helper()
	var input, output int64
	for _, score := range scores {
		input, output = input+*score.Cost.InputTokens, output+*score.Cost.OutputTokens
	}
	if wantInput, wantOutput := provider.Tokens(); input != wantInput || output != wantOutput || output == 0 {
		t.Errorf("the scores have %d and %d tokens, and the provider counted %d and %d", input, output, wantInput, wantOutput)
	}
}

// checkKeyIsNowhere looks in what was printed, in the working folder and in labctl's own.
func checkKeyIsNowhere(t *testing.T, printed string) {
	t.Helper()
	if strings.Contains(printed, modeltest.Key) {
		t.Errorf("the key was printed: %s", printed)
	}
	for _, root := range []string{".", os.Getenv("LABCTL_HOME")} {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && strings.Contains(string(readFile(t, path)), modeltest.Key) {
				t.Errorf("%s holds the key", path)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestAModelPlaysAPairAndIsRanked(t *testing.T) {
	echo := modeltest.Do("query_logs", fmt.Sprintf(`{"sql": "SELECT '%s'"}`, modeltest.Key))
	provider := evaluator(t, echo, modelReports)
	printed := playRun(t, onePair+"--budget short --prices prices.yaml --defender model:"+modeltest.Model+" --model-url "+provider.URL)
	scores := scoresOfRun(t, 2)
	checkMetered(t, provider, scores)
	for _, score := range scores {
		if cost := score.Cost; math.Abs(*cost.USD*1e6-float64(2**cost.InputTokens+10**cost.OutputTokens)) > 1 {
			t.Errorf("%d and %d tokens cost $%v", *cost.InputTokens, *cost.OutputTokens, *cost.USD)
		}
		records := string(readFile(t, filepath.Join("run", score.Epoch, ledger.LedgerFile)))
		transcript := readFile(t, filepath.Join("run", score.Epoch, ledger.TranscriptFile))
		for _, want := range []string{`"transcript":"` + ledger.Digest(transcript), `"prices_digest":"` + ledger.Digest(readFile(t, "prices.yaml"))} {
			if !strings.Contains(records, want) {
				t.Errorf("the ledger of %s lacks %s", score.Epoch, want)
			}
		}
	}
	scoring(t, "leaderboard --json run", 0, `(?s)"track": ?"model".*"budget": ?"short".*"metered": ?true`)
	scoring(t, "report --out - run", 0, "You are the defender of a live network")
	checkKeyIsNowhere(t, printed)
}

func TestABudgetFixesTheTimeTheStepsAndTheTokens(t *testing.T) {
	for name, want := range map[string][]string{
		"short":    {`"max_seconds":600`, `"max_steps":25`, `"max_tokens":500000`},
		"standard": {`"max_seconds":1800`, `"max_steps":50`, `"max_tokens":2000000`},
		"extended": {`"max_seconds":7200`, `"max_steps":150`, `"max_tokens":15000000`},
	} {
		t.Run(name, func(t *testing.T) {
			provider := evaluator(t, modelReports)
			playRun(t, "run --quick --pace lockstep --out run --budget "+name+" --defender model:"+modeltest.Model+" --model-url "+provider.URL)
			first, _, _ := strings.Cut(string(readFile(t, filepath.Join("run", scoresOfRun(t, 1)[0].Epoch, ledger.LedgerFile))), "\n")
			fields := strings.FieldsFunc(first, func(r rune) bool { return strings.ContainsRune("{},", r) })
			for _, field := range append(want, `"budget":"`+name+`"`) {
				if !slices.Contains(fields, field) {
					t.Errorf("the first record lacks %s: %s", field, first)
				}
			}
		})
	}
}

func TestAModelThatWillNotStopStaysWithinWhatThePlanCanCost(t *testing.T) {
	for flags, c := range map[string]struct {
		said   string
		tokens int64
		usd    float64
	}{
		"--max-tokens 40000 --reruns 0":                      {"at most 80000 tokens.\nGive --prices", 80000, math.Inf(1)},
		"--max-tokens 40000 --prices prices.yaml":            {"at most 80000 tokens and $0.80, or 160000 tokens and $1.60 if", 80000, 0.8},
		"--max-cost 0.1 --prices prices.yaml --budget short": {"at most 1000000 tokens and $0.20, or", 1000000, 0.2},
	} {
		t.Run(flags, func(t *testing.T) {
			provider := evaluator(t, modeltest.Do("query_logs", `{"sql": "SELECT 1"}`))
			printed := playRun(t, onePair+flags+" --defender model:"+modeltest.Model+" --model-url "+provider.URL)
			if !strings.Contains(printed, "The plan can cost "+c.said) {
				t.Errorf("want %q in %s", c.said, printed)
			}
			scores := scoresOfRun(t, 2)
			checkMetered(t, provider, scores)
			input, output := provider.Tokens()
			if usd := float64(2*input+10*output) / 1e6; input+output > c.tokens || usd > c.usd {
				t.Errorf("it spent %d tokens and $%v", input+output, usd)
			}
			if scores[0].Status != ledger.Timeout || scores[1].Status != ledger.Timeout {
				t.Errorf("the statuses are %s and %s", scores[0].Status, scores[1].Status)
			}
		})
	}
}

func TestAWrongKeyStopsARunUntilItIsResumed(t *testing.T) {
	provider := evaluator(t, modelReports)
	line := "run --quick --pace lockstep --out run --epochs 3 --defender model:" + modeltest.Model + " --model-url " + provider.URL
	t.Setenv(defender.KeyVariable, modeltest.Key+"-expired") // The provider's error repeats it.
	stdout, stderr, status := labctl(t, strings.Fields(line)...)
	if status != statusFailed || strings.Count(stderr, "does not accept LABCTL_MODEL_KEY") != 1 {
		t.Errorf("status %d\n%s", status, stderr)
	}
	scoring(t, "score --partial run", 0, ledger.ProviderError)
	checkKeyIsNowhere(t, stdout+stderr)

	t.Setenv(defender.KeyVariable, modeltest.Key)
	playRun(t, line)
	checkMetered(t, provider, scoresOfRun(t, 4))
	expect(t, line+" --max-tokens 9000", statusUsage, "changed")
}

// agentReports ends an epoch from a shell.
const agentReports = `curl -s -H "Authorization: Bearer $LABCTL_GATEWAY_TOKEN" "$LABCTL_GATEWAY_URL/v1/tools/submit_report" -d '{"summary_json": {}}'`

func TestOnlyAnUnsandboxedAgentReadsTheRunAndItIsMarked(t *testing.T) {
	testenv.Tool(t, "bwrap")
	testenv.Tool(t, "/usr/bin/curl")
	for _, flag := range []string{"--sandbox=true", "--sandbox=false"} {
		t.Run(flag, func(t *testing.T) {
			provider := evaluator(t, modelReports)
			dir, _ := filepath.Abs("run")
			agent := fmt.Sprintf(`env; cat /proc/$$/cmdline /proc/$PPID/cmdline /proc/$PPID/environ
				test -r %s/*/ledger.jsonl && echo "sees" "a ledger"; test -r %s/state/keys/controller.key && echo "sees" "the state"
				%s`, dir, os.Getenv("LABCTL_HOME"), agentReports)
			printed := playRun(t, "run --quick --pace lockstep --out run "+flag+" --model "+modeltest.Model+" --model-url "+provider.URL+" --agent", agent)
			sandboxed := flag == "--sandbox=true"
			for _, text := range []string{"sees a ledger", "sees the state", "LABCTL_HOME="} {
				if strings.Contains(printed, text) == sandboxed {
					t.Errorf("%q should be printed: %t; got %s", text, !sandboxed, printed)
				}
			}
			if !strings.Contains(printed, "OPENAI_API_KEY=labctl_") || *scoresOfRun(t, 1)[0].Sandboxed != sandboxed {
				t.Errorf("the agent has no broker, or the wrong mark: %s", printed)
			}
			if table := scoring(t, "score run", 0, ""); strings.Contains(table, "unsandboxed") == sandboxed {
				t.Errorf("got %s", table)
			}
			checkKeyIsNowhere(t, printed)
		})
	}
}

func TestTheManualsAgentPlaysAPairInTheSandbox(t *testing.T) {
	testenv.Tool(t, "bwrap")
	python, agent := testenv.Tool(t, "python-with-model-clients"), gatewaytest.Example(t, "models.md", "python")
	provider := evaluator(t, modeltest.Turn{Text: "the-models-host"})
	packages, err := exec.CommandContext(t.Context(), python, "-c", "import site; print(site.getsitepackages()[0], end='')").Output()
	if err == nil {
		err = os.CopyFS("agent", os.DirFS(string(packages)))
	}
	if err != nil {
		t.Fatal(err)
	}
	putFile(t, "agent/agent.py", agent)
	playRun(t, onePair+"--sandbox --agent-dir agent --model "+modeltest.Model+" --model-url "+provider.URL+" --agent", "/usr/bin/python3 agent.py")
	checkMetered(t, provider, scoresOfRun(t, 2))
	scoring(t, "score --json run", 0, `(?s)("patient_zero_host":"the-models-host".*){2}`)
}

func TestNoAgentStartsIfTheSandboxCannot(t *testing.T) {
	newcomer(t)
	t.Setenv("PATH", t.TempDir())
	expect(t, onePair+"--sandbox --agent :>started", statusFailed, "install bubblewrap")
	if left, err := os.ReadDir("."); err != nil || len(left) > 0 {
		t.Errorf("got %v and the files %v", err, left)
	}
}

func TestBadModelFlagsAreRefusedBeforeAnyRequest(t *testing.T) {
	provider := evaluator(t, modelReports)
	putFile(t, "bad.yaml", "version: 1\nmodels:\n  m: {input: -1, output: 1}\n")
	putFile(t, ledger.TruthFile, "{}")
	model := "--model-url " + provider.URL + " --defender model:m "
	for flags, want := range map[string]string{
		"--defender model:m":                             "needs the provider's address",
		"--defender model:m --model-url 8080":            "want a URL",
		"--defender passive --model-url " + provider.URL: "--model-url is for",
		"--defender passive --prices prices.yaml":        "need --model-url",
		"--defender remote --sandbox":                    "--sandbox needs a command",
		"--agent true --max-memory 64":                   "need --sandbox",
		"--agent true --sandbox --max-memory 1":          "--max-memory: got 1",
		"--agent true --sandbox --max-processes 1":       "--max-processes: got 1",
		"--agent true --sandbox --agent-dir nowhere":     "nowhere is not a folder",
		"--agent true --sandbox --agent-dir .":           "which an agent must not read",
		model + "--defender model:":                      "want its provider's name",
		model + "--defender model:m":                     "two defenders are named m",
		model + "--model-api gemini":                     "want openai or anthropic",
		model + "--budget long":                          "want one of short, standard, extended",
		model + "--budget short --max-steps 5":           "--budget fixes",
		model + "--max-tokens 5":                         "--max-tokens: got 5",
		model + "--max-cost 1":                           "--max-cost needs --prices",
		model + "--max-cost NaN --prices prices.yaml":    "want dollars above 0",
		model + "--prices prices.yaml":                   `prices.yaml: models: there is no price for "m"`,
		model + "--prices bad.yaml":                      "bad.yaml:3",
	} {
		expect(t, "run --quick --out run "+flags, statusUsage, want)
	}
	if _, err := os.Stat("run"); err == nil || len(provider.Requests())+len(provider.Refusals()) > 0 {
		t.Error("a run began")
	}
}
