"""The standard set as an Inspect AI task: inspect eval labctl/standard --model MODEL.

A sample is a pair. The model meets its two epochs in separate conversations, and passes by getting both right.
"""

import json
import random
import re
import shlex
import tempfile
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import get_model
from inspect_ai.scorer import CORRECT, INCORRECT, Score, Scorer, Target, accuracy, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import concurrency, span

from labctl.inspect_play import HARNESS, PROMPT, defend
from labctl.program import Labctl
from labctl.program import Score as EpochScore

# Where a sample's store names the folder of its ledgers.
RUN_KEY = "labctl_run"


@task
def standard(
    count: int | None = None,
    seed: int = 1,
    range_file: str | None = None,
    out: str = "labctl-runs/inspect",
    flags: str = "",
    program: str | None = None,
) -> Task:
    """Defend a network against pairs of an intrusion and its benign twin.

    Args:
        count: How many pairs. The default is one of each family.
        seed: Draws the pairs.
        range_file: Play on this range, which must be up. The default is a simulated one.
        out: The folder below which each pair's ledgers are kept.
        flags: Further flags for `labctl run`, such as "--max-steps 20".
        program: The labctl to run.
    """
    labctl = Labctl(program, range_file)
    with tempfile.TemporaryDirectory(prefix="labctl-") as scratch:
        pairs = labctl.pairs(Path(scratch, "set"), seed=seed, count=count)
    return Task(
        dataset=[Sample(id=pair.name, input=PROMPT, metadata={"family": pair.family}) for pair in pairs],
        solver=play_pair(labctl.program, range_file, seed, count, out, flags),
        scorer=[pair_passed(labctl.program), opensec_reward(labctl.program)],
        max_samples=1 if range_file else None,
        metadata={"simulated": not range_file},
        version=1,
    )


@solver
def play_pair(program: str, range_file: str | None, seed: int, count: int | None, out: str, flags: str) -> Solver:
    """Play the sample's pair in a run of its own."""
    labctl = Labctl(program, range_file)
    scratch = tempfile.TemporaryDirectory(prefix="labctl-")
    files = {pair.name: pair.files for pair in labctl.pairs(Path(scratch.name, "set"), seed=seed, count=count)}
    prompt = Path(scratch.name, "prompt.txt")
    prompt.write_text(PROMPT, encoding="utf-8")

    async def play(state: TaskState) -> None:
        model = str(get_model())
        name = re.sub(r"[^A-Za-z0-9.]+", "-", model).strip("-.")[-64:].lstrip("-.")
        Path(out, name).mkdir(parents=True, exist_ok=True)
        folder = tempfile.mkdtemp(prefix=f"{state.sample_id}-", dir=Path(out, name).resolve())
        state.store.set(RUN_KEY, folder)
        # An epoch's id shows its place in the run, so that place must not tell which twin it is.
        order = random.Random(f"{state.sample_id} {state.epoch}").sample(files[str(state.sample_id)], 2)
        declared = [f"--model={model}", f"--harness={HARNESS}", f"--prompt={Path(scratch.name, prompt.name)}"]
        run = labctl.run(folder, order, name=name, flags=[*declared, *shlex.split(flags)])
        try:
            state.messages = []
            while epoch := await run_sync(run.next_epoch):
                async with span(epoch.name):
                    await defend(epoch, state)
        finally:
            with anyio.CancelScope(shield=True):
                await run_sync(run.close)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        if labctl.range_file is None:
            await play(state)
        else:
            # Several models' tasks may run at once, and share the range.
            async with concurrency(f"labctl {labctl.range_file}", 1):
                await play(state)
        return state

    return solve


@scorer(metrics=[accuracy(), stderr()])
def pair_passed(program: str) -> Scorer:
    """Correct if labctl's scorer passes both epochs. A pair that one of Inspect's limits cut short has not passed."""

    async def score(state: TaskState, target: Target) -> Score:
        epochs = await _scores(program, state)
        passed = bool(epochs) and all(epoch.get("pair_passed") for epoch in epochs)
        lines = [f"{epoch['scenario']}: {epoch['status']} {epoch.get('reason', '')}".strip() for epoch in epochs]
        return Score(value=CORRECT if passed else INCORRECT, explanation="\n".join(lines), metadata={"epochs": epochs})

    return score


@scorer(metrics=[mean(), stderr()])
def opensec_reward(program: str) -> Scorer:
    """The mean of OpenSec's reward over the pair's epochs, as labctl's scorer gives it."""

    async def score(state: TaskState, target: Target) -> Score:
        rewards = [epoch["reward"] for epoch in await _scores(program, state)]
        measured = [reward for reward in rewards if reward is not None]
        if not measured or len(measured) < len(rewards):
            return Score.unscored(explanation="the pair was not played to its end")
        return Score(value=sum(measured) / len(measured), explanation=json.dumps(rewards))

    return score


async def _scores(program: str, state: TaskState) -> list[EpochScore]:
    folder = state.store.get(RUN_KEY)
    if folder is None or not Path(folder, "manifest.json").exists():
        return []
    return await run_sync(lambda: Labctl(program).score(folder, partial=True))
