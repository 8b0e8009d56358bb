"""A card's paired differences between two packs of one run, taken as those since a prior run are."""

from collections import defaultdict
from typing import TYPE_CHECKING

from touchstone.bundle.record import RunRecord
from touchstone.cards import references
from touchstone.cards.references import Use
from touchstone.contracts.card import ScoreCard
from touchstone.grade import sources
from touchstone.grade.evidence import Evidence
from touchstone.grade.figure_index import FigureIndex
from touchstone.grade.priors import movements

if TYPE_CHECKING:
    from touchstone.items.table import Items


class BaseIndex(FigureIndex):
    """The same estimates, in which each reference leads to its base."""

    def pack(self, use: Use) -> str | None:
        return super().pack(use.sides[-1])


class PackPairs:
    def __init__(self, card: ScoreCard, record: RunRecord, index: FigureIndex, items: "Items | None") -> None:
        """`items` are the run's rows, if they are at hand."""
        self._record, self._index, self._items = record, index, items
        self._uses: defaultdict[str, list[Use]] = defaultdict(list)
        for use in references.uses(card, index.packs):
            if use.ref.base_pack_id is not None:
                self._uses[use.ref.base_pack_id].append(use)
        self._found: dict[str, tuple[FigureIndex, sources.Movements]] = {}

    def evidence(self, use: Use) -> Evidence:
        base_id, record = str(use.ref.base_pack_id), self._record
        if self._index.pack(use) == base_id:
            cause = "A difference between two packs needs another pack as its candidate."
            raise use.mistake("base_pack_id", "metric_not_found", cause, "Grade a run that has one.")
        if record.directory is None:
            cause = "A difference between two packs needs the rows of a run."
            raise use.mistake(
                "base_pack_id", "metric_not_found", cause, "Import the rows, and grade that run."
            )
        if base_id not in self._found:
            base = BaseIndex(self._index.estimates)
            rows = None if self._items is None else (self._items, self._items)
            found = movements(self._uses[base_id], record, self._index, record, base, rows)
            self._found[base_id] = base, sources.keyed(found)
        return sources.movement(use, self._index, *self._found[base_id])
