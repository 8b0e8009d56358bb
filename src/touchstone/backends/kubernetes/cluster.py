"""Calls to one namespace of a cluster.

The official client supplies credentials and transport. Its generated models are passed over,
since a run decodes several pod events for every unit and reads few of their fields.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from threading import Lock
from typing import Any, Generic, TypeVar
from urllib.parse import quote, urlencode

import msgspec

from touchstone.backends.kubernetes.login import Login
from touchstone.backends.kubernetes.objects import Explained, Manifest, Resource
from touchstone.backends.kubernetes.settings import KubeSettings
from touchstone.errors import Problem, TouchstoneError

T = TypeVar("T")

GROUPS = {"jobs": "batch", "networkpolicies": "networking.k8s.io"}
OUTAGE_SECONDS = 120
PAGE = 500
_READ_SECONDS = 75  # the API server gives up on a call after 60
_LONGEST_PAUSE_SECONDS = 30


class Refused(TouchstoneError):
    status = 0


class Busy(ConnectionError):
    """An answer that asks for another try, after `seconds` if it says when."""

    seconds = 0


class _Place(msgspec.Struct, rename={"version": "resourceVersion", "rest": "continue"}):
    version: str = ""
    rest: str = ""


class _Page(msgspec.Struct, Generic[T]):
    metadata: _Place
    items: list[T] | None = None


class Cluster:
    def __init__(self, settings: KubeSettings) -> None:
        self.login = Login(settings.context)
        self.host: str = self.login.configuration.host
        self.namespace = settings.namespace or self.login.namespace
        self._logging_in = Lock()
        self._clock_offset = timedelta()
        # A cluster that has never answered is reported at once. Only one that has gone quiet is waited for.
        self._patience, self._read_seconds = 0, 10
        self.version = str(self.json("GET", "/version", Manifest).get("gitVersion"))
        self._patience, self._read_seconds = OUTAGE_SECONDS, _READ_SECONDS

    def path(self, kind: str, *rest: str, **query: object) -> str:
        root = f"/apis/{GROUPS[kind]}/v1" if kind in GROUPS else "/api/v1"
        path = "/".join((root, "namespaces", quote(self.namespace, safe=""), kind, *rest))
        return f"{path}?{urlencode(query, doseq=True)}" if query else path

    def log_in_again(self, refused: Login) -> None:
        """The client renews only a token that came with its time of expiry. kubectl renews any on a 401."""
        with self._logging_in:
            if self.login is refused:
                self.login = Login(refused.context)

    def now(self) -> datetime:
        """By the cluster's clock, to about a second."""
        return datetime.now(UTC) + self._clock_offset

    def send(self, method: str, path: str, body: Manifest | None = None, **options: bool) -> Any:
        """One try. Raises ConnectionError where another may succeed. `options` are those of `_request`."""
        login = self.login
        try:
            return self._request(login, method, path, body, **options)
        except Refused as refusal:
            if refusal.status != 401:
                raise
        self.log_in_again(login)
        return self._request(self.login, method, path, body, **options)

    def _request(
        self,
        login: Login,
        method: str,
        path: str,
        body: Manifest | None,
        stream: bool = False,
        endless: bool = False,
    ) -> Any:
        from urllib3 import Timeout
        from urllib3.exceptions import HTTPError

        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            response = login.pool.request(
                method,
                self.host + path,
                body=None if body is None else msgspec.json.encode(body),
                headers=login.headers() | {"Content-Type": media, "User-Agent": "touchstone"},
                timeout=Timeout(connect=5, read=None if endless else self._read_seconds),
                retries=False,
                preload_content=not stream,
            )
            if response.status >= 300:
                raise _failure(response)
        except HTTPError as error:
            raise ConnectionError(str(error)) from None
        if date := response.headers.get("Date"):
            self._clock_offset = parsedate_to_datetime(date) - datetime.now(UTC)
        return response

    def json(self, method: str, path: str, model: type[T], body: Manifest | None = None) -> T:
        deadline, pause = time.monotonic() + self._patience, 0.25
        while True:
            try:
                return msgspec.json.decode(self.send(method, path, body).data, type=model)
            except (ConnectionError, msgspec.DecodeError) as error:
                if time.monotonic() >= deadline:
                    raise self.give_up(error) from None
                time.sleep(max(pause, asked_to_wait(error)))
            pause = min(2 * pause, 5)

    def give_up(self, error: Exception) -> TouchstoneError:
        """Later calls get one try each, so that clearing up does not wait out the outage again."""
        self._patience = 0
        return TouchstoneError.of(
            "cluster_unreachable",
            f"The cluster at {self.host} does not answer: {error}",
            "Check `kubectl version` and TOUCHSTONE_KUBE_CONTEXT. A run that was under way goes on with --resume.",
        )

    def pages(self, kind: str, model: type[T], **query: object) -> Iterator[tuple[list[T], str]]:
        """The items, with the version from which a watch would follow on."""
        rest: dict[str, str] = {}
        while True:
            page = self.json("GET", self.path(kind, limit=PAGE, **query, **rest), _Page[model])  # type: ignore[valid-type]
            yield page.items or [], page.metadata.version
            if not page.metadata.rest:
                return
            rest = {"continue": page.metadata.rest}

    def find(self, kind: str, model: type[T], **query: object) -> list[T]:
        return [item for items, _ in self.pages(kind, model, **query) for item in items]

    def create(self, kind: str, manifest: Manifest) -> None:
        self._unless(409, "POST", self.path(kind), manifest)

    def create_job(self, manifest: Manifest) -> Resource:
        """Names are unique, so a Job that exists already is from a try whose answer was lost."""
        made = self._unless(409, "POST", self.path("jobs"), manifest)
        return made or self.job(manifest["metadata"]["name"]) or self.create_job(manifest)

    def job(self, name: str) -> Resource | None:
        return next(iter(self.find("jobs", Resource, fieldSelector=f"metadata.name={name}")), None)

    def patch_job(self, name: str, patch: Manifest) -> None:
        self._unless(404, "PATCH", self.path("jobs", name), patch)

    def delete_job(self, name: str) -> None:
        """With all that it owns; by default the API would leave its pod running."""
        self._unless(404, "DELETE", self.path("jobs", name, propagationPolicy="Background"))

    def _unless(self, harmless: int, method: str, path: str, body: Manifest | None = None) -> Resource | None:
        try:
            return self.json(method, path, Resource, body)
        except Refused as refusal:
            if refusal.status != harmless:
                raise
            return None


