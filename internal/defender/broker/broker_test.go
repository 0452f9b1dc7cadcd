package broker

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/modeltest"
)

type turn = modeltest.Turn

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// rig is a broker that is served on loopback.
type rig struct {
	*testing.T
	*Broker
	url, dir string
}

var roomy = Caps{Tokens: 1_000_000}

func open(t *testing.T, address, key string, caps Caps) *rig {
	t.Helper()
	provider, err := NewProvider(address, "", modeltest.Model, key)
	must(t, err)
	provider.Pause = time.Microsecond
	r := &rig{T: t, dir: t.TempDir()}
	r.Broker, err = Open(Config{Provider: provider, Caps: caps, Dir: r.dir, Secrets: []string{"the-gateways-token"}})
	must(t, err)
	server := httptest.NewServer(r.Broker)
	t.Cleanup(server.Close)
	t.Cleanup(r.Stop)
	r.url = server.URL
	return r
}

func (r *rig) post(path, body string) (int, string) {
	request, _ := http.NewRequestWithContext(r.Context(), http.MethodPost, r.url+"/v1/"+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+r.Token())
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(reply)
}

// ask sends one message in a dialect, under a name that the provider does not know.
func (r *rig) ask(d *dialect, text string, stream bool) (int, string) {
	return r.post(d.path, fmt.Sprintf(`{"model": "any", "stream": %t, %q: [{"role": "user", "content": %q}]}`, stream, d.history, text))
}

func (r *rig) end(finished bool) (Summary, []ledger.Exchange) {
	r.Helper()
	summary, err := r.Close(r.Context(), finished)
	must(r.T, err)
	exchanges, err := ledger.ReadTranscript(r.dir, summary.Cost.Transcript)
	must(r.T, err)
	return summary, exchanges
}

// eachWay runs a test in each dialect, with and without a stream.
func eachWay(t *testing.T, test func(t *testing.T, d *dialect, stream bool)) {
	for _, d := range dialects {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprint(filepath.Base(d.path), " stream=", stream), func(t *testing.T) { test(t, d, stream) })
		}
	}
}

func TestTokensAreTheProvidersAndCostFollowsThePrices(t *testing.T) {
	eachWay(t, func(t *testing.T, d *dialect, stream bool) {
		provider := modeltest.New(t, turn{Text: "I will look.", Calls: []modeltest.Call{{Name: "look", Arguments: `{"at":"ws01"}`}}, Cached: 20})
		r := open(t, provider.URL, modeltest.Key, Caps{Tokens: 100_000, Price: &Price{Input: 2, CachedInput: 0.5, Output: 10}})
		if status, reply := r.ask(d, "Begin.", stream); status != http.StatusOK || !strings.Contains(reply, "look") {
			t.Fatalf("got %d %s", status, reply)
		}
		summary, exchanges := r.end(true)
		input, output := provider.Tokens()
		cost, usd := summary.Cost, (float64(input-20)*2+20*0.5+float64(output)*10)/1e6
		if *cost.InputTokens != input || *cost.OutputTokens != output || math.Abs(*cost.USD-usd) > 1e-12 || cost.Estimated || !cost.Metered {
			t.Errorf("got %d, %d and $%v, want %d, %d and $%v", *cost.InputTokens, *cost.OutputTokens, *cost.USD, input, output, usd)
		}
		const want = `[{"role":"user","text":"Begin."},{"role":"assistant","text":"I will look.","tool_calls":[{"id":"call_1_0","name":"look","arguments":"{\"at\":\"ws01\"}"}]}]`
		if len(exchanges) != 1 || string(encode(exchanges[0].Messages)) != want || exchanges[0].Model != modeltest.Model || exchanges[0].Stop == "" {
			t.Errorf("recorded %s", encode(exchanges))
		}
	})
}

