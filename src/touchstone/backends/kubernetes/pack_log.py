"""Passing on a pack's stdout and stderr, as far as the node has them. They are no part of the evidence."""

from contextlib import suppress
from threading import Lock, Thread
from typing import Any

from touchstone.backends.interface import LogSink
from touchstone.backends.kubernetes import identity
from touchstone.backends.kubernetes.cluster import Cluster, Refused, hang_up


class PackLog:
    def __init__(self, cluster: Cluster, pod: str, sink: LogSink) -> None:
        self._cluster, self._pod, self._sink = cluster, pod, sink
        self._lock = Lock()
        self._passed_on = 0
        self._following = False
        self._response: Any = None

    def follow(self) -> None:
        if not self._following:
            self._following = True
            Thread(target=self._copy, args=(True,), name=f"log {self._pod}", daemon=True).start()

    def finish(self) -> None:
        """Reads what following has missed, which is quicker than waiting for the kubelet to end the stream."""
        with self._lock:
            self._following = False
        hang_up(self._response)
        self._copy(follow=False)

    def _copy(self, follow: bool) -> None:
        from urllib3.exceptions import HTTPError

        path = self._cluster.path(
            "pods", self._pod, "log", container=identity.PACK, follow=str(follow).lower()
        )
        with (
            suppress(OSError, Refused, HTTPError),
            self._cluster.send("GET", path, stream=True, endless=follow) as response,
        ):
            self._response, position = response, 0
            for chunk in response.stream():
                with self._lock:
                    if follow and not self._following:
                        return
                    self._sink.write(chunk[self._passed_on - position :])
                    position += len(chunk)
                    self._passed_on = max(position, self._passed_on)
