"""The standard set as a Gymnasium environment: gymnasium.make("labctl.gym:labctl/Standard-v0")."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.spaces import Text

from labctl.episodes import Episodes
from labctl.gateway import Json
from labctl.program import Labctl

# JSON with everything else escaped.
CHARACTERS = "".join(map(chr, range(ord(" "), ord("~") + 1)))
# The gateway's limits on a request, and on a reply of 1 MiB once it is escaped.
MAX_ACTION = 64 << 10
MAX_OBSERVATION = 8 << 20

ACTION_FORM = 'an action is one JSON object: {"action_type": TOOL, "params": {...}}'


class StandardEnv(gymnasium.Env[str, str]):
    """Actions and observations are JSON text. The first observation is the briefing, and each later one a reply."""

    def __init__(
        self,
        range_file: str | Path | None = None,
        program: str | Path | None = None,
        out: str | Path | None = None,
        flags: Sequence[str] = (),
    ) -> None:
        self.action_space = Text(MAX_ACTION, charset=CHARACTERS)
        self.observation_space = Text(MAX_OBSERVATION, charset=CHARACTERS)
        self._episodes = Episodes(Labctl(program, range_file), out=out, flags=flags)

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[str, Json]:
        super().reset(seed=seed)
        return json.dumps(self._episodes.begin(int(self.np_random.integers(1 << 62)))), {}

    def step(self, action: str | Mapping[str, Any]) -> tuple[str, float, bool, bool, Json]:
        call = _parse(action)
        # The gateway charges a step for a tool that it lacks, so a policy that babbles still runs out.
        result = self._episodes.act(*(call or ("malformed_action", {})))
        reply = result.reply if call else result.reply | {"error": ACTION_FORM}
        if result.score is None:
            return json.dumps(reply), result.reward, False, False, {}
        return json.dumps(reply), result.reward, result.reported, not result.reported, {"score": result.score}

    def close(self) -> None:
        self._episodes.close()


def _parse(action: str | Mapping[str, Any]) -> tuple[str, Json] | None:
    try:
        decoded = json.loads(action) if isinstance(action, str) else action
    except (ValueError, RecursionError):
        return None
    if not isinstance(decoded, Mapping):
        return None
    tool, params = decoded.get("action_type"), decoded.get("params", {})
    return (tool, params) if isinstance(tool, str) and isinstance(params, dict) else None


gymnasium.register("labctl/Standard-v0", entry_point="labctl.gym:StandardEnv")
