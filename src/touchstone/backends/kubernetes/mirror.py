"""A copy of the rows that a pod has written so far: for progress, for budgets, and in case the pod is lost."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from touchstone.backends import sandbox
from touchstone.backends.kubernetes import identity, scripts
from touchstone.backends.kubernetes.channel import Cut, execute
from touchstone.backends.kubernetes.cluster import Cluster
from touchstone.backends.kubernetes.pod_status import Ended
from touchstone.backends.kubernetes.transfer import receive_directory
from touchstone.contracts import limits
from touchstone.errors import TouchstoneError

_PAUSE_SECONDS = 2
_PATIENCE_SECONDS = 15
_MOST_BYTES = 8 * limits.MIB


class Mirror:
    """A failure here costs only freshness, so none is raised."""

    def __init__(self, cluster: Cluster, pod: str, output: Path, name: str) -> None:
        self._cluster, self._pod, self._output, self._name = cluster, pod, output, name
        self._size = 0
        self._due = time.monotonic() + _PAUSE_SECONDS

    def refresh(self) -> None:
        if time.monotonic() >= self._due:
            self._catch_up()
            self._due = time.monotonic() + _PAUSE_SECONDS

    def rescue(self) -> None:
        """For a pod that is about to go, its pack perhaps still at work: its traces too, if there is time."""
        arriving = self._output.with_name("rescued")
        arriving.mkdir(exist_ok=True)
        deadline = time.monotonic() + _PATIENCE_SECONDS

        def in_time() -> None:
            if time.monotonic() > deadline:
                raise Cut("there is no time left")

        with suppress(Cut, Ended, TouchstoneError):
            with execute(
                self._cluster, self._pod, identity.COLLECTOR, scripts.SEND_OUTPUT, check=in_time
            ) as channel:
                receive_directory(channel, arriving)
            for path in arriving.iterdir():
                if path.name != self._name:
                    path.rename(self._output / path.name)
        shutil.rmtree(arriving)
        # Last, so that as few answers as can be are paid for and lost.
        while self._catch_up() == _MOST_BYTES:
            pass

    def _catch_up(self) -> int:
        arguments = (f"{sandbox.OUTPUT}/{self._name}", self._size + 1, _MOST_BYTES)
        try:
            with execute(
                self._cluster,
                self._pod,
                identity.COLLECTOR,
                scripts.SEND_NEW_BYTES,
                *arguments,
                check=lambda: None,
            ) as channel:
                size = min(
                    int(channel.line(_PATIENCE_SECONDS)), _MOST_BYTES, limits.UNIT_OUTPUT_BYTES - self._size
                )
                content = channel.read(size, _PATIENCE_SECONDS)
        except (Cut, TouchstoneError, ValueError):
            return 0
        if content:
            with (self._output / self._name).open("ab") as stream:
                self._size += stream.write(content)
        return len(content)
