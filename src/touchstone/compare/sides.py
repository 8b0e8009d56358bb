"""The two inputs of a comparison, and the pack that is taken from each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from touchstone.bundle import provenance
from touchstone.bundle.record import RunRecord
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.comparison import ComparisonSettings, Side
from touchstone.contracts.verification import Verification
from touchstone.errors import Problem, raise_errors
from touchstone.estimators.interface import Labels
from touchstone.estimators.intervals import Range
from touchstone.figures.caveats import source_caveats
from touchstone.figures.composites import composite_caveats, composite_rows, composites_of
from touchstone.figures.editions import Edition, current
from touchstone.figures.expectations import Expected, expectations
from touchstone.figures.labels import match_labels
from touchstone.figures.pack_rows import PackRows
from touchstone.figures.run_files import kept_gold
from touchstone.items.table import Items
from touchstone.text import listing, suggestion

ROLES = ("base", "candidate")


@dataclass(frozen=True)
class ComparedRun:
    name: str
    record: RunRecord
    items: Items
    verification: Verification | None = None  # None unless it is sealed
    # By edition, since a ranking asks for them once for each pair.
    _matched: dict[int, Mapping[tuple[str | None, str], Labels]] = field(
        default_factory=dict, init=False, compare=False
    )

    @property
    def packs(self) -> list[str | None]:
        expected = expectations(self.record)
        with_rows = (pack for pack in expected if expected[pack].emits_items)
        return sorted({*self.items.packs, *with_rows}, key=lambda pack: pack or "")

    def rows(self, pack_id: str | None, edition: Edition, ranges: Mapping[str, Range] = {}) -> PackRows:
        if pack_id and pack_id in composites_of(self.record):
            return composite_rows(pack_id, self.record, lambda each: self.rows(each, edition, ranges))
        own, expected = self.items.of_pack(pack_id), expectations(self.record).get(pack_id, Expected())
        return edition.rows(pack_id, own, expected.with_ranges(ranges, {*own.scores, *own.costs}))

    def is_same_run(self, other: "ComparedRun") -> bool:
        """Two runs may give the very same rows, so their records decide, or else their names."""
        if self.items.sha256 is None or self.items.sha256 != other.items.sha256:
            return self.items is other.items
        own, others = ((each.record.ledger, each.record.imported) for each in (self, other))
        return own == others and (any(own) or self.name == other.name)

    def labels(self, pack: PackRows, edition: Edition) -> dict[str, Labels]:
        """The trusted labels kept with the run, by metric."""
        return {
            name: each for (pack_id, name), each in self._labels(edition).items() if pack_id == pack.pack_id
        }

    def caveats(self, pack: PackRows) -> Iterator[Caveat]:
        """Those of the run that bear on this pack or composite."""
        yield from (each for each in self._caveats if each.pack_id in (None, pack.pack_id, *pack.sources))
        if pack.pack_id and pack.pack_id in composites_of(self.record):
            yield from composite_caveats(pack.pack_id, self.record, self._labels(current()))

    @cached_property
    def _caveats(self) -> list[Caveat]:
        return [*provenance.caveats(self.record), *source_caveats(self.items, self.record)]

    def _labels(self, edition: Edition) -> Mapping[tuple[str | None, str], Labels]:
        if edition.number not in self._matched and (gold := kept_gold(self.record)):
            packs = [self.rows(each, current()) for each in self.packs]
            self._matched[edition.number] = match_labels(gold, packs, self.record, edition)
        return self._matched.get(edition.number, {})

    def side(self, pack: PackRows) -> Side:
        return Side(
            name=self.name,
            pack_id=pack.pack_id,
            items=len(pack.rows),
            items_sha256=self.items.sha256,
            plan_sha256=self.record.plan_hash,
            bundle_sha256=self.verification.sha256 if self.verification else None,
            verified=self.verification.level if self.verification else None,
        )


def chosen_packs(
    base: ComparedRun, candidate: ComparedRun, settings: ComparisonSettings, edition: Edition
) -> tuple[PackRows, PackRows]:
    """A side with several packs takes the one that the other side has settled on, if it is another run."""
    sides = (base, candidate)
    composite = next((name for name in settings.metrics if name in composites_of(candidate.record)), None)
    named = (settings.base_pack or composite, settings.candidate_pack or composite)
    options: list[list[str | None]] = [
        side.packs if name is None else [name] for side, name in zip(sides, named, strict=True)
    ]
    # Or leaving a pack out of the candidate would get it past a gate.
    deliberate = any(named) or not settings.require
    if deliberate and (base.items.sha256 is None or base.items.sha256 != candidate.items.sha256):
        options = [
            other if len(other) == 1 and other[0] in own else own for own, other in (options, options[::-1])
        ]
    raise_errors(problem for each in zip(ROLES, sides, options, strict=True) for problem in _unsettled(*each))
    return base.rows(options[0][0], edition, settings.ranges), candidate.rows(
        options[1][0], edition, settings.ranges
    )


def _unsettled(role: str, side: ComparedRun, options: list[str | None]) -> Iterator[Problem]:
    known = [pack for pack in side.packs if pack]
    if not side.packs:
        remedy = "Give a run whose pack writes item rows: figures from a summary cannot be compared."
        yield Problem("compare_error", f"The {role} has no rows.", remedy, path=side.name)
    elif len(options) > 1:
        message = f"The {role} has several packs, and packs are never pooled: {listing(known)}."
        yield Problem("compare_error", message, f"Choose one with --{role}-pack.", path=side.name)
    elif options[0] not in (*side.packs, *composites_of(side.record)):
        message = f"The {role} has no pack {options[0]!r} with item rows."
        yield Problem("compare_error", message, suggestion(str(options[0]), known), path=side.name)