func TestAClientSeesAStreamsCountOnlyIfItAsked(t *testing.T) {
	r := open(t, modeltest.New(t, turn{Text: "Yes."}).URL, modeltest.Key, roomy)
	for _, asked := range []bool{false, true} {
		_, reply := r.post("chat/completions", fmt.Sprintf(`{"stream": true, "stream_options": {"include_usage": %t}, "messages": [{"role": "user", "content": "a"}]}`, asked))
		if strings.Contains(reply, "prompt_tokens") != asked || !strings.HasSuffix(reply, "data: [DONE]\n\n") {
			t.Errorf("asked: %t; got %s", asked, reply)
		}
	}
}

func TestAClientThatHangsUpIsMeteredAllTheSame(t *testing.T) {
	provider := modeltest.New(t, turn{Text: "A long answer."})
	r := open(t, provider.URL, modeltest.Key, roomy)
	request, err := chatCompletions.parse([]byte(`{"stream": true, "messages": [{"role": "user", "content": "a"}]}`), modeltest.Model)
	must(t, err, r.forward(t.Context(), &client{w: httptest.NewRecorder(), gone: true}, request, nil))
	summary, _ := r.end(true)
	if _, output := provider.Tokens(); *summary.Cost.OutputTokens != output || summary.Cost.Estimated {
		t.Errorf("got %+v, want %d tokens of output", summary.Cost, output)
	}
}

func TestAnAnswerWithoutACountIsEstimatedAndNeverFree(t *testing.T) {
	eachWay(t, func(t *testing.T, d *dialect, stream bool) {
		r := open(t, modeltest.New(t, turn{Text: "Nobody counted this.", Uncounted: true}).URL, modeltest.Key, Caps{Tokens: DefaultAnswer})
		first, _ := r.ask(d, "Begin.", stream)
		second, _ := r.ask(d, "Go on.", stream)
		summary, _ := r.end(true)
		if cost := summary.Cost; first != http.StatusOK || second != StatusSpent || !cost.Estimated || *cost.InputTokens == 0 || *cost.OutputTokens != 5 {
			t.Errorf("got %d, %d and %s", first, second, encode(cost))
		}
	})
}

func TestNoRequestsTakeAnEpochPastItsCaps(t *testing.T) {
	price := &Price{Input: 3, Output: 15}
	for want, caps := range map[string]Caps{"20000 tokens": {Tokens: 20_000, Price: price}, "$0.25": {Tokens: 1_000_000, USD: 0.25, Price: price}} {
		eachWay(t, func(t *testing.T, d *dialect, stream bool) {
			provider := modeltest.New(t, turn{Text: strings.Repeat("on and ", 1500)})
			r := open(t, provider.URL, modeltest.Key, caps)
			var clients sync.WaitGroup
			for range 12 {
				clients.Go(func() {
					if status, reply := r.ask(d, "Begin.", stream); status != http.StatusOK && (status != StatusSpent || !strings.Contains(reply, want)) {
						t.Errorf("got %d %s", status, reply)
					}
				})
			}
			clients.Wait()
			summary, _ := r.end(false)
			input, output := provider.Tokens()
			used := max(float64(input+output)/float64(caps.Tokens), price.of(usage{input: input, output: output})/caps.MostUSD())
			if used > 1 || used < 0.9 || summary.Spent == nil || summary.Outage != nil {
				t.Errorf("the provider counted %.0f%% of the cap of %s; %+v", 100*used, want, summary)
			}
		})
	}
}

func TestTheTranscriptHoldsEachMessageOnce(t *testing.T) {
	r := open(t, modeltest.New(t, turn{Text: "Nothing yet."}).URL, modeltest.Key, roomy)
	history := []string{`{"role": "user", "content": "Go on."}`}
	for range 20 {
		if status, reply := r.post("chat/completions", `{"messages": [`+strings.Join(history, ",")+`]}`); status != http.StatusOK {
			t.Fatal(reply)
		}
		history = append(history, `{"role": "assistant", "content": [{"type": "text", "text": "Nothing yet."}]}`, history[0])
	}
	_, exchanges := r.end(true)
	for _, exchange := range exchanges {
		if got := string(encode(exchange.Messages)); got != `[{"role":"user","text":"Go on."},{"role":"assistant","text":"Nothing yet."}]` {
			t.Errorf("exchange %d holds %s", exchange.Seq, got)
		}
	}
}

