package modeltest

import (
	"encoding/json"
	"fmt"
	"maps"
)

// stop picks the API's word for why the answer ends.
func (x exchange) stop(done, calls, limit, refusal string) string {
	switch {
	case x.Refusal:
		return refusal
	case x.Cut:
		return limit
	case len(x.Calls) > 0:
		return calls
	}
	return done
}

func (x exchange) usage(counts object) any {
	if x.Uncounted {
		return nil
	}
	return counts
}

func with(base object, more object) object {
	joined := maps.Clone(base)
	maps.Copy(joined, more)
	return joined
}

func chatEnvelope(x exchange, kind string, choices ...object) object {
	for _, choice := range choices {
		choice["index"] = 0
	}
	return object{"id": fmt.Sprint("chatcmpl-", x.number), "object": kind, "created": 1, "model": Model, "choices": append([]object{}, choices...)}
}

func chatUsage(x exchange) object {
	return object{"usage": x.usage(object{
		"prompt_tokens": x.input, "completion_tokens": x.output, "total_tokens": x.input + x.output, "prompt_tokens_details": object{"cached_tokens": x.Cached},
	})}
}

func chatStop(x exchange) string { return x.stop("stop", "tool_calls", "length", "content_filter") }

func wholeChat(x exchange) object {
	message := object{"role": "assistant", "content": nil}
	if x.Text != "" {
		message["content"] = x.Text
	}
	var calls []object
	for i, call := range x.Calls {
		calls = append(calls, object{"id": x.callID(i), "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}})
		message["tool_calls"] = calls
	}
	return with(chatEnvelope(x, "chat.completion", object{"message": message, "finish_reason": chatStop(x)}), chatUsage(x))
}

func chatEvents(x exchange) (events []object) {
	const kind = "chat.completion.chunk"
	add := func(delta object, stop any) {
		events = append(events, chatEnvelope(x, kind, object{"delta": delta, "finish_reason": stop}))
	}
	add(object{"role": "assistant"}, nil)
	for _, piece := range halves(x.Text) {
		add(object{"content": piece}, nil)
	}
	for i, call := range x.Calls {
		add(object{"tool_calls": []object{{"index": i, "id": x.callID(i), "type": "function", "function": object{"name": call.Name, "arguments": ""}}}}, nil)
		for _, piece := range halves(call.Arguments) {
			add(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}}, nil)
		}
	}
	add(object{}, chatStop(x))
	if x.request.Get("stream_options.include_usage").Bool() && !x.Uncounted {
		events = append(events, with(chatEnvelope(x, kind), chatUsage(x)))
	}
	return events
}

func wholeResponse(x exchange) object {
	output := []object{}
	if x.Text != "" {
		content := []object{{"type": "output_text", "text": x.Text, "annotations": []object{}}}
		output = append(output, object{"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content})
	}
	for i, call := range x.Calls {
		output = append(output, object{"type": "function_call", "id": fmt.Sprint("fc_", i), "call_id": x.callID(i), "name": call.Name, "arguments": call.Arguments})
	}
	return object{
		"id": fmt.Sprint("resp_", x.number), "object": "response", "created_at": 1, "model": Model, "error": nil, "output": output,
		"status": x.stop("completed", "completed", "incomplete", "incomplete"),
		"usage": x.usage(object{
			"input_tokens": x.input, "output_tokens": x.output, "total_tokens": x.input + x.output, "input_tokens_details": object{"cached_tokens": x.Cached},
		}),
	}
}

func responseEvents(x exchange) (events []object) {
	add := func(kind string, fields object) {
		events = append(events, with(fields, object{"type": "response." + kind, "sequence_number": len(events)}))
	}
	whole := wholeResponse(x)
	add("created", object{"response": with(whole, object{"status": "in_progress", "output": []object{}, "usage": nil})})
	for i, item := range whole["output"].([]object) {
		at := object{"output_index": i, "item_id": item["id"]}
		kind, pieces := "output_text.delta", halves(x.Text)
		if arguments, ok := item["arguments"].(string); ok {
			kind, pieces = "function_call_arguments.delta", halves(arguments)
			add("output_item.added", with(at, object{"item": with(item, object{"arguments": ""})}))
		} else {
			at["content_index"], at["logprobs"] = 0, []object{}
			add("output_item.added", with(at, object{"item": with(item, object{"content": []object{}})}))
			add("content_part.added", with(at, object{"part": object{"type": "output_text", "text": "", "annotations": []object{}}}))
		}
		for _, piece := range pieces {
			add(kind, with(at, object{"delta": piece}))
		}
		add("output_item.done", with(at, object{"item": item}))
	}
	add(whole["status"].(string), object{"response": whole})
	return events
}

func wholeMessage(x exchange) object {
	content := []object{}
	if x.Text != "" {
		content = append(content, object{"type": "text", "text": x.Text})
	}
	for i, call := range x.Calls {
		input := json.RawMessage(call.Arguments)
		if !json.Valid(input) { // This API cannot carry it.
			input = json.RawMessage("{}")
		}
		content = append(content, object{"type": "tool_use", "id": x.callID(i), "name": call.Name, "input": input})
	}
	return object{
		"id": fmt.Sprint("msg_", x.number), "type": "message", "role": "assistant", "model": Model, "content": content,
		"stop_reason": x.stop("end_turn", "tool_use", "max_tokens", "refusal"), "usage": messageUsage(x, x.output),
	}
}

func messageUsage(x exchange, output int64) any {
	return x.usage(object{"input_tokens": x.input - x.Cached, "cache_read_input_tokens": x.Cached, "cache_creation_input_tokens": 0, "output_tokens": output})
}

func messageEvents(x exchange) []object {
	whole := wholeMessage(x)
	start := with(whole, object{"content": []object{}, "stop_reason": nil, "usage": messageUsage(x, 1)})
	events := []object{{"type": "message_start", "message": start}, {"type": "ping"}}
	for i, block := range whole["content"].([]object) {
		empty, kind, key, text := object{"text": ""}, "text_delta", "text", x.Text
		if input, ok := block["input"].(json.RawMessage); ok {
			empty, kind, key, text = object{"input": object{}}, "input_json_delta", "partial_json", string(input)
		}
		events = append(events, object{"type": "content_block_start", "index": i, "content_block": with(block, empty)})
		for _, piece := range halves(text) {
			events = append(events, object{"type": "content_block_delta", "index": i, "delta": object{"type": kind, key: piece}})
		}
		events = append(events, object{"type": "content_block_stop", "index": i})
	}
	return append(events,
		object{"type": "message_delta", "delta": object{"stop_reason": whole["stop_reason"]}, "usage": x.usage(object{"output_tokens": x.output})},
		object{"type": "message_stop"})
}
