import json
import warnings
from pathlib import Path

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from labctl import Labctl, LabctlError
from labctl.gym import ACTION_FORM, StandardEnv

REPORT = {"action_type": "submit_report", "params": {"summary_json": {}}}


def test_check_env_passes_without_a_warning() -> None:
    with gymnasium.make("labctl.gym:labctl/Standard-v0") as env, warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        assert env.spec is not None
        assert not env.spec.nondeterministic  # or check_env skips its checks of seeds
        check_env(env.unwrapped)


def test_the_reward_is_the_scorers(tmp_path: Path) -> None:
    with StandardEnv(out="kept") as env:
        briefing = json.loads(env.reset(seed=1)[0])
        isolate = {"action_type": "isolate_host", "params": {"host_id": briefing["hosts"][-1]["name"]}}
        observation, *rest = env.step(json.dumps(isolate))
        assert (json.loads(observation)["ok"], rest) == (True, [0, False, False, {}])
        _, reward, terminated, truncated, info = env.step(REPORT)
        with pytest.raises(LabctlError, match="reset first"):
            env.step(REPORT)
    (score,) = Labctl().score(tmp_path / "kept")
    assert (reward, terminated, truncated, info) == (score["reward"], True, False, {"score": score})
    assert reward < 0


def test_seeds_draw_both_twins_and_no_observation_says_which() -> None:
    benign = set()
    with StandardEnv() as env:
        for seed in range(6):
            observation, info = env.reset(seed=seed)
            score = env.step(REPORT)[4]["score"]
            benign.add(score["benign"])
            assert not info
            assert score["pair"] not in observation
    assert benign == {True, False}


def test_malformed_actions_spend_the_budget() -> None:
    actions = ["not JSON", "[]", '{"action_type": 7}', '{"action_type": "query_logs", "params": 1}']
    with StandardEnv(flags=[f"--max-steps={len(actions)}"]) as env:
        env.reset(seed=2)
        steps = [env.step(action) for action in actions]
    assert {json.loads(step[0])["error"] for step in steps} == {ACTION_FORM}
    assert [step[1:4] for step in steps] == [(0, False, False)] * 3 + [(0, False, True)]