def hang_up(response: Any) -> None:
    """Wake the thread that is reading a streamed response, if there is one."""
    with suppress(AttributeError, OSError, RuntimeError, ValueError):
        response.shutdown()


def asked_to_wait(error: Exception) -> int:
    return error.seconds if isinstance(error, Busy) else 0


def _failure(response: Any) -> Busy | Refused:
    status = response.status
    try:
        said = msgspec.json.decode(response.data, type=Explained)
    except msgspec.DecodeError:
        said = Explained(message=response.data[:300].decode(errors="replace"))
    # A creation that races others for a ResourceQuota's counter is a 409 too, and has made nothing.
    if status == 429 or status >= 500 or (status == 409 and said.reason != "AlreadyExists"):
        busy, after = Busy(f"{status} {said.message}"), response.headers.get("Retry-After", "")
        busy.seconds = min(int(after), _LONGEST_PAUSE_SECONDS) if after.isdecimal() else 0
        return busy
    remedy = (
        "Log in to the cluster again. A run that was under way goes on with --resume."
        # The client goes on with no credentials if a login plugin fails.
        if status == 401 or "system:anonymous" in said.message
        else "Check the namespace (TOUCHSTONE_KUBE_NAMESPACE) and its quotas, and that you hold the Role "
        "in deploy/role.yaml; `touchstone doctor --kubernetes` lists what is missing."
    )
    refusal = Refused(Problem("cluster_refused", f"The cluster refused ({status}): {said.message}.", remedy))
    refusal.status = status
    return refusal
