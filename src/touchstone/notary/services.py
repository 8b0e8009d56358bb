"""Asking a timestamp authority or a calendar for a proof. Nothing else in this package reaches the network."""

import hashlib
import os
from http.client import HTTPException
from urllib.error import URLError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from touchstone.contracts import limits, names
from touchstone.errors import Problem, TouchstoneError
from touchstone.notary import anchors

CALENDARS_VARIABLE = "TOUCHSTONE_CALENDARS"
_PUBLIC_CALENDARS = ("https://a.pool.opentimestamps.org", "https://b.pool.opentimestamps.org")
_NONCE_BYTES = 16
_TIMEOUT_SECONDS = 30


def lock_stamps(
    lock: bytes, plan_hash_file: bytes, *, anchor: bool = False, timestamp_url: str | None = None
) -> dict[str, bytes]:
    """The files to keep beside the lock, by path. Only hashes are sent, and nothing is written."""
    files = {}
    if timestamp_url is not None:
        files[names.LOCK_TIMESTAMP] = request_timestamp(lock, timestamp_url)
    if anchor:
        files[names.ANCHORED_PLAN_HASH] = plan_hash_file
        files[names.LOCK_ANCHOR] = request_anchor(plan_hash_file)
    return files


def request_timestamp(content: bytes, url: str) -> bytes:
    """The authority's whole response, which `openssl ts -verify` also reads."""
    from touchstone.notary.timestamps import exchange

    kind = {"Content-Type": "application/timestamp-query"}
    return exchange(content, lambda query: post(url, query, kind, "timestamp_failed"))


def request_anchor(content: bytes) -> bytes:
    """A pending proof with a branch for each calendar that answers. One is enough."""
    digest = hashlib.sha256(content).digest()
    branches: list[bytes] = []
    failures: list[Problem] = []
    for calendar in os.environ.get(CALENDARS_VARIABLE, "").split() or _PUBLIC_CALENDARS:
        try:
            branches.append(_branch(digest, calendar))
        except TouchstoneError as error:
            failures += error.problems
    if not branches:
        raise TouchstoneError(*failures)
    return anchors.proof(digest, branches)


def _branch(digest: bytes, calendar: str) -> bytes:
    # The nonce keeps the calendar from learning the hash itself.
    nonce = os.urandom(_NONCE_BYTES)
    accept = {"Accept": "application/vnd.opentimestamps.v1"}
    answer = post(
        f"{calendar.rstrip('/')}/digest", hashlib.sha256(digest + nonce).digest(), accept, "anchor_failed"
    )
    if not anchors.is_whole(answer):
        cause = f"{calendar} did not answer as an OpenTimestamps calendar does."
        raise TouchstoneError.of("anchor_failed", cause, "Check the address.")
    return anchors.branch(nonce, answer)


class _NoRedirects(HTTPRedirectHandler):
    """urllib would drop the body, and contact a host that the user did not name."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def post(url: str, body: bytes, headers: dict[str, str], code: str) -> bytes:
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise ValueError
        request = Request(url, body, headers | {"User-Agent": "touchstone"})
    except ValueError:
        # The address is not repeated, since it may hold a password.
        cause = "The service's address must start with http:// or https://, and hold no user or password."
        raise TouchstoneError.of(code, cause, "Correct the address.") from None
    try:
        with build_opener(_NoRedirects).open(request, timeout=_TIMEOUT_SECONDS) as response:
            answer: bytes = response.read(limits.PROOF_BYTES)
    except (OSError, HTTPException, ValueError) as error:
        cause = f"{parts.netloc} gave no timestamp: {error.reason if type(error) is URLError else error}."
        raise TouchstoneError.of(code, cause, "Check the address and the network, then try again.") from None
    return answer
