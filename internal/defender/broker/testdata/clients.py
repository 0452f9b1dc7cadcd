"""Has each official client call a tool and pass back its result, with and without a stream.

The clients find the broker in the environment. Each conversation prints one line.
"""

import json
from typing import Any

import anthropic
import openai

SCHEMA: dict[str, Any] = {"type": "object", "properties": {"host": {"type": "string"}}, "required": ["host"]}
MODEL: str = openai.OpenAI().models.list().data[0].id


def chat(stream: bool) -> tuple[str, str]:
    completions = openai.OpenAI().chat.completions
    messages: list[Any] = [{"role": "user", "content": f"chat, {stream}"}]
    request: dict[str, Any] = {
        "model": MODEL,
        "messages": messages,
        "tools": [{"type": "function", "function": {"name": "look", "parameters": SCHEMA}}],
    }

    def ask() -> Any:
        if not stream:
            return completions.create(**request).choices[0].message
        with completions.stream(**request) as events:
            return events.get_final_completion().choices[0].message

    said = ask()
    call = said.tool_calls[0]
    messages += [said, {"role": "tool", "tool_call_id": call.id, "content": "quiet"}]
    return json.loads(call.function.arguments)["host"], ask().content


def responses(stream: bool) -> tuple[str, str]:
    client = openai.OpenAI().responses
    items: list[Any] = [{"role": "user", "content": f"responses, {stream}"}]
    request: dict[str, Any] = {
        "model": MODEL,
        "input": items,
        "tools": [{"type": "function", "name": "look", "parameters": SCHEMA}],
    }

    def ask() -> Any:
        if not stream:
            return client.create(**request)
        with client.stream(**request) as events:
            return events.get_final_response()

    said = ask().output
    call = said[-1]
    items += [*said, {"type": "function_call_output", "call_id": call.call_id, "output": "quiet"}]
    return json.loads(call.arguments)["host"], ask().output_text


def messages(stream: bool) -> tuple[str, str]:
    client = anthropic.Anthropic().messages
    turns: list[Any] = [{"role": "user", "content": f"messages, {stream}"}]
    request: dict[str, Any] = {
        "model": MODEL,
        "max_tokens": 200,
        "messages": turns,
        "tools": [{"name": "look", "input_schema": SCHEMA}],
    }

    def ask() -> Any:
        if not stream:
            return client.create(**request).content
        with client.stream(**request) as events:
            return events.get_final_message().content

    said = ask()
    result = {"type": "tool_result", "tool_use_id": said[-1].id, "content": "quiet"}
    turns += [{"role": "assistant", "content": said}, {"role": "user", "content": [result]}]
    return said[-1].input["host"], ask()[0].text


def refusals() -> None:
    too_long: list[Any] = [{"role": "user", "content": "x" * 200_000}]
    try:
        openai.OpenAI().chat.completions.create(model=MODEL, messages=too_long)
    except openai.APIStatusError as error:
        print(error.status_code, error.code)
    try:
        anthropic.Anthropic().messages.create(model=MODEL, max_tokens=200, messages=too_long)
    except anthropic.APIStatusError as error:
        print(error.status_code, error.response.json()["error"]["type"])


for converse in (chat, responses, messages):
    for streamed in (False, True):
        print(*converse(streamed))
refusals()
