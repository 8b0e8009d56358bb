"""Keeping small groups' figures out of print.

The results are blanked here, after grading and before any section sees them, so no table or plot can hold one.
A figure that would give a small group's away, such as the gap to it, is blanked too. A grade or a finding never is.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from touchstone.contracts.base import Cell
from touchstone.contracts.card import DISPARITIES
from touchstone.contracts.comparison import Difference
from touchstone.contracts.comparison_kinds import AnyComparison
from touchstone.contracts.estimates import Disparity, Estimate, Estimates, Extreme, Group
from touchstone.contracts.figure import Figure, PackFigure
from touchstone.contracts.ranking import Ranking
from touchstone.contracts.scorecard import Measured, Scorecard, Verdict
from touchstone.contracts.trend import Trend
from touchstone.errors import Problem, warning
from touchstone.figures.findings import CATALOGUE
from touchstone.grade.disparities import disparity
from touchstone.grade.figure_index import FigureIndex, cell_key
from touchstone.present.dossier import Dossier
from touchstone.present.plain import caveat_messages
from touchstone.present.sections.disparities import use_of
from touchstone.present.wording import SUPPRESSED, SUPPRESSED_COUNT
from touchstone.text import cell_label, figure, listing

_F = TypeVar("_F", bound=Figure)
_NO_LIMITS: dict[str, Any] = dict.fromkeys(("low", "high", "bounds", "deciding")) | {"items": 0, "missing": 0}


def caveats(dossier: Dossier) -> list[str]:
    if not (below := dossier.options.suppress_below):
        return caveat_messages(dossier.caveats)
    # That a group has no precision, say, tells that nobody in it was predicted yes.
    empty = "In some group a figure has no items, so it could be anything there."
    return [
        *dict.fromkeys(empty if each.code == "cells_empty" else each.message for each in dossier.caveats),
        f"The author chose to print no figure of a group with fewer than {below:,} items, nor of one that would "
        "reveal it by subtraction. Such a group may have done worse than any shown. "
        "That choice changes no grade, and the bundle holds every figure.",
    ]


def _blank(each: _F, **more: Any) -> _F:
    return replace(each, point=None, if_optional=None, reason=None, flags=(SUPPRESSED,), **_NO_LIMITS, **more)


class SmallCells:
    """Of one run. A group may be small for one metric alone, as for recall where few cases are positive."""

    def __init__(self, estimates: Estimates, below: int) -> None:
        self._estimates, self._below = estimates, below
        self._cells = [each for each in estimates.estimates if each.stratum] if below else []
        sizes = Counter[object]()
        for each in self._cells:
            group = each.pack_id, cell_key(each.stratum)
            sizes[group] = max(sizes[group], each.items)
        self._small = {
            (each.pack_id, each.metric, cell_key(each.stratum))
            for each in self._cells
            if 0 < (each.items or sizes[each.pack_id, cell_key(each.stratum)]) < below
        }
        self._larger: dict[str, None] = {}  # the labels of the groups that are suppressed to hide those
        if self._small:
            self._complement(sorted(self._cells, key=lambda e: sizes[e.pack_id, cell_key(e.stratum)]))

    def _complement(self, smallest_first: Sequence[Estimate]) -> None:
        """Suppresses further groups, until no total less its printed parts leaves one group, or too few items."""
        sums = defaultdict[tuple[Any, ...], list[Estimate]](list)
        for cell in smallest_first:
            for key in cell.stratum if cell.items else ():
                rest = {other: value for other, value in cell.stratum.items() if other != key}
                sums[key, (cell.pack_id, cell.metric, cell_key(rest))].append(cell)
        before = 0
        while before < (before := len(self._small)):
            for (key, total), parts in sums.items():
                hidden = [each.items for each in parts if self._among(each, each.stratum)]
                # Items that state no group are no cover: the other groups' limits give their results.
                stated = (each for each in parts if each.stratum[key] is not None)
                shown = next((each for each in stated if not self._among(each, each.stratum)), None)
                unknown = len(hidden) + (total in self._small)
                if shown and unknown and (unknown == 1 or sum(hidden) < self._below):
                    self._small.add((shown.pack_id, shown.metric, cell_key(shown.stratum)))
                    self._larger[cell_label(shown.stratum)] = None

    def _among(self, of: PackFigure, *cells: Cell) -> bool:
        return any((of.pack_id, of.metric, cell_key(cell)) in self._small for cell in cells)

    def estimates(self) -> Estimates:
        found = self._estimates
        if not self._small:
            return found
        return replace(
            found,
            estimates=tuple(_blank(e, k=None) if self._among(e, e.stratum) else e for e in found.estimates),
            extremes=tuple(map(self._extreme, found.extremes)),
            disparities=tuple(map(self.disparity, found.disparities)),
        )

    def _extreme(self, each: Extreme) -> Extreme:
        if self._among(each, *each.named):
            return _blank(each, named=())
        # Its reason names a cell in which nothing was observed, and its flag says the rest.
        return replace(each, reason=None) if "cells_empty" in each.flags else each

    def disparity(self, found: Disparity) -> Disparity:
        # Any ratio to a small group would give that group's rate.
        to_small = self._among(found, *found.named[1:], found.against or {})

        def printed(group: Group) -> Group:
            small = self._among(found, group.stratum)
            if (small or to_small) and group.ratio and group.difference:
                group = replace(group, ratio=_blank(group.ratio), difference=_blank(group.difference))
            return replace(group, items=SUPPRESSED_COUNT, k=None, point=None) if small else group

        shown = replace(found, groups=tuple(map(printed, found.groups)))
        return _blank(shown, named=()) if self._among(found, *found.named) else shown

    def scorecard(self, scorecard: Scorecard) -> Scorecard:
        if not self._below:
            return scorecard
        index = FigureIndex(self._estimates)
        return replace(
            scorecard, indicators=tuple(self._verdict(each, index) for each in scorecard.indicators)
        )

    def _verdict(self, verdict: Verdict, index: FigureIndex) -> Verdict:
        exposing = [each for each in verdict.measured if self._exposes(each, index)]
        if not exposing:
            return verdict
        first = exposing[0]
        sentences = [
            f"The grade rests on {verdict.expression or first.definition}. "
            "That figure is not printed, since it would give away a small group's.",
            *self._worst_printed(first, index),
            *(each.sentence for each in CATALOGUE.values() if each.message[1:] in verdict.reason),
        ]
        measured = tuple(
            replace(each, value=None, flags=(SUPPRESSED, *each.flags), **_NO_LIMITS)
            if each in exposing
            else each
            for each in verdict.measured
        )
        return replace(
            verdict, value=None, low=None, high=None, reason=" ".join(sentences), measured=measured
        )

    def _exposes(self, each: Measured, index: FigureIndex) -> bool:
        ref = each.ref
        if not ref.reads_cells:
            own = (each.pack_id, ref.name, cell_key(each.stratum))
            return bool(each.stratum) and (0 < each.items < self._below or own in self._small)
        if ref.bundle == "prior":  # the sizes of its groups are not at hand
            return True
        if ref.source in DISPARITIES:
            found = disparity(use_of(each), index)[0]
            return self._among(found, *found.named)
        cells = index.group(use_of(each))
        printed: Sequence[float | None] = (each.value, *_numbers(each))
        if ref.source == "largest_gap":
            points = [
                point for cell in cells if (point := cell.limits(optional=ref.optional).point) is not None
            ]
            printed = (min(points, default=None), max(points, default=None))
        # The worst group's limits are often those of the smallest, even where its point is another's.
        theirs = (
            n for cell in cells if self._among(cell, cell.stratum) for n in (cell.point, *_numbers(cell))
        )
        return any(a is not None and b is not None and math.isclose(a, b) for a in theirs for b in printed)

    def _worst_printed(self, each: Measured, index: FigureIndex) -> Iterator[str]:
        """So that a small group is not taken for the whole cause of a failure."""
        kind = (each.ref.source, each.ref.bundle)
        if kind == ("impact_ratio", "this"):
            groups = self.disparity(disparity(use_of(each), index)[0]).groups
            ratios = [
                (g.ratio.point, cell_label(g.stratum))
                for g in groups
                if g.ratio and g.ratio.point is not None
            ]
            if ratios:
                yield f"Of the groups printed, the lowest ratio is {figure(min(ratios)[0])}, for {min(ratios)[1]}."
        for cell in index.group(use_of(each)) if kind == ("worst_stratum", "this") else ():
            if cell.stratum == each.stratum and not self._among(cell, cell.stratum):
                value = figure(cell.limits(optional=each.ref.optional).point, rate=cell.is_rate)
                yield f"Of the groups printed, the worst is {cell_label(cell.stratum)} at {value}."

    def warnings(self) -> Iterator[Problem]:
        if self._larger:
            cause = (
                f"Also suppressed, since subtraction would reveal a small group: {listing(self._larger, 4)}."
            )
            remedy = "To print them, merge the small groups with others in the source."
            yield warning("suppression_widened", cause, remedy)


def _numbers(each: Estimate | Measured) -> Iterator[float | None]:
    yield from (each.low, each.high)
    for limits in (each.bounds, each.deciding):
        yield from (limits.low, limits.high) if limits else ()
    yield each.deciding.point if each.deciding else None


def without_small_cells(drawn: AnyComparison, below: int) -> AnyComparison:
    if isinstance(drawn, Ranking) or not below:
        return drawn

    def is_small(each: Difference) -> bool:
        return bool(each.stratum) and 0 < each.items < below

    def printed(differences: Sequence[Difference]) -> tuple[Difference, ...]:
        return tuple(
            _blank(each, base=None, candidate=None, adjusted=replace(each.adjusted, low=None, high=None))
            if is_small(each)
            else each
            for each in differences
        )

    gate = drawn.gate
    if gate and any(cell_label(each.stratum) in gate.reason for each in drawn.differences if is_small(each)):
        reason = (
            "The reason is not printed, since it gives a small group's figures. The gate counts that group."
        )
        gate = replace(gate, reason=" ".join([reason, *(CATALOGUE[code].sentence for code in gate.blockers)]))
    if isinstance(drawn, Trend):
        runs = tuple(replace(run, differences=printed(run.differences)) for run in drawn.runs)
        return replace(drawn, runs=runs, gate=gate)
    return replace(drawn, differences=printed(drawn.differences), gate=gate)