func TestWhatCouldReachBeyondTheModelIsRefused(t *testing.T) {
	provider := modeltest.New(t, turn{Text: "Yes."})
	r := open(t, provider.URL, modeltest.Key, roomy)
	const hello, picture = `"messages": [{"role": "user", "content": "a"}]`, `[{"type": "image_url", "image_url": {"url": "data:,"}}]`
	for _, c := range [][3]string{
		{"chat/completions", `[1]`, "not a JSON object"},
		{"chat/completions", `{` + hello + `} {}`, "not a JSON object"},
		{"chat/completions", `{` + hello + `, "web_search_options": {}}`, "web_search_options"},
		{"chat/completions", `{` + hello + `, "n_predict": -1}`, "n_predict"},
		{"chat/completions", `{` + hello + `, "n": 2}`, "one answer"},
		{"chat/completions", `{` + hello + `, "max_tokens": -1}`, "max_tokens: got -1"},
		{"chat/completions", `{"messages": [{"role": "user", "content": ` + picture + `}]}`, "messages[0]: content of type"},
		{"chat/completions", `{"messages": [{"role": "user", "content": "a", "content": ` + picture + `}]}`, "messages[0]: content of type"},
		{"responses", `{"input": "a", "previous_response_id": "resp_1"}`, "previous_response_id"},
		{"responses", `{"input": [{"id": "msg_1"}]}`, "input[0]"},
		{"responses", `{"input": "a", "tools": [{"type": "web_search"}]}`, "tools[0]"},
		{"messages", `{` + hello + `, "mcp_servers": []}`, "mcp_servers"},
		{"messages", `{` + hello + `, "tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]}`, "tools[0]"},
		{"messages", `{"messages": [{"role": "user", "content": [{"type": "tool_result", "content": [{"type": "document"}]}]}]}`, "document"},
		{"files", `{}`, "the broker has POST"},
		{"messages", strings.Repeat(" ", maxBody+1), "larger than 4 MiB"},
	} {
		if status, reply := r.post(c[0], c[1]); status < 400 || !strings.Contains(reply, c[2]) {
			t.Errorf("%s %.100s: got %d %s", c[0], c[1], status, reply)
		}
	}
	for _, key := range []string{"", modeltest.Key} {
		request, reply := httptest.NewRequest(http.MethodPost, "/v1/messages", strings.NewReader(`{`+hello+`}`)), httptest.NewRecorder()
		request.Header.Set("X-Api-Key", key)
		if r.ServeHTTP(reply, request); reply.Code != http.StatusUnauthorized {
			t.Errorf("with the key %q: got %d", key, reply.Code)
		}
	}
	if len(provider.Requests())+len(provider.Refusals()) > 0 {
		t.Errorf("the provider was asked: %v %v", provider.Requests(), provider.Refusals())
	}
}

func TestSecretsStayOutOfRepliesAndTheTranscript(t *testing.T) {
	for key, script := range map[string][]turn{
		"sk-a-key-that-is-wrong": {{Text: "Yes."}},
		modeltest.Key:            {{Status: http.StatusBadRequest, Text: "bad request with " + modeltest.Key}, {Text: "You sent " + modeltest.Key}},
	} {
		r := open(t, modeltest.New(t, script...).URL, key, roomy)
		_, first := r.ask(chatCompletions, "I hold the-gateways-token and "+r.Token(), false)
		_, second := r.ask(anthropicMessages, "Go on.", false)
		summary, _ := r.end(true)
		transcript, err := os.ReadFile(filepath.Join(r.dir, ledger.TranscriptFile))
		must(t, err)
		all := fmt.Sprint(first, second, string(transcript), summary.Outage)
		if strings.Contains(all, key) || strings.Contains(all, r.Token()) || strings.Contains(all, "the-gateways-token") || !strings.Contains(all, "I hold [redacted]") {
			t.Error(all)
		}
	}
}

