package broker

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"labctl.invalid/labctl.git/internal/ledger"
)

// responses is OpenAI's Responses, without the state that a provider can keep between requests.
var responses = &dialect{
	api: OpenAI, path: "responses", history: "input", limits: []string{"max_output_tokens"},
	keys: strings.Fields(`model input instructions max_output_tokens stream stream_options tools tool_choice parallel_tool_calls text
		reasoning include truncation temperature top_p top_logprobs user safety_identifier metadata store prompt_cache_key`),
	read: readResponses, whole: wholeResponse, event: responseEvent,
}

func readResponses(request gjson.Result) (messages []ledger.Message, err error) {
	if instructions := request.Get("instructions"); instructions.Type != gjson.Null {
		messages = append(messages, ledger.Message{Role: "system", Text: instructions.String()})
	}
	conversation := []ledger.Message{{Role: "user", Text: request.Get("input").Str}}
	if input := request.Get("input"); input.Type != gjson.String {
		if conversation, err = responseItems(input); err != nil {
			return nil, err
		}
	}
	return append(messages, conversation...), checkTools(request, "function", "custom")
}

// responseItems makes one message of the reasoning, the text and the calls that a model wrote in a row.
func responseItems(items gjson.Result) (messages []ledger.Message, err error) {
	for i, item := range items.Array() {
		m, err := responseItem(item)
		if err != nil {
			return messages, fmt.Errorf("input[%d]: %w", i, err)
		}
		n := len(messages)
		if n == 0 || m.Role != "assistant" || messages[n-1].Role != m.Role || m.Text != "" && messages[n-1].Text != "" {
			messages = append(messages, m)
			continue
		}
		last := &messages[n-1]
		last.Text, last.Reasoning, last.ToolCalls = last.Text+m.Text, cmp.Or(last.Reasoning, m.Reasoning), append(last.ToolCalls, m.ToolCalls...)
	}
	return messages, nil
}

func responseItem(item gjson.Result) (m ledger.Message, err error) {
	m.Role = "assistant"
	switch kind := item.Get("type").Str; {
	case kind == "message", kind == "" && item.Get("role").Exists():
		m.Role = roleOf(item)
		m.Text, err = textOf(item.Get("content"))
	case kind == "reasoning":
		m.Reasoning, err = textOf(item.Get("summary"))
	case kind == "function_call", kind == "custom_tool_call":
		m.ToolCalls = []ledger.ToolCall{{ID: item.Get("call_id").Str, Name: item.Get("name").Str, Arguments: item.Get("arguments").Str + item.Get("input").Str}}
	case kind == "function_call_output", kind == "custom_tool_call_output":
		m.Role, m.ToolResults = "tool", []ledger.ToolResult{{ID: item.Get("call_id").Str}}
		m.ToolResults[0].Text, err = textOf(item.Get("output"))
	default:
		err = notText(kind)
	}
	return m, err
}

func wholeResponse(a *answer, body gjson.Result) {
	*a = answer{model: body.Get("model").Str, ended: body.Get("output").IsArray(), failure: errorIn(body)}
	a.stop = cmp.Or(body.Get("incomplete_details.reason").Str, body.Get("status").Str)
	written, _ := responseItems(body.Get("output")) // The transcript keeps what it can read.
	for _, m := range written {
		a.add(m)
	}
	if u := body.Get("usage"); count(u.Get("input_tokens")) > 0 {
		a.counted, a.usage = true, usage{
			input: count(u.Get("input_tokens")), output: count(u.Get("output_tokens")),
			cached: count(u.Get("input_tokens_details.cached_tokens")), written: count(u.Get("input_tokens_details.cache_write_tokens")),
		}
	}
}

// responseEvent needs the pieces only if the stream is cut short: its last event repeats them all.
func responseEvent(a *answer, event gjson.Result) {
	switch event.Get("type").Str {
	case "response.output_text.delta":
		a.text.WriteString(event.Get("delta").Str)
	case "response.completed", "response.incomplete", "response.failed":
		wholeResponse(a, event.Get("response"))
	case "error":
		a.failure = cmp.Or(event.Get("message").Str, errorIn(event), event.Raw)
	}
}
