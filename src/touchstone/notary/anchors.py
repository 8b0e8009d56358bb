"""OpenTimestamps proofs, as the `ots` client writes them. Upgrading and checking one is left to it."""

import hashlib
import io
import os

from touchstone.errors import Problem, TouchstoneError
from touchstone.notary.http_request import post

CALENDARS_VARIABLE = "TOUCHSTONE_CALENDARS"
_PUBLIC_CALENDARS = ("https://a.pool.opentimestamps.org", "https://b.pool.opentimestamps.org")

_HEADER = b"\x00OpenTimestamps\x00\x00Proof\x00\xbf\x89\xe2\xe8\x84\xe8\x92\x94\x01"
_ATTESTATION, _SHA256, _APPEND, _PREPEND, _FORK = b"\x00", b"\x08", b"\xf0", b"\xf1", b"\xff"
_WITHOUT_ARGUMENT = (b"\x02", b"\x03", _SHA256, b"\x67", b"\xf2", b"\xf3")  # four hashes, reverse and hexlify
_ATTESTATION_TAG_BYTES = 8
_NONCE_BYTES = 16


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
    *others, last = sorted(branches)
    return _HEADER + _SHA256 + digest + b"".join(_FORK + branch for branch in others) + last


def anchors(proof: bytes, content: bytes) -> bool:
    """Whether the proof starts from `content`, wherever it leads."""
    return proof.startswith(_HEADER + _SHA256 + hashlib.sha256(content).digest())


def _branch(digest: bytes, calendar: str) -> bytes:
    # The nonce keeps the calendar from learning the hash itself.
    nonce = os.urandom(_NONCE_BYTES)
    accept = {"Accept": "application/vnd.opentimestamps.v1"}
    answer = post(
        f"{calendar.rstrip('/')}/digest", hashlib.sha256(digest + nonce).digest(), accept, "anchor_failed"
    )
    if not _is_whole(answer):
        cause = f"{calendar} did not answer as an OpenTimestamps calendar does."
        raise TouchstoneError.of("anchor_failed", cause, "Check the address.")
    return _APPEND + bytes([_NONCE_BYTES]) + nonce + _SHA256 + answer


def _is_whole(tree: bytes) -> bool:
    """Every branch ends in an attestation. One that did not would spoil the other calendars' branches too."""
    stream, open_branches = io.BytesIO(tree), 1
    while open_branches:
        if (tag := stream.read(1)) == _FORK:
            open_branches += 1
        elif tag in (_APPEND, _PREPEND):
            _skip_argument(stream)
        elif tag == _ATTESTATION:
            stream.seek(_ATTESTATION_TAG_BYTES, io.SEEK_CUR)
            _skip_argument(stream)
            open_branches -= 1
        elif tag not in _WITHOUT_ARGUMENT:
            return False
    return stream.tell() == len(tree)


def _skip_argument(stream: io.BytesIO) -> None:
    """Its length comes first, in one or two groups of seven bits. Past the end, it moves further past it."""
    size = ord(stream.read(1) or b"\x01")
    if size > 0x7F:
        size += (ord(stream.read(1) or b"\x01") - 1) << 7
    stream.seek(size, io.SEEK_CUR)
