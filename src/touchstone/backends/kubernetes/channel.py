"""A script run in a pod's helper container, with its standard streams over a WebSocket."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, TypeVar

from touchstone.backends.kubernetes.cluster import Cluster
from touchstone.backends.kubernetes.observer import FollowedJob

T = TypeVar("T")

_TRIES = 4
_PAUSE_SECONDS = 2
_STDIN, _STDOUT, _STDERR, _STATUS = range(4)
_SILENCE_SECONDS = 300
_KEPT_STDERR = 2000


class Cut(Exception):
    """The stream ended early, or what it carried is not what was sent."""


class Unreachable(Cut):
    """No stream could be opened, as while a kubelet or the API server's tunnel to it restarts."""


class Channel:
    """`check` is called at least once a second while waiting, and raises to give up."""

    def __init__(self, socket: Any, check: Callable[[], None]) -> None:
        self._socket, self._check = socket, check
        self._stdout = b""
        self.stderr = b""

    def write(self, content: bytes) -> None:
        from websocket import WebSocketException

        self._check()
        self._socket.settimeout(_SILENCE_SECONDS)
        try:
            self._socket.send_binary(bytes([_STDIN]) + content)
        except (OSError, WebSocketException) as error:
            raise self._cut(str(error)) from None

    def receive(self, seconds: float = _SILENCE_SECONDS) -> bytes:
        """One message's worth of stdout, which is nothing if the message was for stderr."""
        from websocket import WebSocketException, WebSocketTimeoutException

        self._socket.settimeout(1)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self._check()
            try:
                # Control frames are asked for, or a server's pings would keep one call waiting for ever.
                opcode, message = self._socket.recv_data(control_frame=True)
            except WebSocketTimeoutException:
                continue
            except (OSError, WebSocketException) as error:
                raise self._cut(str(error)) from None
            if opcode == 0x8:
                raise self._cut("the stream was closed")
            if opcode == 0x2 and len(message) > 1:
                return self._route(message[0], message[1:])
        raise self._cut("the stream fell silent")

    def line(self, seconds: float = _SILENCE_SECONDS) -> str:
        while b"\n" not in self._stdout:
            self._stdout += self.receive(seconds)
        line, _, self._stdout = self._stdout.partition(b"\n")
        return line.decode(errors="replace")

    def read(self, size: int, seconds: float = _SILENCE_SECONDS) -> bytes:
        content = bytearray(self._stdout)
        while len(content) < size:
            content += self.receive(seconds)
        self._stdout = bytes(content[size:])
        return bytes(content[:size])

    def _route(self, stream: int, content: bytes) -> bytes:
        if stream in (_STDERR, _STATUS):
            self.stderr = (self.stderr + content)[-_KEPT_STDERR:]
        return content if stream == _STDOUT else b""

    def _cut(self, cause: str) -> Cut:
        return Cut(f"{cause} {self.stderr.decode(errors='replace')}".strip())


@contextmanager
def execute(
    cluster: Cluster, pod: str, container: str, script: str, *arguments: object, check: Callable[[], None]
) -> Iterator[Channel]:
    from websocket import WebSocketException

    # The client's own `stream` patches a shared object for each call, so threads cannot use it.
    ws_client = import_module("kubernetes.stream.ws_client")
    command = ["sh", "-c", script, "sh", *map(str, arguments)]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), "true")
    path = cluster.path("pods", pod, "exec", container=container, command=command, **streams)
    login = cluster.login
    headers = login.headers() | {"sec-websocket-protocol": "v4.channel.k8s.io"}
    try:
        url = ws_client.get_websocket_url(cluster.host + path)
        socket = ws_client.create_websocket(login.configuration, url, headers)
    except (OSError, WebSocketException) as error:
        status, body = getattr(error, "status_code", 503), getattr(error, "resp_body", None)
        if status == 401:
            cluster.log_in_again(login)
        kind = Unreachable if status == 429 or status >= 500 else Cut
        raise kind(body.decode(errors="replace") if body else str(error)) from None
    try:
        yield Channel(socket, check)
    finally:
        socket.shutdown()


def persist(
    attempt: Callable[[], T], job: FollowedJob, check: Callable[[], None], seconds: float = _SILENCE_SECONDS
) -> T:
    """Tries again after a few cuts, and for `seconds` while the pod stands and cannot be reached."""
    cuts, deadline = 0, math.inf
    while True:
        try:
            return attempt()
        except Cut as cut:
            deadline = min(deadline, time.monotonic() + seconds)
            cuts += not isinstance(cut, Unreachable) or time.monotonic() > deadline
            job.wait(_PAUSE_SECONDS, check)
            if cuts == _TRIES:
                raise
