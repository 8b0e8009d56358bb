"""`ratio(a, b)`: the sum of one column over the sum of another, such as word errors over words.

The clusters are the trials, never the words. The limits add one cluster at the worst ratio: 0 below, and
above the larger of 1 and the highest ratio of any item. So the upper limit assumes that nothing worse is unseen.
"""

from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from touchstone.estimators.clusters import Sums, power_of_two
from touchstone.estimators.interface import Column, Contrast, Estimator, Unfit
from touchstone.estimators.intervals import Deciding, Floats, Intervals, Method, Range
from touchstone.estimators.worst_case import WORST_CASE, Moments

if TYPE_CHECKING:
    from touchstone.compare.pair import Pair
    from touchstone.figures.sample import Sample

RATIO = Method("ratio/1", "ratio_worst_case", WORST_CASE.reference)


class Ratio(Estimator):
    kind, weighs = "ratio", True

    def __init__(self, a: Column, b: Column) -> None:
        if (b.values < 0).any():
            raise Unfit(
                f"{b.name!r} has negative values, so it is no denominator.", "Divide by a count or a size."
            )
        self.columns, self.higher_is_better = (a, b), a.higher_is_better
        self.words = f"the sum of {a.name} over the sum of {b.name}"
        self._rows = np.stack([a.values, b.values])

    def estimate(self, sample: "Sample") -> Intervals:
        return ratios(sample.sums(self._rows), _worst(self._rows), sample.tail)

    def at_end(self, sample: "Sample", end: int) -> Intervals | None:
        """A missing value takes an end of its column's declared range. Without one, its cell has no bounds."""
        a, b = (column.span or (np.nan, np.nan) for column in self.columns)
        unknown = np.array([a[end], max(b[1 - end], 0) if a[0] >= 0 else np.nan])
        rows = np.where(np.isnan(self._rows), unknown[:, None], self._rows)
        return ratios(sample.sums(rows, unknown), _worst(np.column_stack([rows, unknown])), sample.tail)

    def paired(self, base: Self, pair: "Pair") -> Contrast:
        sums = pair.sums(base._rows, self._rows)
        a_before, b_before, a_after, b_after = sums.x
        if not np.allclose(b_before, b_after, rtol=1e-12, atol=0):
            return self.unpaired(base, pair)  # the method needs one denominator for both
        before, after = _worst(base._rows), _worst(self._rows)
        width = max(before[1], after[1]) - min(before[0], after[0])
        found = ratios(sums.of(a_after - a_before, b_before), (-width, width), pair.both.tail)
        with np.errstate(all="ignore"):
            totals = [sums.total(each) for each in sums.x]
            return Contrast(found, totals[0] / totals[1], totals[2] / totals[3], sums.items)

    @cached_property
    def values(self) -> Floats:
        a, b = self._rows
        seen = ~np.isnan(a + b)
        with np.errstate(all="ignore"):
            size = b[seen].sum()
            return np.asarray((a - a[seen].sum() / size * b) * (seen.sum() / size) if size else a + b)


def ratios(sums: Sums, worst: Range, tail: float, method: Method = RATIO) -> Intervals:
    """`worst` holds the least and the greatest ratio that one cluster can have."""
    a_scale, b_scale = power_of_two(np.fmax.reduce(np.abs(sums.x), axis=1, initial=0))
    moments = Moments.of(sums.x[0] / a_scale, sums.x[1] / b_scale, sums.cell, sums.cells, sums.copies)
    scale = a_scale / b_scale
    if sums.weighted:  # heavy items may be the harder ones, so the added cluster is a heavy one
        with np.errstate(all="ignore"):
            moments = replace(moments, added=moments.sums[0, 3] / moments.sums[0, 2])
    at = cache(lambda each: moments.limits((worst[0] / scale, worst[1] / scale), each) * scale)
    with np.errstate(all="ignore"):
        effective = moments.sums[0, 1] ** 2 / moments.sums[0, 2]
    return Intervals.decided(moments.figure * scale, Deciding(method, at), tail, effective=effective)


def _worst(rows: Floats) -> Range:
    a, b = rows
    each = a / np.maximum(b, b[b > 0].min(initial=np.inf))  # a row with b = 0 counts as the smallest
    lowest, highest = np.fmin.reduce(each, initial=0), np.fmax.reduce(each, initial=0)
    return (min(float(lowest), -1.0) if (a < 0).any() else 0.0), max(float(highest), 1.0)
