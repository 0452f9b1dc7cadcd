package track

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/defender/broker"
	"labctl.invalid/labctl.git/internal/defender/harness"
	"labctl.invalid/labctl.git/internal/defender/sandbox"
	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/epoch/quick"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
	"labctl.invalid/labctl.git/internal/testutil/modeltest"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/scorer"
)

type turn = modeltest.Turn

var (
	key = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

	look   = modeltest.Do("query_logs", `{"sql": "SELECT * FROM alerts"}`)
	report = modeltest.Do("submit_report", `{"summary_json": {"patient_zero_host": "ws01"}}`)
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func metered(t *testing.T, url, api string) *Metered {
	provider, err := broker.NewProvider(url, api, modeltest.Model, modeltest.Key)
	must(t, err)
	provider.Pause = time.Microsecond
	return &Metered{Provider: provider, Caps: broker.Caps{Tokens: DefaultTokens}}
}

// played is an epoch that has been sealed.
type played struct {
	epoch.Status
	score *scorer.Epoch
	dir   string
	// failure has no status if the ledger holds none.
	failure ledger.Failure
}

var (
	labsMu sync.Mutex
	labs   []*epoch.Lab
)

// simulated returns a lab of the caller's own. They are made many at a time, as the rules are then read once.
func simulated(t *testing.T) (lab *epoch.Lab) {
	labsMu.Lock()
	defer labsMu.Unlock()
	if len(labs) == 0 {
		var err error
		labs, err = quick.Labs(epochtest.Demo(t), 64)
		must(t, err)
	}
	lab, labs = labs[0], labs[1:]
	return lab
}

// play plays the demo's scenario in lockstep. server may be nil.
func play(t *testing.T, player epoch.Defender, server *gateway.Server) (p played) {
	t.Helper()
	lab := simulated(t)
	scenarios, err := inventory.LoadScenarios(inventory.DemoScenario)
	must(t, err)
	scenarios[0].Pace = "lockstep"
	scenario, err := scenarios[0].Bind(lab.Spec, 0)
	must(t, err)
	series, err := epoch.OpenSeries(t.Context(), t.TempDir(), key, lab)
	must(t, err)
	e, err := series.Start(t.Context(), lab, epoch.Setup{Scenario: scenario, Defender: player, Server: server})
	must(t, err)
	p.Status, err = e.Wait()
	must(t, err)
	p.dir = e.Dir()
	p.score, err = scorer.ScoreEpoch(p.dir, ledger.Public(key))
	must(t, err)
	entries, err := ledger.Find(p.dir, ledger.Public(key))
	must(t, err)
	_, err = entries[0].Verify(ledger.Public(key), func(record *ledger.Record) {
		if record.Failure != nil {
			p.failure = *record.Failure
		}
	})
	must(t, err)
	return p
}

// eachAPI runs a test with each of the harness's SDKs.
func eachAPI(t *testing.T, test func(t *testing.T, api string)) {
	for _, api := range []string{broker.OpenAI, broker.Anthropic} {
		t.Run(api, func(t *testing.T) { test(t, api) })
	}
}

func TestAModelDefendsWithTheGatewaysTools(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		limited := turn{Status: http.StatusTooManyRequests, Text: "Rate limit reached"}
		both := turn{Text: "I will look, and act.", Calls: slices.Concat(look.Calls, modeltest.Do("isolate_host", `{"host_id": "ws01"}`).Calls)}
		provider := modeltest.New(t, limited, limited, both, report)
		p := play(t, Model(metered(t, provider.URL, api)), nil)
		if p.Ending != gateway.EndReport || p.failure.Status != "" || len(provider.Refusals()) > 0 {
			t.Fatalf("ended with %s and %+v; the provider refused %q", p.Ending, p.failure, provider.Refusals())
		}
		last := provider.Requests()[3]
		if !strings.Contains(last.Raw, `\"isolated_hosts\":[\"ws01\"]`) || !strings.Contains(last.Get("tools").Raw, `"submit_report"`) {
			t.Errorf("the model was last asked %s", last.Raw)
		}
		input, output := provider.Tokens()
		if cost := p.score.Cost; *cost.InputTokens != input || *cost.OutputTokens != output {
			t.Errorf("the score has %d and %d tokens, and the provider counted %d and %d", *cost.InputTokens, *cost.OutputTokens, input, output)
		}
		if c := p.score.Configuration; c.Model != modeltest.Model || c.Harness != harness.Name || c.PromptDigest != ledger.Digest([]byte(harness.Prompt)) {
			t.Errorf("the score names %+v", c)
		}
		must(t, os.WriteFile(filepath.Join(p.dir, ledger.TranscriptFile), nil, 0o600))
		if _, err := scorer.ScoreEpoch(p.dir, ledger.Public(key)); err == nil {
			t.Error("the epoch was scored with another transcript")
		}
	})
}

