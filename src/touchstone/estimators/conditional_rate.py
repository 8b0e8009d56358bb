"""`rate(x, given=y)`: how often x holds among the rows where y does, such as precision or a false positive rate."""

from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Self

import numpy as np

from touchstone.estimators.clusters import Clusters, Sums, to_clusters
from touchstone.estimators.confusion import FN, TN, TP, TwoByTwo
from touchstone.estimators.interface import Column, Contrast
from touchstone.estimators.intervals import Floats, Intervals, Ints, labels
from touchstone.estimators.rates import WILSON, as_outcome, wilson
from touchstone.estimators.ratio import ratios

if TYPE_CHECKING:
    from touchstone.compare.pair import Pair
    from touchstone.figures.sample import Sample


class ConditionalRate(TwoByTwo):
    """It is the recall of a table whose truth is the condition."""

    kind, span, guarded = "rate", (0.0, 1.0), False
    # The condition may hold for one system and not for the other.
    paired_kinds = np.stack([np.eye(4)[[a, b]].ravel() for a, b in product((TN, FN, TP), repeat=2)], axis=1)

    def __init__(self, outcome: Column, *, given: Column) -> None:
        outcome = as_outcome(outcome)
        super().__init__(given, replace(outcome, values=np.where(given.values == 0, 0, outcome.values)))
        self.columns, self.higher_is_better = self.columns[::-1], outcome.higher_is_better
        self.words = f"the rate of {outcome.name}, given {given.name}"

    def figure(self, tn: Floats, fp: Floats, fn: Floats, tp: Floats) -> Floats:
        return tp / (tp + fn)

    def intervals(self, sums: Sums, tail: float) -> Intervals:
        return replace(ratios(sums.of(sums.x[TP], sums.x[TP] + sums.x[FN]), self.span, tail), span=self.span)

    def differences(self, sums: Sums, tail: float) -> Intervals:
        before, after = sums.x[TP] + sums.x[FN], sums.x[4 + TP] + sums.x[4 + FN]
        if not np.allclose(before, after, rtol=1e-12, atol=0):
            return super().differences(sums, tail)
        return replace(ratios(sums.of(sums.x[4 + TP] - sums.x[TP], before), (-1, 1), tail), span=(-1, 1))

    def estimate(self, sample: "Sample") -> Intervals:
        return _printed(self.intervals(self.counts(sample), sample.tail), sample)

    def at_end(self, sample: "Sample", end: int) -> Intervals | None:
        found = super().at_end(sample, end)
        return None if found is None else _printed(found, sample)

    def paired(self, base: Self, pair: "Pair") -> Contrast:
        found = super().paired(base, pair)
        given = np.minimum(base.counted(pair.base).items, self.counted(pair.candidate).items)
        return found._replace(items=np.minimum(found.items, given))

    def counted(self, sample: "Sample") -> Clusters:
        given = self.rows_in(TP) | self.rows_in(FN)
        if sample.is_plain:
            cell = sample.grouping.cell[sample.pack.item[given]]
            return to_clusters(np.zeros(len(cell)), cell=cell, cells=sample.cells)
        rows = sample.pack.count(given)
        return sample.clusters(np.where(rows > 0, 0.0, np.nan), rows)

    def passes(self, sample: "Sample") -> Ints | None:
        cell = sample.grouping.cell[sample.pack.item[self.rows_in(TP)]]
        return np.bincount(cell, minlength=sample.cells) if sample.pack.weight is None else None


def _printed(found: Intervals, sample: "Sample") -> Intervals:
    """With one row an item it prints Wilson's interval, as any rate does."""
    if not sample.is_plain:
        return found
    low, high = wilson(found.point, found.effective, found.tail)
    return replace(found, low=low, high=high, method=labels(len(low), WILSON), prints_deciding=False)