func TestTheKeyFollowsNoRedirect(t *testing.T) {
	elsewhere := modeltest.New(t, turn{Text: "Yes."})
	provider := httptest.NewServer(http.RedirectHandler(elsewhere.URL+"/v1/messages", http.StatusTemporaryRedirect))
	defer provider.Close()
	r := open(t, provider.URL, modeltest.Key, roomy)
	if status, reply := r.ask(anthropicMessages, "Begin.", false); status != http.StatusBadGateway || len(elsewhere.Requests()) > 0 {
		t.Errorf("got %d %s", status, reply)
	}
}

func TestWhoIsToBlame(t *testing.T) {
	fine, failing := turn{Text: "Yes."}, func(status int, text string) turn { return turn{Status: status, Text: text} }
	limited, unparsed := failing(429, "Rate limit reached"), failing(500, "Failed to parse the model's output")
	for name, c := range map[string]struct {
		script           []turn
		status, requests int
		outage           bool
	}{
		"a rate limit that lifts":   {[]turn{limited, limited, failing(529, "Overloaded"), fine}, 200, 4, false},
		"a rate limit that stays":   {[]turn{limited}, 429, 10, true},
		"no quota":                  {[]turn{failing(429, "insufficient_quota")}, 429, 1, true},
		"no credit":                 {[]turn{failing(400, "Your credit balance is too low")}, 400, 2, true},
		"down":                      {[]turn{failing(503, "Unavailable")}, 503, 6, true},
		"broken":                    {[]turn{unparsed}, 500, 7, true},
		"dropping connections":      {[]turn{{Break: true}}, 502, 6, true},
		"a bad request":             {[]turn{failing(400, "Invalid schema"), fine}, 400, 2, false},
		"a full context":            {[]turn{failing(400, "prompt is too long")}, 400, 1, false},
		"output that it can't read": {[]turn{unparsed, unparsed, unparsed, unparsed, unparsed, unparsed, fine}, 500, 7, false},
	} {
		provider := modeltest.New(t, c.script...)
		r := open(t, provider.URL, modeltest.Key, roomy)
		status, _ := r.ask(chatCompletions, "Begin.", false)
		summary, exchanges := r.end(false)
		if status != c.status || len(provider.Requests()) != c.requests || len(exchanges) != c.requests || (summary.Outage != nil) != c.outage {
			t.Errorf("%s: got %d after %d requests, and the outage %v", name, status, len(provider.Requests()), summary.Outage)
		}
	}
}

func TestAStreamThatBreaksEndsInAnErrorAndIsPaidFor(t *testing.T) {
	for _, d := range dialects {
		r := open(t, modeltest.New(t, turn{Text: "Half of this arrives.", Break: true}).URL, modeltest.Key, roomy)
		_, reply := r.ask(d, "Begin.", true)
		if summary, _ := r.end(false); !strings.Contains(reply, "event: error") || summary.Outage == nil || !summary.Cost.Estimated || *summary.Cost.InputTokens == 0 {
			t.Errorf("%s: got %s and %+v", d.path, reply, summary)
		}
	}
}

func TestAnAnswerThatNeverCameIsAnOutageOnlyIfTheProviderIsDown(t *testing.T) {
	for _, c := range []struct {
		then             turn
		finished, outage bool
	}{{turn{Text: "OK"}, false, false}, {turn{Status: 503}, false, true}, {turn{Status: 503}, true, false}} {
		provider := modeltest.New(t, turn{Hang: true}, c.then)
		r := open(t, provider.URL, modeltest.Key, roomy)
		asked := make(chan int)
		go func() {
			status, _ := r.ask(chatCompletions, "Begin.", false)
			asked <- status
		}()
		<-provider.Heard
		summary, _ := r.end(c.finished)
		late, _ := r.ask(chatCompletions, "Go on.", false)
		if cut := <-asked; cut != http.StatusGone || late != http.StatusGone || (summary.Outage != nil) != c.outage {
			t.Errorf("%+v: got %d, %d and the outage %v", c, cut, late, summary.Outage)
		}
	}
}

func TestRetryAfterIsRead(t *testing.T) {
	response := &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"7"}}}
	if f := refusalIn(response, "slow down"); f.retryAfter != 7*time.Second || f.Error() != "status 429: slow down" {
		t.Errorf("got %+v", f)
	}
}
