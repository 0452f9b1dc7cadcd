"""A `labctl run` process whose remote defender is this program."""

import json
import signal
import subprocess
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Self

from labctl.errors import GatewayUnreachable, LabctlError
from labctl.gateway import Gateway, Json

# How long an interrupted run may take to revert its range and seal its ledger.
STOP_SECONDS = 600.0


class Epoch:
    """One epoch of a Run. It is done once the report is in or the budget is spent."""

    def __init__(self, name: str, gateway: Gateway) -> None:
        self.name = name
        self.gateway = gateway
        self.briefing = gateway.briefing()
        self.done: bool = self.briefing["observation"]["done"]
        self.reported = False

    def call(self, tool: str, params: Mapping[str, Any] | None = None) -> Json:
        """Use a tool, as Gateway.call does, and note whether that ended the epoch."""
        try:
            reply = self.gateway.call(tool, params)
        except GatewayUnreachable:
            # The time ran out, or labctl failed. The ledger says which.
            reply = {"ok": False, "refused": "epoch_over", "error": "the epoch is over"}
        self.reported = self.reported or (tool == "submit_report" and reply["ok"])
        self.done = reply.get("observation", {"done": True})["done"]
        return reply

    def forfeit(self) -> None:
        """Spend the steps that are left on a query for nothing, so that the epoch ends without a report."""
        while not self.done:
            self.call("query_logs", {"sql": "SELECT 1"})


class Run:
    """Iterating yields each epoch in turn, and forfeits one that the loop leaves unfinished.

    It raises LabctlError if an epoch is unmeasured. Closing a run before its end interrupts it, which leaves the
    epoch under way unmeasured.
    """

    def __init__(self, command: Sequence[str], folder: Path, *, keep_alive: object = None) -> None:
        self.folder = folder
        self._keep_alive = keep_alive  # whatever owns the files that the command names
        # A file, as nothing reads a pipe while an epoch is played.
        self._log = tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace")  # noqa: SIM115
        # In a session of its own, Ctrl-C reaches it once, through close. A second signal would cut its revert short.
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self._log,
            encoding="utf-8",
            start_new_session=True,
        )
        self._stop = weakref.finalize(self, _stop, self._process, self._log)
        self._epoch: Epoch | None = None

    def __iter__(self) -> Iterator[Epoch]:
        while epoch := self.next_epoch():
            yield epoch

    def next_epoch(self) -> Epoch | None:
        """Wait for the next epoch. None means that all are sealed and measured."""
        if self._epoch:
            self._epoch.forfeit()
        for line in self._process.stdout or ():
            event = json.loads(line)
            if "token" in event:
                self._epoch = Epoch(event["epoch"], Gateway(event["url"], event["token"]))
                return self._epoch
            if event.get("fault"):
                raise LabctlError(f"epoch {event['epoch']} is unmeasured: {event['fault']}")
        if status := self._process.wait():
            self._log.seek(0)
            raise LabctlError(f"labctl run ended with status {status}: {self._log.read()[-2000:].strip()}")
        return None

    def close(self) -> None:
        """Return once labctl has exited. It may be called again."""
        self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _stop(process: subprocess.Popen[str], log: IO[str]) -> None:
    with log, process:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
