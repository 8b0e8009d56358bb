"""What a directory says of itself, and the same worked out again by the code that wrote it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from msgspec import Struct

from touchstone.bundle.layout import kind_of
from touchstone.bundle.record import RunRecord
from touchstone.bundle.record_reader import read_record
from touchstone.contracts import names
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.comparison import Comparison
from touchstone.contracts.estimates import Estimates
from touchstone.contracts.prior import Prior
from touchstone.contracts.scorecard import Scorecard
from touchstone.contracts.verification import Kind, Verification
from touchstone.files.digest import sha256_file
from touchstone.files.json_documents import read_json
from touchstone.files.reader import read_text

if TYPE_CHECKING:
    from touchstone.items.table import Items

T = TypeVar("T")


class EstimatesHead(Struct):
    """What any estimates.json says it was made from. touchstone-dqi's has no format."""

    estimates_format: object = None
    grouped_by: tuple[str, ...] = ()
    items_sha256: str | None = None
    gold_sha256: str | None = None
    record_sha256: str | None = None
    caveats: tuple[Caveat, ...] = ()


class Source(NamedTuple):
    """Another run that figures here were drawn from."""

    role: str
    bundle_sha256: str | None  # None if it was not sealed
    items_sha256: str | None
    plan_sha256: str | None


@dataclass
class Contents:
    """Each part is read or recomputed once, when it is first asked for."""

    directory: Path
    paths: Collection[str]
    inputs: Sequence["Contents"] = ()  # the runs that a comparison or a prior was drawn from
    verification: Verification | None = None  # None for a directory that is not sealed
    name: str = ""  # the path as it was given, which for an archive is not `directory`

    @cached_property
    def record(self) -> RunRecord:
        return read_record(self.directory)

    @cached_property
    def kind(self) -> Kind:
        kind = kind_of(self.record, self.paths)
        return "foreign" if kind == "rows" and self.foreign_estimates else kind

    @cached_property
    def estimates_head(self) -> EstimatesHead | None:
        return self._read(names.ESTIMATES, EstimatesHead)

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
    def stored_comparison(self) -> Comparison | None:
        return self._read(names.COMPARISON, Comparison) if self.kind == "comparison" else None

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
    def items(self) -> "Items":
        from touchstone.figures.run_files import rows_of

        return rows_of(self.record)

    @cached_property
    def estimates(self) -> Estimates | None:
        """From the rows, under the recorded settings or else the plan's. None for a comparison."""
        if self.kind == "comparison":
            return None
        from touchstone.figures.choices import settings_for
        from touchstone.figures.compute import compute_estimates
        from touchstone.figures.run_files import kept_gold

        stored, by = self.stored_estimates, self.estimates_head.grouped_by if self.estimates_head else None
        settings = stored.settings if stored else settings_for(self.record, by=by)
        return compute_estimates(self.items, self.record, settings, kept_gold(self.record))

    @cached_property
    def scorecard(self) -> Scorecard | None:
        """From the recomputed estimates. None unless Touchstone graded the run."""
        if self.stored_scorecard is None or self.estimates is None:
            return None
        from touchstone.grade.stored import recompute_scorecard

        return recompute_scorecard(self.record, self.estimates, self.stored_scorecard)

    @cached_property
    def comparison(self) -> Comparison | None:
        """From its two runs if both are among the inputs, and otherwise as stored."""
        given = [each for source in self.sources if (each := self.input_for(source))]
        if self.stored_comparison is None or len(given) < len(self.sources):
            return self.stored_comparison
        from touchstone.compare.compute import compute_comparison
        from touchstone.compare.sides import Input

        stored = self.stored_comparison
        # An input that was sealed only afterwards is taken as it was then.
        base, candidate = (
            Input(side.name, run.record, run.items, run.verification if side.bundle_sha256 else None)
            for side, run in zip((stored.base, stored.candidate), given, strict=True)
        )
        return compute_comparison(base, candidate, stored.settings)

    @cached_property
    def prior(self) -> Prior | None:
        """From the prior run if that is among the inputs, and otherwise as stored."""
        earlier = self.input_for(self.sources[0]) if self.stored_prior else None
        if earlier is None or earlier.estimates is None or self.estimates is None:
            return self.stored_prior
        from touchstone.cards.reader import read_card
        from touchstone.grade.priors import take_prior

        card = read_card(read_text(self.directory / names.SCORE_CARD), names.SCORE_CARD).value
        sealed_as = self.sources[0].bundle_sha256
        return take_prior(card, self.record, self.estimates, earlier.record, earlier.estimates, sealed_as)

    @cached_property
    def sources(self) -> list[Source]:
        if comparison := self.stored_comparison:
            sides = {"base": comparison.base, "candidate": comparison.candidate}
            return [Source(role, s.bundle_sha256, s.items_sha256, s.plan_sha256) for role, s in sides.items()]
        if prior := self.stored_prior:
            return [Source("prior", prior.bundle_sha256, prior.estimates.items_sha256, prior.plan_sha256)]
        return []

    def input_for(self, source: Source) -> "Contents | None":
        return next((each for each in self.inputs if each.is_source(source)), None)

    def is_source(self, source: Source) -> bool:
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