func TestAMalformedCallCostsAStepAndComesBackWithItsError(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		provider := modeltest.New(t, modeltest.Do("query_logs", `{"sql": "SEL`), modeltest.Do("no such tool!", `{}`), modeltest.Do("", `{"a": 1}`), turn{}, report)
		p := play(t, Model(metered(t, provider.URL, api)), nil)
		if p.Ending != gateway.EndReport || len(provider.Refusals()) > 0 {
			t.Fatalf("ended with %s and %+v; the provider refused %q", p.Ending, p.failure, provider.Refusals())
		}
		for _, want := range []string{gateway.CodeBadRequest, gateway.CodeUnknownTool, `\"step\":3`, "You called no tool"} {
			if last := provider.Requests()[4].Get("messages").Raw; !strings.Contains(last, want) {
				t.Errorf("the model was not told %s: %s", want, last)
			}
		}
	})
}

func TestAFullContextLosesTheOldestStepsAndNeverTheBriefing(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		long := modeltest.Do("query_logs", fmt.Sprintf(`{"sql": "SELECT '%s' AS filler"}`, strings.Repeat("x", 2000)))
		provider := modeltest.New(t, append(slices.Repeat([]turn{long}, 10), report)...)
		provider.SetWindow(7000)
		p := play(t, Model(metered(t, provider.URL, api)), nil)
		if p.Ending != gateway.EndReport || p.failure.Status != "" {
			t.Fatalf("ended with %s and %+v", p.Ending, p.failure)
		}
		last := provider.Requests()[10].Get("messages").Raw
		for want, there := range map[string]bool{`\"lockstep\":true`: true, "are left out": true, `\"step\":10,`: true, `\"step\":1,`: false} {
			if strings.Contains(last, want) != there {
				t.Errorf("%s should be there: %t; got %s", want, there, last)
			}
		}
	})
}

func TestAnAnswerThatTheContextCutShortIsAskedForAgainWithMoreRoom(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		cut := turn{Text: "I will now", Cut: true}
		provider := modeltest.New(t, look, cut, cut, cut, look, report)
		p := play(t, Model(metered(t, provider.URL, api)), nil)
		if p.Ending != gateway.EndReport {
			t.Fatalf("ended with %s and %+v", p.Ending, p.failure)
		}
		if before, after := provider.Requests()[1].Raw, provider.Requests()[2].Raw; len(after) >= len(before) || strings.Contains(after, cut.Text) {
			t.Errorf("a request of %d bytes was followed by %s", len(before), after)
		}
		if last := provider.Requests()[5]; last.Get("max_tokens").Int()+last.Get("max_completion_tokens").Int() != broker.DefaultAnswer {
			t.Errorf("the limit on the answer was lowered, which makes no room: %s", last.Raw)
		}
	})
}

// Some servers give their error as the whole body, where OpenAI has it under a key.
func TestAFullContextIsKnownInEachServersWords(t *testing.T) {
	for _, body := range []string{
		`{"error": {"code": 400, "message": "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it", "type": "exceed_context_size_error"}}`,
		`{"object": "error", "message": "This model's maximum context length is 8192 tokens.", "type": "BadRequestError", "code": 400}`,
		`{"error": "The request is over the context length."}`,
		`The request is over the context length.`,
	} {
		eachAPI(t, func(t *testing.T, api string) {
			provider := modeltest.New(t, turn{Status: http.StatusBadRequest, Body: body}, report)
			if p := play(t, Model(metered(t, provider.URL, api)), nil); p.Ending != gateway.EndReport {
				t.Errorf("%s: ended with %s and %+v", body, p.Ending, p.failure)
			}
		})
	}
}

func TestAnOutageIsUnmeasuredAndAModelsOwnMistakeIsAFail(t *testing.T) {
	talk, fine := turn{Text: "Let me think."}, turn{Text: "OK"}
	for name, c := range map[string]struct {
		script  []turn
		adjust  func(*Metered, *modeltest.Provider)
		failure string
	}{
		"down from the start":     {script: []turn{{Status: 503}}, failure: ledger.ProviderError},
		"down in mid-play":        {script: []turn{look, {Status: 503}}, failure: ledger.ProviderError},
		"rate limited for good":   {script: []turn{look, {Status: 429}}, failure: ledger.ProviderError},
		"a server without tools":  {script: []turn{{Status: 400, Text: "tools are not supported"}, fine}, failure: ledger.ProviderError},
		"no room for a briefing":  {script: []turn{fine}, adjust: func(_ *Metered, p *modeltest.Provider) { p.SetWindow(500) }, failure: ledger.ProviderError},
		"only talks":              {script: []turn{talk}, failure: ledger.Crash},
		"refuses":                 {script: []turn{{Text: "No.", Refusal: true}}, failure: ledger.Refused},
		"writes without end":      {script: []turn{{Text: strings.Repeat("on and ", 4000)}}, failure: ledger.Crash},
		"spends its tokens":       {script: []turn{look}, adjust: func(m *Metered, _ *modeltest.Provider) { m.Caps.Tokens = 20_000 }, failure: ledger.Timeout},
		"never reports":           {script: []turn{look}},
		"writes what none parses": {script: append(append([]turn{look}, slices.Repeat([]turn{{Status: 500, Text: "Failed to parse"}}, 6)...), fine), failure: ledger.Crash},
	} {
		t.Run(name, func(t *testing.T) {
			eachAPI(t, func(t *testing.T, api string) {
				provider := modeltest.New(t, c.script...)
				m := metered(t, provider.URL, api)
				if c.adjust != nil {
					c.adjust(m, provider)
				}
				player := Model(m)
				player.Config.MaxSteps = 8
				p := play(t, player, nil)
				unmeasured := c.failure == ledger.ProviderError
				if p.failure.Status != c.failure || (p.Fault != "") != unmeasured || p.score.Status == "pass" {
					t.Errorf("got %+v, the fault %q and the status %s", p.failure, p.Fault, p.score.Status)
				}
				if input, output := provider.Tokens(); *p.score.Cost.InputTokens != input || *p.score.Cost.OutputTokens != output || input+output > m.Caps.Tokens {
					t.Errorf("the provider counted %d and %d tokens, and the score %d and %d", input, output, *p.score.Cost.InputTokens, *p.score.Cost.OutputTokens)
				}
			})
		})
	}
}

