"""Refusing rows whose columns cannot fit in memory, long before Polars would abort on them."""

import os
import re
import resource
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from touchstone.contracts import limits
from touchstone.errors import TouchstoneError
from touchstone.files.reader import require_file
from touchstone.items.blocks import blocks, count_lines

_BYTES = {"score": 8, "cost": 8, "stratum": 4}  # of one value, present or not
_KEY = re.compile(rb'"[^"]{1,200}" ?:')
_MANY_NAMES = 100  # with fewer, rows take about as much room as their file does


class _Names(msgspec.Struct):
    score: dict[str, msgspec.Raw] | None = None
    cost: dict[str, msgspec.Raw] | None = None
    stratum: dict[str, msgspec.Raw] | None = None


class WidthGuard:
    """A name takes room on every row, so a small file of many rare names can ask for any amount."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __call__(self, columns: Collection[object]) -> None:
        """`columns` are those seen so far. Once they are many, the whole file's names are counted."""
        if len(columns) > _MANY_NAMES and self._excess:
            remedy = (
                "If the names stand for tasks, use one metric and make the task a stratum. Or split the run."
            )
            raise TouchstoneError.of("too_large", self._excess, remedy)

    def first_keys(self) -> set[bytes]:
        require_file(self._path)
        with self._path.open("rb") as stream:
            return set(_KEY.findall(stream.read(16 * limits.KIB)))

    @cached_property
    def _excess(self) -> str | None:
        # Reading holds the columns about twice over.
        rows, room = sum(count_lines(block.content) for block in blocks(self._path)), _memory() / 2
        if rows * limits.ROW_NAMES * max(_BYTES.values()) <= room:
            return None
        names: dict[str, set[str]] = {kind: set() for kind in _BYTES}
        decode = msgspec.json.Decoder(_Names).decode
        for line in (line for block in blocks(self._path) for line in block.content.split(b"\n")):
            with suppress(
                msgspec.DecodeError, UnicodeDecodeError, RecursionError
            ):  # the reader judges such lines
                row = decode(line)
                for kind, seen in names.items():
                    seen.update(getattr(row, kind) or ())
        needed = rows * sum(_BYTES[kind] * len(seen) for kind, seen in names.items())
        if needed <= room:
            return None
        return (
            f"{rows:,} rows with {sum(map(len, names.values())):,} names take {needed / limits.GIB:.1f} GiB, "
            "which is over half of the memory here."
        )


def _memory() -> int:
    caps = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    caps += (resource.getrlimit(each)[0] for each in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    with suppress(OSError, ValueError):  # a container's cap, if there is one
        caps.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(cap for cap in caps if cap > 0)
