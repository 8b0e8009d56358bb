"""Where the trace of a row lies."""

import os
import stat
from bisect import bisect_left
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

from touchstone.bundle.record import RunRecord
from touchstone.contracts import names


class TraceFinder:
    """A trace_ref is relative to the output of the attempt that wrote the row, or to an import's directory."""

    def __init__(self, record: RunRecord) -> None:
        self._directory = record.directory and record.directory.resolve()
        self._imported = record.imported is not None
        self._sources = record.row_sources if record.chained else []
        self._last_lines = list(accumulate(rows for _, rows in self._sources))
        self._folder = lru_cache(_within)  # most traces share a few folders, and resolving is slow

    def path(self, line: int, reference: str) -> Path | None:
        """For the row on that line of items.jsonl. None unless it is a file inside the unit's output."""
        position = bisect_left(self._last_lines, line)
        if self._directory is None or (position == len(self._sources) and not self._imported):
            return None
        if self._imported:
            unit, reference = names.TRACES, reference.removeprefix(f"{names.TRACES}/")
        else:
            unit = self._sources[position][0]
        reference = reference.removeprefix("/output/")
        parent, name = os.path.split(reference)
        with suppress(OSError, ValueError):
            folder = self._folder(self._directory, unit, parent)
            if folder and stat.S_ISREG((path := folder / name).lstat().st_mode):
                return path
        with suppress(OSError, ValueError):  # it may be a link to another file of the unit
            found = _within(self._directory, unit, reference)
            return found if found and found.is_file() else None
        return None


def _within(directory: Path, unit: str, reference: str) -> Path | None:
    path = (directory / unit / reference).resolve()
    return path if path.is_relative_to(directory / unit) else None
