"""The files whose rows make up items.jsonl."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from touchstone.bundle.answers import History, Standing, copy_lines
from touchstone.bundle.record import RunRecord
from touchstone.bundle.roster import share_of
from touchstone.contracts import names
from touchstone.contracts.ledger import UnitFinished
from touchstone.contracts.lock import Unit


class Merge:
    def __init__(self, record: RunRecord) -> None:
        assert record.directory
        self._record, self._directory = record, record.directory
        self._standings: dict[str, list[Standing]] = {}

    def folders(self, unit: Unit) -> list[Path]:
        """Of each of the unit's attempts."""
        return [
            self._directory / self._record.attempt_directory(end) for end in self._record.ends[unit.run_id]
        ]

    def standings(self, unit: Unit) -> list[Standing]:
        """After each of the unit's attempts."""
        if unit.run_id not in self._standings:
            history = History(unit, share_of(self._record, unit), self._record.withheld)
            self._standings[unit.run_id] = [history.add(folder) for folder in self.folders(unit)]
        return self._standings[unit.run_id]

    def is_whole(self, unit: Unit) -> bool:
        """The unit's rows are all those of one file, which its last attempt wrote."""
        ends = self._record.ends[unit.run_id]
        return self._record.ledger_format == 1 or (len(ends) == 1 and isinstance(ends[0], UnitFinished))

    @contextmanager
    def files(self, units: Sequence[Unit]) -> Iterator[list[tuple[Unit, Path]]]:
        """For each unit, a file with the rows that stand and no others."""
        with TemporaryDirectory() as scratch:
            yield [(unit, self._file(unit, Path(scratch))) for unit in units]

    def _file(self, unit: Unit, scratch: Path) -> Path:
        sources = [folder / names.ITEMS for folder in self.folders(unit)]
        if self.is_whole(unit):
            return sources[-1]
        with (scratch / unit.run_id).open("wb") as stream:
            for source, lines in zip(sources, self.standings(unit)[-1].lines, strict=True):
                stream.writelines(copy_lines(source, set(lines.to_list())) if len(lines) else ())
        return scratch / unit.run_id
