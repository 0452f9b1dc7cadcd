import subprocess
import sys
from pathlib import Path

import pytest

import labctl
from labctl import Gateway, GatewayUnreachable, Labctl, LabctlError

ONE_PAIR = ["--count=1"]


def test_the_thin_client_needs_only_the_standard_library() -> None:
    source = Path(labctl.__file__).parent.parent
    script = f"import sys; sys.path.insert(0, {str(source)!r}); import labctl; print(labctl.Gateway.__name__)"
    assert subprocess.check_output([sys.executable, "-I", "-S", "-c", script], text=True) == "Gateway\n"


def test_a_run_is_played_and_scored() -> None:
    lab = Labctl()
    with lab.run("run", name="mine", flags=ONE_PAIR) as run:
        for epoch in run:
            tools = {tool.name: tool for tool in epoch.gateway.tools()}
            assert list(tools) == epoch.briefing["tools"]
            assert "sql" in tools["query_logs"].parameters["properties"]
            assert epoch.call("query_logs", {"sql": "SELECT :word AS w", "params": {"word": "é"}})["rows"] == [
                {"w": "é"}
            ]
            assert epoch.gateway.feed()["items"]
            epoch.gateway.report_usage(input_tokens=7, usd=0.5)
            assert epoch.call("submit_report", {"summary_json": {}})["ok"]
            assert epoch.done
    scores = lab.score("run")
    # Doing nothing is right for the twin alone, so the pair fails.
    assert sorted((s["benign"], s["success"], s["pair_passed"]) for s in scores) == [
        (False, False, False),
        (True, True, False),
    ]
    assert dict(scores[0])["cost"] == {"usd": 0.5, "input_tokens": 7, "output_tokens": None}


def test_a_mistake_is_a_reply_that_costs_a_step() -> None:
    with Labctl().run("run", flags=ONE_PAIR) as run:
        epoch = next(iter(run))
        for step, tool in enumerate(["", "..", "../usage", "a b?\n", "\ud800"], start=1):
            reply = epoch.call(tool)
            assert (reply["refused"], reply["observation"]["step"]) == ("unknown_tool", step)
        assert epoch.call("query_logs", {"sql": "DELETE FROM alerts"})["refused"] == "read_only"
        assert epoch.call("query_logs", {"sql": "x" * 70_000})["refused"] == "too_large"
        assert not epoch.done
        with pytest.raises(LabctlError, match="GET /v1/epoch"):
            Gateway(epoch.gateway.url, "wrong").briefing()


def test_an_unfinished_epoch_is_forfeited() -> None:
    lab = Labctl()
    with lab.run("run", flags=[*ONE_PAIR, "--max-steps=3"]) as run:
        assert len(list(run)) == 2
    assert [score["reward"] for score in lab.score("run")] == [0, 0]


def test_closing_a_run_stops_labctl_and_leaves_the_epoch_unmeasured() -> None:
    lab = Labctl()
    with lab.run("run", flags=ONE_PAIR) as run:
        epoch = next(iter(run))
    with pytest.raises(GatewayUnreachable):
        epoch.gateway.briefing()
    assert [score["status"] for score in lab.score("run", partial=True)] == ["infra_error", "not_run"]


def test_an_agents_command_finds_its_gateway(tmp_path: Path) -> None:
    (tmp_path / "agent.py").write_text(
        "from labctl import Gateway\nGateway.from_environment().call('submit_report', {'summary_json': {}})\n"
    )
    lab = Labctl()
    with lab.run("run", flags=[*ONE_PAIR, f"--agent='{sys.executable}' agent.py"]) as run:
        assert list(run) == []
    assert sorted(score["status"] for score in lab.score("run")) == ["fail", "pass"]


def test_errors_name_their_cause() -> None:
    with pytest.raises(LabctlError, match="LABCTL_PROGRAM"):
        Labctl("no-such-labctl")
    with pytest.raises(LabctlError, match=r"lost\.yaml: no such range file"):
        Labctl(range_file="lost.yaml")
    with (
        pytest.raises(LabctlError, match=r"(?s)status 2: .*no-such-scenario"),
        Labctl().run("r", ["no-such-scenario"]) as run,
    ):
        run.next_epoch()
    with pytest.raises(LabctlError, match="--count"):
        Labctl().pairs("set", count=-1)
    with pytest.raises(LabctlError, match="LABCTL_GATEWAY_URL is not set"):
        Gateway.from_environment()
    with pytest.raises(ValueError, match="want http://"):
        Gateway("127.0.0.1:1", "token")
