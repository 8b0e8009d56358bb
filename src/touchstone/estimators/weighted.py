"""A rate or a mean whose items do not count alike. Each item's number comes from the plain estimator.

An absent item has no known weight, so it could carry any share of the figure. Nothing is renormalised.
"""

from abc import abstractmethod
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Self

import numpy as np

from touchstone.estimators.differences import change_range
from touchstone.estimators.interface import Contrast, Estimator, ItemMean
from touchstone.estimators.intervals import Floats, Intervals, Ints, Method, Range, Reason, combined, z_for
from touchstone.estimators.ratio import ratios
from touchstone.estimators.worst_case import WORST_CASE

if TYPE_CHECKING:
    from touchstone.compare.pair import Pair
    from touchstone.estimators.clusters import Clusters
    from touchstone.figures.sample import Sample

WEIGHTED = Method("weighted-mean/1", "weighted_worst_case", WORST_CASE.reference)


class Reweighted(Estimator):
    """The observed, bounded and paired forms, all from one way of averaging the items' numbers."""

    weighs = True

    def __init__(self, plain: ItemMean, how: str) -> None:
        self.plain, self.kind, self.columns, self.span = plain, plain.kind, plain.columns, plain.span
        self.words, self.higher_is_better = f"{plain.words}, {how}", plain.higher_is_better
        self.values, self.correction = plain.values, plain.correction
        self.possible = plain.span or plain.columns[0].possible

    @abstractmethod
    def averaged(self, sample: "Sample", means: Floats, worst: Range, end: int | None = None) -> Intervals:
        """`means` has NaN for an item with no value. With `end`, what the sample lacks is at that end of `worst`."""

    def counted(self, sample: "Sample") -> "Clusters":
        return self.plain.counted(sample)

    def estimate(self, sample: "Sample") -> Intervals:
        means = self.plain.by_item(sample.tally)[0]
        return self._observed(sample, means, self.span, self.possible)

    def at_end(self, sample: "Sample", end: int) -> Intervals | None:
        if self.span is None:
            return None
        return self._bounded(sample, self.plain.by_item(sample.tally, self.span[end])[0], self.span, end)

    def paired(self, base: Self, pair: "Pair") -> Contrast:
        before, after = pair.listed(
            base.plain.by_item(pair.base.tally)[0], self.plain.by_item(pair.candidate.tally)[0]
        )
        change, reach = after - before, change_range(base.possible, self.possible)
        found = self._observed(pair.both, change, reach if self.span else None, reach)
        points = [
            self._observed(pair.both, each + 0 * change, self.span, reach).point for each in (before, after)
        ]
        items: Ints = pair.both.total(~np.isnan(change))
        return Contrast(found, points[0], points[1], items)

    def paired_at_end(self, base: Self, pair: "Pair", end: int) -> Intervals | None:
        if self.span is None:
            return None
        before = base.plain.by_item(pair.base.tally, self.span[1 - end])[0]
        after = self.plain.by_item(pair.candidate.tally, self.span[end])[0]
        change = pair.filled_changes(before, after, self.span, end)
        reach = change_range(self.span, self.span)
        return self._bounded(pair.both, change, reach, end, strays=pair.matching.strays > 0)

    def _observed(self, sample: "Sample", means: Floats, span: Range | None, assumed: Range) -> Intervals:
        """With no range, the printed interval takes the observed extremes for the worst. It decides nothing."""
        if span is not None:
            return self.averaged(sample, means, span)
        seen = means[~np.isnan(means)]
        extremes = (float(seen.min()), float(seen.max())) if len(seen) else (0.0, 0.0)
        printed, open_end = self.averaged(sample, means, extremes), np.isinf(assumed)[:, None]
        worst = np.where(np.isinf(assumed), extremes, assumed)
        within = self.averaged(sample, means, (worst[0], worst[1])).deciding
        assert within is not None
        at = cache(lambda tail: np.where(open_end, np.array(assumed)[:, None], within.at(tail)))
        low, high = (
            np.where(printed.low < printed.high, each, np.nan) for each in (printed.low, printed.high)
        )
        reason = np.where(printed.low == printed.high, np.array(Reason.CONSTANT), printed.reason)
        return replace(
            printed,
            low=low,
            high=high,
            reason=reason,
            span=None,
            deciding=within._replace(at=at),
            prints_deciding=False,
            error=(high - low) / 2 / z_for(sample.tail),
            acceleration=np.zeros(sample.cells),
        )

    def _bounded(
        self, sample: "Sample", means: Floats, span: Range, end: int, *, strays: bool = False
    ) -> Intervals:
        found, anything = self.averaged(sample, means, span, end), strays or sample.has_strays
        return combined(lambda each: np.where(np.isnan(each) | anything, span[end], each), found)


class WeightedMean(Reweighted):
    def __init__(self, plain: ItemMean) -> None:
        super().__init__(plain, "weighted")

    def averaged(self, sample: "Sample", means: Floats, worst: Range, end: int | None = None) -> Intervals:
        unknown = None if end is None else np.array([worst[end], 1.0])
        sums = sample.with_gaps(np.stack([means, np.ones(len(means))]), ~np.isnan(means), unknown)
        found = ratios(sums, worst, sample.tail, WEIGHTED)
        within = combined(lambda each: np.clip(each, *worst), found)
        return replace(within, effective=found.effective, span=worst)
