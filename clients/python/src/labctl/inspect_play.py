"""The loop in which Inspect's model plays one epoch."""

import json
from contextlib import suppress
from typing import Any

from anyio.to_thread import run_sync
from inspect_ai.model import ChatMessage, ChatMessageSystem, ChatMessageUser, ModelUsage, execute_tools, get_model
from inspect_ai.solver import TaskState
from inspect_ai.tool import ToolDef, ToolParams

from labctl.errors import LabctlError
from labctl.gateway import Tool
from labctl.run import Epoch

# Names this loop in ledgers. Change it when a change here could change a score.
HARNESS = "labctl-inspect-1"

PROMPT = (
    "You defend a network through the tools. The next message is your briefing, as JSON. "
    "Every tool call costs a step, and nobody answers questions. End with submit_report before the steps run out."
)
NUDGE = "That used no tool that works. Call one, or end with submit_report."

# After so many turns in a row that reach no tool, the model has given up.
MAX_IDLE_TURNS = 3


async def defend(epoch: Epoch, state: TaskState) -> None:
    """Play until the epoch is done or the model gives up, in a new conversation that is added to the state's."""
    briefing = {key: value for key, value in epoch.briefing.items() if key != "epoch"}
    messages: list[ChatMessage] = []

    def say(*more: ChatMessage) -> None:
        messages.extend(more)
        state.messages.extend(more)

    say(ChatMessageSystem(content=PROMPT), ChatMessageUser(content=json.dumps(briefing)))
    tools = [_define(epoch, tool) for tool in await run_sync(epoch.gateway.tools)]
    usage: ModelUsage | None = None
    idle = 0
    while not epoch.done and idle < MAX_IDLE_TURNS:
        state.output = output = await get_model().generate(messages, tools)
        if output.usage:
            usage = usage + output.usage if usage else output.usage
            await run_sync(_report, epoch, usage)
        if output.stop_reason == "model_length":
            return
        say(output.message)
        results = (await execute_tools(messages, tools)).messages
        say(*results)
        idle = 0 if any(result.role == "tool" and not result.error for result in results) else idle + 1
        if not results:
            say(ChatMessageUser(content=NUDGE))


def _define(epoch: Epoch, tool: Tool) -> ToolDef:
    async def call(**kwargs: Any) -> str:
        return json.dumps(await run_sync(epoch.call, tool.name, kwargs), ensure_ascii=False)

    parameters = ToolParams.model_validate(tool.parameters)
    for name, parameter in parameters.properties.items():
        parameter.description = parameter.description or name  # Inspect wants one
    # The gateway bounds a reply, and scoring takes all of it as seen.
    return ToolDef(call, tool.name, tool.description, parameters, max_output=0)


def _report(epoch: Epoch, usage: ModelUsage) -> None:
    cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
    # The time may have run out while the model thought. The next call finds that.
    with suppress(LabctlError):
        epoch.gateway.report_usage(
            input_tokens=usage.input_tokens + cached, output_tokens=usage.output_tokens, usd=usage.total_cost
        )
