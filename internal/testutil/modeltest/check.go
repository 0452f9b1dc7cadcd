package modeltest

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

func checkKeys(request gjson.Result, known string) error {
	for key := range request.Map() {
		if !slices.Contains(strings.Fields(known+" model stream tools tool_choice temperature top_p metadata"), key) {
			return fmt.Errorf("unrecognized request argument supplied: %s", key)
		}
	}
	return nil
}

func checkTools(request gjson.Result, name, schema string) error {
	for i, tool := range request.Get("tools").Array() {
		if !toolName.MatchString(tool.Get(name).Str) || tool.Get(schema+".type").Str != "object" {
			return fmt.Errorf("tools[%d]: want a plain name and a schema of type object", i)
		}
	}
	return nil
}

// pending holds the calls that the next messages must answer.
type pending []string

func (p *pending) call(id, name string) error {
	if id == "" || slices.Contains(*p, id) || !toolName.MatchString(name) {
		return fmt.Errorf("the call %q of %q needs an id of its own and a plain name", id, name)
	}
	*p = append(*p, id)
	return nil
}

func (p *pending) answer(id string) error {
	i := slices.Index(*p, id)
	if i < 0 {
		return fmt.Errorf("the result %q answers no call of the message before it", id)
	}
	*p = slices.Delete(*p, i, i+1)
	return nil
}

func (p *pending) settled() error {
	if len(*p) > 0 {
		return fmt.Errorf("the calls %v have no results", *p)
	}
	return nil
}

func unless(ok bool, text string) error {
	if ok {
		return nil
	}
	return errors.New(text)
}

func checkChat(_ *http.Request, request gjson.Result) error {
	faults := []error{
		checkKeys(request, "messages max_tokens max_completion_tokens stream_options n seed stop user parallel_tool_calls response_format"),
		checkTools(request, "function.name", "function.parameters"),
		unless(request.Get("messages.0").Exists(), "messages: empty array"),
		unless(!request.Get("max_tokens").Exists() || !request.Get("max_completion_tokens").Exists(), "max_tokens and max_completion_tokens cannot both be set"),
		unless(!request.Get("stream_options").Exists() || request.Get("stream").Bool(), "stream_options is only allowed when stream is enabled"),
	}
	var open pending
	for _, m := range request.Get("messages").Array() {
		if m.Get("role").Str == "tool" {
			faults = append(faults, open.answer(m.Get("tool_call_id").Str))
			continue
		}
		faults = append(faults, open.settled(),
			unless(slices.Contains([]string{"system", "developer", "user", "assistant"}, m.Get("role").Str), "invalid role"),
			unless(m.Get("content").Type != gjson.Null || m.Get("tool_calls.0").Exists(), "content: expected a string, got null"),
			unless(m.Get("tool_calls").Raw != "[]", "tool_calls: empty array"))
		for _, call := range m.Get("tool_calls").Array() {
			faults = append(faults, open.call(call.Get("id").Str, call.Get("function.name").Str),
				unless(call.Get("type").Str == "function", "tool_calls: type is required"),
				unless(gjson.Valid(call.Get("function.arguments").Str), "arguments: not JSON")) // Servers with chat templates parse them.
		}
	}
	return errors.Join(append(faults, open.settled())...)
}

func checkResponses(_ *http.Request, request gjson.Result) error {
	limit := request.Get("max_output_tokens")
	faults := []error{
		checkKeys(request, "input instructions max_output_tokens store reasoning text include"), checkTools(request, "name", "parameters"),
		unless(request.Get("input").Exists(), "input is required"), unless(!limit.Exists() || limit.Int() >= 16, "max_output_tokens: expected 16 or more"),
	}
	var open pending
	for _, item := range request.Get("input").Array() {
		switch item.Get("type").Str {
		case "function_call":
			faults = append(faults, open.call(item.Get("call_id").Str, item.Get("name").Str))
		case "function_call_output":
			faults = append(faults, open.answer(item.Get("call_id").Str))
		}
	}
	return errors.Join(append(faults, open.settled())...)
}

func checkMessages(r *http.Request, request gjson.Result) error {
	faults := []error{
		checkKeys(request, "messages system max_tokens cache_control thinking top_k stop_sequences"), checkTools(request, "name", "input_schema"),
		unless(r.Header.Get("Anthropic-Version") != "", "anthropic-version: header is required"),
		unless(request.Get("max_tokens").Int() > 0, "max_tokens: field required"),
		unless(request.Get("messages.0").Exists(), "messages: at least one message is required"),
	}
	var open pending
	for _, m := range request.Get("messages").Array() {
		role, content := m.Get("role").Str, m.Get("content")
		faults = append(faults, unless(role == "user" || role == "assistant", "unexpected role"),
			unless(content.Str != "" || content.Get("0").IsObject(), "all messages must have non-empty content"))
		if role == "assistant" {
			faults = append(faults, open.settled())
		}
		for _, block := range content.Array() {
			switch block.Get("type").Str {
			case "text":
				faults = append(faults, unless(strings.TrimSpace(block.Get("text").Str) != "", "text content blocks must contain non-whitespace text"))
			case "tool_use":
				faults = append(faults, open.call(block.Get("id").Str, block.Get("name").Str), unless(block.Get("input").IsObject(), "input: not a dictionary"))
			case "tool_result":
				faults = append(faults, open.answer(block.Get("tool_use_id").Str))
			}
		}
	}
	return errors.Join(append(faults, open.settled())...)
}
