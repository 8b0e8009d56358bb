"""Where the trace of a row lies."""

from bisect import bisect_left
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

    def path(self, line: int, reference: str) -> Path | None:
        """For the row on that line of items.jsonl. None unless it is a file inside the unit's output."""
        position = bisect_left(self._last_lines, line)
        if self._directory is None or (position == len(self._sources) and not self._imported):
            return None
        if self._imported:
            unit, reference = self._directory / names.TRACES, reference.removeprefix(f"{names.TRACES}/")
        else:
            unit = self._directory / self._sources[position][0]
        try:
            path = (unit / reference.removeprefix("/output/")).resolve()
            return path if path.is_relative_to(unit) and path.is_file() else None
        except (OSError, ValueError):
            return None
