package broker

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"labctl.invalid/labctl.git/internal/ledger"
)

// chatCompletions is OpenAI's Chat Completions, which most other servers speak too.
var chatCompletions = &dialect{
	api: OpenAI, path: "chat/completions", history: "messages", limits: []string{"max_completion_tokens", "max_tokens"},
	keys: strings.Fields(`model messages max_completion_tokens max_tokens stream stream_options tools tool_choice parallel_tool_calls
		response_format reasoning_effort verbosity temperature top_p top_k min_p frequency_penalty presence_penalty repetition_penalty
		logit_bias logprobs top_logprobs seed stop n user safety_identifier metadata store prompt_cache_key chat_template_kwargs`),
	read: readChat, whole: wholeChat, event: chatEvent,
}

func readChat(request gjson.Result) (messages []ledger.Message, err error) {
	if n := request.Get("n"); n.Type != gjson.Null && n.Raw != "1" {
		return nil, errors.New("n: the broker passes on one answer a request")
	}
	for i, item := range request.Get("messages").Array() {
		m, err := chatMessage(item)
		if err != nil {
			return nil, fmt.Errorf("messages[%d]: %w", i, err)
		}
		messages = append(messages, m)
	}
	return messages, checkTools(request, "function", "custom")
}

func chatMessage(item gjson.Result) (ledger.Message, error) {
	text, err := textOf(item.Get("content"))
	m := ledger.Message{Role: roleOf(item), Text: text + item.Get("refusal").Str, Reasoning: chatReasoning(item)}
	if m.Role == "tool" {
		m.Text, m.ToolResults = "", []ledger.ToolResult{{ID: item.Get("tool_call_id").Str, Text: text}}
	}
	for _, c := range item.Get("tool_calls").Array() {
		m.ToolCalls = append(m.ToolCalls, chatCall(c))
	}
	return m, err
}

func chatCall(c gjson.Result) ledger.ToolCall {
	return ledger.ToolCall{
		ID: c.Get("id").Str, Name: c.Get("function.name").Str + c.Get("custom.name").Str,
		Arguments: c.Get("function.arguments").String() + c.Get("custom.input").Str,
	}
}

// chatReasoning reads the keys that llama.cpp and vLLM add.
func chatReasoning(item gjson.Result) string {
	return cmp.Or(item.Get("reasoning_content").Str, item.Get("reasoning").Str)
}

func wholeChat(a *answer, body gjson.Result) {
	message := body.Get("choices.0.message")
	m, _ := chatMessage(message) // The transcript keeps what it can read.
	a.add(m)
	a.ended = message.IsObject()
	noteChat(a, body)
}

func chatEvent(a *answer, chunk gjson.Result) {
	delta := chunk.Get("choices.0.delta")
	a.text.WriteString(delta.Get("content").Str + delta.Get("refusal").Str)
	a.reasoning.WriteString(chatReasoning(delta))
	for _, part := range delta.Get("tool_calls").Array() {
		c, piece := a.call(part.Get("index").Int()), chatCall(part)
		c.id, c.name = cmp.Or(c.id, piece.ID), cmp.Or(c.name, piece.Name)
		c.arguments.WriteString(piece.Arguments)
	}
	noteChat(a, chunk)
	a.counted = a.counted && a.stop != "" // Some servers send a running count.
}

func noteChat(a *answer, body gjson.Result) {
	a.model, a.stop = cmp.Or(body.Get("model").Str, a.model), cmp.Or(body.Get("choices.0.finish_reason").Str, a.stop)
	if u := body.Get("usage"); count(u.Get("prompt_tokens")) > 0 {
		a.counted, a.usage = true, usage{
			input: count(u.Get("prompt_tokens")), cached: count(u.Get("prompt_tokens_details.cached_tokens")),
			written: count(u.Get("prompt_tokens_details.cache_write_tokens")),
		}
		// Some servers count reasoning in the total alone.
		a.usage.output = max(count(u.Get("completion_tokens")), count(u.Get("total_tokens"))-a.usage.input)
	}
}

// onlyUsage reports whether a chunk is the one that stream_options.include_usage adds.
func onlyUsage(chunk gjson.Result) bool {
	return chunk.Get("usage").IsObject() && !chunk.Get("choices.0").Exists()
}
