"""Epochs of the standard set as episodes of reinforcement learning, for Gymnasium and OpenEnv alike."""

import random
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from labctl.errors import LabctlError
from labctl.gateway import Json
from labctl.program import Labctl, Score
from labctl.run import Epoch, Run


@dataclass(frozen=True)
class Transition:
    """What came of one action. score is None, and reward 0, until the last."""

    reply: Json
    reward: float = 0.0
    reported: bool = False
    score: Score | None = None


class Episodes:
    """Plays one epoch at a time, each in a run of its own. The runs are kept below out, if that is given."""

    def __init__(self, labctl: Labctl, *, out: str | Path | None = None, flags: Sequence[str] = ()) -> None:
        self._labctl = labctl
        self._out = Path(out).resolve() if out else None
        self._flags = tuple(flags)
        self._held = ExitStack()
        self._playing: tuple[Run, Epoch] | None = None

    def begin(self, seed: int) -> Json:
        """Drop any epoch under way and return the briefing of the one that seed draws: an intrusion or its twin."""
        self.close()
        draw = random.Random(seed)
        with ExitStack() as held:
            scratch = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="labctl-")))
            (pair,) = self._labctl.pairs(scratch / "scenarios", seed=draw.getrandbits(62), count=1)
            if self._out:
                self._out.mkdir(parents=True, exist_ok=True)
            folder = tempfile.mkdtemp(prefix="episode-", dir=self._out or scratch)
            run = held.enter_context(self._labctl.run(folder, [draw.choice(sorted(pair.files))], flags=self._flags))
            epoch = run.next_epoch()
            if epoch is None:
                raise LabctlError("labctl run ended without playing an epoch")
            tools = [asdict(tool) for tool in epoch.gateway.tools()]
            self._playing, self._held = (run, epoch), held.pop_all()
        return _repeatable(epoch, epoch.briefing | {"tools": tools})

    def act(self, tool: str, params: Mapping[str, Any]) -> Transition:
        """Take a step. The last one's reward is OpenSec's for the whole epoch, from labctl's scorer."""
        if self._playing is None:
            raise LabctlError("no epoch is under way; reset first")
        run, epoch = self._playing
        reply = _repeatable(epoch, epoch.call(tool, params))
        if not epoch.done:
            return Transition(reply)
        try:
            if run.next_epoch() is not None:
                raise LabctlError("the flags planned more than one epoch for an episode")
            (score,) = self._labctl.score(run.folder)
        finally:
            self.close()
        if score["reward"] is None:
            raise LabctlError(f"epoch {score['epoch']} is unmeasured: {score.get('reason')}")
        return Transition(reply, float(score["reward"]), epoch.reported, score)

    def close(self) -> None:
        """Stop labctl and remove what is not kept. It may be called again."""
        self._playing = None
        self._held.close()


def _repeatable(epoch: Epoch, reply: Json) -> Json:
    """Leave out what differs between two plays of one seed: the epoch's id and, in lockstep, the clock."""
    reply = {key: value for key, value in reply.items() if key != "epoch"}
    if epoch.briefing["lockstep"] and "observation" in reply:
        reply["observation"] = {key: value for key, value in reply["observation"].items() if key != "seconds_left"}
    return reply
