"""Following one kind of object through a single watch, however often it is dropped."""

import time
from collections.abc import Callable
from threading import Event, Thread
from typing import Any, Generic, TypeVar

import msgspec

from touchstone.backends.kubernetes.cluster import OUTAGE_SECONDS, Cluster, Refused, asked_to_wait, hang_up
from touchstone.backends.kubernetes.objects import Resource
from touchstone.errors import TouchstoneError

R = TypeVar("R", bound=Resource)

# Shorter than a read may take, so that silence means a dead connection and never a quiet namespace.
_RENEW_SECONDS = 60
_EXPIRED = 410


class _Change(msgspec.Struct):
    type: str
    object: msgspec.Raw


class Watch(Generic[R]):
    """Calls `notice(object, gone)` for each change, from a thread of its own once started."""

    def __init__(
        self, cluster: Cluster, kind: str, model: type[R], notice: Callable[[R, bool], None], **query: str
    ) -> None:
        self._cluster, self._kind, self._model = cluster, kind, model
        self._notice, self._query = notice, query
        self._known: dict[str, R] = {}
        self._closed = Event()
        self._response: Any = None
        self.version: str | None = None
        self.connected = False
        self.drops = 0
        self.failure: Exception | None = None
        self._list()

    def start(self) -> None:
        Thread(target=self._keep_up, name=f"watch {self._kind}", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        hang_up(self._response)

    def _keep_up(self) -> None:
        from urllib3.exceptions import HTTPError

        down_since = time.monotonic()
        while not self._closed.is_set() and self.failure is None:
            try:
                if self.version is None:
                    self._list()
                self._follow()
                self._closed.wait(0.1)  # in case something on the way ends every watch at once
            except (OSError, HTTPError, msgspec.DecodeError, Refused) as error:
                if self._closed.is_set():  # hanging up breaks the read, and that is no drop
                    return
                if self.connected:
                    self.connected, self.drops, down_since = False, self.drops + 1, time.monotonic()
                self._recover(error, time.monotonic() - down_since)
            except Exception as error:  # handed to the units, which would otherwise wait for ever
                self.failure = error

    def _recover(self, error: Exception, down_seconds: float) -> None:
        if isinstance(error, Refused) and error.status == 403:
            self.failure = error
        elif down_seconds > OUTAGE_SECONDS:
            self.failure = error if isinstance(error, TouchstoneError) else self._cluster.give_up(error)
        elif isinstance(error, Refused) and error.status == _EXPIRED:
            self.version = None
        self._closed.wait(max(min(0.2 + down_seconds, 3), asked_to_wait(error)))

    def _list(self) -> None:
        pages = list(self._cluster.pages(self._kind, self._model, **self._query))
        present = {item.metadata.uid: item for items, _ in pages for item in items}
        for uid in self._known.keys() - present.keys():
            self._apply(self._known[uid], gone=True)
        for item in present.values():
            self._apply(item, gone=False)
        self.version = pages[-1][1]

    def _follow(self) -> None:
        path = self._cluster.path(
            self._kind,
            watch="true",
            allowWatchBookmarks="true",
            resourceVersion=self.version,
            timeoutSeconds=_RENEW_SECONDS,
            **self._query,
        )
        self._response = self._cluster.send("GET", path, stream=True)
        self.connected = True
        with self._response as response:
            for line in response:
                change = msgspec.json.decode(line, type=_Change)
                if change.type == "ERROR":
                    # The server no longer holds the changes since our version.
                    self.version = None
                    raise ConnectionError(bytes(change.object).decode())
                if change.type == "BOOKMARK":  # only its version means anything, and its lists are null
                    item = msgspec.json.decode(change.object, type=Resource)
                else:
                    item = changed = msgspec.json.decode(change.object, type=self._model)
                    self._apply(changed, gone=change.type == "DELETED")
                self.version = item.metadata.resource_version

    def _apply(self, item: R, *, gone: bool) -> None:
        if gone:
            self._known.pop(item.metadata.uid, None)
        else:
            self._known[item.metadata.uid] = item
        self._notice(item, gone)
