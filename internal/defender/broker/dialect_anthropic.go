package broker

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"labctl.invalid/labctl.git/internal/ledger"
)

// anthropicMessages is Anthropic's Messages.
var anthropicMessages = &dialect{
	api: Anthropic, path: "messages", history: "messages", limits: []string{"max_tokens"},
	keys: strings.Fields(`model messages system max_tokens stream tools tool_choice thinking output_config cache_control
		temperature top_p top_k stop_sequences metadata`),
	read: readAnthropic, whole: wholeAnthropic, event: anthropicEvent,
}

// anthropicVersion is sent for a client that names none.
const anthropicVersion = "2023-06-01"

func readAnthropic(request gjson.Result) (messages []ledger.Message, err error) {
	system, err := textOf(request.Get("system"))
	if err != nil {
		return nil, fmt.Errorf("system: %w", err)
	}
	if system != "" {
		messages = append(messages, ledger.Message{Role: "system", Text: system})
	}
	for i, item := range request.Get("messages").Array() {
		m, err := anthropicMessage(item)
		if err != nil {
			return nil, fmt.Errorf("messages[%d]: %w", i, err)
		}
		// One message of the user's holds all the results of a turn, where the other APIs have one for each.
		for _, result := range m.ToolResults {
			messages = append(messages, ledger.Message{Role: "tool", ToolResults: []ledger.ToolResult{result}})
		}
		if m.ToolResults == nil || m.Text != "" {
			m.ToolResults = nil
			messages = append(messages, m)
		}
	}
	return messages, checkTools(request, "", "custom")
}

func anthropicMessage(item gjson.Result) (ledger.Message, error) {
	m, content := ledger.Message{Role: item.Get("role").Str}, item.Get("content")
	if content.Type == gjson.String {
		m.Text = content.Str
		return m, nil
	}
	var text, reasoning strings.Builder
	var refused error
	for _, block := range content.Array() {
		switch kind := block.Get("type").Str; kind {
		case "text":
			text.WriteString(block.Get("text").Str)
		case "thinking", "redacted_thinking":
			reasoning.WriteString(block.Get("thinking").Str)
		case "tool_use":
			m.ToolCalls = append(m.ToolCalls, ledger.ToolCall{ID: block.Get("id").Str, Name: block.Get("name").Str, Arguments: block.Get("input").Raw})
		case "tool_result":
			result, err := textOf(block.Get("content"))
			m.ToolResults, refused = append(m.ToolResults, ledger.ToolResult{ID: block.Get("tool_use_id").Str, Text: result}), cmp.Or(refused, err)
		default:
			refused = cmp.Or(refused, notText(kind))
		}
	}
	m.Text, m.Reasoning = text.String(), reasoning.String()
	return m, refused
}

func wholeAnthropic(a *answer, body gjson.Result) {
	m, _ := anthropicMessage(body) // The transcript keeps what it can read.
	a.add(m)
	a.model, a.stop, a.ended = body.Get("model").Str, body.Get("stop_reason").Str, body.Get("content").IsArray()
	a.usage = anthropicUsage(a.usage, body.Get("usage"))
	a.counted = a.usage.input > 0
}

func anthropicEvent(a *answer, event gjson.Result) {
	block, delta := event.Get("content_block"), event.Get("delta")
	switch event.Get("type").Str {
	case "message_start":
		a.model, a.usage = event.Get("message.model").Str, anthropicUsage(a.usage, event.Get("message.usage"))
	case "content_block_start":
		a.text.WriteString(block.Get("text").Str)
		if block.Get("type").Str == "tool_use" {
			c := a.call(event.Get("index").Int())
			c.id, c.name = block.Get("id").Str, block.Get("name").Str
		}
	case "content_block_delta":
		a.text.WriteString(delta.Get("text").Str)
		a.reasoning.WriteString(delta.Get("thinking").Str)
		if piece := delta.Get("partial_json").Str; piece != "" {
			a.call(event.Get("index").Int()).arguments.WriteString(piece)
		}
	case "message_delta":
		a.stop, a.usage = delta.Get("stop_reason").Str, anthropicUsage(a.usage, event.Get("usage"))
		a.counted = a.usage.input > 0 && event.Get("usage.output_tokens").Exists()
	case "message_stop":
		a.ended = true
	}
}

// anthropicUsage replaces the counts that u gives, which are totals so far. Its input_tokens leaves out the cache.
func anthropicUsage(old usage, u gjson.Result) usage {
	read := func(key string, otherwise int64) int64 {
		if value := u.Get(key); value.Type == gjson.Number {
			return count(value)
		}
		return otherwise
	}
	written := read("cache_creation_input_tokens", old.written+old.writtenHour)
	now := usage{cached: read("cache_read_input_tokens", old.cached), output: read("output_tokens", old.output)}
	now.writtenHour = min(written, read("cache_creation.ephemeral_1h_input_tokens", old.writtenHour))
	now.written = written - now.writtenHour
	now.input = read("input_tokens", old.input-old.cached-old.written-old.writtenHour) + now.cached + written
	return now
}
