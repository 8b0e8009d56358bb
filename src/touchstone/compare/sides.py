"""The two inputs of a comparison, and the pack that is taken from each."""

from collections.abc import Iterator
from dataclasses import dataclass

from touchstone.bundle.record import RunRecord
from touchstone.contracts.comparison import ComparisonSettings, Side
from touchstone.contracts.verification import Verification
from touchstone.errors import Problem, raise_errors
from touchstone.estimators.interface import Labels
from touchstone.figures.labels import match_labels
from touchstone.figures.pack_rows import Expected, PackRows, expectations
from touchstone.figures.run_files import kept_gold
from touchstone.items.table import Items
from touchstone.text import listing, suggestion

ROLES = ("base", "candidate")


@dataclass(frozen=True)
class Input:
    name: str
    record: RunRecord
    items: Items
    verification: Verification | None = None  # None unless it is sealed

    @property
    def packs(self) -> list[str | None]:
        expected = expectations(self.record)
        with_rows = (pack for pack in expected if expected[pack].emits_items)
        return sorted({*self.items.packs, *with_rows}, key=lambda pack: pack or "")

    def rows(self, pack_id: str | None) -> PackRows:
        return PackRows(
            pack_id, self.items.of_pack(pack_id), expectations(self.record).get(pack_id, Expected())
        )

    def labels(self, pack: PackRows) -> dict[str, Labels]:
        """The trusted labels kept with the run, by outcome."""
        gold = kept_gold(self.record)
        found = match_labels(gold, list(map(self.rows, self.packs))) if gold else {}
        return {name: each for (pack_id, name), each in found.items() if pack_id == pack.pack_id}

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


def chosen_packs(base: Input, candidate: Input, settings: ComparisonSettings) -> tuple[PackRows, PackRows]:
    """A side with several packs takes the one that the other side has settled on, if it is another run."""
    sides = (base, candidate)
    named = (settings.base_pack, settings.candidate_pack)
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
    return base.rows(options[0][0]), candidate.rows(options[1][0])


def _unsettled(role: str, side: Input, options: list[str | None]) -> Iterator[Problem]:
    known = [pack for pack in side.packs if pack]
    if not side.packs:
        remedy = "Give a run whose pack writes item rows: figures from a summary cannot be compared."
        yield Problem("compare_error", f"The {role} has no rows.", remedy, path=side.name)
    elif len(options) > 1:
        message = f"The {role} has several packs, and packs are never pooled: {listing(known)}."
        yield Problem("compare_error", message, f"Choose one with --{role}-pack.", path=side.name)
    elif options[0] not in side.packs:
        message = f"The {role} has no pack {options[0]!r} with item rows."
        yield Problem("compare_error", message, suggestion(str(options[0]), known), path=side.name)
