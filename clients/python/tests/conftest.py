"""The tests play the real labctl, which LABCTL_PROGRAM names, on its simulated range."""

import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def empty_machine(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Keep keys, logs and scratch files within the test's folder, and loopback away from proxies."""
    for name in ("LABCTL_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    if program := os.environ.get("LABCTL_PROGRAM"):
        monkeypatch.setenv("LABCTL_PROGRAM", os.path.abspath(program))
    monkeypatch.chdir(tmp_path)
