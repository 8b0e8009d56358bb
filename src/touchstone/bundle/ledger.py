"""Reading the ledger, checking its hash chain, and adding to it."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from touchstone.contracts import limits
from touchstone.contracts.ledger import Event, RunStarted
from touchstone.errors import TouchstoneError
from touchstone.files.digest import sha256_bytes
from touchstone.files.reader import numbered_lines, require_size

_DECODER = msgspec.json.Decoder(Event)
_RESTORE = "Restore the ledger from where it came, or run the plan again into a new directory."


class Ledger(NamedTuple):
    events: tuple[Event, ...] = ()
    head: str | None = None  # what the next entry must name as `previous`
    size: int = 0  # of the whole lines
    torn: bool = False  # a kill cut the last line short; that line is left out


def read_ledger(path: Path, plan_hash: str | None, *, must_be_chained: bool = True) -> Ledger:
    """Raises if a whole line is malformed, breaks the chain, or belongs to another plan."""
    require_size(path, limits.JSON_BYTES)
    events, hashes, size, torn = [], [], 0, False
    for number, line in numbered_lines(path, limits.ROW_BYTES):
        if not (torn := not line.endswith(b"\n")):
            events.append(_decode(line, number, path))
            hashes.append(sha256_bytes(line[:-1]))
            size += len(line)
    links = [_check_plan(events, plan_hash, path), *hashes]
    if must_be_chained or any(event.previous is not None for event in events):
        for number, (event, link) in enumerate(zip(events, links, strict=False), 1):
            if event.previous != link:
                cause = "The hash chain breaks here: an entry was changed, removed or put in."
                raise TouchstoneError.of("ledger_chain_broken", cause, _RESTORE, path=path, line=number)
    return Ledger(tuple(events), links[-1], size, torn)


def _decode(line: bytes, number: int, path: Path) -> Event:
    try:
        event: Event = _DECODER.decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        cause = f"This is not a ledger entry: {error}."
        raise TouchstoneError.of("ledger_malformed", cause, _RESTORE, path=path, line=number) from None
    return event


def _check_plan(events: Sequence[Event], plan_hash: str | None, path: Path) -> str | None:
    """The hash that starts the chain: the lock's, or without a lock the one that the ledger names."""
    for number, event in enumerate(events, 1):
        if isinstance(event, RunStarted):
            plan_hash = plan_hash or event.plan_hash
            if event.plan_hash != plan_hash:
                raise TouchstoneError.of(
                    "plan_changed",
                    f"This run was made under plan {event.plan_hash[:12]}, and the lock is {plan_hash[:12]}.",
                    "Restore the lock that it was made under, or run the new one into a new directory.",
                    path=path,
                    line=number,
                )
    return plan_hash


class LedgerWriter:
    """An entry is on the disk when `append` returns. Safe to share between threads."""

    def __init__(self, path: Path, plan_hash: str, so_far: Ledger) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        self.events = list(so_far.events)
        self._path = path
        self._head = so_far.head or plan_hash
        self._size = so_far.size
        self._lock = Lock()

    def append(self, event: Event) -> None:
        with self._lock:
            stamped = replace(
                event, utc=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), previous=self._head
            )
            line = msgspec.json.encode(stamped)
            with self._path.open("r+b") as stream:
                # Whatever lies past the last whole entry was torn by a kill or a full disk.
                stream.truncate(self._size)
                stream.seek(self._size)
                stream.write(line + b"\n")
                stream.flush()
                os.fsync(stream.fileno())
            self._head = sha256_bytes(line)
            self._size += len(line) + 1
            self.events.append(stamped)
