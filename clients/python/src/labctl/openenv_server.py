"""The standard set as an OpenEnv server. Each WebSocket session plays its own epochs."""

import argparse
import secrets
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI
from openenv.core.env_server.http_server import create_fastapi_app
from openenv.core.env_server.interfaces import Environment
from openenv.core.env_server.types import Action, EnvironmentMetadata, Observation, State
from pydantic import Field

from labctl.episodes import Episodes
from labctl.errors import LabctlError
from labctl.gateway import Json
from labctl.program import Labctl


class DefenderAction(Action):
    """A tool call in OpenSec's shape."""

    action_type: str = Field(description="The name of one of the briefing's tools")
    params: Json = Field(default_factory=dict, description="The tool's arguments")


class DefenderObservation(Observation):
    """What the gateway said."""

    reply: Json = Field(description="The briefing after a reset, and the tool's reply after a step")
    score: Json | None = Field(default=None, description="The epoch's line of 'labctl score --json', once it is done")


class StandardEnvironment(Environment[DefenderAction, DefenderObservation, State]):
    """An episode is one epoch: an intrusion or its benign twin."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, labctl: Labctl, out: str | Path | None = None, flags: Sequence[str] = ()) -> None:
        super().__init__()
        self._episodes = Episodes(labctl, out=out, flags=flags)
        self._state = State()

    def reset(self, seed: int | None = None, episode_id: str | None = None, **kwargs: Any) -> DefenderObservation:
        briefing = self._episodes.begin(secrets.randbits(62) if seed is None else seed)
        self._state = State(episode_id=episode_id or secrets.token_hex(8))
        return DefenderObservation(reply=briefing)

    def step(self, action: DefenderAction, timeout_s: float | None = None, **kwargs: Any) -> DefenderObservation:
        result = self._episodes.act(action.action_type, action.params)
        self._state.step_count += 1
        score = dict(result.score) if result.score else None
        return DefenderObservation(reply=result.reply, reward=result.reward, done=score is not None, score=score)

    @property
    def state(self) -> State:
        return self._state

    def get_metadata(self) -> EnvironmentMetadata:
        return EnvironmentMetadata(name="labctl", description="Defend a network in labctl's standard set")

    def close(self) -> None:
        self._episodes.close()


def create_app(
    labctl: Labctl, *, sessions: int = 8, out: str | Path | None = None, flags: Sequence[str] = ()
) -> FastAPI:
    """Return the server. A real range plays one epoch at a time, whatever sessions says."""
    return create_fastapi_app(
        partial(StandardEnvironment, labctl, out, flags),
        DefenderAction,
        DefenderObservation,
        max_concurrent_envs=1 if labctl.range_file else sessions,
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="labctl-openenv", description="Serve labctl's standard set on loopback.")
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free one (default: 8000)")
    parser.add_argument("--range-file", help="play on this range, which must be up (default: a simulated one)")
    parser.add_argument("--sessions", type=int, default=8, help="how many clients may play at once (default: 8)")
    parser.add_argument("--out", help="keep each episode's ledger below this folder")
    parser.add_argument("flags", nargs="*", help="further flags for 'labctl run', after --")
    args = parser.parse_args()
    if args.sessions < 1 or not 0 <= args.port <= 65535:
        parser.error("want --sessions of 1 or more, and a --port from 0 to 65535")
    try:
        labctl = Labctl(range_file=args.range_file)
    except LabctlError as error:
        parser.error(str(error))
    app = create_app(labctl, sessions=args.sessions, out=args.out, flags=args.flags)
    uvicorn.run(app, host="127.0.0.1", port=args.port)
