package broker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"labctl.invalid/labctl.git/internal/ledger"
)

// dialect is one API for talking to a model.
type dialect struct {
	api, path string
	// keys are those that a request may have. The others could reach beyond the
	// model, keep state between epochs, or spend what the broker cannot bound.
	keys []string
	// limits are the keys that bound an answer. The first is added to a request that has none.
	limits []string
	// history is the key of the conversation.
	history string

	// read returns a request's conversation, or says why the request is refused.
	read func(request gjson.Result) ([]ledger.Message, error)
	// whole takes in an answer that came in one piece, and event a part of a stream.
	whole, event func(*answer, gjson.Result)
}

var dialects = []*dialect{chatCompletions, responses, anthropicMessages}

// answer is what a provider has said so far.
type answer struct {
	model, stop     string
	text, reasoning strings.Builder
	calls           []*call

	usage   usage
	counted bool   // usage is the provider's final count
	ended   bool   // a stream has sent its last event
	failure string // an error that came in the place of an answer
}

// call is a tool call, which a stream sends in pieces under one index.
type call struct {
	index     int64
	id, name  string
	arguments strings.Builder
}

func (a *answer) call(index int64) *call {
	i := slices.IndexFunc(a.calls, func(c *call) bool { return c.index == index })
	if i < 0 {
		i, a.calls = len(a.calls), append(a.calls, &call{index: index})
	}
	return a.calls[i]
}

// add takes in a whole message.
func (a *answer) add(m ledger.Message) {
	a.text.WriteString(m.Text)
	a.reasoning.WriteString(m.Reasoning)
	for _, whole := range m.ToolCalls {
		c := a.call(int64(len(a.calls)))
		c.id, c.name = whole.ID, whole.Name
		c.arguments.WriteString(whole.Arguments)
	}
}

func (a *answer) message() ledger.Message {
	m := ledger.Message{Role: "assistant", Text: a.text.String(), Reasoning: a.reasoning.String()}
	for _, c := range a.calls {
		m.ToolCalls = append(m.ToolCalls, ledger.ToolCall{ID: c.id, Name: c.name, Arguments: c.arguments.String()})
	}
	return m
}

// size is how many bytes the model has written.
func (a *answer) size() int {
	size := a.text.Len() + a.reasoning.Len()
	for _, c := range a.calls {
		size += len(c.name) + c.arguments.Len()
	}
	return size
}

// count returns a number of tokens, within what can be added up.
func count(value gjson.Result) int64 { return int64(min(max(value.Float(), 0), 1e12)) }

// textOf joins a content that is a text or a list of texts. It refuses images
// and files, which a provider may fetch from a URL and which have no bound in tokens.
func textOf(content gjson.Result) (string, error) {
	if content.Type == gjson.String {
		return content.Str, nil
	}
	var texts []string
	for _, part := range content.Array() {
		switch kind := part.Get("type").Str; kind {
		case "text", "input_text", "output_text", "summary_text", "reasoning_text":
			texts = append(texts, part.Get("text").Str)
		case "refusal":
			texts = append(texts, part.Get("refusal").Str)
		default:
			return "", notText(kind)
		}
	}
	return strings.Join(texts, ""), nil
}

func notText(kind string) error {
	return fmt.Errorf("content of type %.40q is refused; the broker passes on text and tool calls", kind)
}

// checkTools refuses the tools that a provider would run itself, such as a search of the web.
func checkTools(request gjson.Result, ownKinds ...string) error {
	for i, tool := range request.Get("tools").Array() {
		if kind := tool.Get("type").Str; !slices.Contains(ownKinds, kind) {
			return fmt.Errorf("tools[%d]: the type %.40q is refused; the broker passes on only tools that the agent defines and runs", i, kind)
		}
	}
	return nil
}

// roleOf gives OpenAI's two names for instructions as one.
func roleOf(message gjson.Result) string {
	if role := message.Get("role").Str; role != "developer" {
		return role
	}
	return "system"
}
