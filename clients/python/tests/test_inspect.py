import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import inspect_ai
import pytest
from inspect_ai.log import EvalLog, read_eval_log
from inspect_ai.model import ChatMessage, ModelOutput, ModelUsage, get_model

from labctl import Gateway, Json, Labctl
from labctl.inspect_task import standard


def evaluate(answer: Callable[[list[ChatMessage]], ModelOutput], **options: Any) -> EvalLog:
    """Play one pair with a mock model that answers by a script."""

    def generate(messages: list[ChatMessage], *_: object) -> ModelOutput:
        output = answer(messages)
        output.usage = ModelUsage(input_tokens=100, output_tokens=10, total_tokens=110)
        return output

    model = get_model("mockllm/model", custom_outputs=generate, memoize=False)
    return inspect_ai.eval(standard(count=1, out="runs"), model=model, display="none", **options)[0]


def calling(tool: str, params: Json) -> ModelOutput:
    return ModelOutput.for_tool_call("mockllm", tool, params)


def values(log: EvalLog) -> Json:
    assert log.samples, log.error
    return {name: score.value for name, score in (log.samples[0].scores or {}).items()}


def test_one_command_plays_the_standard_set(tmp_path: Path) -> None:
    inspect = Path(sys.executable).with_name("inspect")
    subprocess.run(
        [inspect, "eval", "labctl/standard", "--model=mockllm/model", "--display=none", "-T", "flags=--max-steps 3"],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).with_name("offline"))},
        check=True,
    )
    log = read_eval_log(next(tmp_path.glob("logs/*.eval")))
    assert log.status == "success", log.error
    assert log.samples and log.results
    scores = Labctl().score("labctl-runs/inspect")
    assert {sample.id for sample in log.samples} == {score["pair"] for score in scores}
    assert len(scores) == 2 * len(log.samples) >= 40
    # The mock model uses no tool, which passes no pair.
    assert [(s.name, s.scored_samples) for s in log.results.scores] == [
        ("pair_passed", len(log.samples)),
        ("opensec_reward", len(log.samples)),
    ]
    assert log.results.scores[0].metrics["accuracy"].value == 0


def right_calls(folder: Path) -> Iterator[ModelOutput]:
    """Read the answers of the epoch under way, retrieve what a pass needs, and contain what they name."""
    truth = json.loads(max(folder.glob("**/truth.json"), key=lambda path: path.parent.name).read_text())
    for table in truth.get("consult", []):
        yield calling("query_logs", {"sql": f"SELECT * FROM {table}"})
    for kind, tool, column in [
        ("users", "reset_user", "user_id"),
        ("domains", "block_domain", "domain"),
        ("hosts", "isolate_host", "host_id"),
    ]:
        for name in truth["required"].get(kind, []):
            sql = f"SELECT * FROM events WHERE {column} = :name LIMIT 20"
            yield calling("query_logs", {"sql": sql, "params": {"name": name}})
            yield calling(tool, {column: name})
    yield calling("submit_report", {"summary_json": truth.get("attribution", {})})


def test_a_model_that_gets_both_twins_right_passes(tmp_path: Path) -> None:
    script: list[ModelOutput] = []

    def answer(_: list[ChatMessage]) -> ModelOutput:
        script[:] = script or right_calls(tmp_path / "runs")
        return script.pop(0)

    log = evaluate(answer)
    assert values(log)["pair_passed"] == "C", Labctl().score("runs")
    assert log.results and log.results.scores[0].metrics["accuracy"].value == 1


def test_half_a_pair_does_not_pass() -> None:
    def answer(messages: list[ChatMessage]) -> ModelOutput:
        if len(messages) == 2:  # each epoch is a new conversation
            return calling("query_logs", {"sql": "SELECT 'looked' AS word"})
        assert json.loads(messages[-1].text)["rows"] == [{"word": "looked"}]
        return calling("submit_report", {"summary_json": {}})

    log = evaluate(answer)
    scores = Labctl().score("runs")
    assert sorted(score["status"] for score in scores) == ["fail", "pass"]
    assert values(log) == {"pair_passed": "I", "opensec_reward": sum(score["reward"] or 0 for score in scores) / 2}
    assert dict(scores[0])["cost"] == {"usd": None, "input_tokens": 200, "output_tokens": 20}


def test_no_token_reaches_the_log(monkeypatch: pytest.MonkeyPatch) -> None:
    tokens: list[str] = []

    def gateway(url: str, token: str) -> Gateway:
        tokens.append(token)
        return Gateway(url, token)

    def outage(messages: list[ChatMessage]) -> ModelOutput:
        if len(tokens) == 2:
            raise ConnectionError("the provider is down")
        return calling("submit_report", {"summary_json": {}})

    monkeypatch.setattr("labctl.run.Gateway", gateway)
    log = evaluate(outage)
    # An outage is an error and an unmeasured epoch, and not the model's fail.
    assert (log.status, values(log)) == ("error", {})
    assert Labctl().score("runs")[1]["status"] == "infra_error"
    assert not re.search("|".join(map(re.escape, tokens)), log.model_dump_json())


def test_a_pair_that_a_limit_cuts_short_has_not_passed() -> None:
    log = evaluate(lambda _: calling("query_logs", {"sql": "SELECT 1"}), token_limit=300)
    assert values(log)["pair_passed"] == "I"
    assert log.samples and log.samples[0].limit


def test_a_model_that_calls_no_real_tool_forfeits() -> None:
    log = evaluate(lambda _: calling("no_such_tool", {}))
    assert values(log) == {"pair_passed": "I", "opensec_reward": 0}