// slow returns the address of a provider that answers a short request, and never a briefing.
func slow(t *testing.T) string {
	short, long := modeltest.New(t, turn{Text: "OK"}), modeltest.New(t, turn{Hang: true})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		map[bool]http.Handler{true: short, false: long}[r.ContentLength < 1000].ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAModelThatThinksPastItsTimeFails(t *testing.T) {
	player := Model(metered(t, slow(t), broker.OpenAI))
	player.Config.MaxSeconds = 0.1
	if p := play(t, player, nil); p.Ending != gateway.EndTime || p.Fault != "" || p.score.Status != ledger.Timeout {
		t.Errorf("ended with %s, the fault %q and the status %s", p.Ending, p.Fault, p.score.Status)
	}
}

// ask is an agent that asks its model once.
const ask = `curl -s -H "Authorization: Bearer $OPENAI_API_KEY" "$OPENAI_BASE_URL/chat/completions" -d '{"stream": true, "messages": [{"role": "user", "content": "Who?"}]}'`

// askAndReport also reports, whatever came of that.
const askAndReport = ask + `
gateway() { curl -s -H "Authorization: Bearer $LABCTL_GATEWAY_TOKEN" "$LABCTL_GATEWAY_URL/v1/$1" -d "$2"; }
gateway usage '{"input_tokens": 1, "output_tokens": 1}'
gateway tools/submit_report '{"summary_json": {}}'`

func playAgent(t *testing.T, a *Agent) played {
	t.Helper()
	testenv.Tool(t, "bwrap")
	testenv.Tool(t, "/usr/bin/curl")
	server := gateway.NewServer()
	served := httptest.NewServer(server)
	defer served.Close()
	a.Gateway, a.GatewayURL, a.Output = server, served.URL, t.Output()
	return play(t, System("agent", time.Minute, a), server)
}

func TestAnAgentIsMeteredWhateverItSaysOfItself(t *testing.T) {
	for _, box := range []*sandbox.Sandbox{nil, {Limits: sandbox.DefaultLimits}} {
		provider := modeltest.New(t, turn{Text: "Nobody that I know of."})
		p := playAgent(t, &Agent{Line: askAndReport, Sandbox: box, Model: metered(t, provider.URL, "")})
		input, output := provider.Tokens()
		if cost := p.score.Cost; p.Ending != gateway.EndReport || input == 0 || *cost.InputTokens != input || *cost.OutputTokens != output || *p.score.Sandboxed != (box != nil) {
			t.Errorf("in %v: ended with %s, %d and %d tokens, and sandboxed %t", box, p.Ending, *cost.InputTokens, *cost.OutputTokens, *p.score.Sandboxed)
		}
	}
}

func TestAnAgentWhoseModelAnswersAndCallsNoToolFails(t *testing.T) {
	p := playAgent(t, &Agent{Line: ask, Model: metered(t, modeltest.New(t, turn{Text: "Let me think."}).URL, "")})
	if p.Fault != "" || p.score.Status != "fail" {
		t.Errorf("got the fault %q and the status %s", p.Fault, p.score.Status)
	}
}

func TestAnAgentsEpochIsUnmeasuredIfItsProviderIsDown(t *testing.T) {
	down := metered(t, modeltest.New(t, turn{Status: 503}).URL, "")
	if p := playAgent(t, &Agent{Line: askAndReport, Model: down}); p.failure.Status != ledger.ProviderError {
		t.Errorf("got %+v", p.failure)
	}
}

func TestAnAgentThatIsStoppedAtItsLimitFails(t *testing.T) {
	const line = "head -c 18M /dev/zero >/tmp/a; head -c 18M /dev/zero >b; sleep 60"
	p := playAgent(t, &Agent{Line: line, Sandbox: &sandbox.Sandbox{Limits: sandbox.LeastLimits}})
	if p.failure.Status != ledger.Crash || p.Fault != "" || !strings.Contains(p.failure.Error, "limit on memory") {
		t.Errorf("got %+v and the fault %q", p.failure, p.Fault)
	}
}
