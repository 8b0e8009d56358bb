"""What a directory says of itself: its kind, the files that it may hold, and its stored documents."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from msgspec import Struct

from touchstone.bundle.record import FIRST_OWN_LOCK_FORMAT, RunRecord
from touchstone.bundle.record_reader import read_record
from touchstone.contracts import names
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.comparison_kinds import COMPARISONS, AnyComparison
from touchstone.contracts.estimates import Estimates
from touchstone.contracts.ledger import UnitStarted
from touchstone.contracts.prior import Prior
from touchstone.contracts.scorecard import Scorecard
from touchstone.contracts.verification import Kind, Verification
from touchstone.errors import TouchstoneError
from touchstone.files.digest import FileEntry, sha256_file
from touchstone.files.json_documents import read_json

T = TypeVar("T")
Files = Mapping[str, FileEntry]  # every file that the manifest lists, by path

_ANALYSIS = {
    names.ITEMS,
    names.GOLD,
    names.ESTIMATES,
    names.ESTIMATES_CSV,
    names.SCORE_CARD,
    names.AUDIT,
    names.SCORECARD,
    names.PRIOR,
    names.PARENT,
}
_RUN = {
    names.LOCK,
    names.PLAN_HASH,
    names.PLAN_ORIGIN,
    names.ENVIRONMENT,
    names.LEDGER,
    names.LOCK_TIMESTAMP,
    names.LOCK_ANCHOR,
    names.ANCHORED_PLAN_HASH,
}
_FILES: dict[Kind, set[str]] = {
    "run": _ANALYSIS | _RUN,
    "foreign": _ANALYSIS | _RUN | {f"{names.ANCHORS}/README.md"},
    "import": _ANALYSIS | {names.IMPORT},
    "rows": _ANALYSIS,
    "comparison": set(),
}


class EstimatesHead(Struct):
    """What any estimates.json says it was made from. touchstone-dqi's has no format."""

    estimates_format: object = None
    edition: int = 1
    grouped_by: tuple[str, ...] = ()
    items_sha256: str | None = None
    gold_sha256: str | None = None
    record_sha256: str | None = None
    caveats: tuple[Caveat, ...] = ()


class _Made(Struct):
    edition: int = 1


class SourceRun(NamedTuple):
    """Another run that figures here were drawn from."""

    role: str
    bundle_sha256: str | None  # None if it was not sealed
    items_sha256: str | None
    plan_sha256: str | None


@dataclass
class Contents:
    """Each part is read once, when it is first asked for."""

    directory: Path
    paths: Collection[str]
    inputs: Sequence[Self] = ()  # the runs that a comparison or a prior was drawn from
    verification: Verification | None = None  # None for a directory that is not sealed
    name: str = ""  # the path as it was given, which for an archive is not `directory`
    originals: Sequence[Path] = ()  # the files that an import was made from

    @cached_property
    def record(self) -> RunRecord:
        return read_record(self.directory)

    @cached_property
    def kind(self) -> Kind:
        if (lock := self.record.lock) and not (lock.imports and self.record.imported):
            return "run" if self.record.chained or lock.lock_format >= FIRST_OWN_LOCK_FORMAT else "foreign"
        if self.record.imported:
            return "import"
        if self.comparison_file in self.paths:
            return "comparison"
        return "foreign" if self.foreign_estimates else "rows"

    @property
    def comparison_file(self) -> str:
        return next((name for name in COMPARISONS if name in self.paths), names.COMPARISON)

    def unaccounted(self, paths: Iterable[str]) -> list[str]:
        """The files that neither the format nor the run's own record explains."""
        allowed = {names.ATTACHMENTS, *_folders(self.record)}
        planned = self.kind == "import" and self.record.lock
        files = _FILES[self.kind] or {self.comparison_file}
        files = files | _RUN - {names.ENVIRONMENT, names.LEDGER} if planned else files
        files = files | {names.WITHHELD} if self.record.withheld else files
        return [path for path in paths if path not in files and not _within(path, allowed)]

    @cached_property
    def estimates_head(self) -> EstimatesHead | None:
        return self._read(names.ESTIMATES, EstimatesHead)

    @property
    def edition(self) -> int:
        try:
            made = self._read(self.comparison_file, _Made) or self.estimates_head
        except TouchstoneError:  # the check that reads the file in full reports it
            return 1
        return made.edition if made else 1

    @property
    def foreign_estimates(self) -> bool:
        return self.estimates_head is not None and self.estimates_head.estimates_format is None

    @cached_property
    def stored_estimates(self) -> Estimates | None:
        return None if self.foreign_estimates else self._read(names.ESTIMATES, Estimates)

    @cached_property
    def stored_scorecard(self) -> Scorecard | None:
        return None if self.foreign_estimates else self._read(names.SCORECARD, Scorecard)

    @cached_property
    def stored_comparison(self) -> AnyComparison | None:
        name = self.comparison_file
        return self._read(name, COMPARISONS[name]) if self.kind == "comparison" else None

    @cached_property
    def stored_prior(self) -> Prior | None:
        return self._read(names.PRIOR, Prior) if self.stored_scorecard else None

    @property
    def stored_caveats(self) -> tuple[Caveat, ...]:
        latest = self.stored_comparison or self.stored_scorecard or self.estimates_head
        return latest.caveats if latest else ()

    @property
    def withholds_grade(self) -> bool:
        lock = self.record.lock
        return lock is not None and lock.score_card is not None and names.SCORECARD not in self.paths

    @cached_property
    def sources(self) -> list[SourceRun]:
        if comparison := self.stored_comparison:
            return [SourceRun(n, s.bundle_sha256, s.items_sha256, s.plan_sha256) for n, s in comparison.sides]
        if prior := self.stored_prior:
            return [SourceRun("prior", prior.bundle_sha256, prior.estimates.items_sha256, prior.plan_sha256)]
        return []

    def input_for(self, source: SourceRun) -> Self | None:
        return next((each for each in self.inputs if each.is_source(source)), None)

    @property
    def sources_not_given(self) -> list[SourceRun]:
        return [source for source in self.sources if not self.input_for(source)]

    def is_source(self, source: SourceRun) -> bool:
        if self.kind == "comparison":
            return False
        if source.bundle_sha256:
            return self.verification is not None and self.verification.sha256 == source.bundle_sha256
        return (self._items_sha256, self.record.plan_hash) == (source.items_sha256, source.plan_sha256)

    @cached_property
    def _items_sha256(self) -> str | None:
        return sha256_file(self.directory / names.ITEMS) if names.ITEMS in self.paths else None

    def _read(self, name: str, model: type[T]) -> T | None:
        return read_json(self.directory / name, model) if name in self.paths else None


def _folders(record: RunRecord) -> Iterator[str]:
    if record.imported and record.imported.has_traces:
        yield names.TRACES
    for event in record.ledger:
        if isinstance(event, UnitStarted):
            yield names.unit_directory(event.run_id)
            yield names.earlier_attempt_directory(event.run_id, event.attempt)
    for pack in record.lock.packs if record.lock else ():
        yield from (
            names.input_copy(pack.id, name) for name, pin in pack.inputs.items() if not pin.confidential
        )


def _within(path: str, folders: Collection[str]) -> bool:
    parts = path.split("/", 3)
    return any("/".join(parts[:depth]) in folders for depth in (1, 2, 3))
