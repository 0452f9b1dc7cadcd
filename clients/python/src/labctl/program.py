"""The labctl program: it draws scenarios, plays them and scores the ledgers."""

import json
import os
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NotRequired, TypedDict, cast

from labctl.errors import LabctlError
from labctl.gateway import Json
from labctl.run import Run


class Score(TypedDict):
    """A line of `labctl score --json`, which has more keys than these. None means not measured."""

    epoch: str
    scenario: str
    family: str
    benign: bool
    status: str
    success: bool | None
    reward: float | None
    reason: NotRequired[str]
    pair: NotRequired[str]
    pair_passed: NotRequired[bool]


@dataclass(frozen=True)
class Pair:
    """The files of an intrusion and its benign twin."""

    name: str
    family: str
    files: tuple[Path, ...]


class Labctl:
    """Runs labctl, which is program, or else $LABCTL_PROGRAM, or else the one on the PATH.

    With range_file, epochs are played on that range, which must be up. Without it they are played on a simulated one.
    """

    def __init__(self, program: str | Path | None = None, range_file: str | Path | None = None) -> None:
        wanted = os.fspath(program or os.environ.get("LABCTL_PROGRAM") or "labctl")
        found = shutil.which(wanted)
        if not found:
            raise LabctlError(f"cannot run {wanted}; put labctl on the PATH, or name it in LABCTL_PROGRAM")
        self.program = os.path.abspath(found)
        self.range_file = Path(range_file).resolve() if range_file else None
        if self.range_file and not self.range_file.is_file():
            raise LabctlError(f"{range_file}: no such range file")

    def pairs(self, folder: str | Path, *, seed: int = 1, count: int | None = None) -> list[Pair]:
        """Write pairs of the standard set into a new folder: count of them, by default one of each family."""
        how_many = [] if count is None else [f"--count={count}"]
        lines = self._output(
            "scenario", "generate", "--from=standard", f"--seed={seed}", f"--out={folder}", *how_many, self._file_flag
        )
        twins: dict[str, list[Json]] = {}
        for line in lines:
            twins.setdefault(line["pair"], []).append(line)
        return [
            Pair(name, both[0]["template"], tuple(Path(line["path"]).resolve() for line in both))
            for name, both in twins.items()
        ]

    def run(
        self,
        out: str | Path,
        scenarios: Sequence[str | Path] = ("standard",),
        *,
        name: str = "python",
        flags: Sequence[str] = (),
    ) -> Run:
        """Start a run in the folder out, with this program as the defender called name. flags go to `labctl run`."""
        command = [self.program, "run", "--json", f"--defender=remote:{name}", f"--out={out}", "--reruns=0"]
        command += [f"--scenario={scenario}" for scenario in scenarios]
        command += [self._file_flag] if self.range_file else [self._file_flag, "--quick"]
        return Run([*command, *flags], Path(out), keep_alive=self)

    def score(self, path: str | Path, *, partial: bool = False) -> list[Score]:
        """Verify and score the epochs at or below path. With partial, one that was never sealed is not_run."""
        flags = ["--partial"] if partial else []
        return cast(list[Score], self._output("score", *flags, os.path.abspath(path)))

    @cached_property
    def _file_flag(self) -> str:
        """Names the range. The simulated one is the office template, whatever the working folder holds."""
        if self.range_file:
            return f"--file={self.range_file}"
        folder = tempfile.mkdtemp(prefix="labctl-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        flag = f"--file={Path(folder, 'range.yaml')}"
        self._output("init", "--template=office", flag)
        return flag

    def _output(self, *arguments: str) -> list[Json]:
        command = [self.program, *arguments, "--json"]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if done.returncode:
            problem = done.stderr.decode(errors="replace").strip()
            raise LabctlError(f"labctl {arguments[0]} ended with status {done.returncode}: {problem}")
        return [json.loads(line) for line in done.stdout.splitlines()]
