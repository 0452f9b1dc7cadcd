// Package modeltest stands in for a provider of models, with a script in the
// model's place. It speaks OpenAI's Chat Completions and Responses and
// Anthropic's Messages, and refuses what those refuse.
package modeltest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// Key is the one that the provider takes, and Model the one that it serves.
const (
	Key   = "sk-the-providers-own-key"
	Model = "scripted-1"
)

// Call is a tool call.
type Call struct{ Name, Arguments string }

// Turn is the script's answer to one request.
type Turn struct {
	Text    string
	Calls   []Call
	Refusal bool
	// Cut says that the answer reached a limit, as at the end of the context.
	Cut bool

	// Status, if set, fails the request with Text as the error, or with Body as the whole reply.
	Status int
	Body   string
	// Hang sends nothing until the client has gone. Break ends the connection in mid-answer.
	Hang, Break bool
	// Uncounted leaves out the usage, and Cached is how many of the input's tokens came from the cache.
	Uncounted bool
	Cached    int64
}

// Do returns a turn that calls one tool.
func Do(tool, arguments string) Turn { return Turn{Calls: []Call{{tool, arguments}}} }

// Provider is a server on loopback.
type Provider struct {
	URL string
	// Heard gets a value when a request has come, if it has room.
	Heard chan struct{}

	mu            sync.Mutex
	window        int64
	script        []Turn
	requests      []gjson.Result
	refusals      []string
	input, output int64
}

// New serves the turns in order, and then the last one again and again.
func New(tb testing.TB, script ...Turn) *Provider {
	p := &Provider{script: script, Heard: make(chan struct{}, 1)}
	server := httptest.NewServer(p)
	tb.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

// SetWindow limits the model's context to so many tokens.
func (p *Provider) SetWindow(tokens int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.window = tokens
}

// Requests returns those that took a turn of the script.
func (p *Provider) Requests() []gjson.Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// Refusals says why the other requests were refused.
func (p *Provider) Refusals() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.refusals)
}

// Tokens returns the provider's own count.
func (p *Provider) Tokens() (input, output int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.input, p.output
}

// exchange is a request with its answer.
type exchange struct {
	Turn
	request       gjson.Result
	number        int
	input, output int64
}

func (x exchange) callID(i int) string { return fmt.Sprintf("call_%d_%d", x.number, i) }

type object = map[string]any

// api is one of the three.
type api struct {
	check    func(*http.Request, gjson.Result) error
	overflow string // the error for a full context
	whole    func(exchange) object
	events   func(exchange) []object
}

var apis = map[string]api{
	"/v1/chat/completions": {checkChat, "This model's maximum context length is %d tokens.", wholeChat, chatEvents},
	"/v1/responses":        {checkResponses, "Your input exceeds the context window of this model (%d).", wholeResponse, responseEvents},
	"/v1/messages":         {checkMessages, "prompt is too long: more than %d tokens", wholeMessage, messageEvents},
}

// ServeHTTP answers as the provider does at its URL.
func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	api := apis[r.URL.Path]
	x := p.take(r, api, body)
	select {
	case p.Heard <- struct{}{}:
	default:
	}
	w.Header().Set("Content-Type", "application/json")
	switch {
	case x.Body != "":
		http.Error(w, x.Body, x.Status)
	case x.Status != 0:
		w.WriteHeader(x.Status)
		json.NewEncoder(w).Encode(object{"type": "error", "error": object{"type": "invalid_request_error", "message": x.Text}})
	case x.Hang:
		<-r.Context().Done()
	case x.request.Get("stream").Bool():
		stream(w, api.events(x), x.Break)
	case x.Break:
		panic(http.ErrAbortHandler)
	default:
		json.NewEncoder(w).Encode(api.whole(x))
	}
}

// take refuses a request, or gives it the next turn. Three bytes make a token.
func (p *Provider) take(r *http.Request, api api, body []byte) exchange {
	p.mu.Lock()
	defer p.mu.Unlock()
	x := exchange{request: gjson.ParseBytes(body), input: int64(len(body) / 3)}
	refuse := func(status int, format string, args ...any) exchange {
		x.Status, x.Text = status, fmt.Sprintf(format, args...)
		p.refusals = append(p.refusals, x.Text)
		return x
	}
	key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if r.URL.Path == "/v1/messages" {
		key = r.Header.Get("X-Api-Key")
	}
	switch {
	case api.check == nil || r.Method != http.MethodPost:
		return refuse(http.StatusNotFound, "Unknown request URL: %s %s", r.Method, r.URL.Path)
	case key != Key:
		return refuse(http.StatusUnauthorized, "Incorrect API key provided: %s", key)
	case !json.Valid(body) || r.Header.Get("Content-Type") != "application/json":
		return refuse(http.StatusBadRequest, "We could not parse the JSON body of your request.")
	case x.request.Get("model").Str != Model:
		return refuse(http.StatusNotFound, "The model %s does not exist.", x.request.Get("model"))
	case p.window > 0 && x.input > p.window:
		return refuse(http.StatusBadRequest, api.overflow, p.window)
	}
	if err := api.check(r, x.request); err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	p.requests = append(p.requests, x.request)
	x.number, x.Turn = len(p.requests), p.script[min(len(p.requests), len(p.script))-1]
	if x.Status != 0 || x.Hang {
		return x
	}
	x.output = int64(1 + len(x.Text)/3 + 10*len(x.Calls))
	limit := x.request.Get("max_tokens").Int() + x.request.Get("max_completion_tokens").Int() + x.request.Get("max_output_tokens").Int()
	if limit > 0 && x.output > limit {
		x.output, x.Text, x.Calls, x.Cut = limit, x.Text[:min(len(x.Text), int(limit)*3)], nil, true
	}
	p.input, p.output = p.input+x.input, p.output+x.output
	return x
}

// stream names the events that have a type, and ends the others with [DONE].
func stream(w http.ResponseWriter, events []object, broken bool) {
	w.Header().Set("Content-Type", "text/event-stream")
	for i, event := range events {
		if broken && i >= len(events)/2 {
			panic(http.ErrAbortHandler)
		}
		if name, ok := event["type"]; ok {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		data, _ := json.Marshal(event)
		fmt.Fprintf(w, "data: %s\n\n", data)
		w.(http.Flusher).Flush()
	}
	if events[0]["type"] == nil {
		fmt.Fprint(w, "data: [DONE]\n\n")
	}
}

// halves cuts a text in two, as a stream does.
func halves(text string) []string {
	if text == "" {
		return nil
	}
	return []string{text[:len(text)/2], text[len(text)/2:]}
}
