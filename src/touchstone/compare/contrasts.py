"""One metric's difference in every cell: as observed, and with what is missing at either extreme."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from touchstone.compare.metrics import Metric
from touchstone.compare.pairing import Pairing
from touchstone.estimators.differences import paired_rates, paired_scores, paired_units, unpaired
from touchstone.estimators.intervals import Floats, Intervals, Ints
from touchstone.estimators.units import Units, to_units
from touchstone.figures.cells import Grouping
from touchstone.figures.figures import intervals
from touchstone.figures.gaps import Gaps, at_extreme, find_gaps
from touchstone.figures.missing import PackRows, Tally


@dataclass(frozen=True, kw_only=True)
class Contrast:
    """An entry for each cell. The functions take the chance allowed on each side of an interval."""

    base: Floats
    candidate: Floats
    items: Ints
    missing: Ints
    observed: Callable[[float], Intervals]
    # With what is missing lowering the difference (end 0) or raising it (end 1). Needs a range.
    extreme: Callable[[int, float], Intervals]


class Paired:
    """An item that only one side has a value for is missing on the other."""

    def __init__(self, pairing: Pairing, metric: Metric) -> None:
        self._pairing, self._metric = pairing, metric
        unanswered = [pairing.unanswered(at) for at in (0, 1)]
        self._tallies = [
            _lacking(side, metric.tally(side), rows)
            for side, rows in zip(pairing.sides, unanswered, strict=True)
        ]
        self.means = [pairing.spread(at, tally.mean, np.nan) for at, tally in enumerate(self._tallies)]
        seen = [~np.isnan(mean) for mean in self.means]
        lacking = [
            pairing.spread(at, tally.expected - tally.observed, side.shortfall.replicates)
            for at, (side, tally) in enumerate(zip(pairing.sides, self._tallies, strict=True))
        ]
        self._applies = seen[0] | seen[1] | (lacking[0] + lacking[1] > 0)
        missing = sum(
            np.maximum(lacks, self._applies & ~has) for lacks, has in zip(lacking, seen, strict=True)
        )
        # All that finding the gaps needs: which items have any value, and how many each lacks.
        self._gaps = Tally(
            total=self.means[0],
            mean=self.means[0],
            observed=(seen[0] | seen[1]).astype(np.intp),
            missing=np.asarray(missing, dtype=np.intp),
        )
        self._in_pairs = [np.where(seen[0] & seen[1], mean, np.nan) for mean in self.means]
        self._strays = sum(
            max(side.shortfall.stray - int(rows.sum()), side.shortfall.open_ended)
            for side, rows in zip(pairing.sides, unanswered, strict=True)
        )

    def within(self, grouping: Grouping) -> Contrast:
        union, cells = self._pairing.union, len(grouping.cells)
        units = paired_units(*self._in_pairs, cell=grouping.cell, cells=cells, cluster=union.cluster)
        sides = (to_units(mean, cell=grouping.cell, cells=cells) for mean in self._in_pairs)
        base, candidate = (each.mean(each.value) for each in sides)
        gaps = find_gaps(union, self._gaps, grouping)
        return Contrast(
            base=base,
            candidate=candidate,
            items=units.items,
            missing=gaps.missing + self._strays,
            observed=partial(self._intervals, units),
            extreme=partial(self._extreme, grouping, gaps, units.items),
        )

    def dependent(self) -> bool:
        """Whether items with neighbouring ids change alike, beyond what either side's clusters explain."""
        change = self.means[1] - self.means[0]
        sides = zip(self._pairing.checks, self._pairing.places, strict=True)
        return all(checks.neighbours_alike(change[place]) for checks, place in sides)

    def _intervals(self, units: Units, tail: float) -> Intervals:
        if self._metric.kind == "rate":
            return paired_rates(units, tail)
        return paired_scores(units, self._metric.span, tail)

    def _extreme(self, grouping: Grouping, gaps: Gaps, pairs: Ints, end: int, tail: float) -> Intervals:
        span = self._metric.span
        assert span is not None
        reach = (span[0] - span[1], span[1] - span[0])
        change = np.where(self._applies, self._filled(1, span[end]) - self._filled(0, span[1 - end]), np.nan)
        found = at_extreme(
            self._pairing.union,
            grouping,
            replace(gaps, loose_items=gaps.loose_items + self._strays),
            change,
            None,
            span=reach,
            value=reach[end],
            estimate=lambda units: self._intervals(units, tail),
            neutral=0,
        )
        # A row of an unknown item was counted as a new item. As a repeat instead, it moves an item by half.
        open_ended = any(side.shortfall.open_ended for side in self._pairing.sides)
        shift = reach[end] * (2 if open_ended else self._strays / 2 / np.maximum(pairs, 1))
        point, low, high = (np.clip(each + shift, *reach) for each in (found.point, found.low, found.high))
        return replace(found, point=point, low=low, high=high)

    def _filled(self, side: int, value: float) -> Floats:
        tally = self._tallies[side]
        return self._pairing.spread(side, np.where(tally.observed > 0, tally.filled(value), value), value)


def _lacking(side: PackRows, tally: Tally, unanswered: Ints) -> Tally:
    """An optional metric applies to an item that has a value, so its other rows are not excused."""
    due = np.where(tally.observed > 0, side.due, tally.expected) + unanswered
    missing = due - tally.observed
    return replace(tally, missing=missing if missing.any() else None)


class Unpaired:
    """Each side estimated by itself, in the same cells."""

    def __init__(self, pairing: Pairing, metric: Metric) -> None:
        self._pairing, self._metric = pairing, metric
        self._tallies = [metric.tally(side) for side in pairing.sides]

    def within(self, grouping: Grouping) -> Contrast:
        sides = self._pairing.sides
        own = [self._pairing.own_grouping(at, grouping) for at in (0, 1)]
        gaps = [find_gaps(*each) for each in zip(sides, self._tallies, own, strict=True)]
        units = [
            to_units(
                tally.mean, cell=cells.cell, cells=len(cells.cells), cluster=side.cluster, rows=tally.observed
            )
            for side, tally, cells in zip(sides, self._tallies, own, strict=True)
        ]

        def at(side: int, end: int, tail: float) -> Intervals:
            span, tally = self._metric.span, self._tallies[side]
            assert span is not None
            return at_extreme(
                sides[side],
                own[side],
                gaps[side],
                np.where(tally.expected > 0, tally.filled(span[end]), np.nan),
                tally.expected,
                span=span,
                value=span[end],
                estimate=lambda each: self._intervals(each, tail),
            )

        return Contrast(
            base=units[0].mean(units[0].value),
            candidate=units[1].mean(units[1].value),
            items=np.minimum(units[0].items, units[1].items),
            missing=gaps[0].missing + gaps[1].missing,
            observed=lambda tail: unpaired(*(self._intervals(each, tail) for each in units)),
            extreme=lambda end, tail: unpaired(at(0, 1 - end, tail), at(1, end, tail)),
        )

    def dependent(self) -> bool:
        """Whether items with neighbouring ids are alike on either side."""
        sides = zip(self._pairing.checks, self._tallies, strict=True)
        return any(checks.neighbours_alike(tally.mean) for checks, tally in sides)

    def _intervals(self, units: Units, tail: float) -> Intervals:
        return intervals(units, self._metric.kind, self._metric.span, tail)
