import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest
from openenv.core.generic_client import GenericEnvClient

from labctl import Labctl

REPORT = {"action_type": "submit_report", "params": {"summary_json": {}}}


@pytest.fixture
def url() -> Iterator[str]:
    command = [str(Path(sys.executable).with_name("labctl-openenv")), "--port=0", "--out=kept", "--", "--max-steps=5"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as server:
        try:
            addresses = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stderr or ())
            yield next(address[0] for address in addresses if address)
        finally:
            server.terminate()


def test_two_sessions_of_openenvs_client_play_at_once(url: str) -> None:
    with (
        GenericEnvClient(base_url=url, message_timeout_s=600).sync() as first,
        GenericEnvClient(base_url=url, message_timeout_s=600).sync() as second,
    ):
        with pytest.raises(RuntimeError, match="reset first"):
            first.step(REPORT)
        briefing = first.reset(seed=3).observation["reply"]
        assert second.reset(seed=3).observation["reply"] == briefing
        assert briefing["observation"]["steps_left"] == 5

        looked = first.step({"action_type": "query_logs", "params": {"sql": "SELECT count(*) AS n FROM events"}})
        assert (looked.done, looked.reward) == (False, 0)
        assert looked.observation["reply"]["rows"][0]["n"] > 0
        ends = [first.step(REPORT), second.step(REPORT)]
        assert [first.state()["step_count"], second.state()["step_count"]] == [2, 1]

    assert all(end.done for end in ends)
    assert {end.observation["score"]["epoch"]: end.reward for end in ends} == {
        score["epoch"]: score["reward"] for score in Labctl().score("kept")
    }
    assert ends[0].reward == pytest.approx(ends[1].reward - 0.1)  # OpenSec's price of a step
